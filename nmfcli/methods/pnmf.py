"""Projective NMF."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.methods.method import Method
from nmfcli.solvers.extrapolation import Onward, both_ways, descend
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.orthogonal import parts_start
from nmfcli.solvers.problem import Iterate, Problem, inner


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """After each step W gets its best scale, around which the bare rule would swing (Yang and Oja 2010)."""

    def scaled(W: Array) -> Iterate:
        H, gram = problem.project(W), W @ W.T
        size = (inner(H, H) / inner(gram @ H, H)) ** 0.5
        W, H, gram = size * W, size * H, size**2 * gram
        return Iterate(W, H, (squared_error(problem, H, H, gram),), kept=(gram,))

    def step(last: Iterate, onward: Onward) -> Iterate:
        (W, H), mixed = last[:2], problem.mix(last.coefficients)
        new = update(W, 2 * mixed, H @ H.T @ W + last.kept[0] @ mixed)
        return scaled(onward("W", np.sqrt(new * W) if fast else new))  # half a step, which does not swing

    yield (first := scaled(parts_start(problem)[0]))
    yield from descend(step, first, fast)


METHOD = Method(
    name="pnmf",
    estimator="PNMF",
    title="Projective NMF",
    objective="‖X − WWᵀX‖²",
    source="Yuan and Oja, SCIA 2005. Ours: it starts from a short orthogonal fit.",
    solvers=both_ways(solve, "emu"),
)
