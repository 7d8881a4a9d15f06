"""The data of a fit, behind one interface, however it is stored and wherever it lies."""

from nmfcli.core.arrays import Matrix, is_sparse
from nmfcli.solvers.matrices.dense import Dense, Scaled
from nmfcli.solvers.matrices.interface import DataMatrix, LowRank, Products
from nmfcli.solvers.matrices.sparse import Sparse, sparse_at

__all__ = ["DataMatrix", "Dense", "LowRank", "Products", "Scaled", "Sparse", "as_matrix", "sparse_at"]


def as_matrix(samples: Matrix) -> DataMatrix:
    """Wrap an array or a SciPy matrix in CSR form. A `DataMatrix` is returned as it is."""
    if isinstance(samples, DataMatrix):
        return samples
    return Sparse(samples) if is_sparse(samples) else Dense(samples)
