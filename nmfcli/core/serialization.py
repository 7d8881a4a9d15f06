"""Nested frozen dataclasses as JSON plus named arrays, so that a model is stored without pickle."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=type)
_KINDS: dict[str, type] = {}
_NAMES: dict[type, str] = {}
Array = Any  # NumPy's, which the option records that use `stored` must not import
Fields = dict[str, Any]


def stored(kind: str) -> Callable[[T], T]:
    """Make a dataclass storable. `kind` and its field names are part of the model format."""

    def register(cls: T) -> T:
        _KINDS[kind], _NAMES[cls] = cls, kind
        return cls

    return register


def flatten(value: Any, arrays: dict[str, Array], path: str = "") -> Any:
    """JSON for `value`. Its arrays go into `arrays`, named by their dotted path."""
    import numpy as np

    def child(key: object, item: Any) -> Any:
        return flatten(item, arrays, f"{path}.{key}" if path else str(key))

    if type(value) in _NAMES:
        fields = {f.name: child(f.name, getattr(value, f.name)) for f in dataclasses.fields(value) if f.init}
        return {"kind": _NAMES[type(value)], "fields": fields}
    if isinstance(value, np.ndarray):
        name = next((name for name, array in arrays.items() if array is value), path)
        arrays[name] = value
        return {"array": name}
    if hasattr(value, "indptr"):
        parts = {part: child(part, getattr(value, part)) for part in ("data", "indices", "indptr")}
        return {"sparse": parts, "shape": list(value.shape)}
    if isinstance(value, tuple | list):
        return [item if isinstance(item, str) else child(i, item) for i, item in enumerate(value)]
    if isinstance(value, dict):
        return {"dict": {key: child(key, item) for key, item in value.items()}}
    return value


def restore(tree: Any, arrays: dict[str, Array], migrate: Callable[[str, Fields], Any] | None = None) -> Any:
    """The inverse of `flatten`; lists come back as tuples. For an older format, `migrate` is given each object's kind
    and fields, innermost first, and makes today's object where its fields have changed."""
    if isinstance(tree, list):
        return tuple([item if isinstance(item, str) else restore(item, arrays, migrate) for item in tree])
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "sparse" in tree:
        from scipy.sparse import csr_array

        parts = tuple(restore(tree["sparse"][part], arrays) for part in ("data", "indices", "indptr"))
        matrix = csr_array(parts, shape=tuple(tree["shape"]))
        matrix.check_format()
        return matrix
    items = {key: restore(item, arrays, migrate) for key, item in tree["dict" if "dict" in tree else "fields"].items()}
    if "dict" in tree:
        return items
    changed = migrate(tree["kind"], items) if migrate else None
    return _KINDS[tree["kind"]](**items) if changed is None else changed
