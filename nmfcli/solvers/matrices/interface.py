"""What a solver may ask of its data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, Scalar, namespace
from nmfcli.core.blocks import cache_blocks
from nmfcli.core.memo import Memo


class Products(Protocol):
    """The two products with X that a least-squares solver needs."""

    def mix(self, weights: Array) -> Array:
        """Return weights·X: k × features, from k × samples."""

    def project(self, basis: Array) -> Array:
        """Return basis·Xᵀ: k × samples, from k × features."""


class LowRank(NamedTuple):
    """The matrix leftᵀ·right, which approximates X and has much cheaper products."""

    left: Array  # width × samples
    right: Array  # width × features

    def mix(self, weights: Array) -> Array:
        return weights @ self.left.T @ self.right

    def project(self, basis: Array) -> Array:
        return basis @ self.right.T @ self.left


class DataMatrix(Memo, ABC):
    """A matrix of samples × features that never changes.

    Its *entries* are the places that it stores: all of them if it is dense. Work on single entries uses arrays with
    the shape of `values`, and so needs no case for sparse data.
    """

    shape: tuple[int, int]
    values: Array  # at the entries
    like: Array  # an array with its dtype, on its device
    raw: Matrix  # the array or the sparse matrix itself
    is_sparse = False

    @abstractmethod
    def mix(self, weights: Array) -> Array:
        """Return weights·X: k × features, from k × samples."""

    @abstractmethod
    def project(self, basis: Array) -> Array:
        """Return basis·Xᵀ: k × samples, from k × features."""

    @abstractmethod
    def fitted(self, W: Array, H: Array) -> Array:
        """Return HᵀW at the entries."""

    @abstractmethod
    def with_values(self, values: Array) -> "DataMatrix":
        """Return a matrix with the same entries, and these values at them."""

    @abstractmethod
    def with_entries_at(self, places: Array) -> tuple["DataMatrix", Array]:
        """Return the same matrix with entries at these places too, and for each entry whether it is at one of them.

        `places` is a NumPy array of row·features + column, in order.
        """

    @abstractmethod
    def by_feature(self, values: Array) -> Array:
        """Spread one value for each feature over the entries."""

    @abstractmethod
    def by_sample(self, values: Array) -> Array:
        """Spread one value for each sample over the entries."""

    @abstractmethod
    def feature_sums(self) -> Array:
        """Return each column's sum, in float64."""

    @abstractmethod
    def sample_sums(self) -> Array:
        """Return each row's sum, in float64."""

    @abstractmethod
    def rows(self, which: slice | Array) -> "DataMatrix":
        """Return some samples, given as a slice or as a NumPy array of indices."""

    @abstractmethod
    def transposed(self) -> "DataMatrix": ...

    @abstractmethod
    def dense(self) -> Array:
        """Return the whole matrix as an array."""

    @abstractmethod
    def to_host(self) -> Matrix:
        """Return the matrix as NumPy or SciPy holds it."""

    def places_of(self, entries: Array) -> Array:
        """Return row·features + column for these indices into the flat entries of a matrix on the host."""
        return entries

    def blocks(self, arrays: int, min_rows: int) -> list[tuple[slice, slice]]:
        """Cut the matrix into blocks for work that holds this many arrays of a block's size.

        Returns each block's samples, and its part of the first axis of `values`. Sparse data is one block.
        """
        return [(slice(0, self.shape[0]), slice(0, self.values.shape[0]))]

    def dense_blocks(
        self, weights: Array | None, arrays: int, min_rows: int
    ) -> Iterator[tuple[slice, Array, Array | None]]:
        """Yield blocks of samples as `blocks` cuts a dense matrix: their rows, their values and their weights.

        `weights` are at the entries. A place that is not stored has the weight 1.
        """
        samples, features = self.shape
        lacking = self.with_values(1 - weights) if self.is_sparse and weights is not None else None
        for rows in cache_blocks(samples, arrays * features, min_rows, like=self.like):
            block_weights = None
            if lacking:
                block_weights = 1 - lacking.rows(rows).dense()
            elif weights is not None:
                block_weights = weights[rows, :]
            yield rows, self.rows(rows).dense(), block_weights

    def times(self, columns: Array) -> Array:
        """Return X·columns: samples × k, from features × k in float64."""
        return self.widened().project(columns.T).T

    def overlaps(self, samples: "DataMatrix") -> Array:
        """Return samples·Xᵀ as an array: the inner product of each of `samples` with each row of this matrix."""
        return self.project(samples.dense())

    def mapped(self, function: Callable[["DataMatrix"], Array]) -> "DataMatrix":
        """Return a matrix with the values that `function` gives, to be kept for a whole fit.

        The function may be applied to blocks of rows, so it must treat each sample alone.
        """
        return self.with_values(function(self))

    def widened(self) -> "DataMatrix":
        """Return the matrix in float64."""
        wide = backend.wide_dtype(self.like)
        return self if self.like.dtype == wide else self.with_values(backend.to_wide_dtype(self.values))

    def in_unit(self, unit: float) -> "DataMatrix":
        """Return a copy in float64, divided by a number that keeps its squares from overflowing or vanishing."""
        return self.with_values(backend.to_wide_dtype(self.values) / unit)

    def divided(self, divisor: float, dtype: Any) -> "DataMatrix":
        """Return the matrix divided by a number, in this dtype."""

        def quotient(part: DataMatrix) -> Array:
            if not backend.is_on_host(part.like):
                return backend.cast(backend.to_wide_dtype(part.values) / divisor, dtype)
            result = np.empty(part.values.shape, dtype)
            return np.divide(part.values, np.float64(divisor), out=result, casting="same_kind")

        return self.mapped(quotient)

    def squared_lengths(self, exact: bool = True) -> Array:
        """Return each sample's squared length, in float64. Unless `exact`, it may be summed in the matrix's dtype."""
        return self.with_values(backend.to_wide_dtype(self.values) ** 2).sample_sums()

    @cached_property
    def squared_norm(self) -> Scalar:
        """‖X‖²."""
        return backend.total(self.squared_lengths(exact=False))

    @property
    def entries(self) -> int:
        return math.prod(self.values.shape)

    def require_memory(self, size: float, what: str) -> None:
        """Refuse work on the host that needs this many bytes, if that is too many. A device tells for itself."""
        if backend.is_on_host(self.like):
            limits.require_memory(size, what)

    def count_nonzero(self) -> int:
        return int(namespace(self.like).count_nonzero(self.values != 0))

    def is_mostly_zeros(self) -> bool:
        return 2 * self.count_nonzero() < math.prod(self.shape)

    def peak(self) -> float:
        """Return the largest absolute value."""
        if not self.entries:
            return 0.0
        xp = namespace(self.like)
        return max(float(xp.max(self.values)), -float(xp.min(self.values)))

    def has_gaps(self) -> bool:
        """Return whether a value is missing, which NaN stands for."""
        return bool(self.entries) and math.isnan(namespace(self.like).min(self.values))
