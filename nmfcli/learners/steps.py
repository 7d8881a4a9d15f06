"""Preprocessing. A step is fitted on the training samples alone, and is stored in the model as part of its encoder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core.arrays import Array, Matrix, clipped, dense, has_gaps, peak, scale_rows, stored_values, unit_rows
from nmfcli.core.blocks import by_blocks, summed
from nmfcli.core.errors import InputError
from nmfcli.core.serialization import stored
from nmfcli.learners.encoders import Encoder
from nmfcli.options.fitting import Recipe
from nmfcli.solvers.entries import by_feature, feature_sums, like
from nmfcli.solvers.problem import Training

# A stored dataclass that maps samples × features to samples × features, and leaves NaN where it is. If it has a method
# `undo(result, samples)`, which takes a dense result back to the units of the samples, a model can reconstruct.
Step = Callable[[Matrix], Matrix]
_CLIPPED: ContextVar[list[int]] = ContextVar("clipped")


@stored("unit-length")
@dataclass(frozen=True)
class UnitLength:
    """A sample with gaps is scaled as if they were like its other values."""

    def __call__(self, samples: Matrix) -> Matrix:
        if not has_gaps(samples):
            return unit_rows(samples)
        return scale_rows(samples, (1 / self._lengths(samples)).astype(samples.dtype))

    def undo(self, result: Array, samples: Matrix) -> Array:
        return np.asarray(result * self._lengths(samples)[:, None])

    def _lengths(self, samples: Matrix) -> Array:
        values, width = stored_values(samples), samples.shape[1]
        unit = peak(known := np.nan_to_num(values).astype(np.float64)) or 1
        squares, gaps = (like(samples, own).sum(axis=1) for own in ((known / unit) ** 2, np.isnan(values)))
        return np.where(squares > 0, unit * np.sqrt(squares * width / np.maximum(width - gaps, 1)), 1)


@stored("shift")
@dataclass(frozen=True)
class Shift:
    """Adds what lifts the least training value to 0. What is still negative in new samples becomes 0."""

    amount: float

    def __call__(self, samples: Matrix) -> Matrix:
        samples, count = clipped(dense(samples) + self.amount if self.amount else samples)
        _CLIPPED.get([]).append(count)
        return samples

    def undo(self, result: Array, samples: Matrix) -> Array:
        return result - self.amount


@stored("log1p")
@dataclass(frozen=True)
class Log1p:
    def __call__(self, samples: Matrix) -> Matrix:
        if (stored_values(samples) < 0).any():
            raise InputError("log1p needs non-negative data; use --negatives clip or --negatives shift")
        return like(samples, np.log1p(stored_values(samples)))

    def undo(self, result: Array, samples: Matrix) -> Array:
        return np.asarray(np.expm1(np.minimum(result, 700)))


@stored("feature-weights")
@dataclass(frozen=True)
class FeatureWeights:
    weights: Array

    def __call__(self, samples: Matrix) -> Matrix:
        return like(samples, stored_values(samples) * by_feature(samples, self.weights.astype(samples.dtype)))

    def undo(self, result: Array, samples: Matrix) -> Array:
        return np.asarray(result / self.weights)


def fit_shift(samples: Matrix) -> Shift:
    return Shift(0 - float(np.nanmin(stored_values(samples), initial=0)))


def _totals(samples: Matrix, measures: Callable[[Array], tuple[Array, ...]]) -> Array:
    """Each measure of the values, summed by feature. A zero that is not stored counts as any other."""

    def of(rows: Matrix) -> Array:
        pairs = zip(measures(stored_values(rows)), measures(np.zeros(1)), strict=True)
        return np.array([feature_sums(rows, own - float(zero[0])) + rows.shape[0] * zero for own, zero in pairs])

    return summed(of, samples)


def fit_tfidf(samples: Matrix) -> FeatureWeights:
    """The smoothed inverse document frequency, as scikit-learn has it."""
    known, having = _totals(samples, lambda values: (~np.isnan(values), np.abs(values) > 0))
    return FeatureWeights(1 + np.log((1 + known) / (1 + having)))


def fit_scale(samples: Matrix) -> FeatureWeights:
    """To a standard deviation of 1, or a constant feature to 1. Centring would make values negative."""
    unit = float(max(np.nanmax(values := stored_values(samples), initial=0), -np.nanmin(values, initial=0))) or 1

    def powers(values: Array) -> tuple[Array, ...]:
        return ~np.isnan(values), (known := np.nan_to_num(values).astype(np.float64) / unit), known**2

    count, *sums = _totals(samples, powers)
    means, squares = sums / np.maximum(count, 1)
    variances = np.where(squares - means**2 > 1e-12 * squares, squares - means**2, squares)
    return FeatureWeights(1 / np.where(variances > 0, unit * np.sqrt(variances), 1))


# By the names that --preprocess and --normalize take: what fits the step on the training samples.
STEPS: dict[str, Callable[[Matrix], Step]] = {"log1p": lambda samples: Log1p(), "tfidf": fit_tfidf, "scale": fit_scale}
NORMALIZERS: dict[str, Callable[[Matrix], Step] | None] = {"l2": lambda samples: UnitLength(), "none": None}


@contextmanager
def counting_clipped() -> Iterator[list[int]]:
    """Gathers how many values each use of a step cuts off."""
    token = _CLIPPED.set([])
    try:
        yield _CLIPPED.get()
    finally:
        _CLIPPED.reset(token)


@stored("preprocessed")
@dataclass(frozen=True)
class Preprocessed:
    """An encoder behind its steps."""

    steps: tuple[Step, ...]
    encoder: Encoder

    def __call__(self, samples: Matrix) -> Matrix:
        return by_blocks(self._whole, samples)

    def _whole(self, samples: Matrix) -> Matrix:
        for step in self.steps:
            samples = step(samples)
        return self.encoder(samples)


def through(steps: tuple[Step, ...], samples: Matrix, function: Callable[[Matrix], Array]) -> Array:
    """What `function` makes of the preprocessed samples, taken back to the samples' own units."""
    if not steps:
        return function(samples)
    if not (undo := getattr(steps[0], "undo", None)):
        name = type(getattr(steps[0], "mapper", steps[0])).__name__.lower()
        raise InputError(f"the step {name} can't be undone, so nothing can be reconstructed")
    return np.asarray(undo(through(steps[1:], steps[0](samples), function), samples))


def fit_steps(recipe: Recipe, training: Training) -> tuple[tuple[Step, ...], Training]:
    """The recipe's steps, each fitted on what the one before gives, and the training samples after them all."""
    named = [STEPS[name] for name in recipe.preprocess.split("+")] if recipe.preprocess else []

    def fitted() -> tuple[tuple[Step, ...], Training]:
        steps, samples = [], training.samples
        for fit in filter(None, [fit_shift if recipe.shift else None, *named, NORMALIZERS[recipe.normalize]]):
            steps.append(fit(samples))
            samples = by_blocks(steps[-1], samples)
        return tuple(steps), replace(training, samples=samples)

    return training.once(("steps", recipe.shift, recipe.preprocess, recipe.normalize), fitted)
