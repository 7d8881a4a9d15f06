"""A way out of local minima.

Descent keeps whichever components the start happened to favour. Once it has stalled, we add a few components where the
residual is, fit them all, and drop the weakest few. The outcome replaces the fit only if its objective is lower.

Components of mostly empty data, such as word counts, hardly overlap, so an exchange nearly always gains, and every fit
tries one. In dense data descent alone can often trade one component for another. There an exchange waits until a fit
with the default `tol` would have stopped.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, at_least, namespace
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.linalg import unit_rows
from nmfcli.solvers.loop import SHORT_WINDOW, WINDOW_STEPS, after_steps, until_settled
from nmfcli.solvers.problem import Factors, Iterate, Problem

EXTRA_SHARE = 1 / 6  # of the rank: the components that are added. More would cost more than a new start
WIDE_STEPS = 6  # enough for the added components to find topics
MAX_SETTLING_ITERATIONS = 30  # after the weakest are dropped
STALL_GAIN = 1e-4  # of the objective. Descent has stalled when some steps have each gained less
PAUSE_GROWTH = 4  # after each exchange that fails, so that a fit at its best spends little on them

Descender = Callable[[Frobenius, Factors | None], Iterator[Iterate]]


def exchanging(objective: Frobenius, solver: Descender) -> Iterator[Iterate]:
    """Run the solver, with an exchange whenever it stalls."""
    problem = objective.problem
    iterations = solver(objective, None)
    if problem.changing or problem.known is not None:
        yield from iterations
    window = SHORT_WINDOW if problem.has_sparse_products else WINDOW_STEPS
    best = yield from until_settled(iterations, STALL_GAIN, window)
    pause = 1
    while True:
        stalled = best.objective
        wide = after_steps(WIDE_STEPS, solver(objective, _widened(problem, *best.factors)))
        trial_iterations = solver(objective, _narrowed(*wide.factors, problem.rank))
        for trial in islice(until_settled(trial_iterations, STALL_GAIN, window), MAX_SETTLING_ITERATIONS):
            if trial.objective < best.objective:
                iterations = trial_iterations
                best = trial
                yield best
        pause = 1 if best.objective < (1 - STALL_GAIN) * stalled else PAUSE_GROWTH * pause
        for best in islice(iterations, pause):
            yield best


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
    kept_rows = backend.to_device_of(np.flatnonzero(is_kept), W)
    return namespace(W).take(W, kept_rows, axis=0), backend.beside(merging[is_kept], H) @ H
