"""A way out of the local minima of mostly empty data, such as word counts.

Components of such data hardly overlap, so descent keeps whichever topics the start happened to favour. Once it has
stalled, we add a few components where the residual is, fit them all, and drop the weakest few. The outcome replaces
the fit only if its objective is lower. Components of dense data overlap, and descent alone can trade one for another.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, at_least, namespace
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import hals
from nmfcli.solvers.linalg import unit_rows
from nmfcli.solvers.loop import after
from nmfcli.solvers.problem import Factors, Iterate, Problem

EXTRA_SHARE = 1 / 6  # of the rank: the components that are added. More would cost more than a new start
WIDE_ITERATIONS = 6  # enough for the added components to find topics
MAX_SETTLING_ITERATIONS = 30  # after the weakest are dropped
# Descent has stalled when this many iterations have each gained less than this share of the objective.
STALL_ITERATIONS = 3
STALL_GAIN = 1e-4
PAUSE_GROWTH = 4  # after each exchange that fails, so that a fit at its best spends little on them


def exchanging(objective: Frobenius, for_dense: Callable[[Frobenius], Iterator[Iterate]] = hals) -> Iterator[Iterate]:
    """Run `hals`, with an exchange now and then. Data that is not mostly empty gets the solver `for_dense` instead."""
    problem = objective.problem
    if problem.changing or problem.known is not None or problem.product_cost == math.prod(problem.shape):
        yield from for_dense(objective)
    iterations = hals(objective)
    for best in _until_stalled(iterations):
        yield best
    pause = 1
    while True:
        wide = after(WIDE_ITERATIONS, hals(objective, _widened(problem, *best.factors)))
        trial_iterations = hals(objective, _narrowed(*wide.factors, problem.rank))
        trial = after(MAX_SETTLING_ITERATIONS, _until_stalled(trial_iterations))
        if trial.objective < best.objective:
            iterations = trial_iterations
        if trial.objective < (1 - STALL_GAIN) * best.objective:
            pause = 1
        else:
            pause *= PAUSE_GROWTH
        for best in islice(iterations, pause):
            yield best


def _until_stalled(iterations: Iterator[Iterate]) -> Iterator[Iterate]:
    objectives = []
    for fit in iterations:
        yield fit
        objectives.append(fit.objective)
        if len(objectives) > STALL_ITERATIONS:
            gain = objectives[-STALL_ITERATIONS - 1] - fit.objective
            if gain <= STALL_ITERATIONS * STALL_GAIN * fit.objective:
                return


def _widened(problem: Problem, W: Array, H: Array) -> Factors:
    """Add components: the positive parts of random mixtures of the residual's rows.

    They are much alike, so they share the coefficients that one of them would get.
    """
    xp = namespace(W)
    count = math.ceil(EXTRA_SHARE * W.shape[0])
    mixtures = problem.beside(problem.rng.random((count, H.shape[1])))
    basis = unit_rows(at_least(problem.mix(mixtures) - mixtures @ H.T @ W, 0.0))
    codes = at_least(problem.project(basis) - basis @ W.T @ H, 0.0) / count
    return xp.concat([W, basis]), xp.concat([H, codes])


def _narrowed(W: Array, H: Array, rank: int) -> Factors:
    """Drop components one by one: each time the one that is missed least once its nearest has taken over what it can.

    The choice needs only rank × rank matrices, so it is made on the host.
    """
    H = H * backend.row_lengths(W)
    W = unit_rows(W)
    cosines = backend.to_host(W @ W.T).copy()
    np.fill_diagonal(cosines, 0)
    code_gram = backend.to_host(H @ H.T)
    merging = np.eye(len(cosines))  # the new coefficients are merging·H
    is_kept = np.ones(len(cosines), bool)
    for _ in range(len(cosines) - rank):
        losses = np.vecdot(merging @ code_gram, merging) * (1 - cosines.max(axis=1) ** 2)
        weakest = np.where(is_kept, losses, np.inf).argmin()
        nearest = cosines[weakest].argmax()
        merging[nearest] += cosines[weakest, nearest] * merging[weakest]
        is_kept[weakest] = False
        cosines[:, weakest] = 0
    kept_rows = backend.moved(np.flatnonzero(is_kept), W)
    return namespace(W).take(W, kept_rows, axis=0), backend.beside(merging[is_kept], H) @ H
