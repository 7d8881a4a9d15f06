"""The samples that a method is fitted on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, namespace
from nmfcli.core.blocks import apply_by_blocks, are_counts
from nmfcli.core.devices import Device
from nmfcli.core.errors import InputError
from nmfcli.core.memo import Memo
from nmfcli.data.dataset import Layout
from nmfcli.solvers.matrices import DataMatrix, as_matrix
from nmfcli.solvers.placing import placed
from nmfcli.solvers.weights import gaps

# A mean squared length between these was summed without overflow or underflow, even in float32.
MIN_SQUARED_LENGTH = 1e-15
MAX_SQUARED_LENGTH = 1e30


@dataclass(frozen=True, eq=False)
class Training(Memo):
    """The samples of one fit, and the work on them that any other fit of the same samples can share."""

    samples: Matrix  # samples × features, on any device, with NaN for missing values
    labels: Array | None = None  # a NumPy array, negative where hidden
    clips: Array | None = None  # for frames in time order: the clip that each belongs to
    weights: Array | None = None  # from 0 to 1, at the entries of `matrix`
    layout: Layout | None = None  # of the features, where they are pixels or views

    @cached_property
    def matrix(self) -> DataMatrix:
        return as_matrix(self.samples)

    @cached_property
    def lengths(self) -> tuple[Array, float]:
        """Each sample's squared length, and the unit that it is measured in. That is 1, but for extreme values."""
        with np.errstate(over="ignore"):
            squares = self.matrix.squared_lengths(exact=False)
        mean = float(namespace(squares).mean(squares))
        if MIN_SQUARED_LENGTH < mean < MAX_SQUARED_LENGTH or math.isnan(mean):
            return squares, 1.0
        unit = self.matrix.peak() or 1.0
        return apply_by_blocks(lambda rows: as_matrix(rows).in_unit(unit).squared_lengths(), self.samples), unit

    def on(self, device: Device) -> "Training":
        """Return these samples on the device. They are copied there once, for all the fits that will need them."""
        if device.is_host or not backend.is_on_host(self.matrix.like):
            return self

        def copied() -> Training:
            weights = None if self.weights is None else backend.to_device_of(self.weights, device.like)
            return replace(self, samples=placed(self.samples, device.like), weights=weights)

        return self.once(("on", device.name), copied)

    @property
    def has_gaps(self) -> bool:
        return math.isnan(backend.total(self.lengths[0]))

    @cached_property
    def holds_counts(self) -> bool:
        return are_counts(self.matrix.values)

    def completed(self) -> "Training":
        """Return these samples with each missing value replaced by its feature's mean, at the weight 0.

        A feature with no value at all becomes 0 at full weight, or nothing would hold the basis down there.
        """
        return self.once("completed", self._completed) if self.has_gaps else self

    def _completed(self) -> "Training":
        X = self.matrix
        xp = namespace(X.like)
        X.require_memory(gaps.BYTES_PER_ENTRY * X.entries, "leaving out missing values")
        is_empty = gaps.gaps_by_feature(X) == X.shape[0]
        gap_weights = X.by_feature(backend.cast(is_empty, X.like.dtype))
        known_weights = 1.0 if self.weights is None else self.weights
        weights = xp.where(xp.isnan(X.values), gap_weights, known_weights)
        samples = gaps.filled(self.samples, gaps.feature_means(self.samples))
        return replace(self, samples=samples, weights=weights)

    def scale(self, by: str) -> float:
        """Return the samples' root mean square length (`by="norm"`), or their mean sum (`by="sum"`)."""
        squares, unit = self.lengths
        mean_square = float(namespace(squares).mean(squares))
        if not mean_square:
            raise InputError("every training sample is zero, so there is nothing to factorize")
        if by == "norm":
            return math.sqrt(mean_square) * unit
        values = self.matrix.values if unit == 1 else self.matrix.values / unit
        return float(backend.total(values)) / self.matrix.shape[0] * unit

    def scaled(self, by: str, dtype: str) -> tuple[DataMatrix, float]:
        """Return the samples divided by their `scale`, in the dtype of this name, and the scale."""

        def divide() -> tuple[DataMatrix, float]:
            scale = self.scale(by)
            squares, unit = self.lengths
            X = self.matrix.divided(scale, getattr(namespace(squares), dtype))
            X.squared_norm = float(backend.total(squares)) * (unit / scale) ** 2  # this saves a pass over X
            return X, scale

        return self.once(("scaled", by, dtype), divide)
