"""Non-negative least squares for many samples at once, with the basis fixed. Rows never affect each other."""

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, namespace, positive_or_one
from nmfcli.core.blocks import cache_blocks
from nmfcli.solvers.epsilons import SINGULAR
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.sweeps import Quadratic, sweep

GUESS_SWEEPS = 30  # in float32. After these, most rows' positive entries are the right ones
MAX_PIVOTS = 12  # a row that needs more is going round in a cycle
FLAT_SLOPE = 1e-13  # of targets with a peak of 1: a slope this small is float64's rounding
LAWSON_HANSON_STEPS = 50  # for each component, at most. SciPy's default of 3 is too few for a nearly singular basis
GRAM_ROWS = 6  # of the weighted Gram matrices in one product, at least, since each product reads all the weights
GRAM_MARGIN = 2e-6  # added to a diagonal that was summed in float32, which keeps the matrix positive definite


def least_squares(samples: Matrix, basis: Array, ridge: Array | None = None) -> Array:
    """Return the codes, samples × rank, with the least squared error plus Σ ridge·code²."""
    basis = backend.to_wide_dtype(basis)
    return solve_gram(_with_ridge(basis @ basis.T, ridge), as_matrix(samples).times(basis.T))


def _with_ridge(grams: Array, ridge: Array | None) -> Array:
    return grams if ridge is None else backend.add_to_diagonal(grams, ridge)


def weighted(X: Array, weights: Array, basis: Array, ridge: Array | None = None) -> Array:
    """Return the codes of `least_squares`, under a weight for each entry of dense X. The ridge may differ by sample."""
    cross = (X * weights) @ basis.T
    mean_weights = namespace(X).mean(weights, axis=1, keepdims=True)
    guess = solve_gram(basis @ basis.T, cross / positive_or_one(mean_weights))
    return solve_gram(_with_ridge(weighted_grams(weights, basis), ridge), cross, guess)


def on_simplex(X: Array, weights: Array, basis: Array, codes: Array, ridge: Array | None = None) -> Array:
    """Return the best weighted least-squares codes that sum to 1. `codes` are a guess at them.

    For such codes the residual is Σ h·(x − w), which is linear in h. So adding c·(Σh − 1)² to the error changes only
    the scale of its non-negative minimiser, and the sum of 1 need not be imposed.
    """
    xp = namespace(X)
    grams = _with_ridge(weighted_grams(weights, basis), ridge)
    cross = (X * weights) @ basis.T
    sum_weights = positive_or_one(xp.mean(backend.diagonal(grams), axis=1, keepdims=True))  # c, for each sample
    constant = backend.row_sums(X * weights * X) + sum_weights
    grams = grams - cross[:, :, None] - cross[:, None, :] + constant[:, :, None]
    codes = solve_gram(grams, constant * xp.ones_like(cross), codes)
    return codes / backend.row_sums(codes)


def reweighted(residual: Array, weights: Array, basis: Array, codes: Array, ridge: Array | None = None) -> Array:
    """Return the weighted least-squares codes, from earlier `codes` and their residual.

    Float32 serves for the Gram matrices here, since their rounding spoils only a small share of the change.
    """
    xp = namespace(basis)
    unit = positive_or_one(xp.max(xp.abs(basis)))
    grams = backend.to_wide_dtype(
        weighted_grams(backend.cast(weights, xp.float32), backend.cast(basis / unit, xp.float32))
    )
    grams = backend.add_to_diagonal(grams, GRAM_MARGIN * backend.diagonal(grams))
    cross = _times_grams(codes, grams) + (residual * weights) @ (basis.T / unit**2)
    if ridge is not None:
        grams = backend.add_to_diagonal(grams, ridge / unit**2)
    return solve_gram(grams, cross, codes)


def weighted_grams(weights: Array, basis: Array) -> Array:
    """Return the basis' Gram matrix under each row of `weights`: samples × rank × rank."""
    xp = namespace(basis)
    rank, features = basis.shape
    parts = []  # of the upper triangles, row by row
    for rows in cache_blocks(rank, rank * features, GRAM_ROWS, like=basis):
        pairs = xp.concat([basis[k, :] * basis[k:, :] for k in range(rows.start, rows.stop)])
        parts.append(weights @ pairs.T)
    indices = xp.arange(rank, device=basis.device)
    row = xp.minimum(indices[:, None], indices)
    column = xp.maximum(indices[:, None], indices)
    places = row * rank - row * (row + 1) // 2 + column
    grams = xp.take(xp.concat(parts, axis=1), backend.flat(places), axis=1)
    return xp.reshape(grams, (-1, rank, rank))


