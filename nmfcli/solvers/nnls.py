"""Non-negative least squares for many samples at once, with the basis fixed. Rows never affect each other."""

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.solvers.sweeps import sweep

GUESS_SWEEPS, PIVOTS = 30, 12
BLOCK_ENTRIES = 2**18


def solve_gram(gram: Array, cross: Array, guess: Array | None = None) -> Array:
    """For each row b of `cross`, the exact h ≥ 0 that minimises hᵀGh − 2bᵀh. With a `guess`, each row may have its G,
    which is then overwritten.

    Sweeps guess which entries are positive, and block principal pivoting (Júdice and Pires 1994) corrects the guess.
    """
    size, codes = cross.shape[1], np.empty(cross.shape)
    # The ridge makes the systems solvable when basis rows repeat or are zero.
    diagonal = np.einsum("...ii->...i", gram := gram.astype(np.float64, copy=gram.ndim == 2))
    diagonal += 1e-10 * diagonal.mean(axis=-1, keepdims=True) + 1e-300
    for first in range(0, len(codes), step := max(1, BLOCK_ENTRIES // size)):
        rows = slice(first, first + step)
        peaks = np.maximum(np.abs(cross[rows]).max(axis=1, keepdims=True), 1e-300, dtype=np.float64)
        targets = cross[rows] / peaks
        free = _guessed(gram, targets) if guess is None else guess[rows] > 0
        codes[rows] = _pivoted(gram if gram.ndim == 2 else gram[rows], targets, free) * peaks
    return codes


def _guessed(gram: Array, cross: Array) -> Array:
    guess, unit = np.zeros(cross.shape[::-1], np.float32), gram.diagonal().max()
    sweep(guess, gram / unit, cross.T, GUESS_SWEEPS)
    return guess.T > 0


def _pivoted(gram: Array, cross: Array, free: Array) -> Array:
    codes, todo = np.zeros_like(cross), np.arange(len(cross))
    for _ in range(PIVOTS):
        codes[todo] = found = _on_supports(gram, cross[todo], free)
        slopes = (found @ gram if gram.ndim == 2 else (found[:, None] @ gram)[:, 0]) - cross[todo]
        wrong = np.where(free, found < 0, slopes < -1e-13)
        left = wrong.any(axis=1)
        todo, free, gram = todo[left], (free ^ wrong)[left], gram if gram.ndim == 2 else gram[left]
        if not len(todo):
            return codes
    from scipy.optimize import nnls  # pivoting in blocks can cycle, and Lawson and Hanson's method can't

    size = cross.shape[1]
    for i, lower in zip(todo, np.broadcast_to(np.linalg.cholesky(gram), (len(todo), size, size)), strict=True):
        codes[i] = nnls(lower.T, np.linalg.solve(lower, cross[i]), maxiter=50 * size)[0]
    return codes


def _on_supports(gram: Array, cross: Array, free: Array) -> Array:
    """The unconstrained minimisers over each row's `free` entries."""
    codes, sizes, width = np.zeros_like(cross), free.sum(axis=1), cross.shape[1]
    for size in np.unique(sizes[sizes > 0]):
        alike, step = np.flatnonzero(sizes == size), max(1, BLOCK_ENTRIES // size**2)
        for rows in (alike[first : first + step, None] for first in range(0, len(alike), step)):
            places = np.nonzero(free[rows[:, 0]])[1].reshape(-1, size)
            starts = (places + (rows * width if gram.ndim == 3 else 0)) * width
            systems = gram.take(starts[:, :, None] + places[:, None, :])
            codes[rows, places] = np.linalg.solve(systems, cross[rows, places, None])[..., 0]
    return codes


def least_squares(X: Matrix, basis: Array) -> Array:
    basis = basis.astype(np.float64)
    return solve_gram(basis @ basis.T, np.asarray(X @ basis.T))


def weighted_grams(weights: Array, basis: Array) -> Array:
    """Samples × rank × rank: the basis' Gram matrix under each row of `weights`, as products over all rows at once."""
    rank, width = basis.shape
    grams, step = np.empty((len(weights), rank, rank), basis.dtype), max(1, 2 * BLOCK_ENTRIES // basis.size)
    for first in range(0, rank, step := min(step, 6)):
        some = slice(first, first + step)
        pairs = (basis[some, None] * basis[first:]).reshape(-1, width)
        grams[:, some, first:] = part = (weights @ pairs.T).reshape(len(weights), -1, rank - first)
        grams[:, first:, some] = part.transpose(0, 2, 1)
    return grams


def weighted(X: Array, weights: Array, basis: Array) -> Array:
    """Least squares with a weight for each entry of dense X."""
    cross = (X * weights) @ basis.T
    guess = solve_gram(basis @ basis.T, cross / np.maximum(weights.mean(axis=1, keepdims=True), 1e-300))
    return solve_gram(weighted_grams(weights, basis), cross, guess)


def reweighted(residual: Array, weights: Array, basis: Array, codes: Array) -> Array:
    """`weighted`, from earlier `codes` and their residual. Float32 serves for the Gram matrices, since their rounding
    then spoils only a small share of the change."""
    unit = np.abs(basis).max() or 1
    grams = weighted_grams(weights.astype(np.float32), (basis / unit).astype(np.float32)).astype(np.float64)
    np.einsum("nii->ni", grams)[:] *= 1 + 2e-6
    return solve_gram(grams, (codes[:, None] @ grams)[:, 0] + (residual * weights) @ (basis.T / unit**2), codes)


def rows_at_once(basis: Array) -> int:
    """For `weighted`, whose Gram matrices take rank² values a row."""
    return int(np.clip(8 * BLOCK_ENTRIES // max(len(basis) ** 2, 4 * basis.shape[1]), 16, 512))
