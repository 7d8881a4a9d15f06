"""Helpers that let the same lines run on NumPy arrays and on the arrays of another library, on any device.

The numerical code calls the functions of the array API standard through `xp = namespace(array)`. This module holds
what the standard lacks, and the few places where NumPy has a faster way. It takes for granted that a slice is a view,
as it is in NumPy and PyTorch.

An argument named `like` is an array that stands for its library, its device and its dtype.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # of any library that follows the standard
# A Python float on the host. On a device it is an array with no axes, since reading it there would mean waiting.
Scalar: TypeAlias = Any

_HOST_TYPES = (np.ndarray, np.generic, float, int)
_NAMESPACES: dict[type, Any] = {}


def is_on_host(array: Array) -> bool:
    """Return whether this is a NumPy array or a plain number."""
    return isinstance(array, _HOST_TYPES)


def namespace(array: Array) -> Any:
    """Return the module that has the array API's functions for this array."""
    if isinstance(array, _HOST_TYPES):
        return np
    kind = type(array)
    if kind not in _NAMESPACES:
        from array_api_compat import array_namespace

        _NAMESPACES[kind] = array_namespace(array)
    return _NAMESPACES[kind]


def is_tensor(array: object) -> bool:
    """Return whether this is one of PyTorch's tensors, without importing PyTorch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def to_host(array: Array) -> Array:
    """Return the array as a NumPy array. All copies of arrays from a device to the host go through here."""
    if is_on_host(array):
        return array
    if is_tensor(array):
        from nmfcli.core.transfers import download

        return download(array)
    host = namespace(array).__array_namespace_info__().default_device()
    return np.asarray(array.to_device(host))


def to_floats(scalars: Sequence[Scalar]) -> tuple[float, ...]:
    """Return the scalars as Python floats, with one copy from the device at most."""
    on_device = [value for value in scalars if not isinstance(value, _HOST_TYPES)]
    if not on_device:
        return tuple(map(float, scalars))
    stacked = namespace(on_device[0]).stack([to_wide_dtype(value) for value in on_device])
    fetched = iter(to_host(stacked))
    floats = []
    for value in scalars:
        if is_on_host(value):
            floats.append(float(value))
        else:
            floats.append(float(next(fetched)))
    return tuple(floats)


def as_scalar(value: Array) -> Scalar:
    """Return the result of a reduction as a `Scalar`. A NumPy float64 would widen every array that it touches."""
    return float(value) if is_on_host(value) else value


def to_device_of(array: Array, like: Array) -> Array:
    """Return the array on the device of `like`. It keeps its dtype, if that device has the dtype."""
    if is_on_host(like):
        return to_host(array)
    if not is_on_host(array):
        return array
    if array.dtype == np.float64 and not has_float64(like):
        array = array.astype(np.float32)
    if is_tensor(like):
        from nmfcli.core.transfers import upload

        return upload(array, like.device)
    return namespace(like).asarray(array, device=like.device)


def beside(array: Array, like: Array) -> Array:
    """Return the array on the device of `like`, and in its dtype."""
    return cast(to_device_of(array, like), like.dtype)


def cast(array: Array, dtype: Any) -> Array:
    """Return the array in this dtype. It is copied only if it has another dtype."""
    if is_on_host(array):
        return array.astype(dtype, copy=False)
    return namespace(array).astype(array, dtype, copy=False)


def has_float64(like: Array) -> bool:
    """Return whether the device has float64. Apple's GPUs don't."""
    return is_on_host(like) or _device_has_float64(namespace(like), like.device)


@cache
def _device_has_float64(xp: Any, device: Any) -> bool:
    return "float64" in xp.__array_namespace_info__().dtypes(device=device, kind="real floating")


def wide_dtype(like: Array) -> Any:
    """Return float64, or float32 on a device that has nothing wider."""
    if is_on_host(like):
        return np.float64
    xp = namespace(like)
    return xp.float64 if has_float64(like) else xp.float32


def to_wide_dtype(array: Array) -> Array:
    """Return the array in `wide_dtype`."""
    return cast(array, wide_dtype(array))


def zeros(shape: int | tuple[int, ...], like: Array) -> Array:
    return namespace(like).zeros(shape, dtype=like.dtype, device=like.device)


def identity(size: int, like: Array) -> Array:
    return namespace(like).eye(size, dtype=like.dtype, device=like.device)


def diagonal(matrices: Array) -> Array:
    """Return the diagonal of a matrix, or of each matrix in a stack."""
    if is_on_host(matrices):
        return matrices.diagonal(0, -2, -1)
    return namespace(matrices).linalg.diagonal(matrices)


def add_to_diagonal(matrices: Array, amounts: Array) -> Array:
    """Return a matrix, or a stack of them, with these amounts added to its diagonal. It may be overwritten."""
    if is_on_host(matrices):
        view = np.einsum("...ii->...i", matrices)
        view += amounts
        return matrices
    return matrices + amounts[..., None] * identity(matrices.shape[-1], matrices)


def copy(array: Array) -> Array:
    """Return a copy in C order, that is, row by row."""
    if is_on_host(array):
        return array.copy()
    if is_tensor(array):  # PyTorch's usual copy would keep the original's memory order
        return array.new_empty(array.shape).copy_(array)
    return namespace(array).asarray(array, copy=True)


def at_least(values: Array, floor: float) -> Array:
    """Return the values of an array or a `Scalar`, raised to `floor` where they are lower."""
    if isinstance(values, float):
        return max(values, floor)
    if is_on_host(values):
        return np.maximum(values, floor)
    xp = namespace(values)
    return xp.maximum(values, xp.full((), floor, dtype=values.dtype, device=values.device))


def at_most(values: Array, ceiling: float) -> Array:
    """Return the values of an array, lowered to `ceiling` where they are higher."""
    if is_on_host(values):
        return np.minimum(values, ceiling)
    xp = namespace(values)
    return xp.minimum(values, xp.full((), ceiling, dtype=values.dtype, device=values.device))


def clip_in_place(values: Array, floor: float, ceiling: float) -> Array:
    """Return the values, moved into this range. The argument may be overwritten."""
    if is_on_host(values):
        return values.clip(floor, ceiling, out=values)
    return at_most(at_least(values, floor), ceiling)


def at_least_in_place(values: Array, floor: float) -> Array:
    """Return `at_least(values, floor)`. The argument may be overwritten."""
    if is_on_host(values):
        # NumPy vectorises a comparison with a row, but not one with a number.
        return np.maximum(values, np.full(values.shape[-1], floor, values.dtype), out=values)
    return at_least(values, floor)


def call_into(spare: Array, function: Callable[..., Array], *arguments: Array) -> Array:
    """Return `function(*arguments)`, which may overwrite `spare`. That keeps NumPy's arrays in the cache."""
    if is_on_host(spare):
        return function(*arguments, out=spare)
    return function(*arguments)


