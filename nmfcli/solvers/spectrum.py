"""Leading singular vectors, for starts and for stating weights relative to the data."""

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.solvers.problem import Problem


def top_singular(X: Matrix, count: int) -> tuple[Array, Array, Array]:
    """U (count × samples), s and V (count × features) by subspace iteration from a fixed start."""
    width = min(count + 10, *X.shape)
    V = np.random.default_rng(0).standard_normal((width, X.shape[1])).astype(X.dtype)
    for _ in range(3):
        U = _orthonormal((X @ V.T).T).astype(X.dtype)
        V = U @ X
        sketch, V = V.astype(np.float64), _orthonormal(V).astype(X.dtype)
    squares, turn = np.linalg.eigh(sketch @ sketch.T)
    values, turn = np.sqrt(np.maximum(squares[::-1][:count], 0)), turn.T[::-1][:count]
    return turn @ U, values, turn @ sketch / np.where(values > 0, values, 1)[:, None]


def _orthonormal(rows: Array) -> Array:
    """Orthonormal rows with the same span, and zero rows for the directions that it lacks."""
    rows = rows.astype(np.float64)
    squares, turn = np.linalg.eigh(rows @ rows.T)
    kept = squares > 1e-12 * squares[-1]
    return np.asarray((turn * kept / np.sqrt(np.where(kept, squares, 1))).T @ rows)


def leading(problem: Problem) -> tuple[Array, Array, Array]:
    """The problem's `rank` leading singular triplets."""
    key = ("svd", problem.rank, problem.X.dtype.name, round(problem.squared_norm, 3))
    return problem.training.once(key, lambda: top_singular(problem.X, problem.rank))
