"""Starting factors."""

import numpy as np

from nmfcli.core.arrays import Array, dense, squared_row_norms, unit_rows
from nmfcli.solvers.problem import Problem, inner
from nmfcli.solvers.spectrum import leading
from nmfcli.solvers.sweeps import sweep


def start(problem: Problem, fitted: bool = True) -> tuple[Array, Array]:
    """Positive W (rank × features), with rows of length 1, and H (rank × samples), as `problem.init` asks.

    If `fitted`, H is scaled so that HᵀW is nearest to X.
    """
    dtype = problem.X.dtype
    if problem.given:
        return np.array(problem.given[0], dtype, order="C"), np.array(problem.given[1], dtype, order="C")
    if problem.init == "nndsvd":
        W, H = _nndsvd(problem)
    else:
        W, H = (problem.rng.random((problem.rank, size)) for size in problem.X.shape[::-1])
    H = np.multiply(H, np.linalg.norm(W, axis=1)[:, None], out=H).astype(dtype)
    W = unit_rows(W).astype(dtype)
    if fitted:
        H *= max(abs(inner(problem.project(W), H)), 1e-6) / inner(W @ W.T, H @ H.T)
    return W, H


def _nndsvd(problem: Problem) -> tuple[Array, Array]:
    """Boutsidis and Gallopoulos (2008): of each singular pair, the heavier of its two one-signed parts.

    Zeros are filled with small random values, since a multiplicative rule could never move them.
    """
    U, values, V = leading(problem)

    def weight(sign: int) -> Array:
        return np.asarray(np.prod([np.linalg.norm(np.maximum(sign * A, 0), axis=1) for A in (U, V)], axis=0))

    sign = np.where(weight(1) >= weight(-1), 1, -1)[:, None] * np.sqrt(values)[:, None]
    factors = []
    for vectors in (V, U):
        factor = np.zeros((problem.rank, vectors.shape[1]))
        factor[: len(vectors)] = np.maximum(sign * vectors, 0)
        factors.append(factor + problem.rng.random(factor.shape) * np.abs(sign * vectors).mean() / 50)
    return factors[0], factors[1]


def _distinct_samples(problem: Problem) -> list[int]:
    """Drawn one by one, each in proportion to the squared distance from the span of those before it."""
    X, chosen = problem.X, []
    left, axes = squared_row_norms(X), np.zeros((problem.rank, X.shape[1]), X.dtype)
    least = 1e-5 * left
    for k in range(problem.rank):
        weights = np.cumsum(np.maximum(left, least))
        chosen.append(int(np.searchsorted(weights, problem.rng.random() * weights[-1], side="right")))
        if left[chosen[-1]] > least[chosen[-1]]:
            sample = dense(X[chosen[-1] : chosen[-1] + 1])
            axes[k] = unit_rows(sample - sample @ axes.T @ axes)
            left = left - problem.project(axes[k : k + 1])[0] ** 2
    return chosen


def sample_weights(problem: Problem) -> tuple[Array, Array]:
    """A start for concept factorization, X ≈ Hᵀ(AX): A and H, both rank × samples.

    Equal weights would make every concept the mean sample, a saddle that the rule leaves only slowly. So a
    concept starts from one sample, or from those that an NNDSVD component weighs most, and H near its best.
    """
    H = start(problem)[1]
    A = np.zeros_like(H)
    if problem.init == "nndsvd":
        A += (H / H.max(axis=1, keepdims=True)) ** 4
    else:
        A[np.arange(problem.rank), _distinct_samples(problem)] = 1
    A += (problem.rng.random(H.shape) / H.shape[1]).astype(H.dtype)
    A /= A.sum(axis=1, keepdims=True)
    basis = problem.mix(A)
    projected, gram = problem.project(basis), basis @ basis.T
    H *= inner(projected, H) / inner(gram, H @ H.T)
    best = H.copy()
    sweep(best, gram, projected, 20)
    return A, 0.9 * best + 0.1 * H
