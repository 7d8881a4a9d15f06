"""Filling in what samples lack, so that every encoder can work on them. Rows never affect each other."""

from dataclasses import dataclass

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix, has_gaps
from nmfcli.core.backend import Array, namespace
from nmfcli.core.serialization import stored
from nmfcli.solvers.coding import Coder
from nmfcli.solvers.matrices import DataMatrix, as_matrix
from nmfcli.solvers.weights.gaps import filled, without_gaps


@stored("means")
@dataclass(frozen=True)
class MeanFill:
    """A control's last step: the training means stand in for missing values."""

    means: Array

    def __call__(self, samples: Matrix) -> Matrix:
        return filled(samples, self.means) if has_gaps(samples) else samples


@stored("completion")
@dataclass(frozen=True)
class Completion(Coder):
    """A method's last step: each sample's own fit, under the model's loss, stands in for its gaps and outliers.

    It works on the samples' device. `weights` are at the samples' entries.
    """

    def codes(self, samples: Matrix, weights: Array | None = None, prune: bool = False) -> Array:
        """Return the non-negative codes, samples × rank, that minimise the loss."""
        return self.encode(samples, weights, prune)[0]

    def _with_peaks_of_one(self, X: DataMatrix, weights: Array | None) -> Array:
        """Return the weights, or else the features' typical ones, such that each sample's surest value counts fully."""
        if weights is None:
            weights = X.by_feature(backend.to_device_of(self.feature_weights, X.like))
        return weights / backend.positive_or_one(namespace(weights).max(weights, axis=1, keepdims=True))

    def __call__(self, samples: Matrix, weights: Array | None = None) -> Matrix:
        """Return the samples with each value moved towards its fit, by as much as its weight falls short of 1."""
        X = as_matrix(samples)
        xp = namespace(X.like)
        if self.feature_weights is not None and not X.is_sparse:
            weights = self._with_peaks_of_one(X, weights)
        if weights is None and not self.robustness and not X.has_gaps():
            return samples
        values = backend.to_wide_dtype(X.values)
        codes, sample_scales = self.encode(samples, weights)
        fitted = X.fitted(backend.beside(self.basis, values), codes.T)
        residual = values - fitted
        kept_residual = without_gaps(residual)
        if weights is not None:
            kept_residual *= weights
        if self.robustness:
            scales = self.robustness.scale
            if self.robustness.spreads is not None:
                spreads = X.by_feature(backend.beside(self.robustness.spreads, values))
                scales = self.robustness.scales(X.by_sample(sample_scales), spreads, fitted)
            kept_residual *= self.robustness.weights(values, kept_residual, scales)
        # A value that counts fully stays exactly as it is.
        return X.with_values(xp.where(kept_residual == residual, values, fitted + kept_residual)).raw
