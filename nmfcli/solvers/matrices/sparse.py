"""A sparse matrix on the host, which SciPy holds."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Matrix, dense
from nmfcli.core.backend import Array
from nmfcli.core.blocks import cache_blocks
from nmfcli.core.threads import map_in_threads, thread_slices
from nmfcli.solvers.matrices.interface import DataMatrix

VECTOR_WIDTH = 4  # SciPy's sparse products are a quarter quicker when the factor's rows are a multiple of this


class Sparse(DataMatrix):
    """A SciPy matrix in CSR form."""

    is_sparse = True
    COMMON_SHARE = 0.05  # of the samples. `overlaps` takes a feature that more of them have as dense
    COLUMNS_FROM = 10  # the number of projections that pays for a copy in CSC form

    def __init__(self, matrix: Matrix, entry_rows: Array | None = None) -> None:
        self.shape = matrix.shape
        self.raw = matrix
        self.values = self.like = matrix.data
        self._projecting = matrix  # in the form that `project` uses: CSR at first, and later CSC
        self._projections = 0
        if entry_rows is not None:  # known from a matrix with the same entries, so the property need not compute it
            self.entry_rows = entry_rows

    def _for_projecting(self) -> Matrix:
        """Return the matrix by columns once it has been used enough to pay for that copy, and else by rows.

        SciPy projects up to twice as fast by columns, and with the same result.
        """
        self._projections += 1
        if self._projections == self.COLUMNS_FROM and limits.fits_in_memory(4 * self.values.nbytes):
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

    def overlaps(self, samples: DataMatrix) -> Array:
        is_common, common, rare = self.once("by commonness", self._by_commonness)
        return dense(samples.raw[:, is_common]) @ common + dense(samples.raw[:, ~is_common] @ rare)

    def _by_commonness(self) -> tuple[Array, Array, Matrix]:
        """Return which features many samples have, those as the rows of an array, and the others as sparse rows.

        A sparse product's work goes by the square of a feature's share of the samples, so common ones are slow in it.
        """
        features = self.raw.T.tocsr()
        is_common = np.diff(features.indptr) > self.COMMON_SHARE * self.shape[0]
        if not limits.fits_in_memory(2 * self.values.itemsize * self.shape[0] * int(is_common.sum())):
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

    products = map_in_threads(product, thread_slices(len(factor)))
    if len(products) == 1:
        return np.ascontiguousarray(products[0])
    return np.ascontiguousarray(np.concatenate(products))


def sparse_at(places: Array, values: Array, shape: tuple[int, int]) -> Sparse:
    """Return a matrix with these values as its entries. `places` are their row·features + column, by rising row."""
    from scipy.sparse import csr_array

    rows, columns = np.divmod(places, shape[1])
    row_starts = np.searchsorted(rows, np.arange(shape[0] + 1))
    return Sparse(csr_array((values, columns, row_starts), shape=shape), rows)
