"""The fast solver: exact row updates (HALS), several sweeps per product, and extrapolation with restart.

The sweeps follow Gillis and Glineur (2012), and the extrapolation Ang and Gillis (2019). An extrapolated step
that raises the objective is thrown away, so the objective never rises.
"""

import math
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.solvers.extrapolation import RISING, STEADY, Momentum, Pace, extrapolated
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.objective import refuse
from nmfcli.solvers.penalties import Penalty, Quadratic, Sweepable
from nmfcli.solvers.problem import Iterate, Products
from nmfcli.solvers.starts import start
from nmfcli.solvers.sweeps import sweep

SWEEP_SHARE = 0.5
MOST_SWEEPS = 5


class Descent:
    """The state between steps. Each step may take its products from X or from a stand-in for it."""

    def __init__(self, objective: Frobenius, factors: tuple[Array, Array] | None, pace: Pace | None = None) -> None:
        usual = STEADY if objective.plain else RISING
        parts = (objective, *objective.on_basis, *objective.on_codes)
        refuse("the solver hals", [part for part in parts if not isinstance(part, Frobenius | Sweepable)])
        self.objective, self.momentum, problem = objective, Momentum(pace or usual), objective.problem
        W, H = factors or start(problem)
        spare = SWEEP_SHARE * problem.product_cost  # what the sweeps may cost, beside the product that they reuse
        self.sweeps = tuple(int(min(MOST_SWEEPS, 1 + spare / F.size)) for F in (W, H))
        self.restart(Iterate(W, H, (math.inf,), kept=(problem.project(W),) if objective.on_both else ()))

    def restart(self, fit: Iterate) -> None:
        self.best, self._stepped, self._ahead = fit, fit.basis, fit.coefficients

    def measure(self, X: Products) -> None:
        """The best fit's objective anew, for another X."""
        W, H = self.best[:2]
        self.best = self._fit(W, H, X.project(W), W @ W.T)

    def _fit(self, W: Array, H: Array, projected: Array, gram: Array) -> Iterate:
        kept = (projected,) if self.objective.on_both else ()
        return Iterate(W, H, self.objective.terms(W, H, projected, gram), kept=kept)

    def step(self, X: Products, rival: Iterate | None = None) -> bool:
        """Whether it beat `rival`, which is the best fit by default. If not, that is where the next step starts."""
        objective, size, rival = self.objective, self.momentum.size, rival or self.best
        previous, self._stepped = self._stepped, _basis_step(objective, X, self.best, self._ahead, self.sweeps[0])
        W = extrapolated(self._stepped, previous, size, objective.unit)
        projected, gram = X.project(W), W @ W.T
        trial = self._fit(W, _code_step(objective, self._ahead, projected, gram, self.sweeps[1]), projected, gram)
        self.momentum.record(success := not sum(trial.terms) > sum(rival.terms))  # the loop reports NaN
        if not success:
            self.restart(rival)
            return False
        del projected, self._ahead
        self._ahead = extrapolated(trial.coefficients, self.best.coefficients, self.momentum.size if size else 0)
        self.best = trial
        return True


def hals(objective: Frobenius, factors: tuple[Array, Array] | None = None) -> Iterator[Iterate]:
    """The solver `hals`, for `Frobenius` with `Sweepable` penalties, from `factors` (W, H) or the problem's start."""
    descent, problem = Descent(objective, factors), objective.problem
    while True:
        descent.step(problem)
        yield descent.best
        if problem.changing:
            descent.measure(problem)


def _basis_step(objective: Frobenius, X: Products, best: Iterate, H: Array, sweeps: int) -> Array:
    W, weighted, mixed, curvature = best.basis, H, H, 0.0
    for penalty in objective.on_both:
        weighted, mixed, curvature = penalty.bound_basis(H, best.kept[0], weighted, mixed, curvature)
    quadratic = Quadratic(weighted @ H.T, X.mix(mixed))
    if curvature:
        quadratic.cross = quadratic.cross + curvature * W
        quadratic.stiffen(curvature)
    return swept(W, quadratic, objective.on_basis, sweeps, objective.unit)


def _code_step(objective: Frobenius, H: Array, projected: Array, gram: Array, sweeps: int) -> Array:
    quadratic = Quadratic(gram, projected)
    for penalty in objective.on_both:
        penalty.bound_codes(H, quadratic)
    return swept(H, quadratic, objective.on_codes, sweeps)


def factor_step(F: Array, cross: Array, gram: Array, penalties: Sequence[Penalty], fast: bool) -> Array:
    """Lower tr(FᵀGF) − 2·tr(BᵀF) and the penalties: by sweeps if `fast`, or else by the multiplicative rule."""
    if fast:
        return swept(F, Quadratic(gram, cross), penalties, MOST_SWEEPS)
    return update(F, cross, gram @ F, penalties)


def swept(F: Array, quadratic: Quadratic, penalties: Sequence[Penalty], sweeps: int, unit: bool = False) -> Array:
    for penalty in penalties:
        cast(Sweepable, penalty).bound(F, quadratic)
    sweep(new := np.empty(F.shape, F.dtype), quadratic.gram, quadratic.cross, sweeps, quadratic.shrink, unit, F)
    return new
