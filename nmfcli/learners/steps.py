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
    clip_negatives,
    dense,
    has_gaps,
    max_abs,
    scale_rows,
    squared_row_norms,
    stored_values,
    unit_rows,
)
from nmfcli.core.blocks import apply_by_blocks, sum_by_blocks
from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Layout
from nmfcli.learners import restoring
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
VIEW = Param("view.name", "first", "the view to keep")
MAX_LOG = 700  # the exponential of more would overflow float64
CONSTANT_SHARE = 1e-12  # of a feature's mean square. A variance below it is rounding noise


class SampleScaling:
    """Divides each sample by its norm. A sample with gaps is scaled as if they were like its other values."""

    power: ClassVar[int]  # of the norm that becomes 1

    def __call__(self, samples: Matrix) -> Matrix:
        return scale_rows(samples, (1 / self.scales(samples)).astype(samples.dtype))

    def undo(self, result: Array, samples: Matrix) -> Array:
        return np.asarray(result * self.scales(samples)[:, None])

    def scales(self, samples: Matrix) -> Array:
        """Return each sample's norm, or 1 if that is 0."""

        def norms(rows: Matrix) -> Array:
            if self.power == 2 and rows.dtype == np.float32 and not has_gaps(rows):  # the usual case, in one pass
                return np.asarray(backend.positive_or_one(np.sqrt(squared_row_norms(rows))))
            X = as_matrix(rows)
            features = X.shape[1]
            known = np.abs(np.nan_to_num(X.values), dtype=np.float64)
            unit = max_abs(known) or 1
            sums = X.with_values((known / unit) ** self.power).sample_sums()
            known_counts = features - X.with_values(np.isnan(X.values)).sample_sums()
            return np.where(sums > 0, unit * (sums * features / np.maximum(known_counts, 1)) ** (1 / self.power), 1)

        return np.asarray(apply_by_blocks(norms, samples))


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
        samples, count = clip_negatives(samples)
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
    """Multiplies each feature by its weight."""

    weights: Array

    def __call__(self, samples: Matrix) -> Matrix:
        X = as_matrix(samples)
        return X.with_values(X.values * X.by_feature(self.weights.astype(samples.dtype))).raw

    def undo(self, result: Array, samples: Matrix) -> Array:
        return np.asarray(result / self.weights)


def fit_shift(samples: Matrix) -> Shift:
    lowest = float(np.nanmin(stored_values(samples), initial=0))
    return Shift(0 - lowest)  # unlike -lowest, this is never −0.0


def _feature_totals(samples: Matrix, measures: Callable[[Array], tuple[Array, ...]]) -> Array:
    """Return each measure of the values, summed by feature. A zero that is not stored counts as any other."""
    at_zero = [float(measure[0]) for measure in measures(np.zeros(1))]

    def totals(rows: Matrix) -> Array:
        X = as_matrix(rows)
        sums = []
        for values, zero in zip(measures(X.values), at_zero, strict=True):
            excess = X.with_values(values - zero)  # which is 0 wherever a sparse matrix stores nothing
            sums.append(excess.feature_sums() + X.shape[0] * zero)
        return np.array(sums)

    return np.asarray(sum_by_blocks(totals, samples))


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


def _pixels(training: Training) -> Array:
    """Return the feature that holds each pixel. Raise unless the samples are plain images."""
    if not training.layout or not training.layout.shape or training.layout.channels > 1:
        raise InputError("the steps median and interpolate need images, and come before any image features")
    return training.layout.pixels


def _views(training: Training) -> dict[str, slice]:
    """Return each view's columns. Raise if the data has no views."""
    if not training.layout or not training.layout.views:
        raise InputError("the steps views and view need several views, as from --variable X:all")
    return training.layout.view_columns


def fit_views(training: Training) -> FeatureWeights:
    """Give each view the same sum of squares: 1 in the mean sample."""
    samples = training.samples
    unit = float(np.nanmax(np.abs(stored_values(samples)), initial=0)) or 1

    def squared(values: Array) -> tuple[Array]:
        return ((np.nan_to_num(values).astype(np.float64) / unit) ** 2,)

    (squares,) = _feature_totals(samples, squared)
    weights = np.ones(samples.shape[1])
    for columns in _views(training).values():
        view_length = unit * np.sqrt(squares[columns].sum() / samples.shape[0])
        weights[columns] = 1 / (view_length or 1)
    return FeatureWeights(weights)