def solve_gram(gram: Array, cross: Array, guess: Array | None = None) -> Array:
    """Return, for each row b of `cross`, the exact h ≥ 0 that minimises hᵀGh − 2bᵀh. All is in float64.

    Sweeps guess which entries are positive, and block principal pivoting (Júdice and Pires 1994) corrects the guess.
    With a `guess` of the codes, `gram` may be a stack with a G for each row, and is then overwritten.
    """
    xp = namespace(cross)
    count, rank = cross.shape
    # The ridge makes the systems solvable where basis rows repeat or are zero.
    ridge = SINGULAR * positive_or_one(xp.mean(backend.diagonal(gram), axis=-1, keepdims=True))
    if gram.ndim == 2:
        gram = backend.copy(gram)
    gram = backend.add_to_diagonal(gram, ridge)
    codes = backend.zeros((count, rank), cross)
    for rows in cache_blocks(count, 2 * rank, like=cross):
        peaks = positive_or_one(xp.max(xp.abs(cross[rows, :]), axis=1, keepdims=True))
        targets = cross[rows, :] / peaks
        is_free = _guessed_support(gram, targets) if guess is None else guess[rows, :] > 0
        codes[rows, :] = _pivoted(_grams_of(gram, rows), targets, is_free) * peaks
    return codes


def _grams_of(gram: Array, rows: slice | Array) -> Array:
    """Return the Gram matrices of some rows, given as a slice or a mask. One matrix serves all rows."""
    if gram.ndim == 2:
        return gram
    return gram[rows, ...] if isinstance(rows, slice) else gram[rows]


def _times_grams(codes: Array, gram: Array) -> Array:
    return codes @ gram if gram.ndim == 2 else (codes[:, None, :] @ gram)[:, 0, :]


def _guessed_support(gram: Array, cross: Array) -> Array:
    """Return which entries of the codes are positive after some sweeps in float32."""
    xp = namespace(cross)
    start = xp.zeros(cross.shape[::-1], dtype=xp.float32, device=cross.device)
    quadratic = Quadratic(gram / xp.max(backend.diagonal(gram)), cross.T)
    return backend.copy(sweep(start, quadratic, GUESS_SWEEPS).T > 0)


def _pivoted(gram: Array, cross: Array, is_free: Array, pivots: int = 0) -> Array:
    """Solve on the guessed supports. Rows where that is no minimum swap their wrong entries, and are solved again."""
    if pivots >= MAX_PIVOTS:
        return _lawson_hanson(gram, cross)
    xp = namespace(cross)
    codes = _on_supports(gram, cross, is_free)
    slopes = _times_grams(codes, gram) - cross
    is_wrong = xp.where(is_free, codes < 0, slopes < -FLAT_SLOPE)
    unsolved = xp.any(is_wrong, axis=1)
    if xp.any(unsolved):
        swapped = is_free[unsolved] ^ is_wrong[unsolved]
        codes[unsolved] = _pivoted(_grams_of(gram, unsolved), cross[unsolved], swapped, pivots + 1)
    return codes


def _lawson_hanson(gram: Array, cross: Array) -> Array:
    """Solve a few rows one by one on the host, by a method that is slow but can't cycle."""
    from scipy.optimize import nnls

    count, rank = cross.shape
    factors = np.broadcast_to(np.linalg.cholesky(backend.to_host(gram)), (count, rank, rank))
    codes = [
        nnls(lower.T, np.linalg.solve(lower, target), maxiter=LAWSON_HANSON_STEPS * rank)[0]
        for lower, target in zip(factors, backend.to_host(cross), strict=True)
    ]
    return backend.beside(np.array(codes), cross)


def _on_supports(gram: Array, cross: Array, is_free: Array) -> Array:
    """Return the unconstrained minimisers over each row's free entries, with 0 at the others.

    The rows are sorted by their number of free entries, so that systems of one size are solved together.
    """
    xp = namespace(cross)
    rank = cross.shape[1]
    sizes = xp.count_nonzero(is_free, axis=1)
    order = xp.argsort(sizes)
    is_free = xp.take(is_free, order, axis=0)
    rows, columns = xp.nonzero(is_free)
    targets = xp.take(cross, order, axis=0)[is_free]
    gram_rows = columns if gram.ndim == 2 else columns + rank * xp.take(order, rows)
    flat_gram = xp.reshape(gram, (-1,))

    solutions = xp.empty_like(targets)
    first = 0
    for size, count in enumerate(np.bincount(backend.to_host(sizes)).tolist()):
        if size == 0:
            continue
        for block in cache_blocks(count, 2 * size**2, like=cross):
            entries = slice(first + block.start * size, first + block.stop * size)
            starts = xp.reshape(gram_rows[entries], (-1, size, 1)) * rank
            places = xp.reshape(starts + xp.reshape(columns[entries], (-1, 1, size)), (-1,))
            systems = xp.reshape(xp.take(flat_gram, places), (-1, size, size))
            solved = xp.linalg.solve(systems, xp.reshape(targets[entries], (-1, size, 1)))
            solutions[entries] = xp.reshape(solved, (-1,))
        first += count * size

    codes = xp.zeros_like(cross)
    codes[is_free] = solutions
    return xp.take(codes, xp.argsort(order), axis=0)
