"""Factorization under the Kullback–Leibler divergence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array, is_sparse
from nmfcli.solvers import nnls
from nmfcli.solvers.hals import Momentum
from nmfcli.solvers.multiplicative import added, floored
from nmfcli.solvers.objective import Loss, refuse
from nmfcli.solvers.problem import Iterate, Problem, inner
from nmfcli.solvers.starts import start

BLOCK_ENTRIES = 2**18
# Stands in for the zeros of X, so that x·log(x/y) needs no special case.
TINY = 1e-18
NEWTON_STEPS = 50  # at most; it takes two or three


class Ratio:
    """Products with R = X / HᵀW. Dense X goes through the cache in blocks; sparse X touches its entries only."""

    def __init__(self, problem: Problem) -> None:
        X = problem.X.copy()
        self._sparse, self._X = is_sparse(X), X
        if self._sparse:
            np.maximum(X.data, TINY, out=X.data)
            self._ratio, self._rows = X.copy(), np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        else:
            np.maximum(X, TINY, out=X)
            self._step = max(128, BLOCK_ENTRIES // X.shape[1])
            self._buffer = np.empty_like(X[: self._step])
        self.sums: Array = np.asarray(X.sum(axis=1, dtype=np.float64))
        self._total = float(self.sums.sum())

    def _blocks(self, W: Array, H: Array) -> Iterator[tuple[slice, Array]]:
        for first in range(0, H.shape[1], self._step):
            rows = slice(first, first + self._step)
            X = self._X[rows]
            block = np.matmul(H[:, rows].T, W, out=self._buffer[: len(X)])
            yield rows, np.divide(X, block, out=block)

    def _fill_sparse(self, W: Array, H: Array) -> None:
        X, Wt, Ht = self._X, np.ascontiguousarray(W.T), np.ascontiguousarray(H.T)
        for first in range(0, X.nnz, 2**12):
            some = slice(first, first + 2**12)
            fitted = np.einsum("ij,ij->i", Ht.take(self._rows[some], 0), Wt.take(X.indices[some], 0))
            np.divide(X.data[some], fitted, out=self._ratio.data[some])

    def for_basis(self, W: Array, H: Array) -> tuple[Array, float]:
        """HR, and the divergence at (W, H)."""
        if self._sparse:
            self._fill_sparse(W, H)
            product = np.ascontiguousarray(H @ self._ratio)
            logs = float((self._X.data * np.log(self._ratio.data)).sum(dtype=np.float64))
        else:
            product, logs = np.zeros_like(W), 0.0
            for rows, block in self._blocks(W, H):
                product += H[:, rows] @ block
                logs += inner(self._X[rows], np.log(block, out=block))
        fitted = float(W.sum(axis=1).astype(np.float64) @ H.sum(axis=1))
        return product, max(logs - self._total + fitted, 0.0)

    def for_codes(self, W: Array, H: Array) -> Array:
        """WRᵀ."""
        if self._sparse:
            self._fill_sparse(W, H)
            return np.ascontiguousarray((self._ratio @ W.T).T)
        product = np.empty_like(H)
        for rows, block in self._blocks(W, H):
            product[:, rows] = (block @ W.T).T
        return product


@dataclass(frozen=True)
class KullbackLeibler(Loss):
    """KL(X ‖ HᵀW) plus penalties on H, with each row of W summing to 1.

    Under that constraint an L1 term only shrinks H. So `sparsity` weighs the sum of the coefficients that a basis of
    unit length would have (Le Roux, Weninger and Hershey 2015): √features·Σ_k ‖row k of W‖·Σ(row k of H).
    """

    sparsity: float = 0

    scaled_by = "sum"
    encode = staticmethod(nnls.kullback_leibler)

    def multiplicative(self, factors: tuple[Array, Array] | None = None) -> Iterator[Iterate]:
        return _steps(self, factors, extrapolate=False)

    def extrapolated(self) -> Iterator[Iterate]:
        """The solver `emu`."""
        return _steps(self, None, extrapolate=True)

    def prices(self, W: Array) -> Array:
        """Rank × 1: what the sparsity term charges for a unit of each component."""
        return np.asarray(self.sparsity * np.sqrt(W.shape[1] * np.vecdot(W, W))[:, None])

    def basis_step(self, W: Array, H: Array, p: Array) -> Array:
        """Each row minimises −Σ p·log w + c·‖w‖²/2 among those that sum to 1, where c bounds the sparsity term.

        Its entries are the roots of c·w² + λ·w − p, and Newton's method finds the λ that makes them sum to 1.
        """
        if self.sparsity:
            squares = np.vecdot(W, W)[:, None]
            c = self.prices(W) * H.sum(axis=1, keepdims=True) / squares
            size = p.sum(axis=1, keepdims=True) + c * squares + 1e-30
            p, c = p / size, c / size
            wide, lam = 4 * c * p, p.sum(axis=1, keepdims=True) - c * squares
            for _ in range(NEWTON_STEPS):
                root = np.sqrt(lam * lam + wide) + 1e-30
                w = 2 * p / (root + np.abs(lam)) + np.maximum(-lam, 0) / (c + 1e-30)
                if np.abs(excess := w.sum(axis=1, keepdims=True) - 1).max() < 100 * np.finfo(w.dtype).eps:
                    break
                lam = lam + excess / ((w / root).sum(axis=1, keepdims=True) + 1e-30)
            p = w
        return _sum_to_one(p)

    def code_step(self, W: Array, H: Array, p: Array, cap: Array) -> Array:
        """Each entry's minimiser under the penalties' bounds: the positive root of a·h² + b·h − p.

        With a penalty that is unbounded below, no entry may pass `cap`.
        """
        a, b = added(0, 1 + self.prices(W) if self.sparsity else 1, (penalty.slope(H) for penalty in self.on_codes))
        capped = any(penalty.unbounded for penalty in self.on_codes)
        if not np.any(a) and not capped:
            return floored(p / b)
        root = np.sqrt(b * b + 4 * a * p)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            new = np.where(np.greater(b, 0), 2 * p / (b + root), (root - b) / (2 * a))
        return floored(np.fmin(new, cap) if capped else new)


def _sum_to_one(W: Array) -> Array:
    W /= W.sum(axis=1, keepdims=True) + 1e-30
    return floored(W)


def _steps(objective: KullbackLeibler, factors: tuple[Array, Array] | None, extrapolate: bool) -> Iterator[Iterate]:
    """Lee and Seung's step for W, which with its scaling minimises their bound among rows that sum to 1.

    With `extrapolate`, each factor goes on along its last change, in proportion, so that it stays positive.
    A step that raises the objective is thrown away.
    """
    problem, penalties = objective.problem, objective.on_codes
    refuse("the KL loss, whose basis sums to 1,", [*objective.on_basis, *objective.on_both])
    ratio = Ratio(problem)
    W, H = factors or start(problem, fitted=False)
    H = H * W.sum(axis=1, keepdims=True)
    W, cap = _sum_to_one(W.copy()), ratio.sums.astype(W.dtype)
    H = floored(H * (cap / np.maximum(H.sum(axis=0), 1e-30)))
    momentum, best = Momentum(), Iterate(W, H, (np.inf,))
    product, stepped_W, stepped_H = ratio.for_basis(W, H)[0], W, H
    while True:
        size = momentum.size if extrapolate else 0
        old_W, old_H = stepped_W, stepped_H
        W = stepped_W = objective.basis_step(best.basis, best.coefficients, best.basis * product)
        if size:
            W = _sum_to_one(_onward(stepped_W, old_W, size))
        H = best.coefficients
        H = stepped_H = objective.code_step(W, H, H * ratio.for_codes(W, H), cap)
        if size:
            H = floored(_onward(stepped_H, old_H, size))
        trial, loss = ratio.for_basis(W, H)
        terms = (loss, *(penalty.value(H) for penalty in penalties))
        terms += (inner(objective.prices(W).T, H.sum(axis=1)),) if objective.sparsity else ()
        success = not size or sum(terms) <= sum(best.terms)
        momentum.record(success)
        if success:
            best, product = Iterate(W, H, terms), trial
        yield best


def _onward(new: Array, old: Array, size: float) -> Array:
    return np.asarray(new * np.exp(size * np.log(new / old).clip(-1, 1)))
