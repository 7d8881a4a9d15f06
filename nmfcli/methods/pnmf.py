"""Projective NMF."""

from collections.abc import Iterator

from nmfcli.core import backend
from nmfcli.core.backend import Array, inner, namespace
from nmfcli.methods.method import Method
from nmfcli.solvers.extrapolation import Extrapolator, descend, fast_and_plain
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.orthogonal import parts_start
from nmfcli.solvers.problem import Iterate, Problem


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Run the rule, and give W its best scale after each step. The bare rule swings around it (Yang and Oja 2010)."""

    def at_best_scale(W: Array) -> Iterate:
        H = problem.project(W)
        gram = W @ W.T
        scale = backend.scalar_like((inner(H, H) / inner(gram @ H, H)) ** 0.5, W)
        H = scale * H
        gram = scale**2 * gram
        return Iterate(scale * W, H, (squared_error(problem, H, H, gram),), kept=(gram,))

    def step(last: Iterate, extrapolator: Extrapolator) -> Iterate:
        W, H = last.factors
        (gram,) = last.kept
        mixed = problem.mix(H)
        stepped = update(W, 2 * mixed, H @ H.T @ W + gram @ mixed)
        if fast:
            stepped = namespace(W).sqrt(stepped * W)  # half a step, which does not swing
        return at_best_scale(extrapolator.geometric("W", stepped))

    W, _ = parts_start(problem)
    first = at_best_scale(W)
    yield first
    yield from descend(step, first, fast)


METHOD = Method(
    name="pnmf",
    estimator="PNMF",
    portable=True,
    title="Projective NMF",
    objective="‖X − WWᵀX‖²",
    source="Yuan and Oja, SCIA 2005. Ours: it starts from a short orthogonal fit.",
    solvers=fast_and_plain(solve, "emu"),
)
