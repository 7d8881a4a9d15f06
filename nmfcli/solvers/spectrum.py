"""X's leading directions: for the sketch, for starts, and for stating weights relative to the data."""

from functools import partial
from typing import NamedTuple

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.solvers.problem import Problem, Products, Training


class LowRank(NamedTuple):
    """A stand-in for X, as leftᵀ·right."""

    left: Array  # width × samples
    right: Array  # width × features

    def mix(self, weights: Array) -> Array:
        return np.asarray(weights @ self.left.T @ self.right)

    def project(self, basis: Array) -> Array:
        return np.asarray(basis @ self.right.T @ self.left)


def whitener(rows: Array) -> Array:
    """The matrix that makes these rows orthonormal. A direction that rounding has drowned stays short."""
    gram = (rows @ rows.T).astype(np.float64)
    damping = 200 * np.finfo(rows.dtype).eps * (gram.diagonal() + 1e-6 * gram.trace() / len(gram)) + 1e-30
    return np.asarray(np.linalg.inv(np.linalg.cholesky(gram + np.diag(damping))), rows.dtype)


def sketch(X: Products, like: Matrix, width: int, rounds: int = 1) -> LowRank:
    """X's projection on `width` orthonormal rows, by subspace iteration from a fixed start (Halko et al. 2011)."""
    V = X.mix(np.random.default_rng(0).random((min(width, *like.shape), like.shape[0]), like.dtype) - 0.5)
    for _ in range(rounds):
        U = X.project(whitener(V) @ V)
        V = X.mix(whitener(U) @ U)
        del U
    V = whitener(V) @ V
    V = whitener(V) @ V
    return LowRank(X.project(V), V)


def shared_sketch(problem: Problem) -> LowRank:
    """It depends on X and the rank alone, so the fits of one split share it."""
    make = partial(sketch, problem, problem.X, problem.rank + max(3 * problem.rank // 4, 10))
    key = ("sketch", problem.rank, problem.X.dtype.name, problem.unit, round(problem.squared_norm, 3))
    return make() if problem.changing else problem.training.once(key, make)


def _triplets(X: LowRank, count: int) -> tuple[Array, Array, Array]:
    left = X.left.astype(np.float64)
    squares, turn = np.linalg.eigh(left @ left.T)
    values, turn = np.sqrt(np.maximum(squares[::-1][:count], 0)), turn.T[::-1][:count]
    return turn @ left / np.where(values > 0, values, 1)[:, None], values, turn @ X.right


def top_singular(X: Matrix, count: int) -> tuple[Array, Array, Array]:
    """U (count × samples), s and V (count × features)."""
    whole = Problem(Training(X), X, count, {}, "", np.random.default_rng(0))
    return _triplets(sketch(whole, X, count + 10, rounds=2), count)


def leading(problem: Problem) -> tuple[Array, Array, Array]:
    """The problem's `rank` leading singular triplets, as its sketch has them."""
    return _triplets(shared_sketch(problem), problem.rank)
