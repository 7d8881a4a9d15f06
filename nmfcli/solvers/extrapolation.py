"""Extrapolation with restart (Ang and Gillis 2019): a factor goes on along its last change, and a step that raises the
objective is thrown away."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.problem import Iterate, Solver


class Pace(NamedTuple):
    """Of the extrapolation's size: its first value, its growth with each success, and its cut after a failure."""

    first: float
    growth: float
    cut: float


STEADY = Pace(0.7, 1.01, 1.5)  # for sweeps without penalties
RISING = Pace(0.6, 1.05, 1.5)  # for sweeps with a graph term
BOLD = Pace(0.85, 1.02, 1.15)  # for multiplicative steps, which are short


class Momentum:
    """The extrapolation's size: it grows while steps succeed, and stays under the last one that failed."""

    def __init__(self, pace: Pace) -> None:
        self._pace, self._size, self._ceiling, self._resting = pace, pace.first, 1.0, True

    @property
    def size(self) -> float:
        """0 for the first step and after a failure, when only a plain step is sure to succeed."""
        return 0.0 if self._resting else self._size

    def record(self, success: bool) -> None:
        if not success and not self._resting:
            self._size, self._ceiling = self._size / self._pace.cut, self._size
        elif success:
            self._size = min(self._ceiling, self._pace.growth * self._size)
            self._ceiling = min(1.0, 1.01 * self._ceiling)
        self._resting = not success


def extrapolated(new: Array, old: Array, size: float, unit: bool = False) -> Array:
    if not size:
        return new
    ahead = new - old
    ahead *= size
    ahead += new
    np.maximum(ahead, np.zeros_like(ahead[0]), out=ahead)  # NumPy vectorises this against a row, not a scalar
    if unit:  # rows of length 1 and a step below 1 leave no row at zero
        ahead /= np.maximum(np.sqrt(np.vecdot(ahead, ahead)), 1e-15)[:, None]
    return np.asarray(ahead)


@dataclass
class Onward:
    """Takes a factor past its step. After a multiplicative one that is in proportion, so that it stays positive."""

    size: float = 0  # while this is 0, a step must be one that can't raise the objective
    _stepped: dict[str, Array] = field(default_factory=dict)

    def __call__(self, name: str, new: Array, swept: bool = False) -> Array:
        old, self._stepped[name] = self._stepped.get(name), new
        if not self.size or old is None:
            return new
        if swept:
            return extrapolated(new, old, self.size)
        change = np.log(ratio := new / old, out=ratio).clip(-1, 1, out=ratio)
        change *= self.size
        return floored(np.multiply(new, np.exp(change, out=change), out=change))


def descend(
    step: Callable[[Iterate, Onward], Iterate], best: Iterate, extrapolate: bool, pace: Pace = BOLD
) -> Iterator[Iterate]:
    """Repeat `step` from `best`. Without `extrapolate`, every step is a plain one."""
    momentum, onward = Momentum(pace), Onward()
    while True:
        onward.size = momentum.size if extrapolate else 0
        trial = step(best, onward)
        momentum.record(success := not onward.size or sum(trial.terms) <= sum(best.terms))
        yield (best := trial if success else best)


def both_ways(solve: Callable[..., Iterator[Iterate]], name: str = "hals") -> dict[str, Solver]:
    """A method's fast solver and its rule, from one function that takes the argument `fast`."""
    return {name: partial(solve, fast=True), "mu": partial(solve, fast=False)}
