"""The data of a fit, behind one interface, however it is stored and wherever it lies."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.arrays import Matrix, dense, is_sparse, squared_row_norms
from nmfcli.core.backend import Array, Scalar, namespace
from nmfcli.core.blocks import by_blocks, cache_blocks, is_large, row_blocks
from nmfcli.core.memo import Memo
from nmfcli.core.threads import in_threads, shares

VECTOR_WIDTH = 4  # SciPy's sparse products are a quarter quicker when the factor's rows are a multiple of this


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

    def overlaps(self, others: "DataMatrix") -> Array:
        """Return the inner product of each of the other samples with each of these, as an array."""
        return self.project(others.dense())

    def mapped(self, function: Callable[["DataMatrix"], Array]) -> "DataMatrix":
        """Return a matrix for a whole fit, with the values that `function` gives. It must treat each sample alone."""
        return self.with_values(function(self))

    def widened(self) -> "DataMatrix":
        """Return the matrix in float64."""
        wide = backend.wide_dtype(self.like)
        return self if self.like.dtype == wide else self.with_values(backend.widened(self.values))

    def in_unit(self, unit: float) -> "DataMatrix":
        """Return a copy in float64, over a number that keeps its squares from overflowing or vanishing."""
        return self.with_values(backend.widened(self.values) / unit)

    def divided(self, divisor: float, dtype: Any) -> "DataMatrix":
        """Return the matrix over a number, in this dtype."""

        def quotient(part: DataMatrix) -> Array:
            if not backend.on_host(part.like):
                return backend.cast(backend.widened(part.values) / divisor, dtype)
            result = np.empty(part.values.shape, dtype)
            return np.divide(part.values, np.float64(divisor), out=result, casting="same_kind")

        return self.mapped(quotient)

    def squared_lengths(self, exact: bool = True) -> Array:
        """Return each sample's squared length, in float64. Unless `exact`, it may be summed in the matrix's dtype."""
        return self.with_values(backend.widened(self.values) ** 2).sample_sums()

    @cached_property
    def squared_norm(self) -> Scalar:
        """‖X‖²."""
        return backend.total(self.squared_lengths(exact=False))

    @property
    def entries(self) -> int:
        return math.prod(self.values.shape)

    def require_memory(self, size: float, what: str) -> None:
        """Refuse work on the host that needs this many bytes, if that is too many. A device tells for itself."""
        if backend.on_host(self.like):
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


class Dense(DataMatrix):
    """An array of any library, on any device. A NumPy array may be mapped from a file."""

    def __init__(self, array: Array) -> None:
        self.shape = (array.shape[0], array.shape[1])
        self.values = self.like = self.raw = array

    def mix(self, weights: Array) -> Array:
        return weights @ self.values

    def project(self, basis: Array) -> Array:
        if backend.on_host(basis):  # OpenBLAS takes up to twice as long with X on the right
            return np.ascontiguousarray((self.values @ basis.T).T)
        return basis @ self.values.T

    def overlaps(self, others: DataMatrix) -> Array:
        return others.dense() @ self.values.T

    def times(self, columns: Array) -> Array:
        return backend.widened(self.values) @ columns

    def fitted(self, W: Array, H: Array) -> Array:
        return H.T @ W

    def with_values(self, values: Array) -> DataMatrix:
        return Dense(values)

    def with_entries_at(self, places: Array) -> tuple[DataMatrix, Array]:
        is_listed = np.zeros(self.shape, bool)
        is_listed.ravel()[places] = True
        return self, backend.moved(is_listed, self.like)

    def by_feature(self, values: Array) -> Array:
        return namespace(self.like).broadcast_to(values, self.shape)

    def by_sample(self, values: Array) -> Array:
        return namespace(self.like).broadcast_to(values[:, None], self.shape)

    def feature_sums(self) -> Array:
        return backend.wide_sums(self.values, axis=0)

    def sample_sums(self) -> Array:
        return backend.wide_sums(self.values, axis=1)

    def rows(self, which: slice | Array) -> DataMatrix:
        if isinstance(which, slice) or backend.on_host(self.like):
            return Dense(self.values[which, :])
        return Dense(namespace(self.like).take(self.values, backend.moved(which, self.like), axis=0))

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
        return Dense(by_blocks(lambda rows: function(Dense(rows)), self.values))

    def divided(self, divisor: float, dtype: Any) -> DataMatrix:
        if Scaled.suits(self.values, divisor, dtype):
            return Scaled(self.values, divisor)
        return super().divided(divisor, dtype)

    def squared_lengths(self, exact: bool = True) -> Array:
        if backend.on_host(self.like):
            return squared_row_norms(self.values, exact)
        xp = namespace(self.like)
        if not exact and xp.isdtype(self.like.dtype, "real floating"):
            return backend.widened(xp.linalg.vector_norm(self.values, axis=1)) ** 2
        blocks = (backend.widened(self.values[rows, :]) for rows in row_blocks(*self.shape, like=self.like))
        return xp.concat([backend.row_products(block, block) for block in blocks])


class Scaled(Dense):
    """An array over a number, where a copy would be costly: the array is mapped from a file, or lies on a device.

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
        if array.dtype != dtype or not cls.MIN_DIVISOR < divisor < cls.MAX_DIVISOR:
            return False
        if not backend.on_host(array):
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

    def overlaps(self, others: DataMatrix) -> Array:
        return self.project(others.dense())

    def rows(self, which: slice | Array) -> DataMatrix:
        return Dense(self._unscaled.rows(which).values / self._divisor)

    def squared_lengths(self, exact: bool = True) -> Array:
        return self._unscaled.squared_lengths(exact) / self._divisor**2


