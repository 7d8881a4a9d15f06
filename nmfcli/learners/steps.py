"""Preprocessing. A step is fitted on the training samples alone, and is stored in the model as part of its encoder."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from nmfcli.core.arrays import Matrix, unit_rows
from nmfcli.core.serialization import stored
from nmfcli.learners.encoders import Encoder
from nmfcli.options.fitting import Recipe
from nmfcli.solvers.problem import Training

Step = Callable[[Matrix], Matrix]  # a stored dataclass that maps samples × features to samples × features


@stored("unit-length")
@dataclass(frozen=True)
class UnitLength:
    def __call__(self, samples: Matrix) -> Matrix:
        return unit_rows(samples)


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
        for fit in filter(None, [NORMALIZERS[recipe.normalize]]):
            steps.append(fit(samples))
            samples = steps[-1](samples)
        return tuple(steps), replace(training, samples=samples)

    return training.once(("steps", recipe.normalize), fitted)
