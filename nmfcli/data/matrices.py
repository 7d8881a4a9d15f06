"""Matrix files: .mat, .npy, .npz and .mtx."""

import math
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset, Layout, build
from nmfcli.data.reading import Reading

SUFFIXES = (".mat", ".npy", ".npz", ".mtx", ".mtx.gz")
DATA_NAMES = ("fea", "x", "data", "features", "samples", "images")
LABEL_NAMES = ("gnd", "y", "label", "labels", "class", "classes", "target")
GROUP_NAMES = ("groups", "group")


def is_matrix_file(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def variables(path: Path) -> dict[str, Any]:
    """The file's arrays by name, with the axes that its maker saw. Nothing is unpickled."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _variables(path)
    except InputError:
        raise
    except Exception as error:  # each parser has errors of its own for a cut or foreign file
        cause = "it holds Python objects, which need pickle" if "pickle" in str(error) else error
        raise InputError(f"cannot read {path} as a {path.suffix} file: {cause}") from error


def _variables(path: Path) -> dict[str, Any]:
    import scipy.io
    import scipy.sparse

    suffix = path.suffix.lower()
    if suffix == ".mat":
        if scipy.io.matlab.matfile_version(path)[0] == 2:
            return _hdf5(path)
        sizes = [math.prod(shape) for _, shape, kind in scipy.io.whosmat(path) if kind != "sparse"]
        limits.require_memory(8 * sum(sizes), str(path))
        return {name: value for name, value in scipy.io.loadmat(path).items() if not name.startswith("__")}
    if suffix == ".npy":
        with path.open("rb") as file:
            _require_room(file, path)
        return {"x": np.load(path, allow_pickle=False)}
    if suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                _require_room(archive.open(name), path)
        with np.load(path, allow_pickle=False) as stored:
            return {"x": scipy.sparse.load_npz(path)} if {"format", "shape"} <= set(stored) else dict(stored)
    rows, columns, entries = scipy.io.mminfo(path)[:3]
    limits.require_memory(24 * (rows + columns + entries), str(path))
    return {"x": scipy.io.mmread(path)}


def _require_room(file: Any, path: Path) -> None:
    old = np.lib.format.read_magic(file) == (1, 0)
    shape = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)[0]
    limits.require_memory(8 * math.prod(shape), f"the array of shape {shape} in {path}")


def _hdf5(path: Path) -> dict[str, Any]:
    import h5py
    from pymatreader import read_mat
    from scipy.sparse import csc_array

    found: dict[str, Any] = {}
    with h5py.File(path) as file:
        for name, item in file.items():
            if "MATLAB_sparse" in item.attrs:
                shape = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
                found[name] = csc_array((item["data"][()], item["ir"][()], item["jc"][()]), shape=shape)
            elif (
                isinstance(item, h5py.Dataset)
                and item.dtype.kind in "biuf"
                and item.attrs.get("MATLAB_class") != b"char"
            ):
                limits.require_memory(8 * item.size, f"{name} in {path}")
                found[name] = item[()].T
            elif not name.startswith("#"):  # cells, text and structs
                found[name] = np.array(read_mat(path, [name])[name], dtype=object)
    return found


def vector(value: Any) -> list[Any]:
    """One label for each sample, from a row, a column, a cell array or a one-hot matrix."""
    array = np.squeeze(dense(value))
    if array.ndim == 2 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
        for rows in (array, array.T):
            if (rows.sum(axis=1) == 1).all():
                return list(rows.argmax(axis=1) + 1)
    if array.ndim > 1:
        raise InputError(f"labels and groups need one value a sample, not an array of shape {array.shape}")
    items = [np.ravel(item)[0] if np.size(item) else "" for item in array.ravel()]
    return ["" if item != item else item.decode() if isinstance(item, bytes) else item for item in items]


def _named(found: dict[str, Any], names: Collection[str]) -> str | None:
    return next((key for name in names for key in found if key.lower() == name), None)


def _data_name(found: dict[str, Any], path: Path) -> str:
    numeric = {name: value for name, value in found.items() if value.dtype.kind in "biufc"}
    wide = [name for name, value in numeric.items() if sum(side > 1 for side in value.shape) > 1]
    if name := _named(numeric, DATA_NAMES) or (wide[0] if len(wide) == 1 else None):
        return name
    raise InputError(
        f"cannot tell which array in {path} is the data: it has {', '.join(found) or 'none'}. "
        "Save one numeric matrix as X or fea, and its labels as Y or gnd."
    )


def _numbers(matrix: Any, path: Path) -> Matrix:
    """In floating point, so that small integer types never wrap around."""
    from scipy.sparse import csr_array

    if matrix.dtype.kind == "c" or matrix.ndim > 3 or 0 in matrix.shape:
        raise InputError(
            f"{path} holds a {matrix.dtype} array of shape {matrix.shape}, not real samples or grey images"
        )
    dtype = np.float32 if matrix.dtype.itemsize <= 2 or matrix.dtype == np.float32 else np.float64
    if is_sparse(matrix):
        limits.require_memory(16 * sum(matrix.shape), f"the sparse matrix of shape {matrix.shape} in {path}")
        matrix = csr_array(matrix.astype(dtype))
        matrix.check_format()
        matrix.sum_duplicates()
        return matrix
    return np.atleast_2d(np.asarray(matrix, dtype))


def read_matrix(path: Path, reading: Reading, count: int | None = None, features: int | None = None) -> Dataset:
    """`count` is the number of labels in another file and `features` a model's width; either gives the orientation."""
    found = variables(path)
    matrix = _numbers(found.pop(_data_name(found, path)), path)
    matlab = path.suffix.lower() == ".mat"
    columns = {}
    for role, typed, names in (("labels", reading.labels, LABEL_NAMES), ("groups", reading.groups, GROUP_NAMES)):
        if name := _named(found, [typed.lower()] if typed else names):
            columns[role] = vector(found[name])
        elif typed not in (None, "none"):
            raise InputError(
                f"--{role} {typed} is neither a file nor an array in {path} ({', '.join(found) or 'none'})"
            )
    count = len(columns["labels"]) if "labels" in columns else count
    if _in_columns(matrix.shape, reading.samples, count, features, matlab, path):
        matrix = matrix.T.tocsr() if is_sparse(matrix) else np.moveaxis(matrix, -1, 0)
    for role, values in columns.items():
        if len(values) != matrix.shape[0]:
            raise InputError(f"{path} has {len(values):,} {role} for {matrix.shape[0]:,} samples")
    layout = Layout(matrix.shape[1], by_columns=matlab)
    if matrix.ndim == 3:
        layout = Layout(matrix[0].size, matrix.shape[1:])
    elif matlab and not is_sparse(matrix) and (side := math.isqrt(layout.features)) ** 2 == layout.features >= 64:
        layout = Layout(layout.features, (side, side), by_columns=True)
    samples = matrix if is_sparse(matrix) else np.ascontiguousarray(matrix).reshape(len(matrix), -1)
    return build(samples, columns.get("labels"), columns.get("groups"), layout)


def _in_columns(
    shape: tuple[int, ...], typed: str | None, count: int | None, features: int | None, matlab: bool, path: Path
) -> bool:
    """Whether samples lie along the last axis. Only MATLAB has no convention to fall back on."""
    if typed:
        return typed == "columns"
    if count is not None and (shape[0] == count) != (shape[-1] == count):
        return shape[-1] == count
    if features is not None:
        return math.prod(shape[1:]) != features and math.prod(shape[:-1]) == features
    if matlab and (count is None or count == shape[0]):
        raise InputError(
            f"no label count tells whether the {' × '.join(map(str, shape))} matrix in {path} has its samples "
            "in rows or in columns; use --samples rows or --samples columns"
        )
    return False


def read_split(path: Path, samples: int) -> tuple[Array, Array]:
    """`trainIdx` and `testIdx` of a .mat file, counted from 1, or `train` and `test` of an .npz, from 0."""
    found, first = variables(path), int(path.suffix.lower() == ".mat")
    sides = []
    for side in ("train", "test"):
        name = _named(found, (f"{side}idx", side))
        if name is None or found[name].dtype.kind not in "iuf":
            raise InputError(f"{path} has no sample numbers named {side}Idx or {side}")
        rows = np.ravel(found[name]).astype(np.float64) - first
        if not rows.size or not ((rows == np.round(rows)) & (rows >= 0) & (rows < samples)).all():
            raise InputError(f"{name} in {path} must hold whole numbers from {first} to {samples - 1 + first}")
        sides.append(rows.astype(np.int64))
    if len(np.unique(both := np.concatenate(sides))) < len(both):
        raise InputError(f"{path} lists a sample twice, or for both training and testing")
    return sides[0], sides[1]
