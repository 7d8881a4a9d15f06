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
    entries = BLOCK_ENTRIES if backend.is_on_host(like) else DEVICE_ENTRIES
    return _slices(count, max(min_rows, entries // max(width, 1)))


def cache_blocks(count: int, width: int, min_rows: int = 1, *, like: backend.Array = 0) -> list[slice]:
    """Cut rows as `row_blocks` does, but so that work with several passes over a block stays in the CPU's cache."""
    entries = CACHE_ENTRIES if backend.is_on_host(like) else DEVICE_ENTRIES
    return _slices(count, max(min_rows, entries // max(width, 1)))


def _concatenate(blocks: Iterator[Array], count: int) -> Array:
    """Join blocks of rows, `count` rows in all. A result too large to hold is mapped from a temporary file."""
    first = next(blocks)
    shape = (count, *first.shape[1:])
    all_blocks = chain([first], blocks)
    if not limits.is_large(count * first[0].nbytes):
        result = np.empty(shape, first.dtype)
        start = 0
        for block in all_blocks:
            result[start : start + len(block)] = block
            start += len(block)
        return result
    environment.data_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=environment.data_dir()) as file:
        for block in all_blocks:
            file.write(np.ascontiguousarray(block, first.dtype).data)
        file.flush()
        return np.asarray(np.memmap(file, first.dtype, "r", shape=shape))


def is_large(matrix: Matrix) -> bool:
    """Return whether this is a NumPy array that is better mapped from a file than held."""
    if not isinstance(matrix, np.ndarray):
        return False
    bytes_per_entry = max(matrix.itemsize, 4)  # narrower types become float32 in a fit
    return limits.is_large(bytes_per_entry * matrix.size)


def apply_by_blocks(function: Callable[[Matrix], Matrix], matrix: Matrix) -> Matrix:
    """Return `function(matrix)`, block by block if the matrix is large. The function must treat each row by itself."""
    if not is_large(matrix):
        return function(matrix)
    results = (function(matrix[rows]) for rows in row_blocks(len(matrix), matrix[0].size))
    return _concatenate(results, len(matrix))


def sum_by_blocks(function: Callable[[Matrix], Array], matrix: Matrix) -> backend.Array:
    """Return `function(matrix)`, block by block if the matrix is large. The function must be a sum over the rows."""
    parts = [matrix]
    if is_large(matrix):
        parts = [matrix[rows] for rows in row_blocks(*matrix.shape)]  # views, not copies
    return sum(map(function, parts))


def take_rows(matrix: Matrix, rows: Array) -> Matrix:
    """Return `matrix[rows]`, copied block by block if the matrix is large."""
    if not is_large(matrix) or not len(rows):
        return matrix[rows]
    parts = (matrix[rows[block]] for block in row_blocks(len(rows), matrix.shape[1]))
    return _concatenate(parts, len(rows))


def contiguous(matrix: Array) -> Array:
    """Return the matrix aligned and in C order, as matrix products need it. It is copied only if necessary."""
    if matrix.flags.c_contiguous and matrix.flags.aligned:
        return matrix
    copied: Array = apply_by_blocks(lambda rows: rows.copy(), matrix)
    return copied


def are_counts(values: backend.Array) -> bool:
    """Return whether all known values, on any device, are whole numbers and none is negative."""
    xp = backend.namespace(values)
    for rows in cache_blocks(values.shape[0], math.prod(values.shape[1:]), like=values):
        part = values[rows, ...]
        if xp.any((part < 0) | (xp.floor(part) < part)):
            return False
    return True
