"""One fit of a matrix method, under the same conditions for all."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.serialization import stored
from nmfcli.methods.method import Declaration, Method
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers import diagnostics
from nmfcli.solvers.loop import iterate
from nmfcli.solvers.losses import LOSSES
from nmfcli.solvers.problem import Problem, Training

# The version of the numerics that all methods share. Raise it when they change any result.
NUMERICS = 2


@stored("summary")
@dataclass(frozen=True)
class Summary:
    """What is recorded of a fit. A control leaves out what it doesn't have."""

    relative_error: float | None = None
    basis_sparseness: float | None = None
    coefficient_sparseness: float | None = None
    iterations: int = 0
    converged: bool = True
    dead_components: int = 0
    seconds: float = 0
    objective: tuple[float, ...] = ()  # on the scaled data


@dataclass(frozen=True)
class Factorization:
    basis: Array  # rank × features
    coefficients: Array  # samples × rank, in the data's units
    summary: Summary


def solver_of(method: Declaration, asked: str) -> str:
    if asked == "auto":
        return method.solver_names[0]
    if asked not in method.solver_names:
        raise InputError(f"{method.name} has no solver {asked!r}; use auto or {' or '.join(method.solver_names)}")
    return asked


def pose(
    method: Method,
    training: Training,
    rank: int,
    params: Mapping[str, Any],
    solving: SolverOptions,
    rng: np.random.Generator,
) -> tuple[Problem, float]:
    """The problem on scaled data, and the scale. Parameters refer to that scale, so units change nothing."""
    if is_sparse(training.samples) and not method.sparse:
        raise InputError(f"{method.name} needs dense data")
    X, scale = training.scaled(LOSSES[method.loss].scaled_by, solving.dtype)
    return Problem(training, X, rank, method.resolve(params), solving.init, rng), scale


def factorize(
    method: Method,
    training: Training,
    rank: int,
    params: Mapping[str, Any],
    solving: SolverOptions,
    rng: np.random.Generator,
    start: tuple[Array, Array] | None = None,
) -> Factorization:
    """Fit `training.samples` (samples × features). Raises FitError if the factors diverge or collapse.

    `start` is a basis (rank × features) and coefficients (samples × rank), in the data's units, to use instead of
    `solving.init`.
    """
    began = time.perf_counter()
    problem, scale = pose(method, training, rank, params, solving, rng)
    if start:
        problem = replace(problem, given=(start[0], start[1].T / scale))
    solver = solver_of(method, solving.solver)
    if method.check:
        method.check(problem.params, solver, problem.X.shape[1])
    # Overflow is not warned of, since the result is checked.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        outcome = iterate(method.solvers[solver](problem), solving.max_iter, solving.tol)
        basis, codes = outcome.last.basis, np.ascontiguousarray(outcome.last.coefficients.T)
        diagnostics.require_sound(problem.X, basis, codes, rank)
    live = diagnostics.live_components(basis, codes)
    basis, codes = basis * live[:, None], codes * live
    codes[np.asarray(abs(problem.X).sum(axis=1)) == 0] = 0
    if method.unit_basis:
        lengths = np.where(live, np.linalg.norm(basis, axis=1), 1)
        basis, codes = basis / lengths[:, None], codes * lengths
    summary = Summary(
        iterations=len(outcome.objective),
        converged=outcome.converged,
        objective=tuple(outcome.objective),
        relative_error=diagnostics.relative_error(problem.X, basis, codes),
        basis_sparseness=diagnostics.sparseness(basis),
        coefficient_sparseness=diagnostics.sparseness(codes),
        dead_components=int((~live).sum()),
        seconds=time.perf_counter() - began,
    )
    return Factorization(basis, codes.astype(np.float64) * scale, summary)
