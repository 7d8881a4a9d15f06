"""Small pieces of linear algebra on the rows of a factor."""

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, namespace
from nmfcli.solvers.epsilons import SINGULAR, TINY

# A Gram matrix is off by a few hundred roundings, so its diagonal is raised by as many to keep it positive definite.
GRAM_ROUNDINGS = 200
EMPTY_ROW_SHARE = 1e-6  # of the mean squared length: what a row of zeros counts as there


def unit_rows(rows: Array) -> Array:
    """Return the rows at length 1. A row of zeros stays as it is."""
    return rows / backend.positive_or_one(backend.row_lengths(rows))


def whitener(rows: Array) -> Array:
    """Return the matrix that makes these rows orthonormal. A direction that rounding has drowned stays short."""
    xp = namespace(rows)
    gram = backend.to_wide_dtype(rows @ rows.T)
    squares = backend.diagonal(gram)
    rounding = GRAM_ROUNDINGS * float(xp.finfo(rows.dtype).eps)
    damping = rounding * (squares + EMPTY_ROW_SHARE * xp.mean(squares)) + TINY
    lower = xp.linalg.cholesky(gram + damping * backend.identity(gram.shape[0], gram))
    return backend.cast(xp.linalg.inv(lower), rows.dtype)


def eigen(gram: Array) -> tuple[Array, Array]:
    """Return a small symmetric matrix's eigenvalues, ascending, and its eigenvectors as columns."""
    if backend.has_float64(gram):
        values, vectors = namespace(gram).linalg.eigh(gram)
        return values, vectors
    values, vectors = np.linalg.eigh(backend.to_host(gram).astype(np.float64))  # Apple's GPUs have no such routine
    return backend.beside(values, gram), backend.beside(vectors, gram)


def pseudo_inverse(rows: Array, singular: float = SINGULAR) -> Array:
    """Return the transposed pseudo-inverse, which has the shape and the dtype of `rows`.

    It leaves out directions whose squared singular value is below `singular` times the largest, or is rounding noise.
    """
    xp = namespace(rows)
    exact = backend.to_wide_dtype(rows)
    squares, axes = eigen(exact @ exact.T)
    noise_share = max(singular, rows.shape[0] * float(xp.finfo(exact.dtype).eps))
    inverses = xp.where(squares > noise_share * xp.max(squares), 1 / backend.positive_or_one(squares), 0.0)
    return backend.cast((axes * inverses) @ axes.T @ exact, rows.dtype)


def row_medians(rows: Array) -> Array:
    """Return the median of each row's values that are not NaN, as a column. It is NaN for a row that has none."""
    xp = namespace(rows)
    ordered = xp.sort(rows, axis=1, stable=False)  # NaN comes last
    counts = xp.count_nonzero(~xp.isnan(rows), axis=1, keepdims=True)
    middles = xp.concat([xp.abs(counts - 1) // 2, counts // 2], axis=1)
    return xp.mean(xp.take_along_axis(ordered, middles, axis=1), axis=1, keepdims=True)
