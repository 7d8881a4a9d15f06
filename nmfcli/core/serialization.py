"""Nested frozen dataclasses as JSON plus named arrays, so that a model is stored without pickle."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T", bound=type)
Array = Any  # a NumPy array. The option records use `stored`, and must not import NumPy
Fields = dict[str, Any]  # a dataclass's values, by field name
Migration = Callable[[str, Fields], Any]

CSR_PARTS = ("data", "indices", "indptr")
_CLASS_OF_KIND: dict[str, type] = {}
_KIND_OF_CLASS: dict[type, str] = {}


def stored(kind: str) -> Callable[[T], T]:
    """Make a dataclass storable. `kind` and its field names are part of the model format."""

    def register(cls: T) -> T:
        _CLASS_OF_KIND[kind] = cls
        _KIND_OF_CLASS[cls] = kind
        return cls

    return register


def flatten(value: Any, arrays: dict[str, Array], path: str = "") -> Any:
    """Return `value` as JSON values. Its arrays are added to `arrays`, named by their dotted path within it."""
    import numpy as np

    def child(key: object, item: Any) -> Any:
        child_path = f"{path}.{key}" if path else str(key)
        return flatten(item, arrays, child_path)

    if type(value) in _KIND_OF_CLASS:
        names = [field.name for field in dataclasses.fields(value) if field.init]
        fields = {name: child(name, getattr(value, name)) for name in names}
        return {"kind": _KIND_OF_CLASS[type(value)], "fields": fields}
    if isinstance(value, np.ndarray):
        return {"array": _add_array(value, arrays, path)}
    if hasattr(value, "indptr"):
        parts = {part: child(part, getattr(value, part)) for part in CSR_PARTS}
        return {"sparse": parts, "shape": list(value.shape)}
    if isinstance(value, tuple | list):
        if _are_all_text(value):
            return list(value)
        return [child(index, item) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {"dict": {key: child(key, item) for key, item in value.items()}}
    return value


def _are_all_text(items: Sequence[object]) -> bool:
    """Return whether all items are strings. A list of names can be long, and is much quicker to copy as it is."""
    return all(isinstance(item, str) for item in items)


def _add_array(array: Array, arrays: dict[str, Array], path: str) -> str:
    """Add an array under the name `path`, unless that very array is there already. Return its name in `arrays`."""
    for name, earlier in arrays.items():
        if earlier is array:
            return name
    arrays[path] = array
    return path


def restore(tree: Any, arrays: dict[str, Array], migrate: Migration | None = None) -> Any:
    """Return the value that `flatten` turned into `tree` and `arrays`. Lists come back as tuples.

    For an older format, `migrate` is given each object's kind and fields, innermost first. It returns today's object
    if those fields have changed since, and None otherwise.
    """
    if isinstance(tree, list):
        if _are_all_text(tree):
            return tuple(tree)
        return tuple(restore(item, arrays, migrate) for item in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "sparse" in tree:
        return _restore_sparse(tree, arrays)
    if "dict" in tree:
        return {key: restore(item, arrays, migrate) for key, item in tree["dict"].items()}
    fields = {name: restore(item, arrays, migrate) for name, item in tree["fields"].items()}
    if migrate:
        migrated = migrate(tree["kind"], fields)
        if migrated is not None:
            return migrated
    return _CLASS_OF_KIND[tree["kind"]](**fields)


def _restore_sparse(tree: dict[str, Any], arrays: dict[str, Array]) -> Any:
    from scipy.sparse import csr_array

    parts = tuple(restore(tree["sparse"][part], arrays) for part in CSR_PARTS)
    matrix = csr_array(parts, shape=tuple(tree["shape"]))
    matrix.check_format()
    return matrix
