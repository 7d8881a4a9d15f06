"""Codes that minimise a loss over non-negative values, with the basis fixed. Rows never affect each other."""

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense
from nmfcli.solvers.sweeps import sweep

GUESS_SWEEPS, PIVOTS = 30, 12
BLOCK_ENTRIES = 2**18
KL_ITERATIONS = 100
ROBUST_ROUNDS = 10


def solve_gram(gram: Array, cross: Array) -> Array:
    """For each row b of `cross`, the exact h ≥ 0 that minimises hᵀGh − 2bᵀh.

    Sweeps guess which entries are positive, and block principal pivoting (Júdice and Pires 1994) corrects the guess.
    """
    size = len(gram)
    # The ridge makes the systems solvable when basis rows repeat or are zero.
    gram = gram + np.eye(size) * (1e-10 * np.trace(gram) / size or 1)
    lengths = np.sqrt(gram.diagonal())
    gram, codes = gram / np.outer(lengths, lengths), cross / lengths
    for first in range(0, len(codes), step := max(1, BLOCK_ENTRIES // size)):
        block = codes[first : first + step]
        peaks = np.maximum(np.abs(block).max(axis=1, keepdims=True), 1e-300)
        block[:] = _pivoted(gram, block / peaks) * (peaks / lengths)
    return np.asarray(codes)


def _pivoted(gram: Array, cross: Array) -> Array:
    guess = np.zeros(cross.shape[::-1], np.float32)
    sweep(guess, gram, cross.T, GUESS_SWEEPS)
    codes, todo, free = np.zeros_like(cross), np.arange(len(cross)), guess.T > 0
    for _ in range(PIVOTS):
        codes[todo] = found = _on_supports(gram, cross[todo], free)
        wrong = np.where(free, found < 0, found @ gram - cross[todo] < -1e-13)
        left = wrong.any(axis=1)
        todo, free = todo[left], (free ^ wrong)[left]
        if not len(todo):
            return codes
    from scipy.optimize import nnls  # pivoting in blocks can cycle, and Lawson and Hanson's method can't

    lower = np.linalg.cholesky(gram)
    codes[todo] = [nnls(lower.T, row, maxiter=50 * len(gram))[0] for row in np.linalg.solve(lower, cross[todo].T).T]
    return codes


def _on_supports(gram: Array, cross: Array, free: Array) -> Array:
    """The unconstrained minimisers over each row's `free` entries."""
    codes, sizes = np.zeros_like(cross), free.sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        for rows in np.array_split(alike, -(-len(alike) * size**2 // BLOCK_ENTRIES)):
            places = np.nonzero(free[rows])[1].reshape(-1, size)
            systems = gram.take(places[:, :, None] * len(gram) + places[:, None, :])
            codes[rows[:, None], places] = np.linalg.solve(systems, cross[rows[:, None], places, None])[..., 0]
    return codes


def least_squares(X: Matrix, basis: Array) -> Array:
    basis = basis.astype(np.float64)
    return solve_gram(basis @ basis.T, np.asarray(X @ basis.T))


def weighted(X: Array, weights: Array, basis: Array) -> Array:
    """Least squares with a weight for each entry of dense X. A sample's cost grows with its weights below 1."""
    gram, cross, codes = basis @ basis.T, (X * weights) @ basis.T, np.empty((len(X), len(basis)))
    whole, ridge = (weights == 1).all(axis=1), 1e-10 * np.diag(gram.diagonal())  # well above a difference's rounding
    codes[whole] = solve_gram(gram, cross[whole])
    for i in np.flatnonzero(~whole):
        if 2 * len(lacking := np.flatnonzero(weights[i] < 1)) < X.shape[1]:
            part = basis[:, lacking] * np.sqrt(1 - weights[i, lacking])
            own = gram - part @ part.T
        else:
            part = basis * np.sqrt(weights[i])
            own = part @ part.T
        codes[i] = solve_gram(own + ridge, cross[i : i + 1])[0]
    return codes


def kullback_leibler(X: Matrix, basis: Array) -> Array:
    """Multiplicative steps from the least-squares code, on each sample's non-zero features."""
    basis = basis.astype(np.float64)
    columns, sums = np.ascontiguousarray(basis.T), np.maximum(basis.sum(axis=1), 1e-300)
    codes = least_squares(X, basis)
    codes += 0.1 * codes.mean(axis=1, keepdims=True)
    if isinstance(X, np.ndarray):
        for first in range(0, len(X), 64):
            _kl_steps(codes[first : first + 64], X[first : first + 64].astype(np.float64), columns, sums)
    else:
        for i in range(X.shape[0]):
            row = slice(X.indptr[i], X.indptr[i + 1])
            _kl_steps(codes[i : i + 1], X.data[None, row], columns[X.indices[row]], sums)
    return codes


def _kl_steps(codes: Array, X: Array, columns: Array, sums: Array) -> None:
    least = 1e-30 * X.max(axis=1, keepdims=True, initial=0) + 1e-300
    for _ in range(KL_ITERATIONS):
        ratio = codes @ columns.T
        ratio += least
        codes *= np.divide(X, ratio, out=ratio) @ columns / sums


def robust(X: Matrix, basis: Array, shape: tuple[int, int] | None) -> Array:
    """Least squares reweighted feature by feature with 1/(1 + e/median e), e being the squared residual,
    averaged over 3 × 3 pixels in an image. What the basis cannot explain, such as an occlusion, drops out."""
    from scipy.ndimage import uniform_filter

    basis = basis.astype(np.float64)
    codes = least_squares(X, basis)
    for i in range(len(codes)):
        sample = dense(X[i : i + 1]).ravel().astype(np.float64)
        length = np.abs(sample).max()
        if length == 0:
            continue
        sample, code = sample / length, codes[i] / length
        for _ in range(ROBUST_ROUNDS):
            error = (sample - code @ basis) ** 2
            if shape:
                error = np.maximum(uniform_filter(error.reshape(shape), 3).ravel(), 0)
            # Where most pixels are an exactly black background the median is 0, and all else would drop out.
            typical = max(float(np.median(error)), 0.01 * float(error.mean()), 1e-12)
            root = (1 + error / typical) ** -0.5
            weighted = basis * root
            code = solve_gram(weighted @ weighted.T, (weighted @ (sample * root))[None])[0]
        codes[i] = code * length
    return codes
