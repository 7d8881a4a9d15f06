"""What the readers that call a library share."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Matrix, is_sparse
from nmfcli.core.blocks import apply_by_blocks
from nmfcli.core.errors import InputError

MAX_AXES = 4  # images × height × width × colours


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises for a cut or foreign file into an InputError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"cannot read {path} as {kind}: {str(error) or type(error).__name__}") from error


def floats(matrix: Any, source: object) -> Matrix:
    """Return the array in floating point, so that small integer types never wrap around. Sparse becomes CSR."""
    if isinstance(matrix, InputError):
        raise matrix
    if matrix.dtype.kind not in "biuf" or matrix.ndim > MAX_AXES or 0 in matrix.shape:
        raise InputError(f"{source} holds a {matrix.dtype} array of shape {matrix.shape}, not real samples or images")
    fits_float32 = matrix.dtype.itemsize <= 2 or matrix.dtype == np.float32
    dtype = np.float32 if fits_float32 else np.float64
    if is_sparse(matrix):
        from scipy.sparse import csr_array

        limits.require_memory(16 * sum(matrix.shape), f"the sparse matrix of shape {matrix.shape} in {source}")
        matrix = csr_array(matrix.astype(dtype))
        matrix.check_format()
        matrix.sum_duplicates()
        return matrix
    if matrix.dtype != dtype:
        matrix = apply_by_blocks(lambda rows: rows.astype(dtype), matrix)
    return np.atleast_2d(matrix)


def dense_if_full(matrix: Matrix) -> Matrix:
    """Return a sparse matrix as a dense one if over half of it is filled. Text formats write any data as sparse."""
    return matrix.toarray() if 2 * matrix.nnz > math.prod(matrix.shape) else matrix
