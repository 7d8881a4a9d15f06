"""A way out of the local minima of mostly empty data, such as word counts.

Components of such data hardly overlap, so descent keeps whichever topics the start happened to favour. Once it has
stalled, we add a few components where the residual is, fit them all, and drop the weakest few. The outcome replaces
the fit only if its objective is lower. Components of dense data overlap, and descent alone can trade one for another.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from nmfcli.core.arrays import Array, unit_rows
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import hals
from nmfcli.solvers.problem import Iterate, Problem

EXTRA_SHARE = 1 / 6  # of the rank
WIDE_ITERATIONS = 6
# Descent has stalled when SPAN iterations gain less than this share of the objective each.
STALL, SPAN = 1e-4, 3
MOST_TO_SETTLE = 30


def exchanging(objective: Frobenius, dense: Callable[[Frobenius], Iterator[Iterate]] = hals) -> Iterator[Iterate]:
    """`hals`, with an exchange as an iteration now and then. Each failure makes the next wait four times longer.

    Data that is not mostly empty gets the solver `dense` instead.
    """
    problem, steps = objective.problem, hals(objective)
    if problem.changing or problem.product_cost == math.prod(problem.X.shape):
        yield from dense(objective)
    for best in _until_stalled(steps):
        yield best
    pause = 1
    while True:
        others = _exchanged(objective, best)
        trial = _after(MOST_TO_SETTLE, _until_stalled(others))
        pause = 1 if sum(trial.terms) < (1 - STALL) * sum(best.terms) else 4 * pause
        if sum(trial.terms) < sum(best.terms):
            steps = others
        for best in islice(steps, pause):
            yield best


def _after(count: int, steps: Iterator[Iterate]) -> Iterate:
    return deque(islice(steps, count), maxlen=1)[0]


def _until_stalled(steps: Iterator[Iterate]) -> Iterator[Iterate]:
    values = []
    for step in steps:
        yield step
        values.append(sum(step.terms))
        if len(values) > SPAN and values[-SPAN - 1] - values[-1] <= SPAN * STALL * values[-1]:
            return


def _exchanged(objective: Frobenius, fit: Iterate) -> Iterator[Iterate]:
    wide = _after(WIDE_ITERATIONS, hals(objective, _widened(objective.problem, fit.basis, fit.coefficients)))
    return hals(objective, _narrowed(wide.basis, wide.coefficients, len(fit.basis)))


def _widened(problem: Problem, W: Array, H: Array) -> tuple[Array, Array]:
    """With more components: the positive parts of random mixtures of the residual's rows. They are much alike, so
    they share the coefficients that one of them would get."""
    count = math.ceil(EXTRA_SHARE * len(W))
    weights = problem.rng.random((count, H.shape[1])).astype(H.dtype)
    basis = unit_rows(np.maximum(problem.mix(weights) - weights @ H.T @ W, 0))
    codes = np.maximum(problem.project(basis) - basis @ W.T @ H, 0) / count
    return np.vstack([W, basis]), np.vstack([H, codes])


def _narrowed(W: Array, H: Array, rank: int) -> tuple[Array, Array]:
    """One by one, drop the component that is missed least once its nearest neighbour has taken over what it can."""
    W, H = unit_rows(W), H * np.sqrt(np.vecdot(W, W))[:, None]
    cosines, kept = W @ W.T, np.ones(len(W), bool)
    np.fill_diagonal(cosines, 0)
    for _ in range(len(W) - rank):
        losses = np.vecdot(H, H) * (1 - cosines.max(axis=1) ** 2)
        least = np.where(kept, losses, np.inf).argmin()
        nearest = cosines[least].argmax()
        H[nearest] += cosines[least, nearest] * H[least]
        kept[least], cosines[:, least] = False, 0
    return W[kept], H[kept]