def with_out_argument(function: Callable[..., Array], like: Array) -> Callable[..., Array]:
    """Return a function of the array API in a form that writes its result into the argument `out`."""
    if is_on_host(like):
        return np.dot if function is np.matmul else function  # np.dot has less overhead, which counts for a short row

    def write(*arguments: Array, out: Array) -> None:
        out[...] = function(*arguments)

    return write


def flat(array: Array) -> Array:
    """Return the array with one axis. It is a view if it can be."""
    return namespace(array).reshape(array, (-1,))


def rows_of(array: Array) -> list[Array]:
    """Return views of an array's rows."""
    if is_on_host(array):
        return list(array)
    return list(namespace(array).unstack(array))


def select(condition: Scalar, if_true: Array, if_false: Array) -> Array:
    """Return one of two arrays, without waiting for the condition to be copied from a device."""
    if is_on_host(condition):
        return if_true if condition else if_false
    return namespace(if_true).where(condition, if_true, if_false)


def positive_or_one(values: Array) -> Array:
    """Return an array or a `Scalar` with 1 wherever it is not positive, so that it can divide."""
    if isinstance(values, float):
        return values if values > 0 else 1.0
    return namespace(values).where(values > 0, values, 1.0)


def set_in_rows(matrix: Array, columns: Array, value: float) -> Array:
    """Return the matrix with `value` in one given column of each row. The argument may be overwritten."""
    if is_on_host(matrix):
        matrix[np.arange(len(matrix)), columns] = value
        return matrix
    xp = namespace(matrix)
    every_column = xp.arange(matrix.shape[1], device=matrix.device)
    return xp.where(every_column == columns[:, None], value, matrix)


def row_products(left: Array, right: Array) -> Array:
    """Return the inner product of each pair of matching rows."""
    if is_on_host(left):
        return np.vecdot(left, right)
    # PyTorch's vecdot is a batch of matrix products, which a GPU does slowly for a few long rows.
    return namespace(left).sum(left * right, axis=-1)


def row_lengths(rows: Array) -> Array:
    """Return each row's Euclidean length, as a column."""
    if is_on_host(rows):
        return np.sqrt(np.vecdot(rows, rows))[:, None]
    return namespace(rows).linalg.vector_norm(rows, axis=1, keepdims=True)


def row_sums(rows: Array) -> Array:
    """Return each row's sum, as a column."""
    if is_on_host(rows):
        return rows.sum(axis=-1, keepdims=True)
    return namespace(rows).sum(rows, axis=-1, keepdims=True)


def wide_sums(array: Array, axis: int) -> Array:
    """Return the sums along an axis, in `wide_dtype`."""
    if is_on_host(array):
        return np.add.reduce(array, axis, np.float64)
    # A GPU sums in a tree, which keeps the rounding small. To sum in float64 it would first copy the whole array.
    return to_wide_dtype(namespace(array).sum(array, axis=axis))


def total(array: Array) -> Scalar:
    """Return the sum of all entries, in `wide_dtype`."""
    if is_on_host(array):
        return float(np.add.reduce(array, None, np.float64))
    partial_sums = wide_sums(array, axis=-1) if array.ndim > 1 else to_wide_dtype(array)
    return namespace(array).sum(partial_sums)


def inner(left: Array, right: Array) -> Scalar:
    """Return the sum of the products of matching entries. Rows are summed in their own dtype, which is quick."""
    return total(row_products(left, right))


def scalar_like(value: Scalar, like: Array) -> Scalar:
    """Return a `Scalar` in a form that leaves the dtype of `like` as it is in arithmetic."""
    return float(value) if is_on_host(value) else cast(value, like.dtype)
