"""Starting factors. Random numbers are drawn on the host, so that a seed means the same on every device."""

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, inner, namespace, row_sums
from nmfcli.solvers import nnls
from nmfcli.solvers.constraints import SumToOne
from nmfcli.solvers.epsilons import TINY
from nmfcli.solvers.linalg import unit_rows, whitener
from nmfcli.solvers.matrices import DataMatrix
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
CONCEPT_ROUNDS = 2
CONVERGED_SWEEPS = 20  # enough for the codes of a fixed basis to be near their best
# The multiplicative rule can't move a 0. So a start that is a guess is partly random, and any other is lifted by a
# share of its mean.
RANDOM_SHARE = 0.1
LIFT_SHARE = 1e-3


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
        H *= backend.scalar_like(overlap / inner(W @ W.T, H @ H.T), H)
    return W, H


def start_with(problem: Problem, rows: Array) -> Factors:
    """Return a start whose basis begins with these rows.

    Each further row is what the rows so far leave of a sample, and the worse a sample is fitted, the likelier it is
    drawn. So free components start with nothing in them that the given ones explain.
    """
    X = problem.matrix
    xp = namespace(rows)
    W = rows
    H = _best_codes(problem, W)
    while W.shape[0] < problem.rank:
        errors = X.squared_lengths() - xp.sum(H * (2 * problem.project(W) - W @ W.T @ H), axis=0)
        index = _drawn(np.maximum(backend.to_host(errors), TINY), problem.rng)
        residual = X.rows(slice(index, index + 1)).dense() - H[:, index : index + 1].T @ W
        noise = problem.beside(problem.rng.random((1, X.shape[1])))
        W = xp.concat([W, unit_rows(unit_rows(backend.at_least(residual, 0.0)) + RANDOM_SHARE * unit_rows(noise))])
        H = _best_codes(problem, W)
    return _lifted(W), _lifted(H)


def _best_codes(problem: Problem, W: Array) -> Array:
    """Return the H that fits X best with this W: exactly, or by sweeps on a device without float64."""
    zeros = backend.zeros((W.shape[0], problem.shape[0]), W)
    if not backend.has_float64(W):
        return sweep(zeros, Quadratic(W @ W.T, problem.project(W)), CONVERGED_SWEEPS)
    return backend.copy(backend.cast(nnls.least_squares(problem.matrix, W).T, W.dtype))


def _lifted(F: Array) -> Array:
    return F + LIFT_SHARE * namespace(F).mean(F)


def _drawn(chances: Array, rng: np.random.Generator) -> int:
    """Draw an index, with a probability in proportion to its entry of `chances`."""
    bounds = np.cumsum(chances)
    return int(np.searchsorted(bounds, rng.random() * bounds[-1], side="right"))


def simplex_start(problem: Problem) -> Factors:
    """Return the corners of a random half of the samples as the basis, and each sample's shares of them.

    Each corner is the sample farthest from the plane through those before (Gillis and Vavasis 2014). An early pick can
    be a mixture, so each is then picked again, against all the others (Winter 1999).
    """
    samples = problem.shape[0]
    count = min(samples, max(problem.rank, samples // 2))
    X = problem.matrix.rows(np.sort(problem.rng.choice(samples, count, replace=False)))
    mean = backend.cast(X.feature_sums() / count, X.like.dtype)[None, :]
    corners = [_farthest(X, mean)]
    # The first rank − 1 picks add the other corners. Each later one replaces the oldest corner.
    picks = 2 * problem.rank - 1 if problem.rank > 1 else 0
    for _ in range(picks):
        kept_corners = corners[1:] if len(corners) == problem.rank else corners
        corners = [*kept_corners, _farthest(X, X.rows(np.array(kept_corners)).dense())]
    W = _lifted(X.rows(np.array(corners)).dense())
    even_shares = backend.zeros((problem.rank, samples), W) + 1 / problem.rank
    H = SumToOne(axis=0).lower(even_shares, Quadratic(W @ W.T, problem.project(W)), CONVERGED_SWEEPS)
    return W, _lifted(H)


def _farthest(X: DataMatrix, points: Array) -> int:
    """Return the sample that is farthest from the plane through these rows."""
    origin = points[:1, :]
    distances = X.squared_lengths(exact=False) - 2 * backend.to_wide_dtype(X.project(origin)[0, :])
    if points.shape[0] > 1:
        edges = points[1:, :] - origin
        axes = whitener(edges) @ edges
        along_plane = backend.to_wide_dtype(X.project(axes) - axes @ origin.T)
        distances = distances - namespace(origin).sum(along_plane**2, axis=0)
    return int(namespace(origin).argmax(distances))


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
        index = _drawn(np.maximum(distances, min_distances), problem.rng)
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
    starts from one sample, or from an NNDSVD component. As in k-means, it then moves to the samples that use it most.
    """
    _, H = start(problem)
    rank, samples = H.shape
    if problem.init != "nndsvd":
        seeds = problem.beside(np.arange(samples) == np.array(_distinct_samples(problem))[:, None])
        H = _concept_codes(problem, seeds + problem.beside(problem.rng.random((rank, samples)) / samples), H)
    for _ in range(CONCEPT_ROUNDS):
        A = (H / namespace(H).max(H, axis=1, keepdims=True)) ** SHARPENING
        A = A / row_sums(A) + RANDOM_SHARE * problem.beside(problem.rng.random((rank, samples)) / samples)
        H = _concept_codes(problem, A, H)
    return A, H


def _concept_codes(problem: Problem, A: Array, H: Array) -> Array:
    """Return positive codes that are near the best ones for these concepts, from the codes H."""
    basis = problem.mix(A)
    projected = problem.project(basis)
    gram = basis @ basis.T
    H = H * backend.scalar_like(inner(projected, H) / inner(gram, H @ H.T), H)
    best = sweep(H, Quadratic(gram, projected), CONVERGED_SWEEPS)
    return (1 - RANDOM_SHARE) * best + RANDOM_SHARE * H
