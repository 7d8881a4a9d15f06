"""Least squares with a weight for each entry, which serves missing values and the robust losses.

Each iteration fills in Z = w∘X + (1 − w)∘HᵀW and takes the method's ordinary step on Z. Since ‖Z − HᵀW‖² bounds the
weighted error and touches it, that keeps the fast sweeps and every penalty, and never raises the objective.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, inner, namespace
from nmfcli.core.blocks import cache_blocks, row_blocks
from nmfcli.core.serialization import stored
from nmfcli.solvers.linalg import row_medians
from nmfcli.solvers.losses import ROBUST_LOSSES, Huber, ResidualLoss, is_robust
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.problem import Iterate, Problem, Solver

BYTES_PER_ENTRY = 24  # for X, Z, the fit and the weights
FILL_ARRAYS = 16  # of a block's size: the temporaries of one block of Z

MAD_TO_DEVIATION = 1.48  # a normal distribution's standard deviation, over its median absolute deviation
SCALE_ENTRIES = 2**15  # that the scale is estimated from, which gives it to within 1%
MIN_SCALE_SHARE = 1e-3  # of the mean entry. With an exact fit the scale would fall to 0, and all would be outliers
SETTLING_STEPS = 100  # at the start of a robust fit, while the scale is still estimated
COOLING = 0.97  # the scale falls no faster than this in a step, or what is not yet fitted would pass for outliers

# A loss that is not convex gets a second start, with this many first steps under Huber's weights. That keeps large but
# sound values from being written off. It does worse against very many outliers, so its loss must be clearly lower.
CONVEX_STEPS = 8
CLEARLY_LOWER = 0.97


@stored("robustness")
@dataclass(frozen=True)
class Robustness:
    """What a robust fit learnt of its data."""

    loss: str
    scale: float  # of the residuals that are no outliers
    centre: Array  # of each feature: where the first residual is taken from
    trusts_zeros: bool  # in data that is mostly zeros, a zero is never taken for an outlier

    def squares(self, values: Array, residual: Array, scale: Array | float) -> Array:
        """Return the loss's argument: the squared residuals in units of the scale, and 0 at a trusted zero."""
        squares = residual * (1 / scale)
        squares *= squares
        if self.trusts_zeros:
            squares *= backend.cast(values != 0, squares.dtype)
        return squares

    def weights(self, values: Array, residual: Array, scale: Array | float) -> Array:
        return ROBUST_LOSSES[self.loss].weight(self.squares(values, residual, scale))


def reweighted(problem: Problem, solver: Solver) -> tuple[Iterator[Iterate], "Reweighting"]:
    """Return a least-squares solver's iterations under the problem's weights and loss, and what reweights them."""
    direct = Reweighting(problem)
    direct_iterations = direct.iterations(solver)
    if direct.loss.is_convex:
        return direct_iterations, direct
    eased = Reweighting(problem)
    eased_iterations = eased.iterations(solver, CONVEX_STEPS)
    direct_fit = next(direct_iterations)
    eased_fit = next(eased_iterations)
    scale = min(direct.scale, eased.scale)
    if eased.misfit(eased_fit, scale) < CLEARLY_LOWER * direct.misfit(direct_fit, scale):
        return chain([eased_fit], eased_iterations), eased
    return chain([direct_fit], direct_iterations), direct


