"""The solver `sketch`: `hals` with most of its steps on low-rank stand-ins for X.

An iteration is a few steps on a stand-in and then one on X, so every objective that it reports is X's own, and never
rises. The first stand-in is a randomised sketch, or some of the samples where there are very many. A later one is made
from the last step's two products with X, and gives those exactly. So it costs no pass over X, and the fit converges to
a stationary point of X's own objective.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array
from nmfcli.options.losses import ROBUST
from nmfcli.solvers.extrapolation import RISING, STEADY
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import Descent, hals
from nmfcli.solvers.loop import iterate
from nmfcli.solvers.problem import Iterate, Problem, Training
from nmfcli.solvers.reweighting import SETTLING
from nmfcli.solvers.spectrum import LowRank, shared_sketch, whitener
from nmfcli.solvers.starts import start
from nmfcli.solvers.sweeps import sweep

# It pays where a product with a stand-in costs less than this share of one with X.
PAYS = 0.5
HELD = 13  # times the factors' size, at most; hals needs half of that
FIRST_STEPS, LATER_STEPS, MOST_STEPS = 22, 5, 8  # on the stand-in
# Data with TALL times as many starts from a fit of SOME samples for each component.
SOME, TALL, SOME_TOL = 64, 4, 2e-4
CHANGING_STEPS = 4  # where gaps are filled in anew after each iteration
# Sweeps of the smaller factor are cheap, so it gets more.
SWEEPS = 8, 6
FIRST_MOMENTUM = 0.55  # so many sweeps need less of it


@dataclass
class Recording:
    """X, with the arguments and results of its last two products."""

    problem: Problem
    last: dict[str, tuple[Array, Array]] = field(default_factory=dict)

    def mix(self, weights: Array) -> Array:
        self.last["mix"] = weights, self.problem.mix(weights)
        return self.last["mix"][1]

    def project(self, basis: Array) -> Array:
        self.last["project"] = basis, self.problem.project(basis)
        return self.last["project"][1]

    def stand_in(self) -> LowRank:
        """All of X but the part that lies outside the rows of both arguments, which the products don't tell."""
        (H, mixed), (W, projected) = self.last.pop("mix"), self.last.pop("project")
        for_H, for_W, left = whitener(H), whitener(W), np.empty((2 * len(H), H.shape[1]), H.dtype)
        axes, rest = np.matmul(for_H, H, out=left[: len(H)]), np.matmul(for_W, projected, out=left[len(H) :])
        overlap, basis = rest @ axes.T, for_W @ W
        return LowRank(left, np.vstack([for_H @ mixed - overlap.T @ basis, basis]))


def sketched(objective: Frobenius) -> Iterator[Iterate]:
    problem = objective.problem
    size = problem.rank * sum(problem.X.shape)
    pays = 2 * size <= PAYS * problem.product_cost and limits.fits(HELD * problem.X.dtype.itemsize * size)
    factors = None
    if objective.plain and not problem.changing and problem.X.shape[0] >= TALL * SOME * problem.rank:
        factors = (fit := _from_some_samples(objective))[:2]
        yield fit
    plain = hals(objective, factors)
    if not pays:
        yield from plain
    # While a robust loss settles, its weights must follow each step, or sound values would pass for outliers.
    for fit in islice(plain, SETTLING + 1 if problem.loss in ROBUST else 0):
        yield fit
        factors = fit[:2]
    most = CHANGING_STEPS if problem.changing else MOST_STEPS
    pace = (STEADY if objective.plain else RISING)._replace(first=FIRST_MOMENTUM)
    descent, X, count = Descent(objective, factors, pace), Recording(problem), min(LATER_STEPS, most)
    descent.sweeps = SWEEPS[:: 1 if problem.X.shape[1] < problem.X.shape[0] else -1]
    if not factors:
        yield _iteration(descent, shared_sketch(problem), X, count if problem.changing else FIRST_STEPS)
    while True:
        if problem.changing or not X.last or X.last["project"][0] is not descent.best.basis:
            descent.measure(X)
            X.mix(descent.best.coefficients)
        yield (fit := _iteration(descent, X.stand_in(), X, count))
        count = min(count + 1, most) if fit.steps > count else count // 2


def _from_some_samples(objective: Frobenius) -> Iterate:
    """The basis of a fit of a few samples, with all samples' coefficients for it."""
    problem, (W, H) = objective.problem, start(objective.problem)
    rows = np.sort(problem.rng.choice(H.shape[1], SOME * problem.rank, replace=False))
    few = replace(problem, training=Training(X := problem.X[rows]), X=X, given=(W, H[:, rows]))
    del H
    last = iterate(sketched(Frobenius(few)), 20, SOME_TOL).last
    W = last.basis
    projected, gram = problem.project(W), W @ W.T
    H = np.repeat(last.coefficients.mean(axis=1, keepdims=True), problem.X.shape[0], axis=1)
    sweep(H, gram, projected, 20)
    return Iterate(W, H, objective.terms(W, H, projected, gram), steps=FIRST_STEPS)


def _iteration(descent: Descent, stand_in: LowRank, X: Recording, count: int) -> Iterate:
    """If the step on X finds that the others led nowhere, they give way to one plain step."""
    before = descent.best
    for _ in range(count):
        descent.step(stand_in)
    del stand_in
    if not descent.step(X, before):
        descent.step(X)
        count = 0
    return descent.best._replace(steps=count + 1)
