"""The solver `hals`: exact row updates, several sweeps for each product with X, and extrapolation with restart.

The sweeps follow Gillis and Glineur (2012), and the extrapolation Ang and Gillis (2019). An extrapolated step that
raises the objective is thrown away, so the objective never rises.
"""

import math
from collections.abc import Iterator, Sequence
from typing import cast

from nmfcli.core.backend import Array
from nmfcli.solvers import work
from nmfcli.solvers.constraints import NON_NEGATIVE, Constraint
from nmfcli.solvers.extrapolation import GENTLE, RISING, Momentum, extrapolated
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.matrices import Products
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.objective import refuse
from nmfcli.solvers.penalties import BasisBound, Penalty, Sweepable
from nmfcli.solvers.problem import Factors, Iterate
from nmfcli.solvers.starts import start
from nmfcli.solvers.sweeps import Quadratic

LEAST_GAIN = 1e-13  # of the objective, so that float64's rounding does not decide whether a step is kept
USUAL_SWEEPS = 5  # in the steps of other solvers, whose work is not estimated


def hals(objective: Frobenius, factors: Factors | None = None) -> Iterator[Iterate]:
    """Run the solver `hals` on a `Frobenius` with `Sweepable` penalties, from `factors` (W, H) or the usual start."""
    yield from Descent(objective, factors).plain_steps()


def require_sweepable(objective: Frobenius) -> None:
    """Raise unless the objective is a `Frobenius`, and its penalties on single factors are `Sweepable`."""
    parts = (objective, *objective.on_basis, *objective.on_codes)
    unsupported = [part for part in parts if not isinstance(part, Frobenius | Sweepable)]
    refuse("the solver hals", unsupported, "; use --solver mu")


class Descent:
    """The state of `hals` between steps. Each step may take its products from X or from an approximation of it."""

    best: Iterate
    _swept_basis: Array  # the last W before it was extrapolated
    _codes_ahead: Array  # the last H after it was extrapolated

    def __init__(self, objective: Frobenius, factors: Factors | None) -> None:
        require_sweepable(objective)
        problem = objective.problem
        W, H = objective.allowed(factors or start(problem))
        self.objective = objective
        schedule = RISING if objective.has_penalties else GENTLE
        self.momentum = Momentum(schedule)
        self.exact_step = work.exact_step(problem, rank=W.shape[0])

        # The start's objective counts as infinite, so the first step is always kept. Joint penalties need its WXᵀ.
        kept = (problem.project(W),) if objective.on_both else ()
        self._restart(Iterate(W, H, (math.inf,), kept=kept))

    def plain_steps(self) -> Iterator[Iterate]:
        """Take steps on X, and yield the best fit after each."""
        problem = self.objective.problem
        while True:
            if problem.changing and math.isfinite(self.best.objective):
                self.measure(problem)
            self.step(problem, self.exact_step)
            yield self.best

    def measure(self, X: Products) -> None:
        """Take the best fit's objective anew, for another X."""
        W, H = self.best.factors
        self.best = self._measured(W, H, X.project(W), W @ W.T)

    def step(self, X: Products, plan: work.StepPlan, rival: Iterate | None = None) -> bool:
        """Take one step, and return whether it beat `rival`, which is the best fit by default.

        If it did not, the next step starts from the rival.
        """
        rival = rival or self.best
        basis_momentum = self.momentum.size
        previous_basis = self._swept_basis
        self._swept_basis = self._basis_step(X, plan.basis_sweeps)
        W = extrapolated(self._swept_basis, previous_basis, basis_momentum, self.objective.basis_constraint)
        trial = self._code_step(X, W, plan.code_sweeps)

        # NaN is not worse, so that the loop sees it and reports it.
        is_worse = trial.objective + LEAST_GAIN * abs(trial.objective) > rival.objective
        self.momentum.record(not is_worse)
        if is_worse:
            self._restart(rival)
            return False
        del self._codes_ahead  # before the next is made, since the codes are the largest arrays
        code_momentum = self.momentum.size if basis_momentum else 0
        constraint = self.objective.code_constraint
        self._codes_ahead = extrapolated(trial.coefficients, self.best.coefficients, code_momentum, constraint)
        self.best = trial
        return True

    def _restart(self, fit: Iterate) -> None:
        self.best = fit
        self._swept_basis = fit.basis
        self._codes_ahead = fit.coefficients

    def _basis_step(self, X: Products, sweeps: int) -> Array:
        objective = self.objective
        W = self.best.basis
        H = self._codes_ahead
        bound = BasisBound(H, H)
        for penalty in objective.on_both:
            penalty.bound_basis(H, self.best.kept[0], bound)
        quadratic = Quadratic(objective.problem.damped(bound.weighted @ H.T), X.mix(bound.mixed))
        if bound.curvature:
            quadratic.cross = quadratic.cross + bound.curvature * W
            quadratic.stiffen(bound.curvature)
        return swept(W, quadratic, objective.on_basis, sweeps, objective.basis_constraint)

    def _code_step(self, X: Products, W: Array, sweeps: int) -> Iterate:
        objective = self.objective
        projected = X.project(W)
        gram = W @ W.T
        quadratic = Quadratic(objective.problem.damped(gram), projected)
        for penalty in objective.on_both:
            penalty.bound_codes(self._codes_ahead, quadratic)
        H = swept(self._codes_ahead, quadratic, objective.on_codes, sweeps, objective.code_constraint)
        return self._measured(W, H, projected, gram)

    def _measured(self, W: Array, H: Array, projected: Array, gram: Array) -> Iterate:
        kept = (projected,) if self.objective.on_both else ()
        return Iterate(W, H, self.objective.terms(W, H, projected, gram), kept=kept)


def swept(
    F: Array, quadratic: Quadratic, penalties: Sequence[Penalty], sweeps: int, constraint: Constraint = NON_NEGATIVE
) -> Array:
    """Return F after sweeps that lower the quadratic plus the `Sweepable` penalties. The quadratic is changed."""
    for penalty in penalties:
        cast(Sweepable, penalty).bound(F, quadratic)
    return constraint.lower(F, quadratic, sweeps)


def factor_step(F: Array, cross: Array, gram: Array, penalties: Sequence[Penalty], fast: bool) -> Array:
    """Lower tr(FᵀGF) − 2·tr(BᵀF) plus the penalties: by sweeps if `fast`, or else by the multiplicative rule."""
    if fast:
        return swept(F, Quadratic(gram, cross), penalties, USUAL_SWEEPS)
    return update(F, cross, gram @ F, penalties)
