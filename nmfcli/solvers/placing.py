"""Putting matrices on a device."""

import math

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.arrays import Matrix, is_sparse
from nmfcli.core.backend import Array
from nmfcli.solvers.matrices import DataMatrix, as_matrix


def placed(samples: Matrix, like: Array) -> Matrix:
    """Return dense or sparse samples on the device of `like`. Samples that lie on any device already stay there."""
    if backend.is_on_host(like) or not backend.is_on_host(as_matrix(samples).like):
        return samples
    if samples.dtype not in (np.float32, np.float64):  # a device has few operations for other types
        samples = samples.astype(np.result_type(samples.dtype.newbyteorder("="), np.float32))
    if not is_sparse(samples):
        return backend.to_device_of(samples, like)
    if backend.is_tensor(like) and like.device.type != "mps":
        from nmfcli.solvers.matrices.sparse_tensor import SparseTensor

        return SparseTensor.from_scipy(samples.tocsr(), like)
    size = 2 * samples.dtype.itemsize * math.prod(samples.shape)
    limits.require_memory(size, "a sparse matrix on a device that has only dense ones")
    return backend.to_device_of(samples.toarray(), like)


def matrix_beside(matrix: Matrix, like: Array) -> DataMatrix:
    """Return a NumPy or SciPy matrix on the device of `like`, and in its dtype."""
    X = as_matrix(placed(matrix, like))
    return X.with_values(backend.cast(X.values, like.dtype))
