"""Estimates how large the noise is in each sample and each feature, so that it can be evened out. It runs on the host.

Under uneven noise, the noisiest features look like components, and quiet components look like noise.
"""

import math

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.solvers.epsilons import SINGULAR
from nmfcli.solvers.matrices import DataMatrix, as_matrix

SINKHORN_ROUNDS = 20
SUM_MARGIN = 0.1  # of their mean: added to the sums, or a feature with one count would count as much as any
DYSON_ROUNDS = 5
MAX_CORRECTION = 10  # of a variance in one round, since a constant feature has none
MAX_SIDE = 1000  # samples or features, whichever are fewer. More are treated in blocks


def noise_sizes(samples: Matrix) -> tuple[Array, Array]:
    """Return a positive factor for each sample and one for each feature, whose products follow the noise's size."""
    X = as_matrix(samples)
    X = X.in_unit(X.peak() or 1.0)
    if X.is_mostly_zeros():
        return _as_for_counts(X.with_values(abs(X.values)))
    return _from_spectrum(X.dense())


def _as_for_counts(X: DataMatrix) -> tuple[Array, Array]:
    """Take the variance to follow the mean, and find the factors that give it even sums (Landa et al. 2022)."""
    by_feature = np.ones(X.shape[1])
    for _ in range(SINKHORN_ROUNDS):
        by_sample = _with_margin(X.project(1 / by_feature[None, :])[0])
        by_feature = _with_margin(X.mix(1 / by_sample[None, :])[0])
    return np.sqrt(by_sample), np.sqrt(by_feature)


def _with_margin(sums: Array) -> Array:
    return np.asarray(sums / (sums.mean() or 1) + SUM_MARGIN)


def _from_spectrum(X: Array) -> tuple[Array, Array]:
    """Apply the Dyson equalizer (Landa and Kluger 2025) several times."""
    if X.shape[0] > X.shape[1]:
        by_column, by_row = _from_spectrum(X.T)
        return by_row, by_column
    by_row = np.ones(X.shape[0])
    by_column = np.ones(X.shape[1])
    block_count = math.ceil(len(X) / MAX_SIDE)
    for _ in range(DYSON_ROUNDS):
        column_variances = np.zeros(X.shape[1])
        for first in range(block_count):
            rows = slice(first, None, block_count)
            row_variances, block_variances = _variances(X[rows] / by_row[rows, None] / by_column)
            by_row[rows] *= np.sqrt(row_variances)
            column_variances += block_variances / block_count
        by_column *= np.sqrt(column_variances)
    return by_row, by_column


def _variances(X: Array) -> tuple[Array, Array]:
    """Return the relative noise variances of a wide matrix's rows and columns.

    Each is what is left of the row or the column by a ridge regression on the others, at the median singular value.
    """
    squares, U = np.linalg.eigh(X @ X.T)
    ridge = float(np.median(squares))
    if ridge <= SINGULAR * squares[-1]:  # there is no noise
        return np.ones(X.shape[0]), np.ones(X.shape[1])
    inverses = 1 / (np.maximum(squares, 0) + ridge)
    row_shares = ridge * (U**2 @ inverses)
    column_shares = 1 - inverses @ (U.T @ X) ** 2
    return _relative(1 / row_shares - 1), _relative(1 / np.maximum(column_shares, SINGULAR) - 1)


def _relative(variances: Array) -> Array:
    """Return the variances divided by their median, and kept within a factor of `MAX_CORRECTION` of 1."""
    typical = np.median(variances[variances > 0])
    return np.asarray(np.clip(variances / typical, 1 / MAX_CORRECTION, MAX_CORRECTION))
