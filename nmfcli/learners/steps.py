"""Preprocessing. A step is fitted on the training samples alone, and is stored in the model as part of its encoder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from nmfcli.core import backend, devices
from nmfcli.core.arrays import (
    Array,
    Matrix,
    clipped,
    dense,
    has_gaps,
    peak,
    scale_rows,
    squared_row_norms,
    stored_values,
    unit_rows,
)
from nmfcli.core.blocks import by_blocks, summed
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.learners.completion import Completion
from nmfcli.learners.encoders import Encoder, OwnFit
from nmfcli.learners.variable import COUNT, FeatureChoice, fit_variable
from nmfcli.options.fitting import Recipe
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.placing import placed
from nmfcli.solvers.training import Training

# A stored dataclass that maps samples × features to samples × features, and leaves NaN where it is. If it has a method
# `undo(result, samples)`, which takes a dense result back to the units of the samples, a model can reconstruct.
Step = Callable[[Matrix], Matrix]
_CLIPPED: ContextVar[list[int]] = ContextVar("clipped")
MAX_LOG = 700  # the exponential of more would overflow float64
CONSTANT_SHARE = 1e-12  # of a feature's mean square. A variance below it is rounding noise


class SampleScaling:
    """Divides each sample by a number of its own. One with gaps is scaled as if they were like its other values."""

    power: ClassVar[int]  # of the norm that becomes 1

    def __call__(self, samples: Matrix) -> Matrix:
        return scale_rows(samples, (1 / self.scales(samples)).astype(samples.dtype))

    def undo(self, result: Array, samples: Matrix) -> Array:
        return np.asarray(result * self.scales(samples)[:, None])

    def scales(self, samples: Matrix) -> Array:
        """Return each sample's norm, or 1 if that is 0."""

        def norms(rows: Matrix) -> Array:
            if self.power == 2 and rows.dtype == np.float32 and not has_gaps(rows):  # the usual case, in one pass
                return np.asarray(backend.or_one(np.sqrt(squared_row_norms(rows))))
            X = as_matrix(rows)
            features = X.shape[1]
            known = np.abs(np.nan_to_num(X.values), dtype=np.float64)
            unit = peak(known) or 1
            sums = X.with_values((known / unit) ** self.power).sample_sums()
            known_counts = features - X.with_values(np.isnan(X.values)).sample_sums()
            return np.where(sums > 0, unit * (sums * features / np.maximum(known_counts, 1)) ** (1 / self.power), 1)

        return np.asarray(by_blocks(norms, samples))


@stored("unit-length")
@dataclass(frozen=True)
class UnitLength(SampleScaling):
    """Scales each sample to length 1."""

    power = 2

    def __call__(self, samples: Matrix) -> Matrix:
        return super().__call__(samples) if has_gaps(samples) else unit_rows(samples)


@stored("unit-sum")
@dataclass(frozen=True)
class UnitSum(SampleScaling):
    """Scales each sample so that the sizes of its values add up to 1."""

    power = 1


@stored("shift")
@dataclass(frozen=True)
class Shift:
    """Adds what lifts the least training value to 0. What is still negative in new samples becomes 0."""

    amount: float

    def __call__(self, samples: Matrix) -> Matrix:
        if self.amount:
            samples = dense(samples) + self.amount
        samples, count = clipped(samples)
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
        return as_matrix(samples).with_values(np.log1p(stored_values(samples))).raw

    def undo(self, result: Array, samples: Matrix) -> Array:
        return np.asarray(np.expm1(np.minimum(result, MAX_LOG)))


@stored("feature-weights")
@dataclass(frozen=True)
class FeatureWeights:
    weights: Array

    def __call__(self, samples: Matrix) -> Matrix:
        X = as_matrix(samples)
        return X.with_values(X.values * X.by_feature(self.weights.astype(samples.dtype))).raw

    def undo(self, result: Array, samples: Matrix) -> Array:
        return np.asarray(result / self.weights)


def fit_shift(samples: Matrix) -> Shift:
    return Shift(0 - float(np.nanmin(stored_values(samples), initial=0)))


def _feature_totals(samples: Matrix, measures: Callable[[Array], tuple[Array, ...]]) -> Array:
    """Return each measure of the values, summed by feature. A zero that is not stored counts as any other."""
    at_zero = [float(measure[0]) for measure in measures(np.zeros(1))]

    def totals(rows: Matrix) -> Array:
        X = as_matrix(rows)
        pairs = zip(measures(X.values), at_zero, strict=True)
        return np.array([X.with_values(values - zero).feature_sums() + X.shape[0] * zero for values, zero in pairs])

    return np.asarray(summed(totals, samples))


def fit_tfidf(samples: Matrix) -> FeatureWeights:
    """Weigh each feature by its smoothed inverse document frequency, as scikit-learn has it."""
    known_counts, frequencies = _feature_totals(samples, lambda values: (~np.isnan(values), np.abs(values) > 0))
    return FeatureWeights(1 + np.log((1 + known_counts) / (1 + frequencies)))


