"""The named arrays in a MATLAB, NumPy, Matrix Market or idx file."""

import io
import math
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError
from nmfcli.core.files import read_npy_header
from nmfcli.core.text import format_suffix, is_compressed, open_binary, read_bytes
from nmfcli.reading.cells import matlab
from nmfcli.reading.cells.parsing import MAX_AXES, parsing

SUFFIXES = (".mat", ".npy", ".npz", ".mtx")
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
ONLY_ARRAY = "x"  # the name of the array in a file that names none
MATRIX_MARKET_HEAD = 2**20  # bytes that hold its comments and its size
Arrays = dict[str, Any]  # by name. What can't be read is the error to raise for it


def knows(path: Path) -> bool:
    return format_suffix(path) in SUFFIXES or is_idx(path)


def is_idx(path: Path) -> bool:
    """Tell whether the file starts as MNIST's do: two zeros, a type and the number of axes."""
    start = read_bytes(path, 4)
    return len(start) == 4 and start[:2] == b"\0\0" and start[2] in IDX_TYPES and 1 <= start[3] <= MAX_AXES


def variables(path: Path) -> Arrays:
    """Return the file's arrays, with the axes that its maker saw."""
    suffix = format_suffix(path)
    kind = f"a {suffix} file" if suffix in SUFFIXES else "an idx file"
    with parsing(path, kind):
        if suffix == ".mat":
            return matlab.variables(path)
        if suffix == ".npz":
            return _npz(path)
        if suffix == ".npy":
            mappable_path = None if is_compressed(path) else path
            with open_binary(path) as file:
                return {ONLY_ARRAY: _npy(file, str(path), mappable_path)}
        if suffix == ".mtx":
            return {ONLY_ARRAY: matrix_market(path)}
        return {ONLY_ARRAY: _idx(path)}


def named(arrays: Collection[str], names: Collection[str]) -> str | None:
    """Return the array that has the first of `names`, in any case, alone or as a struct's field."""
    for name in names:
        for array in arrays:
            if array.lower().rpartition(".")[2] == name:
                return array
    return None


def is_numeric(value: Any) -> bool:
    return not isinstance(value, InputError) and value.dtype.kind in "biufc"


def _npy(file: IO[bytes], source: str, path: Path | None = None) -> Array | InputError:
    """Read the array, or map it from `path` if it is large. For pickled objects, return the error to raise on use."""
    shape, _, dtype = read_npy_header(file)
    if dtype.hasobject:
        return InputError(
            f"{source} holds Python objects, which need pickle; save it with astype(float) or astype(str)"
        )
    size = math.prod(shape)
    if path and path.stat().st_size >= dtype.itemsize * size and limits.is_large(max(dtype.itemsize, 4) * size):
        return np.asarray(np.load(path, mmap_mode="r"))
    limits.require_memory(8 * size, f"the array of shape {shape} in {source}")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _npz(path: Path) -> Arrays:
    """Return the arrays of an .npz file, or the one sparse matrix that SciPy saved in it."""
    with open_binary(path) as file, zipfile.ZipFile(file) as archive:
        arrays = {}
        for name in archive.namelist():
            arrays[name.removesuffix(".npy")] = _npy(archive.open(name), f"{name} in {path}")
        if "format" not in arrays or "shape" not in arrays:
            return arrays
        from scipy.sparse import load_npz

        file.seek(0)
        return {ONLY_ARRAY: load_npz(file)}


def matrix_market(path: Path) -> Matrix:
    import scipy.io

    rows, columns, entries = scipy.io.mminfo(io.BytesIO(read_bytes(path, MATRIX_MARKET_HEAD)))[:3]
    limits.require_memory(24 * (rows + columns + entries), str(path))
    source = open_binary(path) if is_compressed(path) else path
    return scipy.io.mmread(source)


def _idx(path: Path) -> Array:
    content = read_bytes(path)
    dtype = IDX_TYPES[content[2]]
    axes = content[3]
    shape = np.frombuffer(content, ">u4", count=axes, offset=4).tolist()
    limits.require_memory(8 * math.prod(shape), f"the array of shape {shape} in {path}")
    return np.frombuffer(content, dtype, offset=4 + 4 * axes).reshape(shape)
