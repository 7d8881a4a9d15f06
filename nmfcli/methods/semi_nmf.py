"""Semi-NMF: a signed basis with non-negative coefficients."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start


def inverse(rows: Array) -> Array:
    """The transposed pseudo-inverse, which has the shape of `rows`."""
    exact = rows.astype(np.float64)
    return np.asarray(np.linalg.pinv(exact @ exact.T, 1e-10, hermitian=True) @ exact, rows.dtype)


def code_step(H: Array, projected: Array, gram: Array) -> Array:
    pull = np.maximum(projected, 0) + np.maximum(-gram, 0) @ H
    push = np.maximum(-projected, 0) + np.maximum(gram, 0) @ H
    return floored(H * np.sqrt(pull / (push + 1e-30)))


def solve(problem: Problem) -> Iterator[Iterate]:
    H = start(problem)[1]
    while True:
        W = problem.mix(inverse(H))
        projected, gram = problem.project(W), W @ W.T
        H = code_step(H, projected, gram)
        yield Iterate(W, H, (squared_error(problem, H, projected, gram),))


METHOD = Method(
    name="semi-nmf",
    estimator="SemiNMF",
    title="Semi-NMF, for signed data",
    objective="‖X − WH‖², with H ≥ 0 and W free",
    source="Ding, Li and Jordan, IEEE TPAMI 32, 2010. Ours: the shared start instead of k-means.",
    signed=True,
    signed_basis=True,
    weighted=True,
    solvers={"mu": solve},
    monotone=("mu",),
)
