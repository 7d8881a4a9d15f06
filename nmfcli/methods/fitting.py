"""One fit of a matrix method, under the same conditions for all. It runs on the device that the samples lie on."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, namespace
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.serialization import stored
from nmfcli.core.text import counted
from nmfcli.learners.completion import Completion
from nmfcli.methods.method import Declaration, Method
from nmfcli.options.device import CPU
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers import diagnostics
from nmfcli.solvers.algorithms import DIVERGENCE_SOLVERS, divergence_solvers
from nmfcli.solvers.loop import Outcome, iterate
from nmfcli.solvers.losses import SQUARED_ERROR, Divergence, is_robust, loss_named
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.reweighting import Reweighting, Robustness, reweighted
from nmfcli.solvers.training import Training

# The version of the numerics that all methods share. Raise it when they change any result.
NUMERICS = 3
# Below this share of ‖X‖², a squared error from the solver's products has too few digits to report.
MIN_EXACT_SHARE = 0.005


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
    """A finished fit. Its factors lie on the samples' device, and its `completion` on the host."""

    basis: Array  # rank × features
    coefficients: Array  # samples × rank, in the data's units
    summary: Summary
    completion: Completion


def settled(method: Declaration, solving: SolverOptions) -> SolverOptions:
    """Return the options with the solver that `auto` means, and with no loss if it is the method's own.

    Raises InputError for a loss or a solver that the method doesn't have.
    """
    loss = None if solving.loss in method.losses[:1] else solving.loss
    if loss and loss.partition(":")[0] not in method.losses:
        losses = ", ".join(method.losses) or "its own only"
        raise InputError(f"{method.name} can't take the loss {loss}; it has {losses}")
    solvers = method.solver_names
    under_loss = ""
    if loss and isinstance(loss_named(loss), Divergence):
        solvers = DIVERGENCE_SOLVERS
        under_loss = f" under {loss}"
    solver = solvers[0] if solving.solver == "auto" else solving.solver
    if solver not in solvers:
        raise InputError(f"{method.name} has no solver {solver!r}{under_loss}; use auto or {' or '.join(solvers)}")
    return replace(solving, solver=solver, loss=loss)


def require_gaps_allowed(method: Declaration) -> None:
    if not method.takes_gaps:
        raise InputError(
            f"{method.name} can't leave out missing values; nmf, gnmf and dsnmf can, or use --missing zero"
        )


def require_portable(method: Method, device: str) -> None:
    """Raise unless the method can run on the device of this name."""
    if device != CPU and not method.portable:
        raise InputError(
            f"{method.name} can't run on {device}, since it does not declare portable=True; use --device cpu"
        )


def require_loss_defined(
    loss: str | None, samples: Matrix, what: str = "zero", cure: str = "add a small constant"
) -> None:
    """Raise if the samples have zeros, and the loss of this name is infinite there."""
    if not loss or loss_named(loss).defined_at_zero:
        return
    zeros = math.prod(samples.shape) - as_matrix(samples).count_nonzero()
    if zeros:
        raise InputError(
            f"the loss {loss} is infinite at 0, and the data has {counted(zeros, what)}; {cure}, "
            "or use a positive β, as in beta:0.2"
        )


def pose(
    method: Method,
    training: Training,
    rank: int,
    params: Mapping[str, Any],
    solving: SolverOptions,
    rng: np.random.Generator,
) -> tuple[Problem, float]:
    """Return the problem on scaled data, and the scale. Parameters refer to that scale, so units change nothing."""
    loss = loss_named(solving.loss or method.loss)
    if training.matrix.is_sparse and not method.sparse:
        raise InputError(f"{method.name} needs dense data")
    require_loss_defined(solving.loss, training.matrix)
    if training.matrix.is_sparse and is_robust(loss) and not training.matrix.is_mostly_zeros():
        training = _made_dense(training)  # its zeros may be outliers, and so need weights
    training = training.completed()
    if training.weights is not None:
        require_gaps_allowed(method)
    require_loss_defined(solving.loss, training.matrix, "empty cell", "drop the features that have no value")
    X, scale = training.scaled("sum" if method.loss == "kl" else "norm", solving.dtype)
    return Problem(training, X, rank, method.resolve(params), solving.init, rng, loss=loss), scale


def _made_dense(training: Training) -> Training:
    X = training.matrix
    if training.weights is None:
        return replace(training, samples=X.dense())
    return replace(training, samples=X.dense(), weights=1 - X.with_values(1 - training.weights).dense())


