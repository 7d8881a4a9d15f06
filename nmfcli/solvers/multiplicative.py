"""Multiplicative rules: each entry times the ratio of its gradient's negative and positive parts."""

from collections.abc import Iterable, Iterator

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.penalties import Part, Penalty
from nmfcli.solvers.problem import Iterate
from nmfcli.solvers.starts import start

# An entry at zero could never recover, and a product of three at this floor is still a normal float32.
FLOOR = 1e-12


def floored(F: Array) -> Array:
    return np.asarray(np.maximum(F, np.full(F.shape[-1], FLOOR, F.dtype), out=F))


def update(F: Array, pull: Part, push: Part, penalties: Iterable[Penalty] = ()) -> Array:
    """F ∘ pull / push, after adding each penalty's parts."""
    for penalty in penalties:
        more_pull, more_push = penalty.split(F)
        pull, push = pull + more_pull, push + more_push
    new = F * pull
    new /= push + 1e-30
    return floored(new)


def multiplicative(objective: Frobenius, factors: tuple[Array, Array] | None = None) -> Iterator[Iterate]:
    """Lee and Seung's rule with the objective's penalties. Under `unit`, W is normalised after its step.

    It goes on from `factors`, or else from the problem's start.
    """
    problem, codes = objective.problem, objective.code_scatter
    W, H = factors or start(problem)
    while True:
        pull, push = problem.mix(H), H @ H.T @ W
        if codes:
            code_pull, code_push = codes.split(H)
            pull, push = pull + code_pull @ H.T @ W, push + code_push @ H.T @ W
        if objective.data_scatter:
            data_pull, data_push = objective.data_scatter.signed_parts
            pull, push = pull + W @ data_pull, push + W @ data_push
        W = update(W, pull, push, objective.on_basis)
        if objective.unit:
            W = floored(W / np.sqrt(np.vecdot(W, W))[:, None])
        projected, gram = problem.project(W), W @ W.T
        pull, push = projected, gram @ H
        if codes:
            pull, push = pull + gram @ code_pull, push + gram @ code_push
        H = update(H, pull, push, objective.on_codes)
        yield Iterate(W, H, objective.terms(W, H, projected, gram))
