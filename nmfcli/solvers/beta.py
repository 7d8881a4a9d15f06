"""The β-divergences (Févotte and Idier 2011), with a weight for each entry and any penalty."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nmfcli.core.arrays import Array, dense, is_sparse
from nmfcli.solvers.entries import like
from nmfcli.solvers.extrapolation import STEADY, Onward, descend
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.kullback_leibler import BLOCK_ENTRIES, TINY, Ratio
from nmfcli.solvers.multiplicative import added, floored
from nmfcli.solvers.opening import from_least_squares
from nmfcli.solvers.problem import Iterate, Problem, inner
from nmfcli.solvers.starts import start


def exponent(beta: float) -> float:
    """Of the multiplicative ratio, which makes the rule monotone."""
    return 1 / (2 - beta) if beta < 1 else 1 / (beta - 1) if beta > 2 else 1.0


def parts(X: Array, Y: Array, beta: float, weights: Array | None) -> tuple[Array, Array]:
    """X∘Y^(β−2) and Y^(β−1): the negative and the positive part of the divergence's gradient in Y."""
    push = 1 / Y if beta == 0 else Y ** Y.dtype.type(beta - 1)
    push = push if weights is None else push * weights
    return X / Y * push, push


def _divergence(X: Array, Y: Array, beta: float) -> Array:
    if beta == 0:
        ratio = X / Y
        return np.asarray(ratio - 1 - np.log(ratio))
    power = Y ** Y.dtype.type(beta - 1)
    return np.asarray((X ** X.dtype.type(beta) + ((beta - 1) * Y - beta * X) * power) / (beta * (beta - 1)))


@dataclass(frozen=True)
class Passes:
    """Half the gradient's parts, and the loss. X is dense for a block of rows at a time, and under KL not at all.

    The loss is scaled to equal the squared error near a fit of typical entries, so that a penalty's weight means what
    it means under least squares.
    """

    problem: Problem
    beta: float

    @cached_property
    def _unit(self) -> float:
        return float(self.problem.X.shape[1] ** (self.beta / 2 - 1))

    @cached_property
    def _ratio(self) -> Ratio:
        return Ratio(self.problem)

    def _blocks(self, W: Array, H: Array) -> Iterator[tuple[slice, Array, Array, Array | None]]:
        X, weights = self.problem.X, self.problem.weights
        lacking = None if weights is None else like(X, 1 - weights) if is_sparse(X) else None
        step = max(32, BLOCK_ENTRIES // 4 // X.shape[1])  # a block has several temporaries
        for rows in (slice(first, first + step) for first in range(0, X.shape[0], step)):
            own = 1 - dense(lacking[rows]) if lacking is not None else None if weights is None else weights[rows]
            yield rows, dense(X[rows]), H[:, rows].T @ W + np.float32(TINY), own

    def for_basis(self, W: Array, H: Array) -> tuple[Array, Array, float]:
        if self.beta == 1:
            (pull, loss), push = self._ratio.for_basis(W, H), H.sum(axis=1, keepdims=True)
        else:
            pull, push, loss = np.zeros_like(W), np.zeros_like(W), 0.0
            for rows, X, Y, weights in self._blocks(W, H):
                down, up = parts(X, Y, self.beta, weights)
                pull, push, losses = pull + H[:, rows] @ down, push + H[:, rows] @ up, _divergence(X, Y, self.beta)
                loss += inner(losses, np.ones(X.shape[1], X.dtype) if weights is None else weights)
        return self._unit * pull, self._unit * push, 2 * self._unit * max(loss, 0)

    def for_codes(self, W: Array, H: Array) -> tuple[Array, Array]:
        if self.beta == 1:
            return self._unit * self._ratio.for_codes(W, H), self._unit * W.sum(axis=1, keepdims=True)
        both = [[part @ W.T for part in parts(X, Y, self.beta, weights)] for _, X, Y, weights in self._blocks(W, H)]
        pull, push = (self._unit * np.concatenate(own).T for own in zip(*both, strict=True))
        return pull, push


def beta_divergence(penalised: Frobenius, beta: float, extrapolate: bool) -> Iterator[Iterate]:
    """The multiplicative rule for the β-divergence with the penalties of `penalised`.

    An extrapolated step goes without the exponent.
    """
    problem, joint, passes = penalised.problem, penalised.on_both, Passes(penalised.problem, beta)

    def step(last: Iterate, onward: Onward) -> Iterate:
        (W, H), power = last[:2], 1 if onward.size and beta < 2 else exponent(beta)
        own = [*(p.split_basis(W, H) for p in joint), *(p.split(W) for p in penalised.on_basis)]
        pull, push = added(last.kept[0], last.kept[1], own)
        if penalised.unit:  # the gradient along the sphere (Le Roux, Weninger and Hershey 2015)
            pull, push = pull + W * np.vecdot(W, push + 0 * W)[:, None], push + W * np.vecdot(W, pull)[:, None]
        W = onward("W", _unit(floored(W * (pull / (push + 1e-30)) ** power), penalised.unit))
        W = _unit(W, penalised.unit and bool(onward.size))
        gram = W @ W.T
        own = [*(p.split_codes(H, gram) for p in joint), *(p.split(H) for p in penalised.on_codes)]
        pull, push = added(*passes.for_codes(W, H), own)
        H = onward("H", floored(np.ascontiguousarray(H * (pull / (push + 1e-30)) ** power)))
        pull, push, loss = passes.for_basis(W, H)
        terms = (loss, *penalised.penalties(W, H, problem.project(W) if joint else H, gram))
        return Iterate(W, H, terms, kept=(pull, push))

    # Below 1, quiet entries count for so much that least squares leads to worse minima.
    opened = extrapolate and beta >= 1 and penalised.plain and not penalised.unit
    W, H = map(floored, from_least_squares(problem, beta) if opened else start(problem))
    return descend(step, Iterate(W, H, (), kept=passes.for_basis(W, H)[:2]), extrapolate, STEADY)


def _unit(W: Array, wanted: bool) -> Array:
    return floored(W / np.sqrt(np.vecdot(W, W))[:, None]) if wanted else W