def fit_view(training: Training, name: str) -> FeatureChoice:
    """Keep one view alone: that of this name, or else the first."""
    views = _views(training)
    if name not in (*views, VIEW.default):
        raise unknown_name_error("view", name, views)
    is_kept = np.zeros(training.samples.shape[1], bool)
    first_view = next(iter(views.values()))
    is_kept[views.get(name, first_view)] = True
    return FeatureChoice(is_kept)


# By the names that --preprocess and --normalize take: what fits the step on the training samples.
STEPS: dict[str, Callable[..., Step]] = {
    "log1p": lambda samples: Log1p(),
    "tfidf": fit_tfidf,
    "scale": fit_scale,
    "variable": fit_variable,
    "extremes": restoring.fit_extremes,
    "impute": restoring.fit_impute,
}
# The steps that need to know how the features lie. They get the whole `Training`.
LAYOUT_STEPS: dict[str, Callable[..., Step]] = {
    "median": lambda training, size: restoring.Median(_pixels(training), size),
    "interpolate": lambda training: restoring.Interpolate(_pixels(training)),
    "views": fit_views,
    "view": fit_view,
}
NORMALIZERS: dict[str, Callable[[Matrix], Step] | None] = {
    "l2": lambda samples: UnitLength(),
    "l1": lambda samples: UnitSum(),
    "none": None,
}
# By the names that --set takes. STEP.NAME is the argument NAME of what fits the step.
STEP_PARAMS: dict[str, Param] = {param.name: param for param in (COUNT, restoring.SIZE, VIEW)}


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
    """An encoder, with the preprocessing steps that samples go through first."""

    steps: tuple[Step, ...]
    encoder: Encoder

    def __call__(self, samples: Matrix, weights: Array | None = None) -> Matrix:
        """Return the codes. A method's completion heeds the `weights` of the samples' entries."""
        if weights is None:
            return apply_by_blocks(self._whole, samples)
        return self._whole(samples, weights)

    def _whole(self, samples: Matrix, weights: Array | None = None) -> Matrix:
        """Encode these samples at once. Steps run on the host; a completion and what follows, on the current device."""
        for step in self.steps:
            if isinstance(step, Completion):
                like = devices.for_encoders().like
                samples = placed(samples, like)
                if weights is not None:
                    weights = backend.to_device_of(weights, like)
                if isinstance(self.encoder, OwnFit):
                    return backend.to_host(self.encoder(samples, weights))
                samples = step(samples, weights)
            else:
                samples = step(samples)
        return as_matrix(self.encoder(samples)).to_host()


def step_name(step: Step) -> str:
    """Return what a message calls a fitted step."""
    if isinstance(step, FeatureChoice):
        return "variable or view"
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


def _step_names(recipe: Recipe) -> list[str]:
    return recipe.preprocess.split("+") if recipe.preprocess else []


def _fitted_step(name: str, recipe: Recipe, training: Training) -> Step:
    """Fit the step of this name, with its parameters from the recipe or else their defaults."""
    prefix = f"{name}."
    params = {key: param.default for key, param in STEP_PARAMS.items()} | _step_params(recipe)
    arguments = {key.removeprefix(prefix): value for key, value in params.items() if key.startswith(prefix)}
    if name in LAYOUT_STEPS:
        return LAYOUT_STEPS[name](training, **arguments)
    return STEPS[name](training.samples, **arguments)


def _after(step: Step, training: Training) -> Training:
    """Return the training set as the step leaves it, with a layout for the features that it keeps."""
    layout = training.layout
    if layout and isinstance(step, FeatureChoice):
        places = np.flatnonzero(step.is_kept).tolist()
        layout = Layout(len(places), views=layout.views_among(places))
    return replace(training, samples=apply_by_blocks(step, training.samples), layout=layout)


def fit_steps(recipe: Recipe, training: Training) -> tuple[tuple[Step, ...], Training]:
    """Return the recipe's steps, each fitted on what the one before gives, and the training samples after them all."""
    fitters: list[Callable[[Training], Step]] = [partial(_fitted_step, name, recipe) for name in _step_names(recipe)]
    if recipe.shift:
        fitters.insert(0, lambda training: fit_shift(training.samples))
    normalizer = NORMALIZERS[recipe.normalize]
    if normalizer:
        fitters.append(lambda training: normalizer(training.samples))

    def fitted() -> tuple[tuple[Step, ...], Training]:
        steps = []
        result = replace(training)
        for fit in fitters:
            steps.append(fit(result))
            result = _after(steps[-1], result)
        return tuple(steps), result

    key = ("steps", recipe.shift, recipe.preprocess, recipe.normalize, *_step_params(recipe).items())
    return training.once(key, fitted)
