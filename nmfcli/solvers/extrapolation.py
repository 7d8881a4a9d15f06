"""Extrapolation with restart (Ang and Gillis 2019).

A factor goes on along its last change, and a step that raises the objective is thrown away.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from nmfcli.core import backend
from nmfcli.core.backend import Array, namespace
from nmfcli.solvers.constraints import NON_NEGATIVE, Constraint
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.problem import Iterate, Solver

CEILING_GROWTH = 1.01  # with each success, so that one early failure does not hold the momentum down for ever
MAX_LOG_CHANGE = 1.0  # an entry that has just left the floor would otherwise be sent far past its place


class MomentumSchedule(NamedTuple):
    """The momentum's first value, its growth with each success, and what it is divided by after a failure."""

    first: float
    growth: float
    cut: float


STEADY = MomentumSchedule(0.7, 1.01, 1.5)  # for a few sweeps in a step
GENTLE = MomentumSchedule(0.55, 1.01, 1.5)  # for many, which leave less for the momentum to do
RISING = MomentumSchedule(0.55, 1.05, 1.5)  # for sweeps with penalties, whose bounds shorten the steps
BOLD = MomentumSchedule(0.85, 1.02, 1.15)  # for multiplicative steps, which are shorter still


class Momentum:
    """The share of its last change that a factor goes on by. It grows while steps succeed."""

    def __init__(self, schedule: MomentumSchedule) -> None:
        self._schedule = schedule
        self._size = schedule.first
        self._ceiling = 1.0  # the size that last failed
        self._resting = True

    @property
    def size(self) -> float:
        """The momentum of the next step.

        It is 0 for the first step and after a failure, when only a plain step is sure to succeed.
        """
        return 0.0 if self._resting else self._size

    def record(self, success: bool) -> None:
        """Raise the momentum after a step that succeeded, or cut it after one that failed."""
        if success:
            self._size = min(self._ceiling, self._schedule.growth * self._size)
            self._ceiling = min(1.0, CEILING_GROWTH * self._ceiling)
        elif not self._resting:
            self._ceiling = self._size
            self._size /= self._schedule.cut
        self._resting = not success


def extrapolated(new: Array, old: Array, size: float, constraint: Constraint = NON_NEGATIVE) -> Array:
    """Return the allowed factor nearest to new + size·(new − old)."""
    if not size:
        return new
    ahead = new - old
    ahead *= size
    ahead += new
    return constraint.project(ahead)


@dataclass
class Extrapolator:
    """Takes each factor past its step. It remembers the factors' last values by name."""

    size: float = 0  # while this is 0, a step must be one that can't raise the objective
    _previous: dict[str, Array] = field(default_factory=dict)

    @property
    def active(self) -> bool:
        return self.size > 0

    def linear(self, name: str, new: Array) -> Array:
        """Extrapolate along the factor's difference from its last value, as suits a sweep."""
        old = self._previous.get(name)
        self._previous[name] = new
        return new if old is None else extrapolated(new, old, self.size)

    def geometric(self, name: str, new: Array) -> Array:
        """Extrapolate along its ratio to the last value, which suits a multiplicative step and keeps it positive."""
        old = self._previous.get(name)
        self._previous[name] = new
        if old is None or not self.active:
            return new
        xp = namespace(new)
        change = new / old
        change = backend.call_into(change, xp.log, change)
        change = backend.clip_in_place(change, -MAX_LOG_CHANGE, MAX_LOG_CHANGE)
        change *= self.size
        ahead = backend.call_into(change, xp.exp, change)
        ahead *= new
        return floored(ahead)


Step = Callable[[Iterate, Extrapolator], Iterate]


def descend(step: Step, best: Iterate, extrapolate: bool, schedule: MomentumSchedule = BOLD) -> Iterator[Iterate]:
    """Repeat `step` from `best`, and yield the best fit after each. Without `extrapolate`, every step is plain."""
    momentum = Momentum(schedule)
    extrapolator = Extrapolator()
    while True:
        if extrapolate:
            extrapolator.size = momentum.size
        trial = step(best, extrapolator)
        accepted = not extrapolator.active or trial.objective <= best.objective
        momentum.record(accepted)
        if accepted:
            best = trial
        yield best


def fast_and_plain(solve: Callable[..., Iterator[Iterate]], fast_name: str = "hals") -> dict[str, Solver]:
    """Return a method's fast solver and its plain rule, `mu`, from one function that takes the argument `fast`."""
    return {fast_name: partial(solve, fast=True), "mu": partial(solve, fast=False)}
