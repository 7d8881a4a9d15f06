"""The scale of a robust loss: how large a residual can be without being an outlier.

One scale for all entries is set by the flat parts of the data, and peaks then pass for outliers. So there is also a
local scale, the larger of two. One is a factor for the feature times a factor for the sample. The other grows with the
root of the fit, as the noise of counts does. Each comes from a median of the absolute residuals.

A median is found without sorting: an estimate grows if more than half of the values lie above it, and else falls. That
needs only sums, which sparse matrices and devices have too. The constants were chosen on the development sets that
docs/losses.md names.
"""

import math

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, namespace
from nmfcli.solvers.matrices import DataMatrix

MAD_TO_DEVIATION = 1.48  # a normal distribution's standard deviation, over its median absolute deviation
MIN_SCALE_SHARE = 1e-3  # of the mean entry. With an exact fit the scale would fall to 0, and all would be outliers
FIRST_ROUNDS = 8  # of corrections to the first guess. Each can change a scale by the factor e
# A local scale counts by its excess over the overall one, times this. So the chance differences of medians count for
# nothing, and peaks get a margin.
EXCESS_FACTOR = 2
# A narrow loss costs accuracy, which is worth paying only against many outliers. Where fewer than this share of the
# residuals are so many scales large, the settled scales are widened.
FEW_OUTLIERS = 0.2
GROSS = 4
WIDENING = 1.5
# Where zeros count fully, any weight below 1 at the other entries pulls the fit down. So the scales are wider.
SPARSE_WIDENING = 2


def combined(overall: float, products: Array, by_size: float, fitted: Array) -> Array:
    """Return the entries' scales, from the overall one and the two local ones."""
    scales = namespace(fitted).maximum(products, by_size * abs(fitted) ** 0.5)
    scales -= overall
    scales *= EXCESS_FACTOR
    return backend.at_least_in_place(scales, overall)


class Scales:
    """The scales of X's residuals.

    Args:
        X: The data.
        is_usable: 1 at each entry that counts, and else 0.
        fitted: The first fit, at X's entries.
        trusts_zeros: Whether X is mostly zeros, which don't count. A feature or a sample then has too few entries for
            a median of its own.
    """

    def __init__(self, X: DataMatrix, is_usable: Array, fitted: Array, trusts_zeros: bool) -> None:
        self._X = X
        self._is_usable = is_usable
        self._trusts_zeros = trusts_zeros

        # A median needs the number of entries that count: in each feature, in each sample, and in all.
        usable = X.with_values(is_usable)
        self._feature_counts = usable.feature_sums()
        self._sample_counts = usable.sample_sums()
        self._count = float(backend.total(self._sample_counts)) or 1.0

        # Guess the scales from the mean absolute residual, and then correct them towards the medians.
        typical_value = self._mean(abs(X.values)) or 1.0
        self._min_scale = MIN_SCALE_SHARE * typical_value
        self.width = SPARSE_WIDENING if trusts_zeros else 1.0  # of the loss, in units of the other attributes
        self.overall = max(self._mean(abs(X.values - fitted)), self._min_scale)
        self.by_size = self.overall / typical_value**0.5
        self.by_feature = backend.zeros(X.shape[1], X.like) + self.overall
        self.by_sample = backend.zeros(X.shape[0], X.like) + 1
        for _ in range(FIRST_ROUNDS):
            self.follow(fitted, cooling=0)

    def at_entries(self, fitted: Array) -> Array:
        return self.width * combined(self.overall, self._products(), self.by_size, fitted)

    def follow(self, fitted: Array, cooling: float, free_share: float = 1) -> None:
        """Correct the scales for this fit's residuals. None falls below `cooling` times its last value.

        A fit that has left only `free_share` of the entries' degrees of freedom has residuals below the noise.
        """
        X = self._X
        xp = namespace(fitted)
        sizes = abs(X.values - fitted)
        sizes *= self._is_usable
        sizes *= MAD_TO_DEVIATION / free_share**0.5

        def above(scales: Array | float) -> DataMatrix:
            return X.with_values(backend.cast(sizes > scales, sizes.dtype))

        def changes(shares_above: Array) -> Array:
            return backend.cast(backend.at_least(xp.exp(2 * shares_above - 1), cooling), sizes.dtype)

        def change(share_above: Scalar) -> float:
            return max(math.exp(2 * float(share_above) - 1), cooling)

        share_above = int(xp.count_nonzero(sizes > self.overall)) / self._count
        self.overall = max(self.overall * change(share_above), self._min_scale)

        # Each entry counts as in a squared error, so that this scale is right for the largest ones.
        masses = fitted * fitted
        total_mass = float(backend.inner(masses, self._is_usable))
        if total_mass:
            is_above = above(self.by_size * abs(fitted) ** 0.5).values
            self.by_size *= change(backend.inner(masses, is_above) / total_mass)

        if self._trusts_zeros:
            self.by_feature = xp.zeros_like(self.by_feature) + self.overall
            return
        counts = above(X.by_feature(self.by_feature)).mix(xp.ones_like(self.by_sample)[None, :])
        shares = backend.to_wide_dtype(counts[0, :]) / backend.positive_or_one(self._feature_counts)
        self.by_feature = backend.at_least(self.by_feature * changes(shares), self.overall)
        counts = above(self._products()).project(xp.ones_like(self.by_feature)[None, :])
        shares = backend.to_wide_dtype(counts[0, :]) / backend.positive_or_one(self._sample_counts)
        self.by_sample = backend.at_least(self.by_sample * changes(shares), 1.0)

    def widen_for_few_outliers(self, fitted: Array) -> None:
        """Widen the loss if few of this fit's residuals are gross."""
        is_gross = abs(self._X.values - fitted) > GROSS * self.at_entries(fitted)
        if self._mean(backend.cast(is_gross, fitted.dtype)) < FEW_OUTLIERS:
            self.width = max(self.width, WIDENING)

    def _products(self) -> Array:
        """Return, at each entry, its feature's scale times its sample's factor."""
        return self._X.by_feature(self.by_feature) * self._X.by_sample(self.by_sample)

    def _mean(self, values: Array) -> float:
        return float(backend.inner(values, self._is_usable)) / self._count
