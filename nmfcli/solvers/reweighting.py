"""Least squares with a weight for each entry, which serves missing values, uncertainties and the robust losses.

After each iteration the weights w are taken anew. An exact solver, from `weighted.py`, reads them as they are. Any
other gets Z = w∘X + (1 − w)∘HᵀW in X's place. Since ‖Z − HᵀW‖² bounds the weighted error and touches it, that keeps the
fast sweeps and every penalty, and never raises the objective.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, inner, namespace
from nmfcli.core.blocks import cache_blocks, row_blocks
from nmfcli.core.serialization import stored
from nmfcli.solvers.gaps import is_graded
from nmfcli.solvers.linalg import row_medians
from nmfcli.solvers.losses import ROBUST_LOSSES, Cauchy, ResidualLoss, is_robust
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.problem import Iterate, Problem, Solver
from nmfcli.solvers.scales import Scales, combined
from nmfcli.solvers.shrinkage import Shrinkage, gap_count, spread_of

BYTES_PER_ENTRY = 32  # for X, Z, the fit, the weights and the scales
MAX_FILLED_SHARE = 0.5  # of the entries. With more gaps, exact steps are worth their cost
FILL_ARRAYS = 16  # of a block's size: the temporaries of one block of Z

# A robust fit first settles its scales, in steps that are not counted as iterations. They use Cauchy's weights:
# under Huber's, gross outliers can capture a component, and under a narrower loss sound values are written off.
SETTLING_STEPS = 100
STEPS_PER_ESTIMATE = 4  # since an estimate costs as much as a step
COOLING = 0.97  # a scale falls no faster than this in a step, or what is not yet fitted would pass for outliers
EXACT_COOLING = 0.955  # since an exact step goes further
# In so many of those steps, an exact solver also divides each weight by its squared scale. Every entry then has a like
# say, so that the many small ones tell the few large ones from outliers. After them, a convex loss takes over.
EVENED_STEPS = 80
MAX_EXACT_COST = 16  # rank × evenness. Above it, filling in gets as far for less work


@stored("robustness")
@dataclass(frozen=True)
class Robustness:
    """What a robust fit learnt of its data."""

    loss: str
    scale: float  # the overall one, as `Scales` has it
    centre: Array  # of each feature: where the first residual is taken from
    trusts_zeros: bool  # in data that is mostly zeros, a zero is never taken for an outlier
    spreads: Array | None = None  # each feature's scale over `scale`. Models before format 4 have one for all
    by_size: float = 0  # as `Scales` has these
    width: float = 1

    def scales(self, by_sample: Array, spreads: Array, fitted: Array) -> Array:
        """Return the scales of some entries, from their samples' scales, their features' spreads and their fit."""
        if self.spreads is None:
            return by_sample
        return self.width * combined(self.scale, by_sample * spreads, self.by_size, fitted)

    def weights(self, values: Array, residual: Array, scales: Array | float) -> Array:
        return ROBUST_LOSSES[self.loss].weight(_squares(values, residual, scales, self.trusts_zeros))

    def times(self, unit: float) -> "Robustness":
        """Return this for data that is `unit` times as large."""
        return replace(self, scale=self.scale * unit, centre=self.centre * unit, by_size=self.by_size * unit**0.5)


def _squares(values: Array, residual: Array, scales: Array | float, trusts_zeros: bool) -> Array:
    """Return a robust loss's argument: the squared residuals in units of their scales, and 0 at a trusted zero."""
    squares = residual / scales
    squares *= squares
    if trusts_zeros:
        squares *= backend.cast(values != 0, squares.dtype)
    return squares


