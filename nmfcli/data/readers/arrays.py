"""Files of arrays: NumPy, Matrix Market and idx, and which of a file's named arrays is the data."""

import io
import math
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, is_sparse
from nmfcli.core.blocks import by_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.files import npy_header
from nmfcli.core.text import inner_name, read_bytes
from nmfcli.data.dataset import Layout
from nmfcli.data.readers import matlab
from nmfcli.data.table import Table
from nmfcli.data.vocabulary import DATA_ARRAYS, GROUP_ARRAYS, LABEL_ARRAYS, TEST, TRAIN, VALIDATION, divides, side_of
from nmfcli.options.reading import ReadOptions

SUFFIXES = (".mat", ".npy", ".npz", ".mtx")
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
NAME_ARRAYS = ("sample_names", "names", "ids", "id", "filenames")
INDEX_ARRAYS = ("idx", "index", "indices", "ind", "mask", "x")  # what is left of a name without its side


def knows(path: Path) -> bool:
    return inner_name(path).endswith(SUFFIXES) or _is_idx(path)


def _is_idx(path: Path) -> bool:
    start = read_bytes(path, 4)
    return len(start) == 4 and start[:2] == b"\0\0" and start[2] in IDX_TYPES and 1 <= start[3] <= 4


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Each library has errors of its own for a cut or foreign file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"cannot read {path} as {kind}: {error or type(error).__name__}") from error


def variables(path: Path) -> dict[str, Any]:
    """The file's arrays by name, with the axes that its maker saw. What can't be read is the error to raise for it."""
    suffix = Path(inner_name(path)).suffix
    with parsing(path, f"a {suffix} file" if suffix in SUFFIXES else "an idx file"):
        if suffix == ".mat":
            return matlab.variables(path)
        if suffix == ".npy":
            with path.open("rb") as file:
                return {"x": _npy(file, str(path), path)}
        if suffix == ".npz":
            return _npz(path)
        return {"x": matrix_market(path) if suffix == ".mtx" else _idx(path)}


def _npy(file: Any, source: str, path: Path | None = None) -> Array | InputError:
    shape, _, kind = npy_header(file)
    if kind.hasobject:
        return InputError(
            f"{source} holds Python objects, which need pickle; save it with astype(float) or astype(str)"
        )
    whole = path and path.stat().st_size >= kind.itemsize * math.prod(shape)
    if path and whole and limits.is_large(max(kind.itemsize, 4) * math.prod(shape)):
        return np.asarray(np.load(path, mmap_mode="r"))
    limits.require_memory(8 * math.prod(shape), f"the array of shape {shape} in {source}")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        found = {
            name.removesuffix(".npy"): _npy(archive.open(name), f"{name} in {path}") for name in archive.namelist()
        }
    if {"format", "shape"} <= set(found):
        from scipy.sparse import load_npz

        return {"x": load_npz(path)}
    return found


def matrix_market(path: Path) -> Matrix:
    import scipy.io

    rows, columns, entries = scipy.io.mminfo(io.BytesIO(read_bytes(path, 2**20)))[:3]
    limits.require_memory(24 * (rows + columns + entries), str(path))
    return scipy.io.mmread(path)


def _idx(path: Path) -> Array:
    data = read_bytes(path)
    shape = np.frombuffer(data, ">u4", data[3], 4).tolist()
    limits.require_memory(8 * math.prod(shape), f"the array of shape {shape} in {path}")
    return np.frombuffer(data, IDX_TYPES[data[2]], offset=4 + 4 * len(shape)).reshape(shape)


def named(found: Collection[str], names: Collection[str]) -> str | None:
    """The first of `names` that is there, in any case, alone or as a struct's field."""
    return next((own for name in names for own in found if own.lower().rpartition(".")[2] == name), None)


def _is_numeric(value: Any) -> bool:
    return not isinstance(value, InputError) and value.dtype.kind in "biufc"


def _matrices(found: Mapping[str, Any]) -> list[str]:
    return [name for name, value in found.items() if _is_numeric(value) and sum(n > 1 for n in value.shape) > 1]


def _data_name(found: Mapping[str, Any], typed: str | None) -> str | None:
    if typed:
        return typed if typed in found else next((name for name in found if name.lower() == typed.lower()), None)
    matrices = _matrices(found)
    views = [name for name in matrices if name.partition(":")[0].lower() in DATA_ARRAYS and ":" in name]
    if views and not named(matrices, DATA_ARRAYS):
        return views[0] if len(views) == 1 else None
    if name := named(matrices, DATA_ARRAYS) or named([n for n in found if _is_numeric(found[n])], DATA_ARRAYS):
        namesakes = [own for own in matrices if own.rpartition(".")[2] == name.rpartition(".")[2]]
        return None if namesakes[1:] else name
    unlabelled = [name for name in matrices if not named([name], LABEL_ARRAYS)] if len(matrices) > 1 else matrices
    return unlabelled[0] if len(unlabelled) == 1 else next(iter(found)) if len(found) == 1 else None


def floats(matrix: Any, source: object) -> Matrix:
    """In floating point, so that small integer types never wrap around."""
    if isinstance(matrix, InputError):
        raise matrix
    if matrix.dtype.kind not in "biuf" or matrix.ndim > 4 or 0 in matrix.shape:
        raise InputError(f"{source} holds a {matrix.dtype} array of shape {matrix.shape}, not real samples or images")
    dtype = np.float32 if matrix.dtype.itemsize <= 2 or matrix.dtype == np.float32 else np.float64
    if is_sparse(matrix):
        from scipy.sparse import csr_array

        limits.require_memory(16 * sum(matrix.shape), f"the sparse matrix of shape {matrix.shape} in {source}")
        matrix = csr_array(matrix.astype(dtype))
        matrix.check_format()
        matrix.sum_duplicates()
        return matrix
    return np.atleast_2d(matrix if matrix.dtype == dtype else by_blocks(lambda rows: rows.astype(dtype), matrix))


