"""Least squares with a weight for each entry: missing values, and robust losses.

Each iteration fills in Z = w∘X + (1 − w)∘HᵀW and takes the method's ordinary step on Z. Since ‖Z − HᵀW‖² bounds the
weighted error and touches it, that keeps the fast sweeps and every penalty, and never raises the objective.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, is_sparse, stored_values
from nmfcli.solvers.entries import by_feature, fitted_at
from nmfcli.solvers.problem import Iterate, Problem, Solver, inner

# A robust fit's start: this many steps, during which the residuals' scale is still estimated.
SETTLING = 100
COOLING = 0.97  # the scale falls no faster, or what is not yet fitted would pass for outliers
# A loss that is not convex gets a second start, with this many first steps under Huber's weights. That keeps large but
# sound values from being written off. It does worse against very many outliers, so it must be clearly better.
CONVEX_STEPS, CLEARLY = 8, 0.97
SAMPLED = 2**15  # entries that the scale is estimated from
CACHED = 2**15
SPREAD = 1.48  # a normal distribution's standard deviation, over its median absolute deviation


@dataclass(frozen=True)
class RobustLoss:
    """Functions of a squared residual u, in units of the scale. The loss is u near 0, and the weight is its slope."""

    loss: Callable[[Array], Array]
    weight: Callable[[Array], Array]
    convex: bool = False  # in the residual


ROBUST_LOSSES = {
    "huber": RobustLoss(
        lambda u: np.where(u > 1, 2 * np.sqrt(u) - 1, u), lambda u: 1 / np.sqrt(np.maximum(u, 1)), convex=True
    ),
    "cauchy": RobustLoss(np.log1p, lambda u: 1 / (1 + u)),
    "correntropy": RobustLoss(lambda u: -2 * np.expm1(-u / 2), lambda u: np.exp(-np.minimum(u, 80) / 2)),
}


def scale_of(residuals: Array, least: float) -> float:
    """What would be their standard deviation, were it not for outliers."""
    return (
        max(SPREAD * float(np.partition(np.abs(residuals), residuals.size // 2)[residuals.size // 2]), least)
        if residuals.size
        else least
    )


@dataclass(frozen=True)
class Robustness:
    """What a robust fit learnt of its data. In data that is mostly zeros, a zero is never taken for an outlier."""

    loss: str
    scale: float
    centre: Array  # of each feature: where the first residual is taken from
    trusts_zeros: bool


class Reweighted:
    """A least-squares solver under the problem's weights and, if `loss` names one, a robust loss."""

    def __init__(self, problem: Problem, loss: str) -> None:
        X = problem.X
        limits.require_memory(24 * stored_values(X).size, "a fit with weights")
        trusts_zeros = bool(2 * np.count_nonzero(stored_values(X)) < X.shape[0] * X.shape[1])
        self.problem, self.robustness = replace(problem, X=X.copy(), changing=True), None
        self._target, self._given = (
            stored_values(X).ravel(),
            None if problem.weights is None else problem.weights.ravel(),
        )
        if loss in ROBUST_LOSSES:
            used = (self._target != 0 if trusts_zeros else True) & (True if self._given is None else self._given > 0)
            self._sample = np.flatnonzero(np.broadcast_to(used, self._target.shape))
            self._sample = np.sort(
                np.random.default_rng(0).choice(self._sample, min(SAMPLED, len(self._sample)), replace=False)
            )
            self._least = 1e-3 * float(np.abs(self._target[self._sample]).mean())
            centre = np.zeros(X.shape[1], X.dtype) if trusts_zeros else np.median(X, axis=0)
            self.robustness = Robustness(loss, 0, centre, trusts_zeros)

    def _residuals(self, fitted: Array) -> Array:
        return np.asarray(self._target[self._sample] - fitted.ravel()[self._sample])

    def _fill(self, fitted: Array, settle: bool, convex: bool = False) -> float:
        """Makes Z from this fit, and gives the loss at X's entries, unless the scale is still to settle."""
        fitted, Z, total = fitted.ravel(), stored_values(self.problem.X).ravel(), 0.0
        if (own := self.robustness) and settle:
            least = max(self._least, COOLING * own.scale)
            own = self.robustness = replace(own, scale=scale_of(self._residuals(fitted), least))
        for some in (slice(first, first + CACHED) for first in range(0, len(Z), CACHED)):
            residual = np.subtract(self._target[some], fitted[some], out=Z[some])
            losses = residual * residual
            if own:
                kind = ROBUST_LOSSES["huber" if convex else own.loss]
                doubted = losses * (self._target[some] != 0) if own.trusts_zeros else losses
                residual *= kind.weight(squares := doubted * own.scale**-2)
                if not settle:
                    robust = own.scale**2 * kind.loss(squares)
                    losses = losses - doubted + robust if own.trusts_zeros else robust
            if self._given is not None:
                losses *= self._given[some]
                residual *= self._given[some]
            residual += fitted[some]
            total += 0 if settle else float(losses.sum())
        self.problem.changed()
        return total

    def steps(self, solver: Solver, convex: int = 0) -> Iterator[Iterate]:
        X: Matrix = self.problem.X
        if self.robustness:
            self._fill(by_feature(X, self.robustness.centre), settle=True, convex=convex > 0)
        for count, step in enumerate(solver(self.problem)):
            W, H, settle = step.basis, step.coefficients, bool(self.robustness) and count < SETTLING
            loss = self._fill(fitted := fitted_at(X, W, H), settle, count + 1 < convex)
            if is_sparse(X):  # the entries that it does not store
                loss += max(inner(W @ W.T @ H, H) - float(np.sum(fitted * fitted, dtype=np.float64)), 0)
            if not settle:
                yield step._replace(terms=(loss, *step.terms[1:]))

    def misfit(self, step: Iterate, scale: float) -> float:
        """The robust loss of a sample of the entries, at another scale than its own."""
        assert self.robustness
        residuals = self._residuals(fitted_at(self.problem.X, step.basis, step.coefficients))
        return float(ROBUST_LOSSES[self.robustness.loss].loss((residuals / scale) ** 2).sum())


def reweighted(problem: Problem, loss: str, solver: Solver) -> tuple[Iterator[Iterate], Reweighted]:
    """The solver's iterations under the weights and the loss, and what reweights them."""
    if loss not in ROBUST_LOSSES or ROBUST_LOSSES[loss].convex:
        return (only := Reweighted(problem, loss)).steps(solver), only
    runs = Reweighted(problem, loss), Reweighted(problem, loss)
    steps = runs[0].steps(solver), runs[1].steps(solver, CONVEX_STEPS)
    firsts, scale = list(map(next, steps)), min(run.robustness.scale for run in runs if run.robustness)
    best = int(runs[1].misfit(firsts[1], scale) < CLEARLY * runs[0].misfit(firsts[0], scale))
    return chain([firsts[best]], steps[best]), runs[best]
