"""X's leading directions: for the sketch, for starts, and for stating weights relative to the data."""

import math

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, namespace
from nmfcli.solvers.linalg import eigen, whitener
from nmfcli.solvers.matrices import DataMatrix, LowRank, as_matrix
from nmfcli.solvers.problem import Problem

OVERSAMPLING = 10  # directions beyond the rank that make the leading ones accurate (Halko et al. 2011)
SKETCH_SURPLUS = 0.75  # of the rank. Non-negative components span more than the leading directions
WIDTH_STEP = 8  # so that neighbouring ranks share a sketch


def sketch(X: DataMatrix, width: int, rounds: int = 1) -> LowRank:
    """Return X's projection on `width` orthonormal rows, by subspace iteration from a fixed start."""
    shape = (min(width, *X.shape), X.shape[0])
    is_single = X.like.dtype == namespace(X.like).float32
    dtype = np.float32 if is_single else np.float64
    mixtures = np.random.default_rng(0).random(shape, dtype) - 0.5
    V = X.mix(backend.to_device_of(mixtures, X.like))
    del mixtures
    for _ in range(rounds):
        U = X.project(whitener(V) @ V)
        V = X.mix(whitener(U) @ U)
        del U
    V = whitener(V) @ V
    V = whitener(V) @ V  # again, since the first time is exact only for rows that were nearly orthogonal
    return LowRank(X.project(V), V)


def shared_sketch(problem: Problem) -> LowRank:
    """Return a sketch that suits the problem's rank. It depends on nothing else, so all fits of X share it."""
    X = problem.matrix
    width = problem.rank + max(int(SKETCH_SURPLUS * problem.rank), OVERSAMPLING)
    width = WIDTH_STEP * math.ceil(width / WIDTH_STEP)
    return X.once(("sketch", width), lambda: sketch(X, width))


def _triplets(X: LowRank, count: int) -> tuple[Array, Array, Array]:
    """Return a sketch's leading singular triplets in float64: U (count × samples), the values, and V."""
    xp = namespace(X.left)
    left = backend.to_wide_dtype(X.left)
    squares, rotation = eigen(left @ left.T)
    count = min(count, squares.shape[0])
    values = xp.sqrt(backend.at_least(xp.flip(squares)[:count], 0.0))
    rotation = xp.flip(rotation.T, axis=0)[:count, :]
    return rotation @ left / backend.positive_or_one(values)[:, None], values, rotation @ backend.to_wide_dtype(X.right)


def top_singular(X: Matrix, count: int) -> tuple[Array, Array, Array]:
    """Return X's leading singular triplets on its device: U (count × samples), the values, and V (count × features)."""
    return _triplets(sketch(as_matrix(X), count + OVERSAMPLING, rounds=2), count)


def centred_squares(X: DataMatrix, count: int) -> Array:
    """Return the leading squared singular values of X less its mean sample, in descending order."""
    xp = namespace(X.like)
    left = backend.to_wide_dtype(sketch(X, count + OVERSAMPLING, rounds=2).left)
    left = left - xp.mean(left, axis=1, keepdims=True)
    squares, _ = eigen(left @ left.T)
    return xp.flip(squares)[: min(count, squares.shape[0])]


def leading(problem: Problem) -> tuple[Array, Array, Array]:
    """Return X's leading singular triplets, as many as the problem's rank, from the shared sketch."""
    return _triplets(shared_sketch(problem), problem.rank)
