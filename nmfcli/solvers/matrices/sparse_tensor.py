"""A sparse matrix on one of PyTorch's devices."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array
from nmfcli.core.blocks import row_blocks
from nmfcli.solvers.matrices import DataMatrix


@dataclass(frozen=True, eq=False)
class Pattern:
    """The places of a matrix's entries, row by row. All matrices with those entries share it."""

    shape: tuple[int, int]
    row_starts: torch.Tensor
    columns: torch.Tensor

    @classmethod
    def of(cls, shape: tuple[int, int], rows: torch.Tensor, columns: torch.Tensor) -> "Pattern":
        """Return the pattern with an entry at each (row, column). The rows must be in order."""
        every_row = torch.arange(shape[0] + 1, device=rows.device)
        return cls(shape, torch.searchsorted(rows, every_row), columns)

    @cached_property
    def rows(self) -> torch.Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.row_starts.diff(), output_size=len(self.columns))

    @cached_property
    def transposed(self) -> tuple["Pattern", torch.Tensor]:
        """The pattern of the transpose, and which of these entries each of its entries is."""
        rows, order = torch.sort(self.columns, stable=True)
        return Pattern.of((self.shape[1], self.shape[0]), rows, self.rows[order]), order

    def tensor(self, values: torch.Tensor) -> torch.Tensor:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that CSR tensors are in beta
            return torch.sparse_csr_tensor(self.row_starts, self.columns, values, self.shape, check_invariants=False)


class SparseTensor(DataMatrix):
    """A sparse matrix on one of PyTorch's devices.

    PyTorch has a quick product only for CSR times dense, so `mix` uses the transpose, in CSR form too.
    """

    is_sparse = True

    def __init__(self, pattern: Pattern, values: torch.Tensor) -> None:
        self.shape = pattern.shape
        self.values = self.like = values
        self._pattern = pattern

    @classmethod
    def from_scipy(cls, matrix: Matrix, like: torch.Tensor) -> "SparseTensor":
        row_starts = backend.to_device_of(matrix.indptr, like).long()
        columns = backend.to_device_of(matrix.indices, like).long()
        return cls(Pattern(matrix.shape, row_starts, columns), backend.to_device_of(matrix.data, like))

    @classmethod
    def from_torch(cls, tensor: torch.Tensor) -> "SparseTensor":
        """Take a sparse tensor in any of PyTorch's layouts."""
        entries = tensor.to_sparse_coo().coalesce()
        rows, columns = entries.indices()
        return cls(Pattern.of((tensor.shape[0], tensor.shape[1]), rows, columns), entries.values())

    @property
    def raw(self) -> "SparseTensor":
        return self

    @cached_property
    def _tensor(self) -> torch.Tensor:
        return self._pattern.tensor(self.values)

    def mix(self, weights: Array) -> Array:
        return self.transposed().project(weights)

    def project(self, basis: Array) -> Array:
        return (self._tensor @ basis.T.contiguous()).T.contiguous()

    def overlaps(self, samples: DataMatrix) -> Array:
        blocks = row_blocks(samples.shape[0], samples.shape[1], like=self.like)
        return torch.cat([self.project(samples.rows(rows).dense()) for rows in blocks])

    def fitted(self, W: Array, H: Array) -> Array:
        places = self._pattern.tensor(torch.zeros_like(self.values, dtype=W.dtype))
        return torch.sparse.sampled_addmm(places, H.T.contiguous(), W.T.contiguous().T, beta=0).values()

    def with_values(self, values: Array) -> DataMatrix:
        return SparseTensor(self._pattern, values)

    def with_entries_at(self, places: Array) -> tuple[DataMatrix, Array]:
        features = self.shape[1]
        stored = self._pattern.rows * features + self._pattern.columns
        all_places, index = torch.unique(torch.cat([stored, backend.to_device_of(places, stored)]), return_inverse=True)
        values = self.values.new_zeros(len(all_places))
        values[index[: len(stored)]] = self.values
        is_listed = torch.zeros_like(all_places, dtype=torch.bool)
        is_listed[index[len(stored) :]] = True
        return SparseTensor(Pattern.of(self.shape, all_places // features, all_places % features), values), is_listed

    def by_feature(self, values: Array) -> Array:
        return values[self._pattern.columns]

    def by_sample(self, values: Array) -> Array:
        return values[self._pattern.rows]

    def feature_sums(self) -> Array:
        return self.transposed().sample_sums()

    def sample_sums(self) -> Array:
        return torch.segment_reduce(
            backend.to_wide_dtype(self.values), "sum", offsets=self._pattern.row_starts, unsafe=True
        )

    def rows(self, which: slice | Array) -> DataMatrix:
        if isinstance(which, slice):
            if which == slice(0, self.shape[0]):
                return self
            which = np.arange(*which.indices(self.shape[0]))
        old_rows = backend.to_device_of(which, self.like)
        old_starts = self._pattern.row_starts[old_rows]
        sizes = self._pattern.row_starts[old_rows + 1] - old_starts
        row_starts = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])
        shifts = torch.repeat_interleave(old_starts - row_starts[:-1], sizes)
        entries = shifts + torch.arange(len(shifts), device=shifts.device)
        pattern = Pattern((len(which), self.shape[1]), row_starts, self._pattern.columns[entries])
        return SparseTensor(pattern, self.values[entries])

    def transposed(self) -> DataMatrix:
        pattern, order = self._pattern.transposed
        return self.once("transposed", lambda: SparseTensor(pattern, self.values[order]))

    def dense(self) -> Array:
        array = self.values.new_zeros(self.shape)
        array[self._pattern.rows, self._pattern.columns] = self.values
        return array

    def to_host(self) -> Matrix:
        from scipy.sparse import csr_array

        parts = (self.values, self._pattern.columns, self._pattern.row_starts)
        return csr_array(tuple(map(backend.to_host, parts)), shape=self.shape)
