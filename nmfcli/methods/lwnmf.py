"""LWNMF_RC, locally weighted concept factorization with a rank constraint."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array, squared_row_norms
from nmfcli.core.params import Param
from nmfcli.methods.dmnmf import SOURCE
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.concepts import kernel
from nmfcli.solvers.extrapolation import Onward, both_ways, descend
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.penalties import Target, WeightedSquares
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import sample_weights


def low_rank(H: Array, cut: float) -> tuple[Array, float]:
    """H with its singular values lowered by `cut`, and the sum of what is left of them."""
    exact = H.astype(np.float64)
    squares, axes = np.linalg.eigh(exact @ exact.T)
    values = np.sqrt(np.maximum(squares, 1e-300))
    left = np.maximum(values - cut, 0)
    return ((axes * (left / values)) @ axes.T @ exact).astype(H.dtype), float(left.sum())


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    lam1, lam2, lam3 = (problem.params[name] for name in ("lam1", "lam2", "lam3"))
    times_kernel, lengths = kernel(problem), squared_row_norms(problem.X).astype(problem.X.dtype)

    def step(last: Iterate, onward: Onward) -> Iterate:
        H, A, (projected,) = last.coefficients, last.inner[0], last.kept
        B, nuclear = low_rank(H, lam3 / (2 * lam2)) if lam2 else (H, 0.0)
        local = lam1 * H * H
        A = onward("A", update(A, times_kernel(H + local), (H @ H.T + np.diag(local.sum(axis=1))) @ projected))
        projected = times_kernel(A, basis := problem.mix(A))
        gram = projected @ A.T
        distances = lam1 * np.maximum(lengths - 2 * projected + gram.diagonal()[:, None], 0)
        penalties = WeightedSquares(distances), Target(lam2, B)
        H = factor_step(H, projected, gram, penalties, fast)
        terms = (squared_error(problem, H, projected, gram), *(own.value(H) for own in penalties), lam3 * nuclear)
        return Iterate(basis, H, terms, (A, B), (projected,))

    A, H = sample_weights(problem)
    return descend(step, Iterate(A, H, (), (A,), (times_kernel(A),)), fast)


METHOD = Method(
    name="lwnmf",
    aliases=("lwnmf-rc",),
    estimator="LWNMF",
    title="Locally weighted concept factorization with a rank constraint, LWNMF_RC",
    objective="‖X − XWVᵀ‖² + lam1·Σ v_jk²‖x_j − Xw_k‖² + lam2‖V − B‖² + lam3‖B‖_*",
    source=f"{SOURCE} Ours: the local weights, the nuclear norm, and W's rule split by sign.",
    params=(
        Param("lam1", 0.1, "weight of the local term; without it, shrinking V escapes the rank term", open_low=True),
        Param("lam2", 0.1, "weight that ties V to its low-rank copy B"),
        Param("lam3", 0.01, "weight of B's nuclear norm"),
    ),
    solvers=both_ways(solve),
    monotone=("hals", "mu"),
    encoders=REGRESSION_FIRST,
    grid=({"lam1": 0.01}, {"lam1": 1.0}),
)
