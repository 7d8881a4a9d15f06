"""One fit of a matrix method, under the same conditions for all."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

import numpy as np

from nmfcli.core import settings
from nmfcli.core.arrays import Array, is_sparse, stored_values
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.core.trees import stored
from nmfcli.methods.method import Declaration, Method
from nmfcli.solvers import health
from nmfcli.solvers.loop import iterate
from nmfcli.solvers.problem import Problem, Training
from nmfcli.solvers.starts import INITS

# The version of the numerics that all methods share. Raise it when they change any result.
NUMERICS = 2
DEFAULT_RANK = 36
THREADED_FROM = 2e7  # samples × features × rank

SOLVING = (
    Param("solver", "auto"),
    Param("init", "random", choices=INITS),
    Param("max_iter", 300, low=1, high=1e7),
    Param("tol", 1e-4, high=1),
    Param("dtype", "float32", choices=("float32", "float64")),
)


@stored("solving")
@dataclass(frozen=True)
class Solving:
    solver: str = "auto"
    init: str = "random"
    max_iter: int = 300
    tol: float = 1e-4
    dtype: str = "float32"


@stored("summary")
@dataclass(frozen=True)
class Summary:
    """What is recorded of a fit. A control leaves out what it doesn't have."""

    seconds: float = 0
    iterations: int = 0
    converged: bool = True
    objective: tuple[float, ...] = ()  # on the scaled data
    relative_error: float | None = None
    basis_sparseness: float | None = None
    coefficient_sparseness: float | None = None
    dead_components: int = 0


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
    method: Method, training: Training, rank: int, params: Mapping[str, Any], solving: Solving, rng: np.random.Generator
) -> tuple[Problem, float]:
    """The problem on scaled data, and the scale. Parameters refer to that scale, so units change nothing."""
    if is_sparse(training.samples) and not method.sparse:
        raise InputError(f"{method.name} needs dense data")
    X, scale = training.scaled("sum" if method.loss == "kl" else "norm", solving.dtype)
    return Problem(training, X, rank, method.resolve(params), solving.init, rng), scale


def _threads(product_size: int) -> AbstractContextManager[object]:
    """A small product gains nothing from a second thread, and on a busy machine waits for it a hundredfold."""
    if product_size >= THREADED_FROM or settings.has_one_thread():
        return nullcontext()
    return cast(AbstractContextManager[object], _controller().limit(limits=1))


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def factorize(
    method: Method,
    training: Training,
    rank: int,
    params: Mapping[str, Any],
    solving: Solving,
    rng: np.random.Generator,
    start: tuple[Array, Array] | None = None,
) -> Factorization:
    """`start` is a basis and coefficients, in the data\'s units, to use instead of `solving.init`."""
    began = time.perf_counter()
    problem, scale = pose(method, training, rank, params, solving, rng)
    if start:
        problem = replace(problem, given=(start[0], start[1].T / scale))
    solver = solver_of(method, solving.solver)
    if method.check:
        method.check(problem.params, solver, problem.X.shape[1])
    # Overflow is not warned of, since the result is checked.
    with _threads(stored_values(problem.X).size * rank), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        outcome = iterate(method.solvers[solver](problem), solving.max_iter, solving.tol)
        basis, codes = outcome.last.basis, np.ascontiguousarray(outcome.last.coefficients.T)
        health.require_sound(problem.X, basis, codes, rank)
    live = health.live_components(basis, codes)
    basis, codes = basis * live[:, None], codes * live
    codes[np.asarray(abs(problem.X).sum(axis=1)) == 0] = 0
    if method.unit_basis:
        lengths = np.where(live, np.linalg.norm(basis, axis=1), 1)
        basis, codes = basis / lengths[:, None], codes * lengths
    summary = Summary(
        iterations=len(outcome.objective),
        converged=outcome.converged,
        objective=tuple(outcome.objective),
        relative_error=health.relative_error(problem.X, basis, codes),
        basis_sparseness=health.sparseness(basis),
        coefficient_sparseness=health.sparseness(codes),
        dead_components=int((~live).sum()),
        seconds=time.perf_counter() - began,
    )
    return Factorization(basis, codes.astype(np.float64) * scale, summary)
