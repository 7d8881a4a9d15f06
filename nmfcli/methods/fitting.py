"""One fit of a matrix method, under the same conditions for all. It runs on the device that the samples lie on."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.arrays import Matrix, unit_rows
from nmfcli.core.backend import Array, namespace
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.serialization import stored
from nmfcli.core.text import counted
from nmfcli.learners.completion import Completion
from nmfcli.methods.guide import NO_GUIDE, Guide, first_factors, require_guidable, with_known
from nmfcli.methods.method import Declaration, Method
from nmfcli.options.device import CPU
from nmfcli.options.fitting import CONSENSUS_RESTARTS, SolverOptions
from nmfcli.solvers import consensus, diagnostics
from nmfcli.solvers.algorithms import DIVERGENCE_SOLVERS, divergence_solvers, weighted_solver
from nmfcli.solvers.divergence import ratio_unit
from nmfcli.solvers.loop import WINDOW_STEPS, Outcome, iterate
from nmfcli.solvers.losses import SQUARED_ERROR, Divergence, is_robust, loss_named
from nmfcli.solvers.matrices import DataMatrix, as_matrix
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import ROTATED
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights.gaps import is_graded, typical_weights
from nmfcli.solvers.weights.reweighting import Reweighting, needs_exact_steps
from nmfcli.solvers.weights.shrinkage import divergence_ridge

# The version of the numerics that all methods share. Raise it when they change any result.
NUMERICS = 5
# Below this share of ‖X‖², a squared error from the solver's products has too few digits to report.
MIN_EXACT_SHARE = 0.005
FLOAT32_ROUNDING = 5e-8  # of an objective that comes from products with X, as a share of ‖X‖²
CLOSE_ERROR = 0.01  # a fit below this relative error is better started from X's leading directions
FLOAT64_BYTES_PER_ENTRY = 20  # for the samples, and their scaled copies in both precisions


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
    weighted_loss: float | None = None  # Σ((x − fit)/σ)², for data with uncertainties


@dataclass(frozen=True)
class Factorization:
    """A finished fit. Its factors lie on the samples' device, and its `completion` on the host."""

    basis: Array  # rank × features
    coefficients: Array  # samples × rank, in the data's units
    summary: Summary
    completion: Completion
    stability: Array | None = None  # each component's, after several random starts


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
    if solving.consensus:
        require_guidable(method, "a consensus")
        if solving.restarts == 1 or solving.init == "nndsvd":
            raise InputError(f"a consensus needs several random starts, such as restarts={CONSENSUS_RESTARTS}")
    return replace(solving, solver=solver, loss=loss)


def require_gaps_allowed(method: Declaration) -> None:
    if not method.takes_gaps:
        raise InputError(
            f"{method.name} can't leave out missing values; nmf, gnmf and dsnmf can, or use --missing zero"
        )


