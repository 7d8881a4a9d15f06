"""Filling in what samples lack, so that every encoder can work on them. Rows never affect each other."""

from dataclasses import dataclass

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix, has_gaps
from nmfcli.core.backend import Array, namespace
from nmfcli.core.serialization import stored
from nmfcli.solvers import coding
from nmfcli.solvers.gaps import filled, without_gaps
from nmfcli.solvers.losses import loss_named
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.reweighting import Robustness


@stored("means")
@dataclass(frozen=True)
class MeanFill:
    """A control's last step: the training means stand in for missing values."""

    means: Array

    def __call__(self, samples: Matrix) -> Matrix:
        return filled(samples, self.means) if has_gaps(samples) else samples


@stored("completion")
@dataclass(frozen=True)
class Completion:
    """A method's last step: each sample's own fit, under the model's loss, stands in for its gaps and outliers.

    It works on the samples' device. `weights` are at the samples' entries.
    """

    basis: Array  # rank × features
    loss: str
    robustness: Robustness | None = None  # in the samples' units

    def codes(self, samples: Matrix, weights: Array | None = None) -> Array:
        """Return the non-negative codes, samples × rank, that minimise the loss."""
        return coding.encode(samples, self.basis, loss_named(self.loss), weights, self.robustness)

    def __call__(self, samples: Matrix, weights: Array | None = None) -> Matrix:
        X = as_matrix(samples)
        if weights is None and not self.robustness and not X.has_gaps():
            return samples
        xp = namespace(X.like)
        values = backend.widened(X.values)
        fitted = X.fitted(backend.beside(self.basis, values), self.codes(samples, weights).T)
        residual = values - fitted
        kept_residual = without_gaps(residual)
        if weights is not None:
            kept_residual *= weights
        if self.robustness:
            kept_residual *= self.robustness.weights(values, kept_residual, self.robustness.scale)
        # A value that counts fully stays exactly as it is.
        return X.with_values(xp.where(kept_residual == residual, values, fitted + kept_residual)).raw