def solve(method: Method, problem: Problem, solving: SolverOptions) -> tuple[Iterator[Iterate], Reweighting | None]:
    """Return the iterations under `settled` options, and what reweights them, if anything does."""
    if solving.loss and isinstance(problem.loss, Divergence):
        assert method.minimises
        return divergence_solvers(method.minimises)[solving.solver](problem), None
    solver = method.solvers[solving.solver]
    if isinstance(problem.loss, Divergence) or _is_plain_least_squares(problem):
        return solver(problem), None
    return reweighted(problem, solver)


def _is_plain_least_squares(problem: Problem) -> bool:
    return problem.loss is SQUARED_ERROR and problem.weights is None


def factorize(
    method: Method,
    training: Training,
    rank: int,
    params: Mapping[str, Any],
    solving: SolverOptions,
    rng: np.random.Generator,
    start: tuple[Array, Array] | None = None,
) -> Factorization:
    """Fit `training.samples` (samples × features, with NaN for missing values), and keep the best of the restarts.

    `start` is a basis (rank × features) and coefficients (samples × rank), in the data's units, to use instead of
    `solving.init`. Raises FitError if the factors diverge or collapse from every start.
    """
    began = time.perf_counter()
    solving = settled(method, solving)
    if solving.loss and solving.loss in method.becomes:
        return factorize(method.becomes[solving.loss], training, rank, params, solving, rng, start)
    problem, scale = pose(method, training, rank, params, solving, rng)
    if start:
        basis, codes = start
        problem = replace(problem, given=(basis, codes.T / scale))
    if method.check:
        method.check(problem.params, solving.solver, problem.shape[1])

    best = None
    for starts_left in reversed(range(solving.restarts)):
        try:
            fit = _fit_once(method, problem, solving, scale)
        except FitError:
            if best or starts_left:
                continue
            raise
        if not best or fit.summary.objective[-1] < best.summary.objective[-1]:
            best = fit
    assert best
    return replace(best, summary=replace(best.summary, seconds=time.perf_counter() - began))


def _fit_once(method: Method, problem: Problem, solving: SolverOptions, scale: float) -> Factorization:
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # the result is checked instead
        iterations, reweighting = solve(method, problem, solving)
        outcome = iterate(iterations, solving.max_iter, solving.tol)
        del iterations  # and with them the solver's arrays
        W, H = outcome.last.factors
        fitted_data = reweighting.problem.matrix if reweighting else problem.matrix
        diagnostics.require_sound(fitted_data, W, H, problem.rank)

    is_live = diagnostics.live_components(W, H)
    W, H = _tidied(method, problem, W, H, is_live)
    dead = int(namespace(W).count_nonzero(~is_live))
    summary = Summary(
        iterations=len(outcome.objective),
        converged=outcome.converged,
        objective=tuple(outcome.objective),
        relative_error=_relative_error(method, problem, outcome, W, H, dead),
        basis_sparseness=diagnostics.sparseness(W),
        coefficient_sparseness=diagnostics.sparseness(H.T),
        dead_components=dead,
    )
    codes = backend.widened(backend.copy(H.T))
    if method.units_in_basis:
        W = backend.widened(W) * scale
    else:
        codes *= scale
    robustness = _in_data_units(reweighting.robustness, scale) if reweighting else None
    return Factorization(W, codes, summary, Completion(backend.to_host(W), problem.loss.name, robustness))


def _tidied(method: Method, problem: Problem, W: Array, H: Array, is_live: Array) -> tuple[Array, Array]:
    """Return the factors with exact zeros for dead components and empty samples, and at their final scale."""
    live = backend.cast(is_live, W.dtype)[:, None]
    W = W * live
    lengths = backend.or_one(backend.row_lengths(W)) if method.unit_basis else 1.0
    H = H * (live * lengths)
    squares, _ = problem.training.lengths
    H *= backend.cast(squares > 0, H.dtype)
    return W / lengths, H


def _relative_error(method: Method, problem: Problem, outcome: Outcome, W: Array, H: Array, dead: int) -> float:
    """Return the final factors' error. Where the objective's first term is its square, that saves a pass over X."""
    if method.minimises and _is_plain_least_squares(problem) and not dead:
        share = outcome.last.terms[0] / float(problem.squared_norm)
        if share > MIN_EXACT_SHARE:
            return math.sqrt(share)
    return diagnostics.relative_error(problem.matrix, W, H, problem.weights)


def _in_data_units(robustness: Robustness | None, scale: float) -> Robustness | None:
    if not robustness:
        return None
    centre = backend.to_host(robustness.centre).astype(np.float64)
    return replace(robustness, scale=robustness.scale * scale, centre=centre * scale)