def require_uncertainty_allowed(method: Declaration, loss: str | None) -> None:
    """Raise unless the fit is one of least squares that can be solved exactly under any weights."""
    if not isinstance(method, Method) or not method.minimises or method.loss == "kl":
        raise InputError(f"{method.name} can't take uncertainties or weights above 1; nmf, gnmf and dsnmf can")
    if loss and isinstance(loss_named(loss), Divergence):
        raise InputError(
            f"the loss {loss} has its own idea of the noise, so it takes no uncertainties or weights above 1"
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
        if float(namespace(training.weights).max(training.weights)) > 1:
            require_uncertainty_allowed(method, solving.loss)
    is_least_squares = method.minimises and not isinstance(loss, Divergence)
    if is_least_squares and training.matrix.is_sparse and needs_exact_steps(training.matrix, training.weights):
        training = _made_dense(training)
    require_loss_defined(solving.loss, training.matrix, "empty cell", "drop the features that have no value")
    scale_by = "sum" if method.loss == "kl" else "norm"
    X, scale = training.scaled(scale_by, solving.dtype)
    return Problem(training, X, rank, method.resolve(params), solving.init, rng, loss=loss), scale


def _made_dense(training: Training) -> Training:
    """Return the sparse training set as a dense one. A zero that was not stored gets the weight 1."""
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
    reweighting = Reweighting(problem, can_be_exact=method.minimises is not None)
    if method.minimises and reweighting.is_exact:
        solver = weighted_solver(method.minimises, solving.solver)
    return reweighting.iterations(solver), reweighting


def _is_plain_least_squares(problem: Problem) -> bool:
    return problem.loss is SQUARED_ERROR and problem.weights is None


def factorize(
    method: Method,
    training: Training,
    rank: int,
    params: Mapping[str, Any],
    solving: SolverOptions,
    rng: np.random.Generator,
    guide: Guide = NO_GUIDE,
) -> Factorization:
    """Fit `training.samples` (samples × features, with NaN for missing values) from each of the restarts.

    It returns the best fit, or their consensus. What the `guide` gives is used instead of `solving.init`. A fit that
    runs out of float32's digits is made again in float64.

    Raises FitError if the factors diverge or collapse from every start.
    """
    began = time.perf_counter()
    solving = settled(method, solving)
    if solving.loss and solving.loss in method.becomes:
        return factorize(method.becomes[solving.loss], training, rank, params, solving, rng, guide)
    fit = _from_all_starts(method, training, rank, params, solving, rng, guide)
    if _is_past_float32(fit.summary, solving):
        if _has_room_for_float64(training.matrix):
            solving = replace(solving, dtype="float64")
            if solving.init == "random" and (fit.summary.relative_error or 0) < CLOSE_ERROR:
                solving = replace(solving, init=ROTATED)
            fit = _from_all_starts(method, training, rank, params, solving, rng, guide)
        else:
            fit = replace(fit, summary=replace(fit.summary, converged=False))
    return replace(fit, summary=replace(fit.summary, seconds=time.perf_counter() - began))


def _is_past_float32(summary: Summary, solving: SolverOptions) -> bool:
    """Return whether a fit in float32 came so close that rounding could hide changes which `tol` still counts."""
    if solving.dtype != "float32" or not solving.tol or summary.relative_error is None:
        return False
    return WINDOW_STEPS * solving.tol * summary.relative_error**2 < FLOAT32_ROUNDING


def _has_room_for_float64(X: DataMatrix) -> bool:
    if backend.is_on_host(X.like):
        return limits.fits_in_memory(FLOAT64_BYTES_PER_ENTRY * X.entries)
    return backend.has_float64(X.like)


def _from_all_starts(
    method: Method,
    training: Training,
    rank: int,
    params: Mapping[str, Any],
    solving: SolverOptions,
    rng: np.random.Generator,
    guide: Guide,
) -> Factorization:
    """Fit from each start, and return the best fit or the consensus. A start that fails is skipped unless all do."""
    problem, scale = pose(method, training, rank, params, solving, rng)
    if method.check:
        method.check(problem.params, solving.solver, problem.shape[1])
    has_random_starts = guide.count < rank if guide.count else solving.init != "nndsvd"
    if solving.consensus and not has_random_starts:
        raise InputError("a consensus needs random starts, but all components are given; raise the rank")

    best_fit = None
    bases = []
    for starts_left in reversed(range(solving.restarts)):
        try:
            fit = _fit_once(method, problem, solving, scale, guide)
        except FitError:
            if best_fit or starts_left:
                continue
            raise
        bases.append(fit.completion.basis)
        if not best_fit or fit.summary.objective[-1] < best_fit.summary.objective[-1]:
            best_fit = fit
    assert best_fit
    if len(bases) == 1 or not has_random_starts:
        return best_fit
    if solving.consensus:
        median = consensus.median_basis(bases, best_fit.completion.basis).astype(np.float64)
        if method.unit_basis:
            median[guide.known_count :] = unit_rows(median[guide.known_count :])
        best_fit = _after_best_start(_fit_once(method, problem, solving, scale, Guide(known=median)), best_fit.summary)
    return replace(best_fit, stability=consensus.stabilities(bases, best_fit.completion.basis))


def _after_best_start(agreed: Factorization, best: Summary) -> Factorization:
    """Return the fit of a consensus' coefficients, recorded as one more iteration of the best start."""
    summary = replace(
        agreed.summary,
        iterations=best.iterations + 1,
        objective=(*best.objective, agreed.summary.objective[-1]),
        converged=best.converged and agreed.summary.converged,
        dead_components=int(np.sum(~agreed.completion.basis.any(axis=1))),
    )
    return replace(agreed, summary=summary)


def _fit_once(method: Method, problem: Problem, solving: SolverOptions, scale: float, guide: Guide) -> Factorization:
    """Run the solver from one start, check the result, and return it in the data's units."""
    problem = with_known(problem, method, guide, scale)
    problem = replace(problem, given=first_factors(problem, method, guide, scale))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # the result is checked instead
        iterations, reweighting = solve(method, problem, solving)
        outcome = iterate(iterations, solving.max_iter, solving.tol)
        del iterations  # and with them the solver's arrays
        W, H = outcome.last.factors
        solved = reweighting.problem if reweighting else problem
        # Where the gaps' penalty is the only one, the directions that it has pruned are no collapse.
        is_pruned = solved.shrinkage is not None and len(outcome.last.terms) == 2
        expected_rank = 1 if is_pruned or guide.known_count else problem.rank
        diagnostics.require_sound(solved.matrix, W, H, expected_rank)

    is_known = backend.to_device_of(np.arange(W.shape[0]) < guide.known_count, W)
    is_live = diagnostics.live_components(W, H) | is_known | method.sums_to_one
    W, H = _tidied(method, problem, W, H, is_live)
    summary = _summary(method, problem, outcome, W, H, is_live)
    codes = backend.to_wide_dtype(backend.copy(H.T))
    basis = W
    if method.units_in_basis:
        basis = backend.to_wide_dtype(W) * scale
    else:
        codes *= scale
    completion = _completion(problem, backend.to_host(basis), reweighting, scale)
    if isinstance(problem.loss, Divergence):
        ridge = _divergence_ridge(method, problem, W, H, outcome.last.terms[0])
        if method.units_in_basis:
            ridge = ridge * scale**2
        completion = replace(completion, ridge=ridge)
    fit = Factorization(basis, codes, summary, replace(completion, sums_to_one=method.sums_to_one))
    return fit if guide.known is None else _at_given_scale(fit, guide.known)


def _summary(method: Method, problem: Problem, outcome: Outcome, W: Array, H: Array, is_live: Array) -> Summary:
    """Return the record of a fit whose final factors are W and H."""
    dead_count = int(namespace(W).count_nonzero(~is_live))
    return Summary(
        iterations=len(outcome.objective),
        converged=outcome.converged,
        objective=tuple(outcome.objective),
        relative_error=_relative_error(method, problem, outcome, W, H, dead_count),
        basis_sparseness=diagnostics.sparseness(W),
        coefficient_sparseness=diagnostics.sparseness(H.T),
        dead_components=dead_count,
    )


def _at_given_scale(fit: Factorization, known: Array) -> Factorization:
    """Return the fit with its known components exactly as they were given, and with their coefficients to match."""
    basis = fit.completion.basis.astype(np.float64)
    factors = np.ones(len(basis))
    known_peaks = backend.positive_or_one(known.max(axis=1))
    fitted_peaks = backend.positive_or_one(basis[: len(known)].max(axis=1))
    factors[: len(known)] = known_peaks / fitted_peaks
    basis[: len(known)] = known
    ridge = None if fit.completion.ridge is None else fit.completion.ridge * factors**2
    codes = fit.coefficients / backend.beside(factors, fit.coefficients)
    completion = replace(fit.completion, basis=basis, ridge=ridge)
    return Factorization(backend.beside(basis, codes), codes, fit.summary, completion)


def _tidied(method: Method, problem: Problem, W: Array, H: Array, is_live: Array) -> tuple[Array, Array]:
    """Return the factors with exact zeros for dead components and empty samples, and at their final scale."""
    live = backend.cast(is_live, W.dtype)[:, None]
    W = W * live
    lengths = backend.positive_or_one(backend.row_lengths(W)) if method.unit_basis else 1.0
    H = H * (live * lengths)
    squares, _ = problem.training.lengths
    H *= backend.cast(squares > 0, H.dtype)
    return W / lengths, H


def _relative_error(method: Method, problem: Problem, outcome: Outcome, W: Array, H: Array, dead_count: int) -> float:
    """Return the final factors' error. Where the objective's first term is its square, that saves a pass over X."""
    if method.minimises and problem.loss is SQUARED_ERROR and not dead_count:
        size = problem.squared_norm
        if problem.weights is not None:
            size = backend.total(problem.weights * problem.matrix.values**2)
        share = outcome.last.terms[0] / float(size)
        if share > MIN_EXACT_SHARE:
            return math.sqrt(share)
    return diagnostics.relative_error(problem.matrix, W, H, problem.weights)


def _divergence_ridge(method: Method, problem: Problem, W: Array, H: Array, first_term: float) -> Array:
    """Return, on the host, the ridge for new samples with gaps. `first_term` is the objective's data term."""
    assert isinstance(problem.loss, Divergence)
    divergence = first_term if method.loss == "kl" else first_term / (2 * ratio_unit(problem, problem.loss))
    ridge = divergence_ridge(problem.matrix, W, H, problem.loss.beta, divergence, problem.shrinkage)
    return backend.to_host(ridge).astype(np.float64)


def _completion(problem: Problem, basis: Array, reweighting: Reweighting | None, scale: float) -> Completion:
    """Return what encodes new samples as this fit did, in the data's units."""
    completion = Completion(basis, problem.loss.name)
    if not reweighting:
        return completion
    robustness = reweighting.outliers.robustness.times(scale) if reweighting.outliers else None
    feature_weights = None
    if problem.weights is not None and not problem.matrix.is_sparse and is_graded(problem.weights):
        feature_weights = backend.to_host(typical_weights(problem.weights)[1]).astype(np.float64)
    ridge = None
    shrinkage = reweighting.problem.shrinkage
    if shrinkage:
        squares = basis.astype(np.float64) ** 2
        if feature_weights is not None:
            squares *= feature_weights
        ridge = backend.to_host(shrinkage.damping) * squares.sum(axis=1)
    return replace(completion, robustness=robustness, ridge=ridge, feature_weights=feature_weights)
