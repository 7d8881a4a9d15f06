"""Samples under a fitted basis and the model's own loss: their codes, with each sample's own missing entries left out,
and the samples with their gaps and outliers replaced by the fit. Rows never affect each other."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, has_gaps, is_sparse, stored_values
from nmfcli.core.serialization import stored
from nmfcli.options.losses import beta_of
from nmfcli.solvers import coding, nnls
from nmfcli.solvers.entries import filled, fitted_at, like
from nmfcli.solvers.reweighting import ROBUST_LOSSES, SPREAD, Robustness

SPARSE_ROWS = 32  # at once; more would have more features between them
ROBUST_ROUNDS = 12
stored("robustness")(Robustness)


@stored("means")
@dataclass(frozen=True)
class MeanFill:
    """A control's step: the training means stand in for missing values."""

    means: Array

    def __call__(self, samples: Matrix) -> Matrix:
        return filled(samples, self.means) if has_gaps(samples) else samples


@stored("completion")
@dataclass(frozen=True)
class Completion:
    """A method's last step. It lets every encoder work on samples with gaps or outliers."""

    basis: Array  # rank × features
    loss: str
    robustness: Robustness | None = None  # in the samples' units

    def __call__(self, samples: Matrix, weights: Array | None = None) -> Matrix:
        """`weights`, like all weights here, are at the entries of `stored_values(samples)`."""
        if weights is None and not self.robustness and not has_gaps(samples):
            return samples
        values = stored_values(samples)
        fitted = fitted_at(samples, self.basis.astype(np.float64), self.codes(samples, weights).T)
        residual = np.nan_to_num(values - fitted) * (1 if weights is None else weights)
        kept = self._trust(values, residual, self.robustness.scale) if self.robustness else 1
        return like(
            samples, np.where(np.isnan(values) | (kept * residual != values - fitted), fitted + kept * residual, values)
        )

    def codes(self, samples: Matrix, weights: Array | None = None) -> Array:
        """Samples × rank: the non-negative minimisers of the loss."""
        power, basis = beta_of(self.loss), self.basis.astype(np.float64)
        if weights is None and not self.robustness and not has_gaps(samples) and power in (1, 2):
            return (nnls.least_squares if power == 2 else coding.kullback_leibler)(samples, basis)
        lacking, blocks = None if weights is None else like(samples, 1 - weights), []
        gram = basis @ basis.T
        zeros_are_plain = is_sparse(samples) and power == 2 and (not self.robustness or self.robustness.trusts_zeros)
        step = SPARSE_ROWS if zeros_are_plain else nnls.rows_at_once(basis)
        for rows in (slice(first, first + step) for first in range(0, samples.shape[0], step)):
            own = samples[rows]
            used = np.unique(own.indices) if zeros_are_plain else slice(None)
            X = dense(own[:, used]).astype(np.float64)
            given = ~np.isnan(X) * (1.0 if lacking is None else 1 - dense(lacking[rows][:, used]))
            X, part = np.nan_to_num(X), basis[:, used]
            if zeros_are_plain:  # so the other features count only by their Gram matrix, and its root stands for them
                values, vectors = np.linalg.eigh(gram - part @ part.T)
                part, more = np.hstack([part, vectors * np.sqrt(np.maximum(values, 0))]), ((0, 0), (0, len(basis)))
                X, given = np.pad(X, more), np.pad(given, more, constant_values=1)
            codes = self._robust(X, given, part) if self.robustness else nnls.weighted(X, given, part)
            blocks.append(codes if power == 2 else coding.beta_divergence(X, given, part, codes, power))
        return np.concatenate(blocks)

    def _trust(self, values: Array, residual: Array, scale: Array | float) -> Array:
        assert self.robustness
        weights = ROBUST_LOSSES[self.loss].weight((residual / scale) ** 2)
        return np.where(values == 0, 1, weights) if self.robustness.trusts_zeros else weights

    def _robust(self, X: Array, given: Array, basis: Array) -> Array:
        """While a sample's residuals are wider than the fit's were, they set its scale."""
        assert self.robustness
        own = self.robustness
        residual = X if own.trusts_zeros else X - own.centre
        used = (given > 0) & (X != 0 if own.trusts_zeros else True)
        codes = None
        for _ in range(ROBUST_ROUNDS):
            scales = np.fmax(SPREAD * coding.medians(np.where(used, np.abs(residual), np.nan)), own.scale)
            weights = given * self._trust(X, residual, scales)
            codes = (
                nnls.weighted(X, weights, basis) if codes is None else nnls.reweighted(residual, weights, basis, codes)
            )
            residual = X - codes @ basis
        return np.asarray(codes)
