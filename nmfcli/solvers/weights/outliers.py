"""The weights of a robust loss during a fit, and what the fit keeps of them for new samples."""

from dataclasses import dataclass, replace

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, flat, namespace
from nmfcli.core.blocks import row_blocks
from nmfcli.core.serialization import stored
from nmfcli.solvers.linalg import row_medians
from nmfcli.solvers.losses import ROBUST_LOSSES, Cauchy, ResidualLoss
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.weights.scales import Scales, combined

# A robust fit first settles its scales, in steps that are not counted as iterations. They use Cauchy's weights:
# under Huber's, gross outliers can capture a component, and under a narrower loss sound values are written off.
SETTLING_STEPS = 100
STEPS_PER_ESTIMATE = 4  # since an estimate costs as much as a step
COOLING = 0.97  # a scale falls no faster than this in a step, or what is not yet fitted would pass for outliers
EXACT_COOLING = 0.955  # since an exact step goes further
# In so many of those steps, an exact solver also divides each weight by its squared scale. All entries then count
# alike, so that the many small ones tell the few large ones from outliers. After these steps, a convex loss takes over.
EVENED_STEPS = 80


@stored("robustness")
@dataclass(frozen=True)
class Robustness:
    """What a robust fit learnt of its data."""

    loss: str
    scale: float  # the overall one, as `Scales` has it
    centre: Array  # of each feature: where the first residual is taken from
    trusts_zeros: bool  # in data that is mostly zeros, a zero is never taken for an outlier
    spreads: Array | None = None  # each feature's scale over `scale`. Models before format 4 have one for all
    by_size: float = 0  # this and `width` are the attributes of `Scales` with those names
    width: float = 1

    def scales(self, by_sample: Array, spreads: Array, fitted: Array) -> Array:
        """Return the scales of some entries, from their samples' scales, their features' spreads and their fit."""
        if self.spreads is None:
            return by_sample
        return self.width * combined(self.scale, by_sample * spreads, self.by_size, fitted)

    def weights(self, values: Array, residual: Array, scales: Array | float) -> Array:
        return ROBUST_LOSSES[self.loss].weight(_squares(values, residual, scales, self.trusts_zeros))

    def times(self, unit: float) -> "Robustness":
        """Return this for data that is `unit` times as large."""
        return replace(self, scale=self.scale * unit, centre=self.centre * unit, by_size=self.by_size * unit**0.5)


def _squares(values: Array, residual: Array, scales: Array | float, trusts_zeros: bool) -> Array:
    """Return a robust loss's argument: the squared residuals in units of their scales, and 0 at a trusted zero."""
    squares = residual / scales
    squares *= squares
    if trusts_zeros:
        squares *= backend.cast(values != 0, squares.dtype)
    return squares


class Outliers:
    """Weighs X's entries by their residuals. `weights` are those that the entries were given, if any."""

    def __init__(self, X: DataMatrix, weights: Array | None, loss: ResidualLoss) -> None:
        xp = namespace(X.like)
        self.trusts_zeros = X.is_mostly_zeros()
        self._centre = backend.zeros(X.shape[1], X.like) if self.trusts_zeros else _feature_medians(X)
        self._X = X
        self._values = flat(X.values)
        self._loss = loss

        # The scales are estimated from the entries that could be outliers: neither trusted zeros nor gaps.
        could_be_outlier = X.values != 0 if self.trusts_zeros else xp.ones_like(X.values, dtype=xp.bool)
        if weights is not None:
            could_be_outlier &= weights > 0
        self.scales = Scales(X, backend.cast(could_be_outlier, X.like.dtype), self.first_fit, self.trusts_zeros)
        self.entry_scales = flat(self.scales.at_entries(self.first_fit))

    @property
    def first_fit(self) -> Array:
        """What stands for the fit before the first step: each feature's median, or 0 in data that is mostly zeros."""
        return self._X.by_feature(self._centre)

    @property
    def evenness(self) -> float:
        """1 if all entries have the same scale, and near 0 if some have a far larger one."""
        return self.scales.overall**2 * self._X.entries / float(backend.total(self.entry_scales**2))

    @property
    def robustness(self) -> Robustness:
        """What has been learnt, on the host and in the units of the scaled data."""
        scales = self.scales
        centre = backend.to_host(backend.to_wide_dtype(self._centre))
        spreads = backend.to_host(backend.to_wide_dtype(scales.by_feature)) / scales.overall
        return Robustness(
            self._loss.name, scales.overall, centre, self.trusts_zeros, spreads, scales.by_size, scales.width
        )

    def follow(self, fitted: Array, step: int, is_exact: bool, free_share: Scalar) -> None:
        """Correct the scales for the fit after this step, if an estimate is due. See `Scales.follow`."""
        if step > SETTLING_STEPS or step % STEPS_PER_ESTIMATE:
            return
        if is_exact:
            self.scales.follow(fitted, EXACT_COOLING**STEPS_PER_ESTIMATE, float(free_share))
        else:  # a step on the filled-in data does not fit the noise so closely
            self.scales.follow(fitted, COOLING**STEPS_PER_ESTIMATE)
        if step == SETTLING_STEPS and not self._loss.is_convex:
            self.scales.widen_for_few_outliers(fitted)
        self.entry_scales = flat(self.scales.at_entries(fitted))

    def weigh(self, part: slice, residual: Array, step: int, is_exact: bool) -> tuple[Array, Array, Array | None]:
        """Return a block of the flat entries' weights, their residuals once outliers are cut back, and their losses.

        There are no losses while the scales settle.
        """
        values = self._values[part]
        scales = self.entry_scales[part]
        squares = _squares(values, residual, scales, self.trusts_zeros)
        cauchy_steps = EVENED_STEPS if self._loss.is_convex else SETTLING_STEPS
        loss = Cauchy() if step < cauchy_steps else self._loss
        weights = loss.weight(squares)
        cut_residual = weights * residual
        if is_exact and step < EVENED_STEPS:
            evening = self.scales.overall / scales
            cut_residual *= evening
            weights *= evening**2
        if step < SETTLING_STEPS:
            return weights, cut_residual, None
        losses = scales * scales * self._loss.value(squares)
        if self.trusts_zeros:
            losses = namespace(values).where(values == 0, residual * residual, losses)
        return weights, cut_residual, losses


def _feature_medians(X: DataMatrix) -> Array:
    features = X.dense().T
    blocks = row_blocks(X.shape[1], X.shape[0], like=features)
    return namespace(features).concat([row_medians(backend.copy(features[rows, :]))[:, 0] for rows in blocks])
