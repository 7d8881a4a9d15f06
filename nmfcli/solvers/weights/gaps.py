"""Missing values, which NaN stands for, and the weights of known ones."""

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, namespace
from nmfcli.core.blocks import sum_by_blocks
from nmfcli.solvers.matrices import DataMatrix, as_matrix

BYTES_PER_ENTRY = 40  # that work on gaps holds at once: masks, weights and copies of the values


def gaps_by_feature(X: DataMatrix) -> Array:
    """Return the number of missing values in each feature."""
    missing = namespace(X.like).isnan(X.values)
    return X.with_values(backend.cast(missing, X.like.dtype)).feature_sums()


def without_gaps(values: Array) -> Array:
    """Return the values with 0 for each NaN."""
    xp = namespace(values)
    return xp.where(xp.isnan(values), xp.zeros((), dtype=values.dtype, device=values.device), values)


def feature_means(samples: Matrix) -> Array:
    """Return each feature's mean over its known values, or 0 if it has none."""

    def sums(rows: Matrix) -> Array:
        X = as_matrix(rows)
        known_sums = X.with_values(without_gaps(X.values)).feature_sums()
        return namespace(known_sums).stack([known_sums, gaps_by_feature(X)])

    totals = sum_by_blocks(sums, samples)
    known_counts = samples.shape[0] - totals[1, :]
    return totals[0, :] / backend.positive_or_one(known_counts)


def filled(samples: Matrix, by_feature: Array) -> Matrix:
    """Return the samples with each NaN replaced by its feature's value."""
    X = as_matrix(samples)
    xp = namespace(X.like)
    replacements = X.by_feature(backend.beside(by_feature, X.like))
    return X.with_values(xp.where(xp.isnan(X.values), replacements, X.values)).raw


def weighed(samples: Matrix, weights: Array) -> tuple[Matrix, Array]:
    """Apply a NumPy array of weights in the samples' shape.

    Returns the samples with NaN at weight 0, and the weights at their entries. Sparse samples gain an entry wherever
    the weight is not 1.
    """
    X = as_matrix(samples)
    xp = namespace(X.like)
    if X.is_sparse:
        places = np.flatnonzero(weights != 1)
        X, is_listed = X.with_entries_at(places)
        listed_weights = backend.to_device_of(weights.ravel()[places], X.like)
        weights = xp.ones_like(X.values, dtype=listed_weights.dtype)
        weights[is_listed] = listed_weights
    else:
        weights = backend.to_device_of(weights, X.like)
    return X.with_values(xp.where(weights > 0, X.values, np.nan)).raw, weights


def random_places(shape: tuple[int, int], share: float, rng: np.random.Generator) -> Array:
    """Draw this share of a matrix's places, be they stored or not. Each is row·features + column, and they rise."""
    count, width = shape
    size = count * width
    limits.require_memory(BYTES_PER_ENTRY * share * size, f"hiding {share:.0%} of {count:,} × {width:,} entries")
    return np.sort(rng.choice(size, round(share * size), replace=False, shuffle=False))


def with_gaps_at(samples: Matrix, places: Array) -> Matrix:
    """Return the samples with NaN at these places."""
    X, is_hidden = as_matrix(samples).with_entries_at(places)
    return X.with_values(namespace(X.like).where(is_hidden, np.nan, X.values)).raw


def hidden(samples: Matrix, share: float, rng: np.random.Generator) -> Matrix:
    """Return the samples with NaN in this share of all places."""
    return with_gaps_at(samples, random_places(samples.shape, share, rng))


def is_graded(weights: Array) -> bool:
    """Return whether any weight is neither 0 nor 1."""
    return bool(namespace(weights).any((weights != 0) & (weights != 1)))


def typical_weights(weights: Array) -> tuple[Array, Array]:
    """Return a factor for each sample and one for each feature, whose products are typical of the positive weights."""
    xp = namespace(weights)
    is_known = backend.cast(weights > 0, weights.dtype)
    by_feature = backend.positive_or_one(xp.sum(weights, axis=0) / backend.positive_or_one(xp.sum(is_known, axis=0)))
    return relative_weights(weights, by_feature), by_feature


def relative_weights(weights: Array, by_feature: Array) -> Array:
    """Return each sample's mean positive weight, in units of the features' typical weights."""
    xp = namespace(weights)
    known_counts = xp.sum(backend.cast(weights > 0, weights.dtype), axis=1)
    return backend.positive_or_one(xp.sum(weights / by_feature, axis=1) / backend.positive_or_one(known_counts))


def weights_of(samples: Array, uncertainty: Array) -> Array:
    """Return 1/σ² for NumPy arrays, scaled to leave the samples' squared norm as it is, and 0 at gaps.

    A penalty's weight then means what it means without uncertainties.
    """
    is_known = ~np.isnan(samples)
    unit = np.abs(samples[is_known]).max() or 1.0
    weights = np.where(is_known, (unit / uncertainty) ** 2, 0)
    squares = np.where(is_known, samples / unit, 0) ** 2
    weighted_norm = np.sum(weights * squares)
    return weights * (squares.sum() / weighted_norm) if weighted_norm else weights


def weighted_loss(samples: Array, fitted: Array, uncertainty: Array) -> float:
    """Return Σ((x − fit)/σ)² over the known values of NumPy arrays."""
    return float(np.nansum(((samples - fitted) / uncertainty) ** 2))
