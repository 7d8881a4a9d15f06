"""Work on single entries. For CSR data those are its stored ones, in the order of `stored_values`."""

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, is_sparse, stored_values
from nmfcli.core.blocks import summed

CHUNK = 2**12


def rows_of(X: Matrix) -> Array:
    """The row of each stored entry of a CSR matrix."""
    return np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))


def fitted_at(X: Matrix, W: Array, H: Array, rows: Array | None = None) -> Array:
    """HᵀW at X's entries. `rows` is `rows_of(X)`, if the caller has it."""
    if not is_sparse(X):
        return np.asarray(H.T @ W)
    rows, Wt, Ht = rows_of(X) if rows is None else rows, np.ascontiguousarray(W.T), np.ascontiguousarray(H.T)
    fitted = np.empty(X.nnz, W.dtype)
    for some in (slice(first, first + CHUNK) for first in range(0, X.nnz, CHUNK)):
        np.einsum("ij,ij->i", Ht.take(rows[some], 0), Wt.take(X.indices[some], 0), out=fitted[some])
    return fitted


def by_feature(X: Matrix, values: Array) -> Array:
    """One value for each feature, at X's entries."""
    return values[X.indices] if is_sparse(X) else np.broadcast_to(values, X.shape)


def like(X: Matrix, values: Array) -> Matrix:
    """A matrix with these values at X's entries."""
    return type(X)((values, X.indices, X.indptr), shape=X.shape) if is_sparse(X) else values


def feature_sums(X: Matrix, values: Array) -> Array:
    return np.asarray(like(X, values).sum(axis=0, dtype=np.float64)).ravel()


def feature_means(X: Matrix) -> Array:
    """Of the values that are not NaN; 0 for a feature that has none."""

    def sums(rows: Matrix) -> Array:
        gaps = np.isnan(values := stored_values(rows))
        return np.array([feature_sums(rows, np.where(gaps, 0, values)), feature_sums(rows, gaps)])

    totals, missing = summed(sums, X)
    return np.asarray(totals / np.maximum(X.shape[0] - missing, 1))


def filled(X: Matrix, values: Array) -> Matrix:
    """With each NaN replaced by its feature's value."""
    own = stored_values(X)
    return like(X, np.where(np.isnan(own), by_feature(X, values.astype(own.dtype)), own))


def weighed(X: Matrix, weights: Array) -> tuple[Matrix, Array]:
    """For dense weights of X's shape: X with NaN where they are 0, and the weights at its entries."""
    if is_sparse(X):
        pattern = abs(X).astype(bool) + type(X)(weights != 1)
        X, weights = like(pattern, values_at(X, pattern)), weights[rows_of(pattern), pattern.indices]
    return like(X, np.where(weights > 0, stored_values(X), np.nan)), weights


def hidden(X: Matrix, share: float, rng: np.random.Generator) -> Matrix:
    """With NaN in this share of all entries, be they stored or not."""
    count, width = X.shape
    limits.require_memory(40 * share * count * width, f"hiding {share:.0%} of {count:,} × {width:,} entries")
    places = np.sort(rng.choice(count * width, round(share * count * width), replace=False, shuffle=False))
    if is_sparse(X):
        return X + type(X)((np.full(len(places), np.nan, X.dtype), np.divmod(places, width)), shape=X.shape)
    X = X.copy()
    X.flat[places] = np.nan
    return X


def values_at(X: Matrix, other: Matrix) -> Array:
    """X's values at the entries of `other`."""
    return np.asarray(X[rows_of(other), other.indices]).ravel() if is_sparse(X) else X