class Sparse(DataMatrix):
    """A SciPy matrix in CSR form."""

    is_sparse = True
    COMMON_SHARE = 0.05
    COLUMNS_FROM = 10  # projections

    def __init__(self, matrix: Matrix, entry_rows: Array | None = None) -> None:
        self.shape = matrix.shape
        self.raw = matrix
        self.values = self.like = matrix.data
        self._projecting = matrix
        self._projections = 0
        if entry_rows is not None:
            self.entry_rows = entry_rows

    def _for_projecting(self) -> Matrix:
        """Return the matrix by columns once it has been used enough to pay for that copy, and else by rows.

        SciPy projects up to twice as fast by columns, and with the same result.
        """
        self._projections += 1
        if self._projections == self.COLUMNS_FROM and limits.fits(4 * self.values.nbytes):
            self._projecting = self.raw.tocsc()
        return self._projecting

    @cached_property
    def entry_rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.raw.indptr))

    def mix(self, weights: Array) -> Array:
        return _in_shares(lambda rows: rows @ self.raw, weights)

    def project(self, basis: Array) -> Array:
        matrix = self._for_projecting()
        return _in_shares(lambda rows: (matrix @ rows.T).T, basis)

    def times(self, columns: Array) -> Array:
        return self.raw @ columns

    def overlaps(self, others: DataMatrix) -> Array:
        is_common, common, rare = self.once("by commonness", self._by_commonness)
        return dense(others.raw[:, is_common]) @ common + dense(others.raw[:, ~is_common] @ rare)

    def _by_commonness(self) -> tuple[Array, Array, Matrix]:
        """Return which features many samples have, those as the rows of an array, and the others as sparse rows.

        A sparse product's work goes by the square of a feature's share of the samples, so common ones are slow in it.
        """
        features = self.raw.T.tocsr()
        is_common = np.diff(features.indptr) > self.COMMON_SHARE * self.shape[0]
        if not limits.fits(2 * self.values.itemsize * self.shape[0] * int(is_common.sum())):
            is_common[:] = False
        return is_common, features[is_common].toarray(), features[~is_common]

    def fitted(self, W: Array, H: Array) -> Array:
        by_feature = np.ascontiguousarray(W.T)
        by_sample = np.ascontiguousarray(H.T)
        fitted = np.empty(self.entries, W.dtype)
        for part in cache_blocks(self.entries, 4 * len(W)):
            codes = by_sample.take(self.entry_rows[part], axis=0)
            loadings = by_feature.take(self.raw.indices[part], axis=0)
            np.einsum("ij,ij->i", codes, loadings, out=fitted[part])
        return fitted

    def places_of(self, entries: Array) -> Array:
        rows = np.searchsorted(self.raw.indptr, entries, side="right") - 1
        return rows * self.shape[1] + self.raw.indices[entries]

    def with_values(self, values: Array) -> "Sparse":
        matrix = type(self.raw)((values, self.raw.indices, self.raw.indptr), shape=self.shape)
        return Sparse(matrix, vars(self).get("entry_rows"))

    def with_entries_at(self, places: Array) -> tuple[DataMatrix, Array]:
        if not self.raw.has_sorted_indices:  # which the sum will have
            return Sparse(self.raw.sorted_indices()).with_entries_at(places)
        marks = type(self.raw)((np.full(len(places), 2, np.int8), np.divmod(places, self.shape[1])), shape=self.shape)
        # The sum is odd at this matrix's own entries, and 2 or more at the listed ones.
        union = Sparse(self.with_values(np.ones(self.entries, np.int8)).raw + marks)
        values = np.zeros(union.entries, self.values.dtype)
        values[union.values % 2 == 1] = self.values
        return union.with_values(values), union.values >= 2

    def squared_lengths(self, exact: bool = True) -> Array:
        squares = np.square(self.values, dtype=np.float64)
        return self.with_values(squares).sample_sums()

    def by_feature(self, values: Array) -> Array:
        return values.take(self.raw.indices)

    def by_sample(self, values: Array) -> Array:
        return np.repeat(values, np.diff(self.raw.indptr))

    def feature_sums(self) -> Array:
        return np.ones(self.shape[0]) @ self.raw

    def sample_sums(self) -> Array:
        return self.raw @ np.ones(self.shape[1])

    def rows(self, which: slice | Array) -> DataMatrix:
        if isinstance(which, slice) and which == slice(0, self.shape[0]):
            return self
        return Sparse(self.raw[which])

    def transposed(self) -> DataMatrix:
        return self.once("transposed", lambda: Sparse(self.raw.T.tocsr()))

    def dense(self) -> Array:
        return self.raw.toarray()

    def to_host(self) -> Matrix:
        return self.raw


