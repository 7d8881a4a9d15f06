"""The one iteration loop: it records the objective and decides when to stop."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from nmfcli.core.errors import FitError
from nmfcli.core.progress import track
from nmfcli.solvers.problem import Iterate

WINDOW = 10
# Below this share of the first objective, changes are rounding noise.
NOISE = 1e-9


@dataclass(frozen=True)
class Outcome:
    last: Iterate
    objective: list[float]
    converged: bool


def iterate(steps: Iterator[Iterate], max_iter: int, tol: float) -> Outcome:
    """Stop when the objective moved by less than `tol` an iteration over the last WINDOW iterations.
    An iteration of several steps counts as that many here.

    The objective can cross zero, so the change is taken relative to the sum of its terms' sizes.
    """
    objective: list[float] = []
    converged, taken = False, [0]
    with track("fitting", max_iter) as advance:
        for last in islice(steps, max_iter):
            objective.append(float(sum(last.terms)))
            if not math.isfinite(objective[-1]):
                raise FitError(f"the fit diverged at iteration {len(objective)}; lower the penalties' weights")
            advance()
            taken.append(taken[-1] + last.steps)
            if (first := bisect_right(taken, taken[-1] - WINDOW) - 1) > 0:
                recent = objective[first - 1 :]
                size = max(sum(map(abs, last.terms)), NOISE * max(abs(objective[0]), 1))
                if converged := max(recent) - min(recent) < (taken[-1] - taken[first]) * tol * size:
                    break
    return Outcome(last, objective, converged)
