"""Semi-NMF: a signed basis with non-negative coefficients."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.methods.method import Method
from nmfcli.solvers.extrapolation import STEADY, Onward, both_ways, descend
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start


def inverse(rows: Array) -> Array:
    """The transposed pseudo-inverse, which has the shape of `rows`."""
    exact = rows.astype(np.float64)
    return np.asarray(np.linalg.pinv(exact @ exact.T, 1e-10, hermitian=True) @ exact, rows.dtype)


def code_step(H: Array, projected: Array, gram: Array, fast: bool) -> Array:
    if fast:
        return factor_step(H, projected, gram, (), fast)
    pull = np.maximum(projected, 0) + np.maximum(-gram, 0) @ H
    push = np.maximum(-projected, 0) + np.maximum(gram, 0) @ H
    return floored(H * np.sqrt(pull / (push + 1e-30)))


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    def step(last: Iterate, onward: Onward) -> Iterate:
        W = problem.mix(inverse(H := onward("H", last.coefficients, swept=True)))
        projected, gram = problem.project(W), W @ W.T
        H = code_step(H, projected, gram, fast)
        return Iterate(W, H, (squared_error(problem, H, projected, gram),))

    return descend(step, Iterate(*start(problem), ()), fast and not problem.changing, STEADY)


METHOD = Method(
    name="semi-nmf",
    estimator="SemiNMF",
    title="Semi-NMF, for signed data",
    objective="‖X − WH‖², with H ≥ 0 and W free",
    source="Ding, Li and Jordan, IEEE TPAMI 32, 2010. Ours: the shared start instead of k-means.",
    signed=True,
    signed_basis=True,
    weighted=True,
    solvers=both_ways(solve),
    monotone=("hals", "mu"),
)
