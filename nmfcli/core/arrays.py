"""Questions and small operations on samples as they are stored: a dense array, or a SciPy matrix in CSR form.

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
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def stored_values(matrix: Matrix) -> Array:
    """Every entry that is not an implicit zero, as a view."""
    return np.asarray(matrix.data if is_sparse(matrix) else matrix)


def squared_row_norms(matrix: Matrix, exact: bool = True) -> Array:
    """In float64, whatever the matrix's type. Unless `exact`, each row is summed in its own type, which is quicker."""
    if is_sparse(matrix):
        return np.asarray(matrix.astype(np.float64, copy=False).power(2).sum(axis=1)).ravel()
    if matrix.dtype == np.float64 or (not exact and matrix.dtype == np.float32):
        return np.asarray(np.vecdot(matrix, matrix), np.float64)
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64, casting="same_kind"))


def scale_rows(matrix: Matrix, factors: Array) -> Matrix:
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
        values /= peak(matrix) or 1.0  # so that the squares neither overflow nor vanish
    norms = np.sqrt(squared_row_norms(matrix))
    return scale_rows(matrix, 1 / np.where(norms > 0, norms, 1)).astype(matrix.dtype, copy=False)


def peak(matrix: Matrix) -> float:
    """The largest absolute entry."""
    values = stored_values(matrix)
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def monotone(matrix: Array) -> Array:
    """For each column, whether it rises or falls at every step."""
    steps = np.diff(matrix, axis=0)
    return np.asarray((steps > 0).all(axis=0) | (steps < 0).all(axis=0))


def clipped(matrix: Matrix) -> tuple[Matrix, int]:
    """With 0 for its negative values, and their number."""
    if count := int(np.count_nonzero(stored_values(matrix) < 0)):
        matrix = matrix.copy()
        np.maximum(stored_values(matrix), 0, out=stored_values(matrix))
    return matrix, count


def position(matrix: Matrix, index: int) -> tuple[int, int]:
    """The row and the column of this one of its `stored_values`, flattened."""
    if is_sparse(matrix):
        return int(np.searchsorted(matrix.indptr, index, "right")) - 1, int(matrix.indices[index])
    return divmod(index, int(matrix.shape[1]))


def has_gaps(matrix: Matrix) -> bool:
    """Whether a value is missing, which NaN stands for."""
    return bool(np.isnan(stored_values(matrix).min(initial=0)))


def narrow_indices(matrix: Matrix) -> Matrix:
    """Return a sparse matrix with the 32-bit indices that scikit-learn needs, and a dense one as it is."""
    if not is_sparse(matrix):
        return matrix
    parts = (matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32))
    return type(matrix)(parts, shape=matrix.shape)
