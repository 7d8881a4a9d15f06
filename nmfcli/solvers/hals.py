"""The fast solver: exact row updates (HALS), several sweeps per product, and extrapolation with restart.

The sweeps follow Gillis and Glineur (2012), and the extrapolation Ang and Gillis (2019). An extrapolated step
that raises the objective is thrown away, so the objective never rises.
"""

import math
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.solvers.extrapolation import Momentum
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.objective import refuse
from nmfcli.solvers.penalties import Penalty, Quadratic, Sweepable
from nmfcli.solvers.problem import Iterate
from nmfcli.solvers.starts import start
from nmfcli.solvers.sweeps import sweep

SWEEP_SHARE = 0.5
MOST_SWEEPS = 5


def hals(objective: Frobenius, factors: tuple[Array, Array] | None = None) -> Iterator[Iterate]:
    """The solver `hals`, for `Frobenius` with `Sweepable` penalties, from `factors` (W, H) or the problem's start."""
    parts = (objective, *objective.on_basis, *objective.on_codes)
    refuse("the solver hals", [part for part in parts if not isinstance(part, Frobenius | Sweepable)])
    problem = objective.problem
    W, H = factors or start(problem)
    spare = SWEEP_SHARE * problem.product_cost  # what the sweeps may cost, beside the product that they reuse
    basis_sweeps, code_sweeps = (int(min(MOST_SWEEPS, 1 + spare / F.size)) for F in (W, H))
    projected = problem.project(W)
    best = Iterate(W, H, (math.inf,))
    momentum, stepped, ahead = Momentum(steady=objective.plain), W, H
    while True:
        size = momentum.size
        if problem.changing and best.terms[0] < math.inf:
            projected = problem.project(W := best.basis)
            best = best._replace(terms=objective.terms(W, best.coefficients, projected, W @ W.T))
        previous, stepped = stepped, _basis_step(objective, best.basis, ahead, projected, basis_sweeps)
        W = _extrapolate(stepped, previous, size, objective.unit)
        trial, gram = problem.project(W), W @ W.T
        H = _code_step(objective, ahead, trial, gram, code_sweeps)
        terms = objective.terms(W, H, trial, gram)
        success = not sum(terms) > sum(best.terms)  # NaN goes on to the loop, which reports it
        momentum.record(success)
        if success:
            ahead = _extrapolate(H, best.coefficients, momentum.size if size else 0)
            best, projected = Iterate(W, H, terms), trial
        else:
            stepped, ahead = best.basis, best.coefficients
        yield best


def _basis_step(objective: Frobenius, W: Array, H: Array, projected: Array, sweeps: int) -> Array:
    weighted, mixed, curvature = H, H, 0.0
    for penalty in objective.on_both:
        weighted, mixed, curvature = penalty.bound_basis(H, projected, weighted, mixed, curvature)
    quadratic = Quadratic(weighted @ H.T, objective.problem.mix(mixed))
    if curvature:
        quadratic.cross += curvature * W
        quadratic.stiffen(curvature)
    return _swept(W, quadratic, objective.on_basis, sweeps, objective.unit)


def _code_step(objective: Frobenius, H: Array, projected: Array, gram: Array, sweeps: int) -> Array:
    quadratic = Quadratic(gram, projected)
    for penalty in objective.on_both:
        penalty.bound_codes(H, quadratic)
    return _swept(H, quadratic, objective.on_codes, sweeps)


def code_update(H: Array, projected: Array, gram: Array, penalties: Sequence[Penalty], fast: bool) -> Array:
    """A step on the coefficients under least squares: sweeps if `fast`, or else the multiplicative rule."""
    if fast:
        return _swept(H, Quadratic(gram, projected), penalties, MOST_SWEEPS)
    return update(H, projected, gram @ H, penalties)


def _swept(F: Array, quadratic: Quadratic, penalties: Sequence[Penalty], sweeps: int, unit: bool = False) -> Array:
    for penalty in penalties:
        cast(Sweepable, penalty).bound(F, quadratic)
    F = F.copy()
    sweep(F, quadratic.gram, quadratic.cross, sweeps, quadratic.shrink, unit)
    return F


def _extrapolate(new: Array, old: Array, size: float, unit: bool = False) -> Array:
    if not size:
        return new
    ahead = new - old
    ahead *= size
    ahead += new
    np.maximum(ahead, np.zeros_like(ahead[0]), out=ahead)  # NumPy vectorises this against a row, not a scalar
    if unit:  # rows of length 1 and a step below 1 leave no row at zero
        ahead /= np.maximum(np.sqrt(np.vecdot(ahead, ahead)), 1e-15)[:, None]
    return np.asarray(ahead)
