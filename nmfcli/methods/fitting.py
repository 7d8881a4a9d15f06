"""One fit of a matrix method, under the same conditions for all."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, is_sparse, stored_values
from nmfcli.core.blocks import is_large
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.serialization import stored
from nmfcli.core.text import counted
from nmfcli.learners.completion import Completion
from nmfcli.methods.method import Declaration, Method
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.losses import ROBUST, beta_of
from nmfcli.solvers import diagnostics
from nmfcli.solvers.beta import beta_divergence
from nmfcli.solvers.entries import like
from nmfcli.solvers.loop import iterate
from nmfcli.solvers.losses import LOSSES
from nmfcli.solvers.problem import Iterate, Problem, Training
from nmfcli.solvers.reweighting import Reweighted, reweighted

# The version of the numerics that all methods share. Raise it when they change any result.
NUMERICS = 3
# Below this share of ‖X‖², a squared error from the solver's products has too few digits to report.
CANCELLED = 0.005
BETA_SOLVERS = ("emu", "mu")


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
    completion: Completion


def settled(method: Declaration, solving: SolverOptions) -> SolverOptions:
    """With the solver that `auto` means, and with no loss if it is the method's own. Refuses what it doesn't have."""
    loss = None if solving.loss in method.losses[:1] else solving.loss
    if loss and loss.partition(":")[0] not in method.losses:
        raise InputError(
            f"{method.name} can't take the loss {loss}; it has {', '.join(method.losses) or 'its own only'}"
        )
    names, under = (BETA_SOLVERS, f" under {loss}") if loss and beta_of(loss) != 2 else (method.solver_names, "")
    if solving.solver not in ("auto", *names):
        raise InputError(f"{method.name} has no solver {solving.solver!r}{under}; use auto or {' or '.join(names)}")
    return replace(solving, solver=names[0] if solving.solver == "auto" else solving.solver, loss=loss)


def require_gaps_allowed(method: Declaration) -> None:
    if not method.takes_gaps:
        raise InputError(
            f"{method.name} can't leave out missing values; nmf, gnmf and dsnmf can, or use --missing zero"
        )


def require_loss_defined(
    loss: str | None, samples: Matrix, what: str = "zero", cure: str = "add a small constant"
) -> None:
    if (
        loss
        and beta_of(loss) <= 0
        and (count := math.prod(samples.shape) - int(np.count_nonzero(stored_values(samples))))
    ):
        raise InputError(
            f"the loss {loss} is infinite at 0, and the data has {counted(count, what)}; {cure}, "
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
    """The problem on scaled data, and the scale. Parameters refer to that scale, so units change nothing."""
    if is_sparse(X := training.samples) and not method.sparse:
        raise InputError(f"{method.name} needs dense data")
    if is_sparse(X) and solving.loss in ROBUST and 2 * np.count_nonzero(X.data) >= math.prod(X.shape):
        lacking = None if training.weights is None else dense(like(X, 1 - training.weights))  # dense is the smaller
        training = replace(training, samples=dense(X), weights=None if lacking is None else 1 - lacking)
    if (training := training.completed()).weights is not None:
        require_gaps_allowed(method)
    require_loss_defined(solving.loss, X)
    require_loss_defined(solving.loss, training.samples, "empty cell", "drop the features that have no value")
    X, by = training.samples, LOSSES[method.loss].scaled_by
    scale, loss = training.scale(by), solving.loss or method.loss
    as_it_is = _plain_squares(method, training, loss) and solving.solver != "mu" and is_large(X)
    as_it_is = as_it_is and X.dtype == solving.dtype and X.flags.c_contiguous and X.flags.aligned and 1e-6 < scale < 1e9
    X = X if as_it_is else training.scaled(by, solving.dtype)[0]
    problem = Problem(training, X, rank, method.resolve(params), solving.init, rng, loss=loss)
    norm = float(training.lengths[0].sum()) * (training.lengths[1] / scale) ** 2
    return replace(problem, unit=scale if as_it_is else 1, norm_of=(X, norm)), scale


def _plain_squares(method: Method, training: Training, loss: str) -> bool:
    return method.by_products and loss == "frobenius" and training.weights is None


def solve(method: Method, problem: Problem, solving: SolverOptions) -> tuple[Iterator[Iterate], Reweighted | None]:
    """The iterations under `settled` options, and what reweights them, if anything does."""
    loss = problem.loss
    if solving.loss and method.penalised and beta_of(loss) != 2:
        return beta_divergence(method.penalised(problem), beta_of(loss), solving.solver == "emu"), None
    if beta_of(loss) == 2 and (loss in ROBUST or problem.weights is not None):
        return reweighted(problem, loss, method.solvers[solving.solver])
    return method.solvers[solving.solver](problem), None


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
    began, solving = time.perf_counter(), settled(method, solving)
    problem, scale = pose(method, training, rank, params, solving, rng)
    if start:
        problem = replace(problem, given=(start[0], start[1].T / scale))
    if method.check:
        method.check(problem.params, solving.solver, problem.X.shape[1])
    best = None
    for left in range(solving.restarts)[::-1]:
        try:
            found = _fit_once(method, problem, solving, scale)
            best = found if not best or found.summary.objective[-1] < best.summary.objective[-1] else best
        except FitError:
            if not best and not left:
                raise
    assert best
    return replace(best, summary=replace(best.summary, seconds=time.perf_counter() - began))


def _fit_once(method: Method, problem: Problem, solving: SolverOptions, scale: float) -> Factorization:
    # Overflow is not warned of, since the result is checked.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        steps, filling = solve(method, problem, solving)
        outcome = iterate(steps, solving.max_iter, solving.tol)
        basis, codes = outcome.last.basis, outcome.last.coefficients.T.copy()
        del steps  # and with them the solver's arrays
        diagnostics.require_sound(filling.problem.X if filling else problem.X, basis, codes, problem.rank)
    live = diagnostics.live_components(basis, codes)
    basis, codes = basis * live[:, None], np.multiply(codes, live, out=codes)
    codes[problem.training.lengths[0] == 0] = 0
    if method.unit_basis:
        lengths = np.where(live, np.linalg.norm(basis, axis=1), 1)
        basis, codes = basis / lengths[:, None], np.multiply(codes, lengths, out=codes)
    share = outcome.last.terms[0] / problem.squared_norm
    known = _plain_squares(method, problem.training, problem.loss) and share > CANCELLED and live.all()
    unscaled = codes if problem.unit == 1 or known else codes * np.float32(problem.unit)
    summary = Summary(
        iterations=len(outcome.objective),
        converged=outcome.converged,
        objective=tuple(outcome.objective),
        relative_error=share**0.5 if known else diagnostics.relative_error(problem.X, basis, unscaled, problem.weights),
        basis_sparseness=diagnostics.sparseness(basis),
        coefficient_sparseness=diagnostics.sparseness(codes),
        dead_components=int((~live).sum()),
    )
    robustness = filling.robustness if filling else None
    if robustness:
        robustness = replace(robustness, scale=robustness.scale * scale, centre=robustness.centre * np.float64(scale))
    completion = Completion(basis, problem.loss, robustness)
    return Factorization(basis, np.multiply(codes, scale, dtype=np.float64), summary, completion)
