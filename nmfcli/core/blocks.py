"""Matrices that are too large to hold. They are mapped from a file, and worked on in blocks of rows."""

import math
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from nmfcli.core import backend, environment, limits
from nmfcli.core.arrays import Array, Matrix

BLOCK_ENTRIES = 2**21  # little memory, yet enough work to hide the cost of a step in Python
CACHE_ENTRIES = 2**19  # what a CPU's second-level cache holds
DEVICE_ENTRIES = 2**26  # a GPU needs this much work at once to be kept busy


def _slices(count: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


def row_blocks(count: int, width: int, min_rows: int = 1, *, like: backend.Array = 0) -> list[slice]:
    """Cut `count` rows into blocks that need little memory, for work that holds `width` values for each row.

    Args:
        min_rows: For work with a matrix product, which is slow on fewer rows than this.
        like: An array on the device that does the work.
    """
    entries = BLOCK_ENTRIES if backend.on_host(like) else DEVICE_ENTRIES
    return _slices(count, max(min_rows, entries // max(width, 1)))


def cache_blocks(count: int, width: int, min_rows: int = 1, *, like: backend.Array = 0) -> list[slice]:
    """Cut rows as `row_blocks` does, but so that work with several passes over a block stays in the CPU's cache."""
    entries = CACHE_ENTRIES if backend.on_host(like) else DEVICE_ENTRIES
    return _slices(count, max(min_rows, entries // max(width, 1)))


def gathered(blocks: Iterator[Array], count: int) -> Array:
    """`count` rows from blocks of them. Too many to hold go to a temporary file in the data folder."""
    first = next(blocks)
    shape = (count, *first.shape[1:])
    if not limits.is_large(count * first[0].nbytes):
        whole, done = np.empty(shape, first.dtype), 0
        for block in chain([first], blocks):
            whole[done : done + len(block)] = block
            done += len(block)
        return whole
    environment.data_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=environment.data_dir()) as file:
        for block in chain([first], blocks):
            file.write(np.ascontiguousarray(block, first.dtype).data)
        file.flush()
        return np.asarray(np.memmap(file, first.dtype, "r", shape=shape))


def is_large(matrix: Matrix) -> bool:
    """Return whether this is a NumPy array that is better mapped from a file than held."""
    return isinstance(matrix, np.ndarray) and limits.is_large(max(matrix.itemsize, 4) * matrix.size)


def by_blocks(function: Callable[[Matrix], Matrix], matrix: Matrix) -> Matrix:
    """`function(matrix)`, for a function that treats each row by itself."""
    if not is_large(matrix):
        return function(matrix)
    return gathered((function(matrix[rows]) for rows in row_blocks(len(matrix), matrix[0].size)), len(matrix))


def summed(function: Callable[[Matrix], Array], matrix: Matrix) -> backend.Array:
    """`function(matrix)`, for a function that sums over the rows."""
    parts = (matrix[rows] for rows in row_blocks(*matrix.shape)) if is_large(matrix) else [matrix]
    return sum(map(function, parts))


def taken(matrix: Matrix, rows: Array) -> Matrix:
    """`matrix[rows]`."""
    if not is_large(matrix) or not len(rows):
        return matrix[rows]
    return gathered((matrix[rows[some]] for some in row_blocks(len(rows), matrix.shape[1])), len(rows))


def contiguous(matrix: Array) -> Array:
    """With each row's values side by side, as products need them."""
    return matrix if matrix.flags.c_contiguous and matrix.flags.aligned else by_blocks(lambda rows: rows.copy(), matrix)


def are_counts(values: backend.Array) -> bool:
    """Return whether all known values, on any device, are whole numbers and none is negative."""
    xp = backend.namespace(values)
    for rows in cache_blocks(values.shape[0], math.prod(values.shape[1:]), like=values):
        part = values[rows, ...]
        if xp.any((part < 0) | (xp.floor(part) < part)):
            return False
    return True
