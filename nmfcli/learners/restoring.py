"""Steps that repair damaged samples in the usual simple ways. The controls use them, and so can any method.

What they give is in the samples' own units, so undoing one changes nothing.
"""

from dataclasses import dataclass

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense, has_gaps, stored_values
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.solvers.weights.gaps import feature_means

SIZE = Param("median.size", 3, "the side of the square that the median is taken over, in pixels", low=1, high=99)
SMOOTHING_ROUNDS = 10  # after which a gap's value hardly changes, unless the gap is many pixels wide
IMPUTING_BYTES_PER_ENTRY = 48


class Restoring:
    """A step that leaves the samples' units as they are, so that there is nothing to undo."""

    def undo(self, result: Array, samples: Matrix) -> Array:
        return result


@stored("median")
@dataclass(frozen=True)
class Median(Restoring):
    """Gives each pixel the median of the square around it. A gap stays one, and counts as what surrounds it."""

    pixels: Array  # height × width: the feature that holds each pixel
    size: int = SIZE.default

    def __call__(self, samples: Matrix) -> Array:
        from scipy.ndimage import median_filter

        result = np.empty_like(samples)
        images = Interpolate(self.pixels)(samples)[:, self.pixels]
        result[:, self.pixels] = median_filter(images, self.size, mode="mirror", axes=(1, 2))
        return np.asarray(np.where(np.isnan(samples), samples, result))


@stored("interpolate")
@dataclass(frozen=True)
class Interpolate(Restoring):
    """Fills an image's gaps from their edges inwards, and then gives each the mean of its four neighbours."""

    pixels: Array

    def __call__(self, samples: Matrix) -> Array:
        if not has_gaps(samples):
            return np.asarray(samples)
        is_gap = np.isnan(samples[:, self.pixels])
        images = np.nan_to_num(samples[:, self.pixels])
        is_known = ~is_gap
        while True:
            counts = _neighbour_sums(is_known.astype(images.dtype))
            is_reached = ~is_known & (counts > 0)
            if not is_reached.any():
                break
            images[is_reached] = _neighbour_sums(images)[is_reached] / counts[is_reached]
            is_known |= is_reached
        for _ in range(SMOOTHING_ROUNDS):
            images = np.where(is_gap, _neighbour_sums(images) / np.maximum(counts, 1), images)
        result = np.empty_like(samples)
        result[:, self.pixels] = images
        return np.asarray(result)


def _neighbour_sums(images: Array) -> Array:
    """Return, at each pixel, the sum of the pixels above, below, left and right of it."""
    sums = np.zeros_like(images)
    sums[:, 1:] += images[:, :-1]
    sums[:, :-1] += images[:, 1:]
    sums[:, :, 1:] += images[:, :, :-1]
    sums[:, :, :-1] += images[:, :, 1:]
    return sums


@stored("extremes")
@dataclass(frozen=True)
class Extremes(Restoring):
    """Makes a gap of each value at either end of the training samples' range, as a dead or saturated sensor gives."""

    least: float  # the lowest training value, or 0 if that is lower
    most: float  # the highest, or 0 if that is higher

    def __call__(self, samples: Matrix) -> Array:
        values = dense(samples)
        return np.where((values <= self.least) | (values >= self.most), np.nan, values)


def fit_extremes(samples: Matrix) -> Extremes:
    _require_memory(samples, "extremes")
    values = stored_values(samples)
    return Extremes(float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0)))


@stored("impute")
@dataclass(frozen=True)
class Impute(Restoring):
    """Fills a gap from the five nearest training samples that have the value, by scikit-learn's `KNNImputer`."""

    donors: Array  # the training samples, divided by `spreads`
    spreads: Array  # each feature's standard deviation, so that no unit decides what is near

    def __call__(self, samples: Matrix) -> Matrix:
        from sklearn.impute import KNNImputer

        if not has_gaps(samples):
            return samples
        values = dense(samples)
        imputer = KNNImputer(keep_empty_features=True).fit(self.donors)
        filled = imputer.transform(values / self.spreads) * self.spreads
        return np.where(np.isnan(values), filled.astype(values.dtype), values)


def fit_impute(samples: Matrix) -> Impute:
    _require_memory(samples, "impute")
    values = dense(samples).astype(np.float64)
    spreads = np.sqrt(feature_means((values - feature_means(values)) ** 2))
    spreads[spreads == 0] = 1
    return Impute(values / spreads, spreads)


def _require_memory(samples: Matrix, step: str) -> None:
    count, width = samples.shape
    limits.require_memory(IMPUTING_BYTES_PER_ENTRY * count * width, f"the step {step}, which makes the samples dense,")
