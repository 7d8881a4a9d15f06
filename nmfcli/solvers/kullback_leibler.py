"""Factorization under the Kullback–Leibler divergence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array, Matrix, is_sparse, stored_values
from nmfcli.core.blocks import by_blocks
from nmfcli.solvers.entries import fitted_at, like, rows_of
from nmfcli.solvers.extrapolation import Onward, Pace, descend
from nmfcli.solvers.multiplicative import added, floored
from nmfcli.solvers.objective import Loss, refuse
from nmfcli.solvers.opening import from_least_squares
from nmfcli.solvers.problem import Iterate, Problem, inner
from nmfcli.solvers.starts import start

BLOCK_ENTRIES = 2**18
# Stands in for the zeros of X, so that x·log(x/y) needs no special case.
TINY = 1e-18
PACE = Pace(0.85, 1.01, 1.2)
NEWTON_STEPS = 50  # at most; it takes two or three


class Ratio:
    """Products with R = X / HᵀW. Dense X goes through the cache in blocks; sparse X touches its entries only.

    Under weights w, R is that of w∘X + (1 − w)∘HᵀW, and the divergence is the weighted one.
    """

    def __init__(self, problem: Problem) -> None:
        X = by_blocks(lambda rows: like(rows, np.maximum(stored_values(rows), TINY)), problem.X)
        self._sparse, self._X, values, weights = is_sparse(X), X, stored_values(X), problem.weights
        self._weights, self._weighted = weights, values if weights is None else values * weights
        self._lacking = None if weights is None else 1 - weights
        if self._sparse:
            self._rows = rows_of(X)
        else:
            self._step = max(128, BLOCK_ENTRIES // X.shape[1])
            self._buffers = np.empty((2, *X[: self._step].shape), X.dtype)
        self.sums: Array = np.asarray(X.sum(axis=1, dtype=np.float64))
        self._total = float(self.sums.sum() if weights is None else self._weighted.sum(dtype=np.float64))

    def _blocks(self, W: Array, H: Array, measured: bool = False) -> Iterator[tuple[slice, Matrix, float]]:
        """Rows, their part of R and, if `measured`, their part of Σ w·x·log(x/y) − Σ (1 − w)·y."""
        for first in [0] if self._sparse else range(0, H.shape[1], self._step):
            if self._sparse:
                rows, X, fitted = slice(None), self._X.data, fitted_at(self._X, W, H, self._rows)
                spare = np.empty_like(fitted)
            else:
                X = self._X[rows := slice(first, first + self._step)]
                fitted, spare = self._buffers[:, : len(X)]
                np.matmul(H[:, rows].T, W, out=fitted)
            lacking = None if self._lacking is None else self._lacking[rows]
            part = -_sum(lacking, fitted) if measured and lacking is not None else 0.0
            ratio = np.divide(X, fitted, out=fitted)
            if measured:
                part += _sum(self._weighted[rows], np.log(ratio, out=spare))
            if self._weights is not None:
                ratio *= self._weights[rows]
                ratio += lacking
            yield rows, like(self._X, ratio) if self._sparse else ratio, part

    def for_basis(self, W: Array, H: Array) -> tuple[Array, float]:
        """HR, and the divergence at (W, H)."""
        product, logs = np.zeros_like(W), 0.0
        for rows, ratio, part in self._blocks(W, H, measured=True):
            product += H[:, rows] @ ratio
            logs += part
        fitted = float(W.sum(axis=1).astype(np.float64) @ H.sum(axis=1))
        return product, max(logs - self._total + fitted, 0.0)

    def for_codes(self, W: Array, H: Array) -> Array:
        """WRᵀ."""
        product = np.empty_like(H)
        for rows, ratio, _ in self._blocks(W, H):
            product[:, rows] = (ratio @ W.T).T
        return product


def _sum(left: Array, right: Array) -> float:
    return inner(left, right) if left.ndim == 2 else float((left * right).sum(dtype=np.float64))


@dataclass(frozen=True)
class KullbackLeibler(Loss):
    """KL(X ‖ HᵀW) plus penalties on H, with each row of W summing to 1.

    Under that constraint an L1 term only shrinks H. So `sparsity` weighs the sum of the coefficients that a basis of
    unit length would have (Le Roux, Weninger and Hershey 2015): √features·Σ_k ‖row k of W‖·Σ(row k of H).
    """

    sparsity: float = 0

    scaled_by = "sum"

    def multiplicative(self, factors: tuple[Array, Array] | None = None) -> Iterator[Iterate]:
        return _steps(self, factors, extrapolate=False)

    def extrapolated(self) -> Iterator[Iterate]:
        """The solver `emu`."""
        return _steps(self, from_least_squares(self.problem), extrapolate=True)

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
        return sum_to_one(p)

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


def sum_to_one(W: Array) -> Array:
    W /= W.sum(axis=1, keepdims=True) + 1e-30
    return floored(W)


def _steps(objective: KullbackLeibler, factors: tuple[Array, Array] | None, extrapolate: bool) -> Iterator[Iterate]:
    """Lee and Seung's step for W, which with its scaling minimises their bound among rows that sum to 1."""
    problem, penalties = objective.problem, objective.on_codes
    refuse("the KL loss, whose basis sums to 1,", [*objective.on_basis, *objective.on_both])
    ratio, capped = Ratio(problem), any(penalty.unbounded for penalty in penalties)
    W, H = factors or start(problem, fitted=False)
    H = H * W.sum(axis=1, keepdims=True)
    W, cap = sum_to_one(W.copy()), ratio.sums.astype(W.dtype)
    H = floored(H * (cap / np.maximum(H.sum(axis=0), 1e-30)))

    def step(last: Iterate, onward: Onward) -> Iterate:
        (W, H), (product,) = last[:2], last.kept
        W = onward("W", objective.basis_step(W, H, W * product))
        W = sum_to_one(W) if onward.size else W
        H = onward("H", objective.code_step(W, H, H * ratio.for_codes(W, H), cap))
        H = floored(np.minimum(H, cap)) if onward.size and capped else H
        product, loss = ratio.for_basis(W, H)
        terms = (loss, *(penalty.value(H) for penalty in penalties))
        terms += (inner(objective.prices(W).T, H.sum(axis=1)),) if objective.sparsity else ()
        return Iterate(W, H, terms, kept=(product,))

    yield from descend(step, Iterate(W, H, (), kept=ratio.for_basis(W, H)[:1]), extrapolate, PACE)
