"""The variables of a .mat file. A struct's fields are named `S.field`, and the matrices in a cell array `C:1`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.text import open_binary

MAX_VIEWS = 64  # a longer cell array has a cell for each sample
HDF5_VERSION = 2  # SciPy's number for MATLAB's v7.3


def variables(path: Path) -> dict[str, Any]:
    """Return the file's arrays by name. For a MATLAB object, the entry is the error to raise if it is used."""
    import scipy.io

    with open_binary(path) as file:
        version = scipy.io.matlab.matfile_version(file)[0]
    contents = _hdf5_variables(path) if version == HDF5_VERSION else _classic_variables(path, version)
    arrays: dict[str, Any] = {}
    for name, value in contents:
        arrays.update(_parts(name, value))
    return arrays


def _object_error(name: str, kind: str, path: Path) -> InputError:
    return InputError(
        f"{name} in {path} is a MATLAB {kind} object, which only MATLAB reads. Save text as cellstr({name}), and "
        "a table with table2array, or name other labels with --labels."
    )


def _classic_variables(path: Path, version: int) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each variable in a file older than v7.3.

    They are loaded one at a time, since SciPy names every object None and keeps only the last.
    """
    from scipy.io import loadmat, matlab, whosmat

    with open_binary(path) as file:
        # Version 0 is MATLAB's v4, which SciPy can't cut into variables.
        parts = matlab.varmats_from_mat(file) if version else [("", file)]
        for part_name, part in parts:
            if part_name != "None":
                sizes = [math.prod(shape) for _, shape, kind in whosmat(part) if kind != "sparse"]
                limits.require_memory(8 * sum(sizes), str(path))
            for name, value in loadmat(part).items():
                if isinstance(value, matlab.MatlabOpaque):
                    object_name, _, kind = (text.decode() for text in value[0].tolist()[:3])
                    yield object_name, _object_error(object_name, kind, path)
                elif not name.startswith("__"):
                    yield name, value


def _hdf5_variables(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each variable in a v7.3 file."""
    import h5py
    from scipy.sparse import csc_array

    def value(name: str, item: Any) -> Any:
        kind = item.attrs.get("MATLAB_class", b"")
        if isinstance(kind, bytes):
            kind = kind.decode()
        if "MATLAB_object_decode" in item.attrs:
            return _object_error(name, kind, path)
        if "MATLAB_sparse" in item.attrs:
            shape = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
            if "data" not in item:  # all zeros
                return csc_array(shape, shape=shape)
            return csc_array((item["data"][()], item["ir"][()], item["jc"][()]), shape=shape)
        if isinstance(item, h5py.Group):
            return {field: value(f"{name}.{field}", child) for field, child in item.items()}
        if item.attrs.get("MATLAB_empty"):
            return np.zeros(0)
        limits.require_memory(8 * item.size, f"{name} in {path}")
        array = np.asarray(item[()]).T
        if kind == "char":
            return np.array(
                [row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in np.atleast_2d(array)]
            )
        if h5py.check_ref_dtype(item.dtype):
            for place in np.ndindex(array.shape):
                array[place] = value(name, item.file[array[place]])
        return array

    with open_binary(path) as stored, h5py.File(stored) as file:
        for name, item in file.items():
            if not name.startswith("#"):
                yield name, value(name, item)


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the arrays in a variable with their names, taking structs and cell arrays of views apart."""
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        value = {field: value[field].item() for field in value.dtype.names}
    if isinstance(value, dict):
        for field, child in value.items():
            yield from _parts(f"{name}.{field}", child)
    elif isinstance(value, np.ndarray) and value.dtype == object and _holds_views(value):
        for number, child in enumerate(value.ravel(order="F"), 1):
            yield from _parts(f"{name}:{number}", child)
    elif isinstance(value, InputError) or hasattr(value, "dtype"):
        yield name, value


def _holds_views(cells: Any) -> bool:
    """Tell whether each cell of a cell array holds a whole array, rather than one sample's value."""

    def is_view(cell: Any) -> bool:
        if not hasattr(cell, "dtype"):
            return False
        return bool(is_sparse(cell) or (cell.size > 1 and cell.dtype.kind != "U"))

    return 0 < cells.size <= MAX_VIEWS and all(map(is_view, cells.flat))