class Reweighting:
    """Gives a solver new weights, or a new Z, after each iteration. Work on single entries uses flat arrays.

    Args:
        problem: With its data dense if `can_be_exact`, unless that is mostly zeros.
        can_be_exact: Whether the method has an exact solver.
    """

    entry_scales: Array  # under a robust loss

    def __init__(self, problem: Problem, can_be_exact: bool) -> None:
        X = problem.matrix
        X.require_memory(BYTES_PER_ENTRY * X.entries, "a fit with weights")
        assert isinstance(problem.loss, ResidualLoss)
        self.loss = problem.loss
        self._X = X
        self._values = _flat(X.values)
        self._given_weights = None if problem.weights is None else _flat(problem.weights)
        self._blocks = cache_blocks(X.entries, FILL_ARRAYS, like=X.like)
        self._scales: Scales | None = None
        self._trusts_zeros = False
        self.is_exact = can_be_exact and needs_exact_steps(X, problem.weights)
        if is_robust(self.loss):
            self._trusts_zeros = X.is_mostly_zeros()
            self._centre = backend.zeros(X.shape[1], X.like) if self._trusts_zeros else _feature_medians(X)
            self._scales = Scales(X, self._could_be_outliers(), X.by_feature(self._centre), self._trusts_zeros)
            self.entry_scales = _flat(self._scales.at_entries(X.by_feature(self._centre)))
            if can_be_exact and not self._trusts_zeros:
                evenness = self._scales.overall**2 * X.entries / float(backend.total(self.entry_scales**2))
                self.is_exact |= problem.rank * evenness <= MAX_EXACT_COST
        is_weighed = self.is_exact and problem.weights is not None and is_graded(problem.weights)
        self._graded_weights = problem.weights if is_weighed else None
        self.problem = replace(problem, changing=True, shrinkage=self._shrinkage(problem.weights))
        self._output = backend.copy(self._values)  # Z, or the weights
        if self._scales:
            self._reweigh(_flat(X.by_feature(self._centre)), step=0)
        elif self.is_exact:
            self._output = backend.copy(self._given_weights)
        self._hand_over()

    @property
    def robustness(self) -> Robustness | None:
        """What a robust fit has learnt, on the host and in the units of the scaled data."""
        if not self._scales:
            return None
        scale = self._scales.overall
        centre = backend.to_host(backend.widened(self._centre))
        spreads = backend.to_host(backend.widened(self._scales.by_feature)) / scale
        return Robustness(
            self.loss.name, scale, centre, self._trusts_zeros, spreads, self._scales.by_size, self._scales.width
        )

    def iterations(self, solver: Solver) -> Iterator[Iterate]:
        """Run the solver, and yield its iterations with the true loss. Those that settle the scales are hidden."""
        hidden_steps = SETTLING_STEPS if self._scales else 0
        shrinkage = self.problem.shrinkage
        for step, fit in enumerate(solver(self.problem), 1):
            W, H = fit.factors
            fitted = _flat(self._X.fitted(W, H))
            if step <= hidden_steps and step % STEPS_PER_ESTIMATE == 0:
                self._follow(self._shaped(fitted), is_last=step == hidden_steps)
            loss, error = self._reweigh(fitted, step)
            if self._X.is_sparse:  # add the error at the places that X does not store
                unstored = backend.at_least(inner(W @ W.T @ H, H) - backend.total(fitted * fitted), 0.0)
                loss = loss + unstored
                error = error + unstored
            terms = (loss, *fit.terms[1:])
            if shrinkage:
                if self.is_exact and self._scales and step <= EVENED_STEPS:
                    shrinkage.weigh(self.problem.weights if step < EVENED_STEPS else self._graded_weights)
                shrinkage.follow(W, H, error)
                terms += (shrinkage.value(W, H),)
            if step > hidden_steps:
                yield replace(fit, terms=terms)

    def _could_be_outliers(self) -> Array:
        """Return 1 at each entry that is known, and no trusted zero."""
        xp = namespace(self._values)
        is_usable = xp.ones_like(self._values, dtype=xp.bool)
        if self._trusts_zeros:
            is_usable &= self._values != 0
        if self._given_weights is not None:
            is_usable &= self._given_weights > 0
        return self._shaped(backend.cast(is_usable, self._values.dtype))

    def _shrinkage(self, weights: Array | None) -> Shrinkage | None:
        """Return the penalty on the components' sizes, if there are gaps or may be outliers."""
        gaps = gap_count(weights)
        if not gaps and not self._scales:
            return None
        known_count = math.prod(self._X.shape) - gaps
        if self._scales:
            counted = self._X.count_nonzero() if self._trusts_zeros else known_count
            spread = counted * self._scales.overall**2
        else:
            spread = spread_of(self._X, weights)
        shrinkage = Shrinkage(self._X.shape, known_count, spread)
        shrinkage.weigh(self._graded_weights)
        return shrinkage

    def _follow(self, fitted: Array, is_last: bool) -> None:
        assert self._scales and self.problem.shrinkage
        cooling = EXACT_COOLING if self.is_exact else COOLING
        free_share = float(self.problem.shrinkage.free_share) if self.is_exact else 1.0  # only that fits so closely
        self._scales.follow(fitted, cooling**STEPS_PER_ESTIMATE, free_share)
        if is_last and not self.loss.is_convex:
            self._scales.widen_for_few_outliers(fitted)
        self.entry_scales = _flat(self._scales.at_entries(fitted))

    def _reweigh(self, fitted: Array, step: int) -> tuple[Scalar, Scalar]:
        """Give the solver the weights or the Z for the fit after this step.

        Returns the loss at X's entries, and their squared error once outliers are cut back by their weights.
        """
        add = backend.writing(namespace(fitted).add, fitted)
        loss = error = 0.0
        for part in self._blocks:
            residual = self._values[part] - fitted[part]
            weights = None if self._given_weights is None else self._given_weights[part]
            if self._scales:
                weights, part_loss, part_error = self._robust_weights(part, residual, weights, step)
            else:
                part_loss = part_error = _sum(weights * residual * residual)
            loss = loss + part_loss
            error = error + part_error
            if self.is_exact:
                self._output[part] = weights
            else:
                residual *= weights
                add(fitted[part], residual, out=self._output[part])
        self._hand_over()
        return loss, error

    def _robust_weights(
        self, part: slice, residual: Array, given: Array | None, step: int
    ) -> tuple[Array, Scalar, Scalar]:
        """Return a block's weights, and its part of what `_reweigh` returns. The loss is 0 while the scales settle."""
        assert self._scales
        values = self._values[part]
        scales = self.entry_scales[part]
        squares = _squares(values, residual, scales, self._trusts_zeros)
        is_settling = step < SETTLING_STEPS
        is_own = not is_settling or (self.loss.is_convex and step >= EVENED_STEPS)
        weights = (self.loss if is_own else Cauchy()).weight(squares)
        cut_residual = weights * residual
        if self.is_exact and step < EVENED_STEPS:
            cut_residual *= self._scales.overall / scales
        error = _sum(cut_residual * cut_residual, given)
        loss = 0.0
        if not is_settling:
            losses = scales * scales * self.loss.value(squares)
            if self._trusts_zeros:
                losses = namespace(values).where(values == 0, residual * residual, losses)
            loss = _sum(losses, given)
        if self.is_exact and step < EVENED_STEPS:
            weights *= (self._scales.overall / scales) ** 2
        return weights if given is None else weights * given, loss, error

    def _hand_over(self) -> None:
        if self.is_exact:
            self.problem.weights = self._shaped(self._output)
        else:
            self.problem.matrix = self._X.with_values(self._shaped(self._output))

    def _shaped(self, flat: Array) -> Array:
        return namespace(flat).reshape(flat, self._X.values.shape)


def needs_exact_steps(X: DataMatrix, weights: Array | None) -> bool:
    """Return whether these weights at X's entries call for an exact solver.

    Filling in moves a fit by about the weights' share of an exact step, so it serves where most entries count fully.
    """
    if weights is None:
        return False
    return is_graded(weights) or gap_count(weights) > MAX_FILLED_SHARE * math.prod(X.shape)


def _sum(values: Array, weights: Array | None = None) -> Scalar:
    return backend.scalar(backend.row_sums(values if weights is None else values * weights)[0])


def _flat(values: Array) -> Array:
    return namespace(values).reshape(values, (-1,))


def _feature_medians(X: DataMatrix) -> Array:
    features = X.dense().T
    blocks = row_blocks(X.shape[1], X.shape[0], like=features)
    return namespace(features).concat([row_medians(backend.copy(features[rows, :]))[:, 0] for rows in blocks])
