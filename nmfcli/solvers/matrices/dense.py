"""A dense matrix of any array library, on any device."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix, squared_row_norms
from nmfcli.core.backend import Array, namespace
from nmfcli.core.blocks import apply_by_blocks, cache_blocks, is_large, row_blocks
from nmfcli.solvers.matrices.interface import DataMatrix


class Dense(DataMatrix):
    """An array of any library, on any device. A NumPy array may be mapped from a file."""

    def __init__(self, array: Array) -> None:
        self.shape = (array.shape[0], array.shape[1])
        self.values = self.like = self.raw = array

    def mix(self, weights: Array) -> Array:
        return weights @ self.values

    def project(self, basis: Array) -> Array:
        if backend.is_on_host(basis):  # OpenBLAS takes up to twice as long with X on the right
            return np.ascontiguousarray((self.values @ basis.T).T)
        return basis @ self.values.T

    def overlaps(self, samples: DataMatrix) -> Array:
        return samples.dense() @ self.values.T

    def times(self, columns: Array) -> Array:
        return backend.to_wide_dtype(self.values) @ columns

    def fitted(self, W: Array, H: Array) -> Array:
        return H.T @ W

    def with_values(self, values: Array) -> DataMatrix:
        return Dense(values)

    def with_entries_at(self, places: Array) -> tuple[DataMatrix, Array]:
        is_listed = np.zeros(self.shape, bool)
        is_listed.ravel()[places] = True
        return self, backend.to_device_of(is_listed, self.like)

    def by_feature(self, values: Array) -> Array:
        return namespace(self.like).broadcast_to(values, self.shape)

    def by_sample(self, values: Array) -> Array:
        return namespace(self.like).broadcast_to(values[:, None], self.shape)

    def feature_sums(self) -> Array:
        return backend.wide_sums(self.values, axis=0)

    def sample_sums(self) -> Array:
        return backend.wide_sums(self.values, axis=1)

    def rows(self, which: slice | Array) -> DataMatrix:
        if isinstance(which, slice) or backend.is_on_host(self.like):
            return Dense(self.values[which, :])
        return Dense(namespace(self.like).take(self.values, backend.to_device_of(which, self.like), axis=0))

    def transposed(self) -> DataMatrix:
        return Dense(self.values.T)

    def dense(self) -> Array:
        return self.values

    def to_host(self) -> Matrix:
        return backend.to_host(self.values)

    def blocks(self, arrays: int, min_rows: int) -> list[tuple[slice, slice]]:
        samples, features = self.shape
        return [(rows, rows) for rows in cache_blocks(samples, arrays * features, min_rows, like=self.like)]

    def mapped(self, function: Callable[[DataMatrix], Array]) -> DataMatrix:
        return Dense(apply_by_blocks(lambda rows: function(Dense(rows)), self.values))

    def divided(self, divisor: float, dtype: Any) -> DataMatrix:
        if Scaled.suits(self.values, divisor, dtype):
            return Scaled(self.values, divisor)
        return super().divided(divisor, dtype)

    def squared_lengths(self, exact: bool = True) -> Array:
        if backend.is_on_host(self.like):
            return squared_row_norms(self.values, exact)
        xp = namespace(self.like)
        if not exact and xp.isdtype(self.like.dtype, "real floating"):
            return backend.to_wide_dtype(xp.linalg.vector_norm(self.values, axis=1)) ** 2
        blocks = (backend.to_wide_dtype(self.values[rows, :]) for rows in row_blocks(*self.shape, like=self.like))
        return xp.concat([backend.row_products(block, block) for block in blocks])


class Scaled(Dense):
    """An array divided by a number, where a copy would be costly: it is mapped from a file, or lies on a device.

    The products divide their results instead. A copy is made only for work that needs the values themselves.
    """

    # For divisors between these, the squares of the array's own values are well inside the range of float32.
    MIN_DIVISOR = 1e-6
    MAX_DIVISOR = 1e9

    def __init__(self, array: Array, divisor: float) -> None:
        self.shape = (array.shape[0], array.shape[1])
        self.like = array
        self._unscaled = Dense(array)
        self._divisor = divisor

    @classmethod
    def suits(cls, array: Array, divisor: float, dtype: Any) -> bool:
        """Return whether the array is better wrapped than copied, and can be used as it is in this dtype."""
        if array.dtype != dtype or not cls.MIN_DIVISOR < divisor < cls.MAX_DIVISOR:
            return False
        if not backend.is_on_host(array):
            return True
        return bool(is_large(array) and array.flags.c_contiguous and array.flags.aligned)

    @cached_property
    def values(self) -> Array:
        return self._unscaled.mapped(lambda part: part.values / self._divisor).values

    @property
    def raw(self) -> Matrix:
        return self.values

    @property
    def entries(self) -> int:
        return self._unscaled.entries

    def mix(self, weights: Array) -> Array:
        product = self._unscaled.mix(weights)
        product /= self._divisor
        return product

    def project(self, basis: Array) -> Array:
        return self._unscaled.project(basis / self._divisor)

    def overlaps(self, samples: DataMatrix) -> Array:
        return self.project(samples.dense())

    def rows(self, which: slice | Array) -> DataMatrix:
        return Dense(self._unscaled.rows(which).values / self._divisor)

    def squared_lengths(self, exact: bool = True) -> Array:
        return self._unscaled.squared_lengths(exact) / self._divisor**2
