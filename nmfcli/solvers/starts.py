"""Starting factors. Random numbers are drawn on the host, so that a seed means the same on every device."""

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, inner, namespace, row_sums
from nmfcli.solvers.linalg import unit_rows
from nmfcli.solvers.problem import Factors, Problem
from nmfcli.solvers.spectrum import leading
from nmfcli.solvers.sweeps import Quadratic, sweep

# A random start for a fit that is known to come very close to X: NNDSVD, with the later pairs mixed at random. Where
# the components are much alike, as on a high baseline, descent from the usual start can stall without the weakest.
ROTATED = "rotated"
MIN_OVERLAP = 1e-6  # of a start with X. Signed data can be orthogonal to it, and codes of 0 would never move
NNDSVD_NOISE = 0.02  # of the singular vectors' mean entry
MIN_DISTANCE_SHARE = 1e-5  # of a sample's squared length. A distance below it is float32's rounding
SHARPENING = 4  # the power that concentrates a concept on the samples that a component weighs most
CONVERGED_SWEEPS = 20  # enough for the codes of a fixed basis to be near their best
RANDOM_SHARE = 0.1  # of the concepts' starting codes, since the multiplicative rule can't move a 0


def start(problem: Problem, fitted: bool = True) -> Factors:
    """Return positive W (rank × features), with rows of length 1, and H (rank × samples), as `problem.init` asks.

    If `fitted`, H is scaled so that HᵀW is nearest to X.
    """
    if problem.given:
        W, H = problem.given
        return backend.copy(problem.beside(W)), backend.copy(problem.beside(H))
    samples, features = problem.shape
    if problem.init in ("nndsvd", ROTATED):
        W, H = _nndsvd(problem)
    else:
        W = problem.rng.random((problem.rank, features))
        H = problem.rng.random((problem.rank, samples))
    H *= backend.row_lengths(W)
    W = problem.beside(unit_rows(W))
    H = problem.beside(H)
    if fitted:
        overlap = backend.at_least(abs(inner(problem.project(W), H)), MIN_OVERLAP)
        H *= backend.narrowed(overlap / inner(W @ W.T, H @ H.T), H)
    return W, H


def _nndsvd(problem: Problem) -> Factors:
    """Take the heavier one-signed part of each singular pair (Boutsidis and Gallopoulos 2008).

    Small random values are added, since a multiplicative rule could never move a 0.
    """
    U, values, V = map(backend.to_host, leading(problem))
    U = np.sqrt(values)[:, None] * U
    V = np.sqrt(values)[:, None] * V
    if problem.init == ROTATED:
        rotation, _ = np.linalg.qr(problem.rng.standard_normal((len(V) - 1, len(V) - 1)))
        U[1:] = rotation @ U[1:]
        V[1:] = rotation @ V[1:]

    def weight(sign: int) -> Array:
        return backend.row_lengths(np.maximum(sign * U, 0)) * backend.row_lengths(np.maximum(sign * V, 0))

    signs = np.where(weight(1) >= weight(-1), 1, -1)

    def factor(vectors: Array) -> Array:
        scaled = signs * vectors
        result = problem.rng.random((problem.rank, vectors.shape[1])) * (NNDSVD_NOISE * np.abs(scaled).mean())
        result[: len(scaled)] += np.maximum(scaled, 0)
        return result

    return factor(V), factor(U)


def _distinct_samples(problem: Problem) -> list[int]:
    """Draw a sample for each component, each in proportion to its squared distance from the span of those before."""
    X = problem.matrix
    distances = backend.to_host(X.squared_lengths())
    min_distances = MIN_DISTANCE_SHARE * distances
    axes = backend.zeros((problem.rank, X.shape[1]), X.like)
    chosen = []
    for k in range(problem.rank):
        chances = np.cumsum(np.maximum(distances, min_distances))
        index = int(np.searchsorted(chances, problem.rng.random() * chances[-1], side="right"))
        chosen.append(index)
        if distances[index] > min_distances[index]:
            sample = X.rows(slice(index, index + 1)).dense()
            axis = unit_rows(sample - sample @ axes.T @ axes)
            axes[k : k + 1, :] = axis
            distances = distances - backend.to_host(X.project(axis))[0] ** 2
    return chosen


def concept_start(problem: Problem) -> tuple[Array, Array]:
    """Return a start for concept factorization, X ≈ Hᵀ(AX): A and H, both rank × samples.

    Equal weights would make every concept the mean sample, a saddle that the rule leaves only slowly. So a concept
    starts from one sample, or from those that an NNDSVD component weighs most, and H starts near its best.
    """
    _, H = start(problem)
    rank, samples = H.shape
    if problem.init == "nndsvd":
        A = (H / namespace(H).max(H, axis=1, keepdims=True)) ** SHARPENING
    else:
        A = problem.beside(np.arange(samples) == np.array(_distinct_samples(problem))[:, None])
    A += problem.beside(problem.rng.random((rank, samples)) / samples)
    A /= row_sums(A)

    basis = problem.mix(A)
    projected = problem.project(basis)
    gram = basis @ basis.T
    H *= backend.narrowed(inner(projected, H) / inner(gram, H @ H.T), H)
    best = sweep(H, Quadratic(gram, projected), CONVERGED_SWEEPS)
    return A, (1 - RANDOM_SHARE) * best + RANDOM_SHARE * H
