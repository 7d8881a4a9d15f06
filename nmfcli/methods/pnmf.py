"""Projective NMF."""

from collections.abc import Iterator

from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.orthogonal import parts_start
from nmfcli.solvers.problem import Iterate, Problem, inner


def solve(problem: Problem) -> Iterator[Iterate]:
    """After each step W gets its best scale, around which the bare rule would swing (Yang and Oja 2010)."""
    W = parts_start(problem)[0]
    while True:
        H, gram = problem.project(W), W @ W.T
        size = (inner(H, H) / inner(gram @ H, H)) ** 0.5
        W, H, gram = size * W, size * H, size**2 * gram
        yield Iterate(W, H, (squared_error(problem, H, H, gram),))
        mixed = problem.mix(H)
        W = update(W, 2 * mixed, H @ H.T @ W + gram @ mixed)


METHOD = Method(
    name="pnmf",
    estimator="PNMF",
    title="Projective NMF",
    objective="‖X − WWᵀX‖²",
    source="Yuan and Oja, SCIA 2005. Ours: it starts from a short orthogonal fit.",
    solvers={"mu": solve},
)