def fit_scale(samples: Matrix) -> FeatureWeights:
    """Scale each feature to a standard deviation of 1, or a constant one to 1. Centring would make values negative."""
    values = stored_values(samples)
    unit = float(max(np.nanmax(values, initial=0), -np.nanmin(values, initial=0))) or 1

    def powers(values: Array) -> tuple[Array, ...]:
        known = np.nan_to_num(values).astype(np.float64) / unit
        return ~np.isnan(values), known, known**2

    counts, sums, sums_of_squares = _feature_totals(samples, powers)
    means = sums / np.maximum(counts, 1)
    mean_squares = sums_of_squares / np.maximum(counts, 1)
    variances = mean_squares - means**2
    variances = np.where(variances > CONSTANT_SHARE * mean_squares, variances, mean_squares)
    return FeatureWeights(1 / np.where(variances > 0, unit * np.sqrt(variances), 1))


# By the names that --preprocess and --normalize take: what fits the step on the training samples.
STEPS: dict[str, Callable[..., Step]] = {
    "log1p": lambda samples: Log1p(),
    "tfidf": fit_tfidf,
    "scale": fit_scale,
    "variable": fit_variable,
}
NORMALIZERS: dict[str, Callable[[Matrix], Step] | None] = {
    "l2": lambda samples: UnitLength(),
    "l1": lambda samples: UnitSum(),
    "none": None,
}
# By the names that --set takes. STEP.NAME is the argument NAME of what fits the step.
STEP_PARAMS: dict[str, Param] = {COUNT.name: COUNT}


def method_params(recipe: Recipe) -> dict[str, Any]:
    """Return the recipe's parameters, but for those of its steps."""
    return {name: value for name, value in recipe.params.items() if name not in STEP_PARAMS}


def _step_params(recipe: Recipe) -> dict[str, Any]:
    return {name: value for name, value in recipe.params.items() if name in STEP_PARAMS}


@contextmanager
def counting_clipped() -> Iterator[list[int]]:
    """Gather how many values each use of a step cuts off."""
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

    def __call__(self, samples: Matrix, weights: Array | None = None) -> Matrix:
        """Return the codes. A method's completion heeds the `weights` of the samples' entries."""
        return by_blocks(self._whole, samples) if weights is None else self._whole(samples, weights)

    def _whole(self, samples: Matrix, weights: Array | None = None) -> Matrix:
        """Run the steps on the host, and from a method's completion on, on the current device."""
        for step in self.steps:
            if isinstance(step, Completion):
                like = devices.for_encoders().like
                samples = placed(samples, like)
                weights = None if weights is None else backend.moved(weights, like)
                if isinstance(self.encoder, OwnFit):
                    return backend.to_host(self.encoder(samples, weights))
                samples = step(samples, weights)
            else:
                samples = step(samples)
        return as_matrix(self.encoder(samples)).to_host()


def step_name(step: Step) -> str:
    """Return what a message calls a fitted step."""
    if isinstance(step, FeatureChoice):
        return "variable"
    return type(getattr(step, "mapper", step)).__name__.lower()


def through(steps: tuple[Step, ...], samples: Matrix, function: Callable[[Matrix], Array]) -> Array:
    """Return what `function` makes of the preprocessed samples, taken back to the samples' own units."""
    if not steps:
        return function(samples)
    first = steps[0]
    if not hasattr(first, "undo"):
        raise InputError(f"the step {step_name(first)} can't be undone here, so nothing can be reconstructed")
    result = through(steps[1:], first(samples), function)
    return np.asarray(first.undo(result, samples))


def _step_fitters(recipe: Recipe) -> list[Callable[[Matrix], Step]]:
    fitters: list[Callable[[Matrix], Step]] = []
    if recipe.shift:
        fitters.append(fit_shift)
    for name in recipe.preprocess.split("+") if recipe.preprocess else ():
        given = {key: value for key, value in _step_params(recipe).items() if key.startswith(f"{name}.")}
        fitters.append(partial(STEPS[name], **{key.partition(".")[2]: value for key, value in given.items()}))
    normalizer = NORMALIZERS[recipe.normalize]
    if normalizer:
        fitters.append(normalizer)
    return fitters


def fit_steps(recipe: Recipe, training: Training) -> tuple[tuple[Step, ...], Training]:
    """Return the recipe's steps, each fitted on what the one before gives, and the training samples after them all."""

    def fitted() -> tuple[tuple[Step, ...], Training]:
        steps = []
        samples = training.samples
        for fit in _step_fitters(recipe):
            step = fit(samples)
            steps.append(step)
            samples = by_blocks(step, samples)
        return tuple(steps), replace(training, samples=samples)

    return training.once(
        ("steps", recipe.shift, recipe.preprocess, recipe.normalize, *_step_params(recipe).items()), fitted
    )
