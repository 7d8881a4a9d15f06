"""The solver `sketch`: `hals` with most of its steps on low-rank approximations of X.

An iteration is a few cheap steps on an approximation and then one on X, so every objective that it reports is X's own,
and never rises. The first approximation is a randomised sketch. A later one is made from the last step's two products
with X, and gives those exactly. So it costs no pass over X, and the fit converges to a stationary point of X's own
objective.

After each iteration the solver compares what the two kinds of step gained for their work. It takes fewer cheap steps
when they fall behind, and in the end none. The constants were chosen on the sets that docs/methods/README.md names.
"""

from collections.abc import Iterator
from dataclasses import replace

from nmfcli.core import backend, limits
from nmfcli.core.backend import Array, namespace
from nmfcli.solvers import work
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import Descent
from nmfcli.solvers.linalg import whitener
from nmfcli.solvers.loop import SHORT_WINDOW, History
from nmfcli.solvers.matrices import LowRank
from nmfcli.solvers.problem import Factors, Iterate, Problem
from nmfcli.solvers.spectrum import shared_sketch
from nmfcli.solvers.subset import from_subset

MIN_SAVING = 1.4  # the work of a step on X over that of a cheap one. Below it, making the approximations eats the gain
EMPTY_HANDICAP = 3  # times that, in mostly empty data. An approximation holds little of it, and descent needs few steps
EXACT_CREDIT = 0.5  # of what the step on X gains after cheap steps, which prepared the rest
MEMORY_FACTOR = 13  # times the factors' size, at most; `hals` needs half of that
SKETCH_STEPS = 25  # at most, on the first approximation. It serves while the fit is far from its end
SKETCH_GAIN = 2e-3  # of the objective. Once a step gains less, the fit needs more of X than the sketch has
MAX_STEPS = 6  # on a later one. After these, the factors have left the part of X that it knows
MAX_CHANGING_STEPS = 4  # where gaps are filled in anew after each iteration


def sketched(objective: Frobenius, factors: Factors | None = None) -> Iterator[Iterate]:
    """Run the solver `sketch`, which takes what `hals` takes."""
    problem = objective.problem
    rough_fit = None if factors else from_subset(objective, sketched)
    if rough_fit:
        yield rough_fit
        factors = rough_fit.factors
    descent = Descent(objective, factors)
    plain_steps = descent.plain_steps()
    is_fresh = not factors and not problem.settling
    while problem.settling:  # the weights must follow each step, or sound values would pass for outliers
        yield next(plain_steps)
    yield from _while_cheap_steps_pay(descent, is_fresh)
    yield from plain_steps


def _while_cheap_steps_pay(descent: Descent, is_fresh: bool) -> Iterator[Iterate]:
    """Yield iterations on approximations of X, for as long as they gain more for their work than plain steps.

    A start that `is_fresh` has not been fitted at all, so its first iteration uses the randomised sketch.
    """
    problem = descent.objective.problem
    rank = descent.best.basis.shape[0]
    cheap_step = work.cheap_step(problem, rank)
    min_saving = MIN_SAVING
    if problem.has_sparse_products:
        min_saving *= EMPTY_HANDICAP
    if descent.exact_step.work < min_saving * cheap_step.work or not _has_room(problem):
        return
    X = Recorder(problem)
    max_steps = MAX_CHANGING_STEPS if problem.changing else MAX_STEPS
    steps = max_steps
    if is_fresh:
        first_steps = steps if problem.changing else SKETCH_STEPS
        fit, _ = _iteration(descent, shared_sketch(problem), X, cheap_step, first_steps, SKETCH_GAIN)
        yield fit
    while steps:
        if problem.changing or not X.has_projected(descent.best.basis):
            descent.measure(X)
            X.mix_again(descent.best.coefficients)
        fit, has_paid = _iteration(descent, X.approximation(), X, cheap_step, steps)
        yield fit
        steps = min(steps + 1, max_steps) if has_paid else steps // 2


def _has_room(problem: Problem) -> bool:
    """Return whether the approximations fit in memory. On a device they are assumed to."""
    entry_bytes = namespace(problem.like).finfo(problem.like.dtype).bits // 8
    size = MEMORY_FACTOR * entry_bytes * problem.rank * sum(problem.shape)
    return not backend.is_on_host(problem.like) or limits.fits_in_memory(size)


def _iteration(
    descent: Descent, approximation: LowRank, X: "Recorder", cheap_step: work.StepPlan, max_steps: int, tol: float = 0
) -> tuple[Iterate, bool]:
    """Take some steps on the approximation and one on X. If they led nowhere, take one plain step instead.

    Returns the fit, and whether the cheap steps gained more for their work than the step on X.
    """
    before = descent.best
    history = History()
    steps = 0
    while steps < max_steps:
        descent.step(approximation, cheap_step)
        steps += 1
        history.add(descent.best)
        if history.has_settled(tol, SHORT_WINDOW):
            break
    del approximation
    promised = descent.best.objective
    if not descent.step(X, descent.exact_step, rival=before):
        descent.step(X, descent.exact_step)
        return descent.best, False
    reached = descent.best.objective
    cheap_gain = before.objective - max(promised, reached)
    exact_gain = EXACT_CREDIT * (promised - reached)
    cheap_work = (steps + 1) * cheap_step.work  # making the approximation costs about a step
    has_paid = cheap_gain / cheap_work > exact_gain / descent.exact_step.work
    return replace(descent.best, steps=steps + 1), has_paid


class Recorder:
    """Takes products with X, and keeps the last two with their arguments."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._last: dict[str, tuple[Array, Array]] = {}

    def mix(self, weights: Array) -> Array:
        product = self._problem.mix(weights)
        self._last["mix"] = weights, product
        return product

    def mix_again(self, first_weights: Array) -> None:
        """Repeat the last `mix` on X as it is now. If there was none, take these weights."""
        weights = self._last["mix"][0] if "mix" in self._last else first_weights
        self.mix(weights)

    def project(self, basis: Array) -> Array:
        product = self._problem.project(basis)
        self._last["project"] = basis, product
        return product

    def has_projected(self, basis: Array) -> bool:
        return "project" in self._last and self._last["project"][0] is basis

    def approximation(self) -> LowRank:
        """Return X without the part that lies outside the rows of both arguments, and forget the products."""
        H, mixed = self._last.pop("mix")
        W, projected = self._last.pop("project")
        xp = namespace(W)
        code_whitener = whitener(H)
        basis_whitener = whitener(W)
        code_axes = code_whitener @ H
        basis_axes = basis_whitener @ W
        along_basis = basis_whitener @ projected
        overlap = along_basis @ code_axes.T
        along_codes = code_whitener @ mixed - overlap.T @ basis_axes
        return LowRank(xp.concat([code_axes, along_basis]), xp.concat([along_codes, basis_axes]))
