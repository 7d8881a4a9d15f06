"""Extrapolation with restart (Ang and Gillis 2019): a factor goes on along its last change, and a step that raises the
objective is thrown away."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.problem import Iterate


class Momentum:
    """The extrapolation's size: it grows while steps succeed, and stays under the last one that failed.

    Without penalties a nearly steady size wastes fewest steps. With a graph term that gains nothing.
    """

    def __init__(self, steady: bool = True) -> None:
        self._size, self._growth = (0.7, 1.01) if steady else (0.6, 1.05)
        self._ceiling, self._resting = 1.0, True

    @property
    def size(self) -> float:
        """0 for the first step and after a failure, when only a plain step is sure to succeed."""
        return 0.0 if self._resting else self._size

    def record(self, success: bool) -> None:
        if not success and not self._resting:
            self._size, self._ceiling = self._size / 1.5, self._size
        elif success:
            self._size, self._ceiling = min(self._ceiling, self._growth * self._size), min(1.0, 1.01 * self._ceiling)
        self._resting = not success


@dataclass
class Onward:
    """Takes a factor past its multiplicative step, in proportion, so that it stays positive."""

    size: float = 0  # while this is 0, a step must be one that can't raise the objective
    _stepped: dict[str, Array] = field(default_factory=dict)

    def __call__(self, name: str, new: Array) -> Array:
        old, self._stepped[name] = self._stepped.get(name), new
        if not self.size or old is None:
            return new
        change = np.log(ratio := new / old, out=ratio).clip(-1, 1, out=ratio)
        change *= self.size
        return floored(np.multiply(new, np.exp(change, out=change), out=change))


def descend(
    step: Callable[[Iterate, Onward], Iterate], best: Iterate, extrapolate: bool, steady: bool = True
) -> Iterator[Iterate]:
    """Repeat `step` from `best`. Without `extrapolate`, every step is a plain one."""
    momentum, onward = Momentum(steady), Onward()
    while True:
        onward.size = momentum.size if extrapolate else 0
        trial = step(best, onward)
        momentum.record(success := not onward.size or sum(trial.terms) <= sum(best.terms))
        yield (best := trial if success else best)
