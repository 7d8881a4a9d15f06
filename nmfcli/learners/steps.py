"""Preprocessing. A step is fitted on the training samples alone, and is stored in the model as part of its encoder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from nmfcli.core.arrays import Matrix, clipped, dense, stored_values, unit_rows
from nmfcli.core.serialization import stored
from nmfcli.learners.encoders import Encoder
from nmfcli.options.fitting import Recipe
from nmfcli.solvers.problem import Training

Step = Callable[[Matrix], Matrix]  # a stored dataclass that maps samples × features to samples × features
_CLIPPED: ContextVar[list[int]] = ContextVar("clipped")


@stored("unit-length")
@dataclass(frozen=True)
class UnitLength:
    def __call__(self, samples: Matrix) -> Matrix:
        return unit_rows(samples)


@stored("shift")
@dataclass(frozen=True)
class Shift:
    """Adds what lifts the least training value to 0. What is still negative in new samples becomes 0."""

    amount: float

    def __call__(self, samples: Matrix) -> Matrix:
        samples, count = clipped(dense(samples) + self.amount if self.amount else samples)
        _CLIPPED.get([]).append(count)
        return samples


def fit_shift(samples: Matrix) -> Shift:
    return Shift(0 - float(stored_values(samples).min(initial=0)))


@contextmanager
def counting_clipped() -> Iterator[list[int]]:
    """Gathers how many values each use of a step cuts off."""
    token = _CLIPPED.set([])
    try:
        yield _CLIPPED.get()
    finally:
        _CLIPPED.reset(token)


# By the name that --normalize takes: what fits the step on the training samples.
NORMALIZERS: dict[str, Callable[[Matrix], Step] | None] = {"l2": lambda samples: UnitLength(), "none": None}


@stored("preprocessed")
@dataclass(frozen=True)
class Preprocessed:
    """An encoder behind its steps."""

    steps: tuple[Step, ...]
    encoder: Encoder

    def __call__(self, samples: Matrix) -> Matrix:
        for step in self.steps:
            samples = step(samples)
        return self.encoder(samples)


def fit_steps(recipe: Recipe, training: Training) -> tuple[tuple[Step, ...], Training]:
    """The recipe's steps, each fitted on what the one before gives, and the training samples after them all."""

    def fitted() -> tuple[tuple[Step, ...], Training]:
        steps, samples = [], training.samples
        for fit in filter(None, [fit_shift if recipe.shift else None, NORMALIZERS[recipe.normalize]]):
            steps.append(fit(samples))
            samples = steps[-1](samples)
        return tuple(steps), replace(training, samples=samples)

    return training.once(("steps", recipe.shift, recipe.normalize), fitted)
