"""Missing values, which NaN stands for: making them, and filling them in."""

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.arrays import Matrix, is_sparse
from nmfcli.core.backend import Array, namespace
from nmfcli.core.blocks import summed
from nmfcli.solvers.matrices import DataMatrix, Sparse, as_matrix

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

    both = summed(sums, samples)
    known_counts = samples.shape[0] - both[1, :]
    return both[0, :] / backend.or_one(known_counts)


def filled(samples: Matrix, by_feature: Array) -> Matrix:
    """Return the samples with each NaN replaced by its feature's value."""
    X = as_matrix(samples)
    xp = namespace(X.like)
    replacements = X.by_feature(backend.beside(by_feature, X.like))
    return X.with_values(xp.where(xp.isnan(X.values), replacements, X.values)).raw


def weighed(samples: Matrix, weights: Array) -> tuple[Matrix, Array]:
    """Apply dense weights of the samples' shape. Return the samples with NaN at weight 0, and the entries' weights.

    Sparse samples gain an entry wherever the weight is not 1.
    """
    X = as_matrix(samples)
    if is_sparse(samples):
        pattern = Sparse(abs(samples).astype(bool) + type(samples)(weights != 1))
        X = pattern.with_values(values_at(samples, pattern.raw))
        weights = weights[pattern.entry_rows, pattern.raw.indices]
    values = namespace(weights).where(weights > 0, X.values, np.nan)
    return X.with_values(values).raw, weights


def hidden(samples: Matrix, share: float, rng: np.random.Generator) -> Matrix:
    """Return the samples with NaN in this share of all places, be they stored or not."""
    count, width = samples.shape
    size = count * width
    limits.require_memory(BYTES_PER_ENTRY * share * size, f"hiding {share:.0%} of {count:,} × {width:,} entries")
    places = np.sort(rng.choice(size, round(share * size), replace=False, shuffle=False))
    if is_sparse(samples):
        gaps = np.full(len(places), np.nan, samples.dtype)
        return samples + type(samples)((gaps, np.divmod(places, width)), shape=samples.shape)
    result = samples.copy()
    result.flat[places] = np.nan
    return result


def values_at(samples: Matrix, other: Matrix) -> Array:
    """Return the samples' values at the entries of another matrix of their kind."""
    if not is_sparse(samples):
        return samples
    return np.asarray(samples[Sparse(other).entry_rows, other.indices]).ravel()
