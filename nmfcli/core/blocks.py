"""Matrices that are too large to hold. They are mapped from a file, and worked on in blocks of rows."""

import tempfile
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from nmfcli.core import limits, settings
from nmfcli.core.arrays import Array, Matrix, is_sparse

BLOCK_ENTRIES = 2**21


def row_blocks(count: int, width: int) -> Iterator[slice]:
    step = max(1, BLOCK_ENTRIES // max(width, 1))
    return (slice(first, first + step) for first in range(0, count, step))


def gathered(blocks: Iterator[Array], count: int) -> Array:
    """`count` rows from blocks of them. Too many to hold go to a temporary file in the data folder."""
    first = next(blocks)
    shape = (count, *first.shape[1:])
    if not limits.is_large(count * first[0].nbytes):
        whole, done = np.empty(shape, first.dtype), 0
        for block in chain([first], blocks):
            whole[done : (done := done + len(block))] = block
        return whole
    settings.data_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=settings.data_dir()) as file:
        for block in chain([first], blocks):
            file.write(np.ascontiguousarray(block, first.dtype).data)
        file.flush()
        return np.asarray(np.memmap(file, first.dtype, "r", shape=shape))


def is_large(matrix: Matrix) -> bool:
    return not is_sparse(matrix) and limits.is_large(max(matrix.itemsize, 4) * matrix.size)


def by_blocks(function: Callable[[Matrix], Matrix], matrix: Matrix) -> Matrix:
    """`function(matrix)`, for a function that treats each row by itself."""
    if not is_large(matrix):
        return function(matrix)
    return gathered((function(matrix[rows]) for rows in row_blocks(len(matrix), matrix[0].size)), len(matrix))


def summed(function: Callable[[Matrix], Array], matrix: Matrix) -> Array:
    """`function(matrix)`, for a function that sums over the rows."""
    parts = (matrix[rows] for rows in row_blocks(*matrix.shape)) if is_large(matrix) else [matrix]
    return np.asarray(sum(map(function, parts)))


def taken(matrix: Matrix, rows: Array) -> Matrix:
    """`matrix[rows]`."""
    if not is_large(matrix) or not len(rows):
        return matrix[rows]
    return gathered((matrix[rows[some]] for some in row_blocks(len(rows), matrix.shape[1])), len(rows))


def contiguous(matrix: Array) -> Array:
    """With each row's values side by side, as products need them."""
    return matrix if matrix.flags.c_contiguous and matrix.flags.aligned else by_blocks(lambda rows: rows.copy(), matrix)
