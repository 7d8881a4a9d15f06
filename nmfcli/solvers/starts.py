"""Starting factors."""

import numpy as np

from nmfcli.core.arrays import Array, unit_rows
from nmfcli.solvers.problem import Problem, inner
from nmfcli.solvers.spectrum import leading

INITS = ("random", "nndsvd")


def start(problem: Problem, fitted: bool = True) -> tuple[Array, Array]:
    """Positive W, with rows of length 1, and H. If `fitted`, H is scaled so that HᵀW is nearest to X."""
    dtype = problem.X.dtype
    if problem.given:
        return np.array(problem.given[0], dtype, order="C"), np.array(problem.given[1], dtype, order="C")
    if problem.init == "nndsvd":
        W, H = _nndsvd(problem)
    else:
        W, H = (problem.rng.random((problem.rank, size)) for size in problem.X.shape[::-1])
    H = (H * np.linalg.norm(W, axis=1)[:, None]).astype(dtype)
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


def sample_weights(problem: Problem) -> tuple[Array, Array]:
    """A start for concept factorization, X ≈ Hᵀ(AX): A and H, both rank × samples.

    Equal weights would make every concept the mean sample, a saddle that the rule leaves only slowly. So
    each concept starts from a few samples: random ones, or those that an NNDSVD component weighs most.
    """
    H = start(problem)[1]
    A = unit_rows(H / H.max(axis=1, keepdims=True)) if problem.init == "nndsvd" else np.zeros_like(H)
    samples = H.shape[1]
    if problem.init != "nndsvd":
        A[
            np.arange(problem.rank),
            problem.rng.permutation(max(samples, problem.rank))[: problem.rank] % samples,
        ] = 1
    A += (problem.rng.random(H.shape) / samples).astype(H.dtype)
    A /= A.sum(axis=1, keepdims=True)
    basis = problem.mix(A)
    H *= inner(problem.project(basis), H) / inner(basis @ basis.T, H @ H.T)
    return A, H
