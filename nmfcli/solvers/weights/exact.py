"""Least squares under any weights, solved as it stands.

Each sample has its own Gram matrix, and so has each feature. A step costs about rank/2 plain ones, but unlike filling
in, it does not slow down where the weights are small.
"""

from collections.abc import Iterator

from nmfcli.core import backend
from nmfcli.core.backend import Array, inner
from nmfcli.solvers.extrapolation import STEADY, Momentum, extrapolated
from nmfcli.solvers.frobenius import Frobenius, multiplicative_step
from nmfcli.solvers.hals import USUAL_SWEEPS, require_sweepable, swept
from nmfcli.solvers.multiplicative import added, scalable_constraints
from nmfcli.solvers.nnls import weighted_grams
from nmfcli.solvers.penalties import BasisBound
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start
from nmfcli.solvers.sweeps import Quadratic


def weighted_sweeps(objective: Frobenius) -> Iterator[Iterate]:
    """Run `hals` under the problem's weights, which may change between iterations. X must be dense."""
    require_sweepable(objective)
    problem = objective.problem
    momentum = Momentum(STEADY)
    best = _measured(objective, *objective.allowed(start(problem)))
    swept_basis, codes_ahead = best.factors
    while True:
        size = momentum.size
        previous_basis = swept_basis
        swept_basis = _swept_basis(objective, best.basis, codes_ahead)
        W = extrapolated(swept_basis, previous_basis, size, objective.basis_constraint)
        trial = _measured(objective, W, _swept_codes(objective, W, codes_ahead))

        is_worse = size > 0 and trial.objective > best.objective
        momentum.record(not is_worse)
        if is_worse:
            swept_basis, codes_ahead = best.factors
        else:
            codes_ahead = extrapolated(trial.coefficients, best.coefficients, size, objective.code_constraint)
            best = trial
        yield best
        best = _measured(objective, *best.factors)


def weighted_multiplicative(objective: Frobenius) -> Iterator[Iterate]:
    """Run Lee and Seung's rule under the problem's weights. X must be dense."""
    problem = objective.problem
    basis_constraint, code_constraint = scalable_constraints(objective)
    W, H = start(problem)
    while True:
        quadratic = _for_basis(problem, H)
        joint_parts = (penalty.split_basis(W, H) for penalty in objective.on_both)
        pull, push = added(quadratic.cross, quadratic.times(W), joint_parts)
        W = multiplicative_step(W, pull, push, objective.on_basis, basis_constraint)

        quadratic = _for_codes(problem, W)
        joint_parts = (penalty.split_codes(H, W @ W.T) for penalty in objective.on_both)
        pull, push = added(quadratic.cross, quadratic.times(H), joint_parts)
        H = multiplicative_step(H, pull, push, objective.on_codes, code_constraint)
        yield _measured(objective, W, H)


def _for_basis(problem: Problem, H: Array) -> Quadratic:
    """Return the weighted squared error as a quadratic in W, with a Gram matrix for each feature."""
    assert problem.weights is not None
    grams = weighted_grams(problem.weights.T, H)
    if problem.shrinkage and problem.shrinkage.damping is not None:
        grams = backend.add_to_diagonal(grams, problem.shrinkage.on_basis(H).T)
    return Quadratic(grams, H @ (problem.weights * problem.X))


def _for_codes(problem: Problem, W: Array) -> Quadratic:
    """Return the weighted squared error as a quadratic in H, with a Gram matrix for each sample."""
    grams = weighted_grams(problem.weights, W)
    if problem.shrinkage and problem.shrinkage.damping is not None:
        grams = backend.add_to_diagonal(grams, problem.shrinkage.on_codes(W).T)
    return Quadratic(grams, W @ (problem.weights * problem.X).T)


def _swept_basis(objective: Frobenius, W: Array, H: Array) -> Array:
    problem = objective.problem
    quadratic = _for_basis(problem, H)
    if objective.on_both:
        bound = BasisBound(0 * H, 0 * H)
        for penalty in objective.on_both:
            penalty.bound_basis(H, problem.project(W), bound)
        quadratic.gram = quadratic.gram + bound.weighted @ H.T
        quadratic.cross = quadratic.cross + problem.mix(bound.mixed) + bound.curvature * W
        quadratic.stiffen(bound.curvature)
    return swept(W, quadratic, objective.on_basis, USUAL_SWEEPS, objective.basis_constraint)


def _swept_codes(objective: Frobenius, W: Array, H: Array) -> Array:
    problem = objective.problem
    quadratic = _for_codes(problem, W)
    for penalty in objective.on_both:  # each adds its bound to the quadratic of the plain squared error
        gram = W @ W.T
        projected = problem.project(W)
        with_penalty = Quadratic(gram, projected)
        penalty.bound_codes(H, with_penalty)
        quadratic.gram = quadratic.gram + (with_penalty.gram - gram)
        quadratic.cross = quadratic.cross + (with_penalty.cross - projected)
    return swept(H, quadratic, objective.on_codes, USUAL_SWEEPS, objective.code_constraint)


def _measured(objective: Frobenius, W: Array, H: Array) -> Iterate:
    """Return these factors with their objective under the problem's present weights."""
    problem = objective.problem
    residual = problem.X - H.T @ W
    error = inner(problem.weights * residual, residual)
    shrinkage = problem.shrinkage
    if shrinkage and shrinkage.damping is not None:
        error = error + inner(shrinkage.damping, shrinkage.squared_sizes(W, H))
    projected = problem.project(W) if objective.on_both else None
    return Iterate(W, H, (error, *objective.penalties(W, H, projected, W @ W.T)))