def _table(path: Path, found: Mapping[str, Any], name: str, side: str = "") -> Table:
    beside = {own: value for own, value in found.items() if own != name}
    roles = {"labels": LABEL_ARRAYS, "groups": GROUP_ARRAYS, "names": NAME_ARRAYS, "features": ("feature_names",)}
    table = Table(
        str(path),
        floats(found[name], path),
        beside=beside,
        stated={role: own for role, names in roles.items() if (own := named(beside, names))},
        side=side,
        matlab=path.suffix.lower() == ".mat",
    )
    return table.noting(f"data from {name}") if len(_matrices(found)) > 1 and not side else table


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    found, typed = variables(path), options.variable
    if like and not typed and (remembered := like.reading.get("variable")) in found:
        typed = remembered
    if _is_idx(path):
        return [_with_idx_labels(path, found["x"])]
    sides: dict[str, dict[str, Any]] = {}
    for name, value in found.items():
        side, rest = side_of(name)
        sides.setdefault(side, {})[rest or "x"] = value
    whole = sides.pop("", {})
    chosen: dict[str, str] = {
        side: data for side, own in sides.items() if _matrices(own) and (data := _data_name(own, typed))
    }
    if divides(set(chosen)) and (typed or not named(_matrices(whole), DATA_ARRAYS)):
        order = [side for side in (TRAIN, VALIDATION, TEST) if side in chosen]
        for own in sides.values():  # --labels y_train means each side's y
            lists = filter(None, (options.labels, options.groups))
            own |= {name: own[side_of(name)[1]] for name in lists if name in found and side_of(name)[1] in own}
        return [_table(path, whole | sides[side], chosen[side], side) for side in order]
    data = None if divides(set(chosen)) else _data_name(found, typed)
    if data is None:
        shapes = [f"{own} ({' × '.join(map(str, found[own].shape))})" for own in _matrices(found)]
        listed = ", ".join(shapes[:12]) or f"no numeric matrix, only {', '.join(list(found)[:12]) or 'nothing'}"
        problem = f"{path} has no array {typed!r}" if typed else f"cannot tell which array in {path} is the data"
        example = f", as in --variable {_matrices(found)[0]}" if shapes else ""
        raise InputError(f"{problem}: it has {listed}. Name one with --variable{example}.")
    side, rest = side_of(data)
    if side:  # one side alone, with its own labels
        return [_table(path, found | {name: own for name, own in sides[side].items() if name != (rest or "x")}, data)]
    return [_with_stored_division(_table(path, found, data), sides, path)]


def _with_stored_division(table: Table, sides: Mapping[str, Mapping[str, Any]], path: Path) -> Table:
    """Sample numbers or masks, such as trainIdx and testIdx, beside the matrix."""
    lists = {side: own[name] for side, own in sides.items() if (name := named(own, INDEX_ARRAYS))}
    if not divides(set(lists)) or not all(map(_is_numeric, lists.values())):
        return table

    def column(samples: int) -> Array:
        rows = {side: sample_numbers(array, f"the {side} side", path, samples) for side, array in lists.items()}
        _require_disjoint(rows.values(), path)
        cells = np.full(samples, "", object)
        for side, own in rows.items():
            cells[own] = side
        return cells

    return replace(table, beside=table.beside | {"split": column}, stated=table.stated | {"split": "split"})


def _with_idx_labels(path: Path, images: Array) -> Table:
    name = re.sub(r"idx\d", "idx1", path.name.replace("images", "labels"))
    if name == path.name or not path.with_name(name).is_file():
        return Table(str(path), floats(images, path), samples="rows")
    labels = path.with_name(name)
    return Table(
        str(path),
        floats(images, path),
        beside={"labels": variables(labels)["x"]},
        stated={"labels": "labels"},
        samples="rows",
        files=(str(labels),),
        notes=(f"labels from {name}",),
    )


def sample_numbers(array: Any, name: str, path: Path, samples: int) -> Array:
    """Indices from a mask, or from numbers that count from 1 in a .mat file and from 0 elsewhere."""
    rows, first = np.ravel(array).astype(np.float64), int(path.suffix.lower() == ".mat")
    if len(rows) == samples > 2 and np.isin(rows, (0, 1)).all():
        return np.flatnonzero(rows)
    rows -= first
    if not rows.size or not ((rows == np.round(rows)) & (rows >= 0) & (rows < samples)).all():
        raise InputError(f"{name} in {path} must hold whole numbers from {first} to {samples - 1 + first}")
    return rows.astype(np.int64)


def _require_disjoint(sides: Collection[Array], path: Path) -> None:
    if len(np.unique(both := np.concatenate(list(sides)))) < len(both):
        raise InputError(f"{path} lists a sample twice, or for both training and testing")


def read_split(path: Path, samples: int) -> tuple[Array, Array]:
    """`trainIdx` and `testIdx` of a .mat file, counted from 1, or `train` and `test` of an .npz, from 0."""
    found, sides = variables(path), []
    for side in (TRAIN, TEST):
        name = named(found, (f"{side}idx", side))
        if name is None or not _is_numeric(found[name]):
            raise InputError(f"{path} has no sample numbers named {side}Idx or {side}")
        sides.append(sample_numbers(found[name], name, path, samples))
    _require_disjoint(sides, path)
    return sides[0], sides[1]
