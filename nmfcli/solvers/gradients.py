"""A divergence's value and its gradients in W and in H, under the problem's weights."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, at_least, inner, namespace, row_sums
from nmfcli.solvers.epsilons import ALMOST_ZERO
from nmfcli.solvers.losses import KL, Divergence
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.problem import Problem


class Gradients(Protocol):
    """Each gradient is given as non-negative (pull, push), and equals push − pull."""

    def for_basis(self, W: Array, H: Array) -> tuple[Array, Array, Scalar]:
        """Return the gradient in W, and the divergence, which costs little more."""

    def for_codes(self, W: Array, H: Array) -> tuple[Array, Array]:
        """Return the gradient in H."""


def gradients_of(problem: Problem, loss: Divergence) -> Gradients:
    return KLGradients(problem) if loss == KL else BetaGradients(problem, loss)


class _Block(NamedTuple):
    """Some rows of X, with the arrays that every step needs of them under the weights w."""

    rows: slice
    X: DataMatrix
    weighted: Array  # w∘X
    weights: Array | None  # w
    lacking: Array | None  # 1 − w


def _blocks_of(X: DataMatrix, weights: Array | None, arrays: int, min_rows: int) -> Iterator[_Block]:
    """Yield X in the blocks that `DataMatrix.blocks` cuts, each with its part of the weights."""
    for rows, entries in X.blocks(arrays, min_rows):
        part = X.rows(rows)
        if weights is None:
            yield _Block(rows, part, weighted=part.values, weights=None, lacking=None)
        else:
            block_weights = weights[entries, ...]
            yield _Block(rows, part, block_weights * part.values, block_weights, lacking=1 - block_weights)


class KLGradients:
    """The gradients of KL. They need HᵀW only at X's entries, so sparse data costs little.

    Under weights w they are those for the data w∘X + (1 − w)∘HᵀW, whose divergence bounds the weighted one.
    """

    ARRAYS = 2  # of a block's size, at once
    MIN_ROWS = 128  # each block reads all of W

    def __init__(self, problem: Problem) -> None:
        # The divergence takes the logarithm of X over the fit, so X's zeros are raised a little.
        X = problem.matrix.mapped(lambda part: at_least(part.values, ALMOST_ZERO))
        self._blocks = list(_blocks_of(X, problem.weights, self.ARRAYS, self.MIN_ROWS))
        self._data_sum = sum(backend.total(block.weighted) for block in self._blocks)  # Σ w∘X, a constant term

    def for_basis(self, W: Array, H: Array) -> tuple[Array, Array, Scalar]:
        xp = namespace(W)
        pull = xp.zeros_like(W)
        push = row_sums(H)
        divergence = backend.total(backend.to_wide_dtype(row_sums(W)) * backend.to_wide_dtype(push)) - self._data_sum
        for block in self._blocks:
            codes = H[:, block.rows]
            fitted = block.X.fitted(W, codes)
            if block.lacking is not None:
                divergence = divergence - _sum_of_products(block.lacking, fitted)
            ratio = backend.call_into(fitted, xp.divide, block.X.values, fitted)
            divergence = divergence + _sum_of_products(block.weighted, xp.log(ratio))
            pull += _filled_ratio(block, ratio).mix(codes)
        return pull, push, at_least(divergence, 0.0)

    def for_codes(self, W: Array, H: Array) -> tuple[Array, Array]:
        xp = namespace(W)
        pull = xp.empty_like(H)
        for block in self._blocks:
            fitted = block.X.fitted(W, H[:, block.rows])
            ratio = backend.call_into(fitted, xp.divide, block.X.values, fitted)
            pull[:, block.rows] = _filled_ratio(block, ratio).project(W)
        return pull, row_sums(W)


def _filled_ratio(block: _Block, ratio: Array) -> DataMatrix:
    """Return w∘ratio + 1 − w, the filled-in data over the fit. `ratio`, which is X over the fit, is overwritten."""
    if block.weights is not None:
        ratio *= block.weights
        ratio += block.lacking
    return block.X.with_values(ratio)


def _sum_of_products(left: Array, right: Array) -> Scalar:
    """Return `inner`, but with a sparse matrix's one long row of entries summed in float64."""
    return inner(left, right) if left.ndim == 2 else backend.total(left * right)


class BetaGradients:
    """The gradients of any other β-divergence. They need all of HᵀW, so X is made dense, a block at a time."""

    ARRAYS = 8
    MIN_ROWS = 32

    def __init__(self, problem: Problem, loss: Divergence) -> None:
        self._problem = problem
        self._loss = loss

    def _blocks(self, W: Array, H: Array) -> Iterator[tuple[slice, Array, Array, Array | None]]:
        """Yield each block's samples, with its data, its fit and its weights as dense arrays."""
        problem = self._problem
        for rows, X, weights in problem.matrix.dense_blocks(problem.weights, self.ARRAYS, self.MIN_ROWS):
            fitted = H[:, rows].T @ W
            fitted += ALMOST_ZERO
            yield rows, X, fitted, weights

    def for_basis(self, W: Array, H: Array) -> tuple[Array, Array, Scalar]:
        xp = namespace(W)
        pull = xp.zeros_like(W)
        push = xp.zeros_like(W)
        ones = xp.ones_like(W[0, :])
        divergence = 0.0
        for rows, X, fitted, weights in self._blocks(W, H):
            entry_pull, entry_push = self._loss.split(X, fitted, weights)
            pull += H[:, rows] @ entry_pull
            push += H[:, rows] @ entry_push
            entry_weights = ones if weights is None else weights
            divergence = divergence + inner(self._loss.value(X, fitted), entry_weights)
        return pull, push, at_least(divergence, 0.0)

    def for_codes(self, W: Array, H: Array) -> tuple[Array, Array]:
        xp = namespace(W)
        pull = xp.empty_like(H)
        push = xp.empty_like(H)
        for rows, X, fitted, weights in self._blocks(W, H):
            entry_pull, entry_push = self._loss.split(X, fitted, weights)
            pull[:, rows] = (entry_pull @ W.T).T
            push[:, rows] = (entry_push @ W.T).T
        return pull, push