class Reweighting:
    """Fills in Z after each iteration of a solver. Work on single entries uses flat arrays."""

    def __init__(self, problem: Problem) -> None:
        X = problem.matrix
        X.require_memory(BYTES_PER_ENTRY * X.entries, "a fit with weights")
        assert isinstance(problem.loss, ResidualLoss)
        self.loss = problem.loss
        self.robustness: Robustness | None = None
        self._X = X
        self._values = _flat(X.values)
        self._given_weights = None if problem.weights is None else _flat(problem.weights)
        self._blocks = cache_blocks(X.entries, FILL_ARRAYS, like=X.like)
        self._Z = backend.copy(self._values)
        self.problem = replace(problem, matrix=self._matrix_of_z(), changing=True)
        if is_robust(self.loss):
            trusts_zeros = X.is_mostly_zeros()
            centre = backend.zeros(X.shape[1], X.like) if trusts_zeros else _feature_medians(X)
            self.robustness = Robustness(self.loss.name, 0, centre, trusts_zeros)
            self._scale_entries = self._drawn_entries(trusts_zeros)
            self._scale_values = self._values[self._scale_entries]
            self._min_scale = MIN_SCALE_SHARE * float(namespace(X.like).mean(abs(self._scale_values)))

    @property
    def scale(self) -> float:
        assert self.robustness
        return self.robustness.scale

    def iterations(self, solver: Solver, convex_steps: int = 0) -> Iterator[Iterate]:
        """Run the solver on Z, and yield its iterations with the true loss. Those that settle the scale are hidden."""

        def loss_after(steps: int) -> ResidualLoss:
            return Huber() if steps < convex_steps else self.loss

        settling_steps = SETTLING_STEPS if self.robustness else 0
        if self.robustness:
            self._settle(_flat(self._X.by_feature(self.robustness.centre)), loss_after(0))
        for steps, fit in enumerate(solver(self.problem), 1):
            W, H = fit.factors
            fitted = _flat(self._X.fitted(W, H))
            if steps <= settling_steps:
                self._settle(fitted, loss_after(steps))
                continue
            value = self._fill(fitted, self.loss, measured=True)
            if self._X.is_sparse:  # add the error at the places that X does not store
                value = value + backend.at_least(inner(W @ W.T @ H, H) - backend.total(fitted * fitted), 0.0)
            yield replace(fit, terms=(value, *fit.terms[1:]))

    def misfit(self, fit: Iterate, scale: float) -> float:
        """Return the robust loss of some of the entries, at another scale than its own."""
        residuals = self._scale_residuals(_flat(self._X.fitted(*fit.factors)))
        return float(backend.total(self.loss.value((residuals / scale) ** 2)))

    def _drawn_entries(self, trusts_zeros: bool) -> Array:
        """Draw the entries that the scale is estimated from, among those that could be outliers."""
        xp = namespace(self._values)
        is_usable = xp.ones_like(self._values, dtype=xp.bool)
        if trusts_zeros:
            is_usable &= self._values != 0
        if self._given_weights is not None:
            is_usable &= self._given_weights > 0
        (usable,) = xp.nonzero(is_usable)
        count = usable.shape[0]
        drawn = np.random.default_rng(0).choice(count, min(SCALE_ENTRIES, count), replace=False)
        return usable[backend.moved(np.sort(drawn), usable)]

    def _scale_residuals(self, fitted: Array) -> Array:
        return self._scale_values - fitted[self._scale_entries]

    def _settle(self, fitted: Array, loss: ResidualLoss) -> None:
        """Estimate the scale from this fit's residuals, and then fill in Z."""
        assert self.robustness
        median = float(backend.upper_median(abs(self._scale_residuals(fitted))))
        scale = max(MAD_TO_DEVIATION * median, self._min_scale, COOLING * self.scale)
        self.robustness = replace(self.robustness, scale=scale)
        self._fill(fitted, loss, measured=False)

    def _fill(self, fitted: Array, loss: ResidualLoss, measured: bool) -> Scalar:
        """Make Z from this fit. If `measured`, return the loss at X's entries."""
        add = backend.writing(namespace(fitted).add, fitted)
        value = 0.0
        for part in self._blocks:
            values = self._values[part]
            residual = values - fitted[part]
            losses = None
            if self.robustness:
                squares = self.robustness.squares(values, residual, self.scale)
                if measured:
                    losses = self._robust_losses(values, residual, squares)
                residual *= loss.weight(squares)
            elif measured:
                losses = residual * residual
            if self._given_weights is not None:
                residual *= self._given_weights[part]
                if losses is not None:
                    losses *= self._given_weights[part]
            if losses is not None:
                value = value + backend.scalar(backend.row_sums(losses)[0])
            add(fitted[part], residual, out=self._Z[part])
        self.problem.matrix = self._matrix_of_z()
        return value

    def _robust_losses(self, values: Array, residual: Array, squares: Array) -> Array:
        assert self.robustness
        losses = self.scale**2 * self.loss.value(squares)
        if self.robustness.trusts_zeros:
            return namespace(values).where(values == 0, residual * residual, losses)
        return losses

    def _matrix_of_z(self) -> DataMatrix:
        return self._X.with_values(namespace(self._Z).reshape(self._Z, self._X.values.shape))


def _flat(values: Array) -> Array:
    return namespace(values).reshape(values, (-1,))


def _feature_medians(X: DataMatrix) -> Array:
    features = X.dense().T
    blocks = row_blocks(X.shape[1], X.shape[0], like=features)
    return namespace(features).concat([row_medians(backend.copy(features[rows, :]))[:, 0] for rows in blocks])
