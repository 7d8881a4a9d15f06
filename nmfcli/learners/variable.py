"""The step `variable`, which keeps the features of counts that vary most beyond their noise."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array, Matrix, has_gaps, is_sparse, stored_values
from nmfcli.core.blocks import sum_by_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.weights.gaps import feature_means, filled

COUNT = Param("variable.count", 2000, "how many features to keep", low=1, high=1e9)


@stored("feature-choice")
@dataclass(frozen=True)
class FeatureChoice:
    """Keeps some of the features."""

    is_kept: Array

    def __call__(self, samples: Matrix) -> Matrix:
        if is_sparse(samples):
            return samples[:, np.flatnonzero(self.is_kept)]
        return np.compress(self.is_kept, samples, axis=1)

    def padded(self, rows: Array) -> Array:
        """Return rows over the kept features with 0 at all others."""
        result = np.zeros((len(rows), len(self.is_kept)))
        result[:, self.is_kept] = rows
        return result


def fano_factors(samples: Matrix, means: Array) -> Array:
    """Return each feature's mean squared Pearson residual, about fits that differ only by the samples' totals.

    It is 1 for Poisson noise. As in Lause, Berens and Kobak (2021), no one sample adds more than 1 to it.
    """
    count = samples.shape[0]
    feature_shares = means / means.sum()

    def sums(rows: Matrix) -> Array:
        X = as_matrix(rows).widened()
        expected = X.by_sample(X.sample_sums()) * X.by_feature(feature_shares)
        squares = np.minimum((X.values - expected) ** 2 / np.where(expected > 0, expected, 1), count)
        # At a zero the square is the expected value itself. Those add up to the feature's total, which is added below.
        return np.asarray(X.with_values(squares - expected).feature_sums())

    return np.asarray(sum_by_blocks(sums, samples) / count + means)


def fit_variable(samples: Matrix, count: int = COUNT.default) -> FeatureChoice:
    """Keep the features whose Fano factor is highest against 1 + φ·mean, where φ is that of the median count."""
    if (stored_values(samples) < 0).any():
        raise InputError("the step variable is for counts, and these samples have negative values")
    means = feature_means(samples)
    if count >= len(means) or not means.any():
        return FeatureChoice(np.ones(len(means), bool))
    if has_gaps(samples):
        samples = filled(samples, means)
    factors = fano_factors(samples, means)
    excesses = np.maximum(factors - 1, 0) / np.where(means > 0, means, 1)
    usual_excess = np.quantile(excesses, 0.5, weights=means, method="inverted_cdf")
    is_kept = np.zeros(len(means), bool)
    is_kept[np.argsort(-factors / (1 + usual_excess * means), kind="stable")[:count]] = True
    return FeatureChoice(is_kept)