def _in_shares(multiply: Callable[[Array], Array], factor: Array) -> Array:
    """Multiply a share of the factor's rows in each of the fit's threads, which SciPy does not do by itself."""

    def product(rows: slice) -> Array:
        count = rows.stop - rows.start
        padded_count = count if count < VECTOR_WIDTH else VECTOR_WIDTH * math.ceil(count / VECTOR_WIDTH)
        padded = np.zeros((padded_count, factor.shape[1]), factor.dtype, order="F")
        padded[:count] = factor[rows]
        return multiply(padded)[:count]

    products = in_threads(product, shares(len(factor)))
    return np.ascontiguousarray(products[0] if len(products) == 1 else np.concatenate(products))


def sparse_at(places: Array, values: Array, shape: tuple[int, int]) -> Sparse:
    """Return a matrix with these values as its entries. `places` are their row·features + column, by rising row."""
    from scipy.sparse import csr_array

    rows, columns = np.divmod(places, shape[1])
    row_starts = np.searchsorted(rows, np.arange(shape[0] + 1))
    return Sparse(csr_array((values, columns, row_starts), shape=shape), rows)


def as_matrix(samples: Matrix) -> DataMatrix:
    """Wrap an array or a SciPy matrix in CSR form. A `DataMatrix` is returned as it is."""
    if isinstance(samples, DataMatrix):
        return samples
    return Sparse(samples) if is_sparse(samples) else Dense(samples)
