"""The one iteration loop. It records the objective and decides when to stop."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from nmfcli.core.errors import FitError
from nmfcli.core.progress import track
from nmfcli.solvers.problem import Iterate

WINDOW_STEPS = 10  # one step says little, since an extrapolated step that fails leaves the objective as it was
NOISE_SHARE = 1e-9  # of the first objective; changes below it are rounding noise


@dataclass(frozen=True)
class Outcome:
    last: Iterate
    objective: list[float]
    converged: bool


def iterate(iterations: Iterator[Iterate], max_iter: int, tol: float) -> Outcome:
    """Run a solver until its objective changes by less than `tol` a step, or for `max_iter` iterations."""
    objective: list[float] = []
    steps_taken: list[int] = []  # after each iteration
    steps = 0
    converged = False
    with track("fitting", max_iter) as advance:
        for last in islice(iterations, max_iter):
            steps += last.steps
            steps_taken.append(steps)
            objective.append(last.objective)
            if not math.isfinite(last.objective):
                raise FitError(f"the fit diverged at iteration {len(objective)}; lower the penalties' weights")
            advance()
            converged = _has_settled(objective, steps_taken, last, tol)
            if converged:
                break
        else:
            converged = len(objective) < max_iter  # the rule has ended by itself
    return Outcome(last, objective, converged)


def _has_settled(objective: list[float], steps_taken: list[int], last: Iterate, tol: float) -> bool:
    """Return whether the objective moved by less than `tol` a step over the last WINDOW_STEPS steps.

    The objective can cross zero, so its change is taken relative to the sum of its terms' sizes.
    """
    first = bisect_right(steps_taken, steps_taken[-1] - WINDOW_STEPS) - 1
    if first < 0:
        return False
    recent = objective[first:]
    steps = steps_taken[-1] - steps_taken[first]
    size = max(sum(map(abs, last.terms)), NOISE_SHARE * max(abs(objective[0]), 1))
    return bool(max(recent) - min(recent) < steps * tol * size)


def after(count: int, iterations: Iterator[Iterate]) -> Iterate:
    """Return the last of the first `count` iterations."""
    return deque(islice(iterations, count), maxlen=1)[0]
