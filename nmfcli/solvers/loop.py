"""The one iteration loop. It records the objective and decides when to stop."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import islice

from nmfcli.core.errors import FitError
from nmfcli.core.progress import track
from nmfcli.solvers.problem import Iterate

WINDOW_STEPS = 10  # one step says little, since an extrapolated step that fails leaves the objective as it was
SHORT_WINDOW = 3  # steps, where stopping too early only ends one stage of a fit
NOISE_SHARE = 1e-9  # of the first objective; changes below it are rounding noise


@dataclass(frozen=True)
class Outcome:
    """The last iteration of a fit, the objective after each iteration, and whether the fit converged."""

    last: Iterate
    objective: list[float]
    converged: bool


class History:
    """The objective after each iteration of a fit."""

    def __init__(self) -> None:
        self.objective: list[float] = []
        self._steps_taken: list[int] = []  # after each iteration
        self._size = 0.0

    def add(self, fit: Iterate) -> None:
        steps_before = self._steps_taken[-1] if self._steps_taken else 0
        self._steps_taken.append(steps_before + fit.steps)
        self.objective.append(fit.objective)
        self._size = sum(map(abs, fit.terms))

    def has_settled(self, tol: float, window: int = WINDOW_STEPS) -> bool:
        """Return whether the objective moved by less than `tol` a step over the last `window` steps.

        The objective can cross zero, so its change is taken relative to the sum of its terms' sizes.
        """
        first = bisect_right(self._steps_taken, self._steps_taken[-1] - window) - 1
        if first < 0:
            return False
        recent = self.objective[first:]
        steps = self._steps_taken[-1] - self._steps_taken[first]
        size = max(self._size, NOISE_SHARE * max(abs(self.objective[0]), 1))
        return bool(max(recent) - min(recent) < steps * tol * size)


def iterate(iterations: Iterator[Iterate], max_iter: int, tol: float) -> Outcome:
    """Run a solver until its objective changes by less than `tol` a step, or for `max_iter` iterations."""
    history = History()
    with track("fitting", max_iter) as advance:
        for count, last in enumerate(islice(iterations, max_iter), 1):
            if not math.isfinite(last.objective):
                raise FitError(f"the fit diverged at iteration {count}; lower the penalties' weights")
            history.add(last)
            advance()
            if history.has_settled(tol):
                return Outcome(last, history.objective, converged=True)
    has_ended_by_itself = count < max_iter
    return Outcome(last, history.objective, converged=has_ended_by_itself)


def until_settled(iterations: Iterator[Iterate], tol: float, window: int) -> Generator[Iterate, None, Iterate]:
    """Yield a solver's iterations until `window` steps have each gained less than `tol`, and return the last."""
    history = History()
    while True:
        fit = next(iterations)
        yield fit
        history.add(fit)
        if history.has_settled(tol, window):
            return fit


def after_steps(count: int, iterations: Iterator[Iterate]) -> Iterate:
    """Return the first iteration by which `count` steps have been taken."""
    fit = next(iterations)
    steps = fit.steps
    while steps < count:
        fit = next(iterations)
        steps += fit.steps
    return fit


def after(count: int, iterations: Iterator[Iterate]) -> Iterate:
    """Return the last of the first `count` iterations."""
    return deque(islice(iterations, count), maxlen=1)[0]
