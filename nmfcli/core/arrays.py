"""Checks and small operations on samples as they are stored: a dense array, or a SciPy matrix in CSR form.

The solvers see samples through `solvers.matrices.DataMatrix` instead.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A NumPy array or a SciPy `csr_array`, samples × features. Naming SciPy's type would import it at start-up.
Matrix: TypeAlias = Any


def is_sparse(matrix: Matrix) -> bool:
    return hasattr(matrix, "toarray")


def dense(matrix: Matrix) -> Array:
    if is_sparse(matrix):
        return np.asarray(matrix.toarray())
    return np.asarray(matrix)


def stored_values(matrix: Matrix) -> Array:
    """Return a view of all entries of a dense matrix, or of the entries that a sparse one stores."""
    if is_sparse(matrix):
        return np.asarray(matrix.data)
    return np.asarray(matrix)


def squared_row_norms(matrix: Matrix, exact: bool = True) -> Array:
    """Return each row's squared length, in float64.

    Unless `exact`, a dense float32 row is summed in float32, which is quicker.
    """
    if is_sparse(matrix):
        squares = matrix.astype(np.float64, copy=False).power(2)
        return np.asarray(squares.sum(axis=1)).ravel()
    if matrix.dtype == np.float64 or (not exact and matrix.dtype == np.float32):
        return np.asarray(np.vecdot(matrix, matrix), np.float64)
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64, casting="same_kind"))


def scale_rows(matrix: Matrix, factors: Array) -> Matrix:
    """Return a copy in which each row is multiplied by its factor."""
    if is_sparse(matrix):
        scaled = matrix.astype(np.result_type(matrix.dtype, factors.dtype))
        scaled.data *= np.repeat(factors, np.diff(scaled.indptr))
        return scaled
    return matrix * factors[:, None]


def unit_rows(matrix: Matrix) -> Matrix:
    """A copy of `matrix` (samples × features, dense or CSR) with rows of length 1. Zero rows stay zero.

    It is in float64 unless the matrix is float32.
    """
    if matrix.dtype != np.float32:
        matrix = matrix.astype(np.float64)
        values = stored_values(matrix)
        values /= max_abs(matrix) or 1.0  # so that the squares neither overflow nor vanish
    norms = np.sqrt(squared_row_norms(matrix))
    factors = 1 / np.where(norms > 0, norms, 1)
    return scale_rows(matrix, factors).astype(matrix.dtype, copy=False)


def max_abs(matrix: Matrix) -> float:
    """Return the largest absolute entry."""
    values = stored_values(matrix)
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def is_monotone(matrix: Array) -> Array:
    """Return whether a vector, or each column of a matrix, rises at every step or falls at every step."""
    steps = np.diff(matrix, axis=0)
    return np.asarray((steps > 0).all(axis=0) | (steps < 0).all(axis=0))


def clip_negatives(matrix: Matrix) -> tuple[Matrix, int]:
    """Return the matrix with 0 for its negative values, and how many those were. The argument is not changed."""
    negative_count = int(np.count_nonzero(stored_values(matrix) < 0))
    if negative_count:
        matrix = matrix.copy()
        values = stored_values(matrix)
        np.maximum(values, 0, out=values)
    return matrix, negative_count


def entry_position(matrix: Matrix, index: int) -> tuple[int, int]:
    """Return the row and the column of the entry at this index of the flattened `stored_values`."""
    if is_sparse(matrix):
        row = int(np.searchsorted(matrix.indptr, index, "right")) - 1
        return row, int(matrix.indices[index])
    return divmod(index, int(matrix.shape[1]))


def has_gaps(matrix: Matrix) -> bool:
    """Return whether any value is missing, that is, NaN."""
    return bool(np.isnan(stored_values(matrix).min(initial=0)))


def narrow_indices(matrix: Matrix) -> Matrix:
    """Return a sparse matrix with the 32-bit indices that scikit-learn needs, and a dense one as it is."""
    if not is_sparse(matrix):
        return matrix
    parts = (matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32))
    return type(matrix)(parts, shape=matrix.shape)
