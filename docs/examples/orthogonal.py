"""A method from outside the package: NMF whose basis vectors are pushed apart."""

from collections.abc import Iterator

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start


def solve(problem: Problem) -> Iterator[Iterate]:
    W, H = start(problem)  # rank × features, and rank × samples
    lam = problem.params["lam"]
    while True:
        W = update(W, pull=problem.mix(H), push=H @ H.T @ W + lam * (W.sum(axis=0) - W))
        projected, gram = problem.project(W), W @ W.T
        H = update(H, pull=projected, push=gram @ H)
        overlap = float(gram.sum() - gram.trace())
        yield Iterate(W, H, terms=(squared_error(problem, H, projected, gram), lam * overlap))


METHOD = Method(
    name="orthogonal",
    estimator="Orthogonal",
    title="NMF with a penalty on overlapping basis vectors",
    objective="‖X − WH‖² + lam·Σ_{i≠j} w_i·w_j",
    source="An example.",
    params=(Param("lam", 0.1, "weight of the overlap"),),
    solvers={"mu": solve},
    grid=({"lam": 0.01}, {"lam": 1.0}),
)
