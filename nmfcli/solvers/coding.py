"""Non-negative codes under other losses than least squares, with the basis fixed. Rows never affect each other."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, is_sparse
from nmfcli.solvers import beta, nnls

KL_STEPS, BETA_STEPS = 22, 100
ROBUST_ROUNDS = 10
CACHED = 2**16  # entries


def _accelerated(codes: Array, ratio: Callable[[Array], Array], steps: int) -> Array:
    """Multiplicative steps by `ratio(codes)`, with Nesterov's momentum on their logarithms."""
    codes = ahead = codes + 0.03 * codes.mean(axis=-1, keepdims=True) + 1e-100
    for step in range(steps):
        before, codes = codes, ahead * ratio(ahead) + 1e-100
        ahead = codes * (codes / before).clip(1 / 3, 3) ** min(step / (step + 1.5), 0.95)
    return np.asarray(codes)


def _kl_ratio(X: Array, columns: Array, sums: Array, codes: Array) -> Array:
    fitted = codes @ columns.mT
    fitted += 1e-30
    return np.asarray(np.divide(X, fitted, out=fitted) @ columns / sums)


def kullback_leibler(X: Matrix, basis: Array) -> Array:
    """From the least-squares codes. Sparse samples of like length go together, each with its own features."""
    codes, columns = nnls.least_squares(X, basis), np.ascontiguousarray(basis.T, np.float64)
    sums, first = np.maximum(columns.sum(axis=0), 1e-300), 0
    sizes = np.diff(X.indptr) if is_sparse(X) else np.full(len(X), X.shape[1])
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while first < len(order):
        width = sizes[order[first]]
        count = max(1, 2 * CACHED // (width * len(basis))) if is_sparse(X) else max(32, CACHED // width)
        rows, first = order[first : first + count], first + count
        if is_sparse(X):
            places = np.minimum(X.indptr[rows, None] + np.arange(width), X.nnz - 1)
            values, own = (X.data[places] * (np.arange(width) < sizes[rows, None]))[:, None], columns[X.indices[places]]
        else:
            values, own = X[rows], columns
        unit = np.maximum(values.max(axis=-1, keepdims=True), 1e-300, dtype=np.float64)
        start = codes[rows].reshape(*unit.shape[:-1], -1) / unit
        found = _accelerated(start, partial(_kl_ratio, values / unit, own, sums), KL_STEPS)
        codes[rows] = (np.where(found > 1e-90, found, 0) * unit).reshape(len(rows), -1)
    return codes


def beta_divergence(X: Array, weights: Array, basis: Array, codes: Array, power: float) -> Array:
    """From the weighted least-squares `codes`."""
    unit = np.maximum(X.max(axis=1, keepdims=True), 1e-300)
    X, codes, step = X / unit, codes / unit, max(32, CACHED // X.shape[1])

    def ratio(rows: slice, codes: Array) -> Array:
        pull, push = beta.parts(X[rows], codes @ basis + 1e-30, power, weights[rows])
        return np.asarray((pull @ basis.T / (push @ basis.T + 1e-300)) ** beta.exponent(power))

    for rows in (slice(first, first + step) for first in range(0, len(X), step)):
        codes[rows] = _accelerated(codes[rows], partial(ratio, rows), BETA_STEPS)
    return np.asarray(codes * unit)


def medians(rows: Array) -> Array:
    """Of each row's values that are not NaN, as a column; NaN for a row that has none."""
    ordered, counts = np.sort(rows, axis=1), (~np.isnan(rows)).sum(axis=1, keepdims=True)
    return np.asarray(np.take_along_axis(ordered, np.hstack([counts - 1, counts]) // 2, 1).mean(axis=1, keepdims=True))


def _neighbourhood_sums(values: Array, shape: tuple[int, int]) -> Array:
    """Over 3 × 3 pixels, the edges repeated."""
    padded = np.pad(values.reshape(-1, *shape), ((0, 0), (1, 1), (1, 1)), "edge")
    padded = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return np.asarray((padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]).reshape(values.shape))


def robust(X: Matrix, basis: Array, shape: tuple[int, int] | None) -> Array:
    """Least squares reweighted feature by feature with 1/(1 + e/median e), e being the squared residual,
    averaged over 3 × 3 pixels in an image. What the basis cannot explain, such as an occlusion, drops out."""
    basis = basis.astype(np.float64)
    codes, step = nnls.least_squares(X, basis), nnls.rows_at_once(basis)
    for rows in (slice(first, first + step) for first in range(0, len(codes), step)):
        unit = np.maximum(np.abs(samples := dense(X[rows])).max(axis=1, keepdims=True), 1e-300, dtype=np.float64)
        samples, found = samples / unit, codes[rows] / unit
        for _ in range(ROBUST_ROUNDS):
            error = np.square(residual := samples - found @ basis, dtype=np.float32, casting="same_kind")
            error = _neighbourhood_sums(error, shape) / 9 if shape else error
            # Where most pixels are an exactly black background the median is 0, and all else would drop out.
            typical = np.maximum(medians(error), 0.01 * error.mean(axis=1, keepdims=True) + 1e-12)
            found = nnls.reweighted(residual, typical / (typical + error), basis, found)
        codes[rows] = found * unit
    return codes
