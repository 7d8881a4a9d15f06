"""The solver `sketch`: `hals` with most of its steps on low-rank approximations of X.

An iteration is a few steps on an approximation and then one on X, so every objective that it reports is X's own, and
never rises. The first approximation is a randomised sketch, or some of the samples where there are very many. A later
one is made from the last step's two products with X, and gives those exactly. So it costs no pass over X, and the fit
converges to a stationary point of X's own objective.

The counts of steps and sweeps were chosen for speed on the sets that docs/methods/README.md names.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.backend import Array, namespace
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import Descent, hals, usual_schedule
from nmfcli.solvers.linalg import whitener
from nmfcli.solvers.loop import iterate
from nmfcli.solvers.losses import is_robust
from nmfcli.solvers.matrices import LowRank
from nmfcli.solvers.outliers import SETTLING_STEPS
from nmfcli.solvers.problem import Factors, Iterate, Problem
from nmfcli.solvers.spectrum import shared_sketch
from nmfcli.solvers.starts import CONVERGED_SWEEPS
from nmfcli.solvers.sweeps import Quadratic, sweep

MAX_COST_RATIO = 0.5  # of a product with an approximation to one with X. Above it, plain `hals` is as quick
MEMORY_FACTOR = 13  # times the factors' size, at most; `hals` needs half of that

# Steps on an approximation.
SKETCH_STEPS = 22  # on the first, which serves while the fit is far from its end
LATER_STEPS = 5  # on the second. The count then grows while the steps help, and halves when they don't
MAX_STEPS = 8  # after these, the factors have left the part of X that the approximation knows
MAX_CHANGING_STEPS = 4  # where gaps are filled in anew after each iteration

# Products are cheap here, so there are more sweeps than in `hals`, and they need less momentum.
SMALL_FACTOR_SWEEPS = 8
LARGE_FACTOR_SWEEPS = 6
FIRST_MOMENTUM = 0.55

# Tall data starts from a rough fit of some samples, which is cheaper than a sketch.
SAMPLES_PER_COMPONENT = 64
MIN_TALL_RATIO = 4  # of all samples to those
ROUGH_ITERATIONS = 20
ROUGH_TOL = 2e-4


def sketched(objective: Frobenius) -> Iterator[Iterate]:
    """Run the solver `sketch`, which takes what `hals` takes."""
    problem = objective.problem
    factors = None
    if _is_tall(objective):
        fit = _from_some_samples(objective)
        factors = fit.factors
        yield fit
    if not _approximation_pays(problem):
        yield from hals(objective, factors)
    if is_robust(problem.loss):
        # While the loss settles, its weights must follow each step, or sound values would pass for outliers.
        for fit in islice(hals(objective, factors), SETTLING_STEPS + 1):
            yield fit
        factors = fit.factors
    yield from _on_approximations(objective, factors)


def _is_tall(objective: Frobenius) -> bool:
    problem = objective.problem
    if objective.has_penalties or objective.constraints or problem.changing:
        return False
    return problem.shape[0] >= MIN_TALL_RATIO * SAMPLES_PER_COMPONENT * problem.rank


def _approximation_pays(problem: Problem) -> bool:
    factor_entries = problem.rank * sum(problem.shape)
    entry_bytes = namespace(problem.like).finfo(problem.like.dtype).bits // 8
    is_cheaper = 2 * factor_entries <= MAX_COST_RATIO * problem.product_cost
    fits = not backend.on_host(problem.like) or limits.fits(MEMORY_FACTOR * entry_bytes * factor_entries)
    return is_cheaper and fits


def _from_some_samples(objective: Frobenius) -> Iterate:
    """Fit the basis to some of the samples, and return it with the coefficients of all."""
    problem = objective.problem
    xp = namespace(problem.like)
    rows = np.sort(problem.rng.choice(problem.shape[0], SAMPLES_PER_COMPONENT * problem.rank, replace=False))
    few = problem.of(problem.matrix.rows(rows), problem.rank)
    if problem.given:
        W, H = problem.given
        few.given = W, namespace(H).take(H, backend.moved(rows, H), axis=1)
    W, H = iterate(sketched(Frobenius(few)), ROUGH_ITERATIONS, ROUGH_TOL).last.factors

    projected = problem.project(W)
    gram = W @ W.T
    mean_codes = xp.broadcast_to(xp.mean(H, axis=1, keepdims=True), projected.shape)
    H = sweep(mean_codes, Quadratic(gram, projected), CONVERGED_SWEEPS)
    return Iterate(W, H, objective.terms(W, H, projected, gram), steps=SKETCH_STEPS)


class Recorder:
    """Takes products with X, and keeps the last two with their arguments."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._last: dict[str, tuple[Array, Array]] = {}

    def mix(self, weights: Array) -> Array:
        product = self._problem.mix(weights)
        self._last["mix"] = weights, product
        return product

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


def _on_approximations(objective: Frobenius, factors: Factors | None) -> Iterator[Iterate]:
    problem = objective.problem
    samples, features = problem.shape
    descent = Descent(objective, factors, usual_schedule(objective)._replace(first=FIRST_MOMENTUM))
    descent.basis_sweeps = SMALL_FACTOR_SWEEPS if features < samples else LARGE_FACTOR_SWEEPS
    descent.code_sweeps = LARGE_FACTOR_SWEEPS if features < samples else SMALL_FACTOR_SWEEPS
    X = Recorder(problem)
    max_steps = MAX_CHANGING_STEPS if problem.changing else MAX_STEPS
    steps = min(LATER_STEPS, max_steps)
    if not factors:
        yield _iteration(descent, shared_sketch(problem), X, steps if problem.changing else SKETCH_STEPS)
    while True:
        if problem.changing or not X.has_projected(descent.best.basis):
            descent.measure(X)
            X.mix(descent.best.coefficients)
        fit = _iteration(descent, X.approximation(), X, steps)
        yield fit
        helped = fit.steps > steps
        steps = min(steps + 1, max_steps) if helped else steps // 2


def _iteration(descent: Descent, approximation: LowRank, X: Recorder, steps: int) -> Iterate:
    """Take `steps` steps on the approximation and one on X. If they led nowhere, take one plain step instead."""
    before = descent.best
    for _ in range(steps):
        descent.step(approximation)
    del approximation
    if descent.step(X, rival=before):
        return replace(descent.best, steps=steps + 1)
    descent.step(X)
    return descent.best
