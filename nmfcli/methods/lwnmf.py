"""LWNMF_RC, locally weighted concept factorization with a rank constraint."""

from collections.abc import Callable, Iterator

import numpy as np

from nmfcli.core.arrays import Array, dense, squared_row_norms
from nmfcli.core.params import Param
from nmfcli.methods.dmnmf import SOURCE
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.penalties import Target
from nmfcli.solvers.problem import Iterate, Problem, inner
from nmfcli.solvers.starts import sample_weights


def kernel(problem: Problem) -> Callable[[Array], Array]:
    """F ↦ F·XXᵀ. A few frames with many pixels make the kernel smaller than X, so it is kept then."""
    X = problem.X
    if X.shape[0] > min(X.shape[1] / 2, 1024):
        return lambda F: problem.project(problem.mix(F))
    K = dense(X @ X.T)
    return lambda F: np.asarray(F @ K)


def low_rank(H: Array, cut: float) -> tuple[Array, float]:
    """H with its singular values lowered by `cut`, and the sum of what is left of them."""
    exact = H.astype(np.float64)
    squares, axes = np.linalg.eigh(exact @ exact.T)
    values = np.sqrt(np.maximum(squares, 1e-300))
    left = np.maximum(values - cut, 0)
    return ((axes * (left / values)) @ axes.T @ exact).astype(H.dtype), float(left.sum())


def solve(problem: Problem) -> Iterator[Iterate]:
    lam1, lam2, lam3 = (problem.params[name] for name in ("lam1", "lam2", "lam3"))
    times_kernel, lengths = kernel(problem), squared_row_norms(problem.X).astype(problem.X.dtype)
    A, H = sample_weights(problem)
    projected = times_kernel(A)
    while True:
        B, nuclear = low_rank(H, lam3 / (2 * lam2)) if lam2 else (H, 0.0)
        near_B, local = Target(lam2, B), lam1 * H * H
        A = update(A, times_kernel(H + local), (H @ H.T + np.diag(local.sum(axis=1))) @ projected)
        projected = times_kernel(A)
        gram = projected @ A.T
        distances = lam1 * np.maximum(lengths - 2 * projected + gram.diagonal()[:, None], 0)
        H = update(H, projected, gram @ H + distances * H, [near_B])
        terms = (squared_error(problem, H, projected, gram), inner(distances * H, H), near_B.value(H), lam3 * nuclear)
        yield Iterate(problem.mix(A), H, terms, (A, B))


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
    solvers={"mu": solve},
    monotone=("mu",),
    encoders=REGRESSION_FIRST,
    grid=({"lam1": 0.01}, {"lam1": 1.0}),
)
