"""LWNMF_RC, locally weighted concept factorization with a rank constraint."""

from collections.abc import Iterator

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, at_least, namespace
from nmfcli.core.params import Param
from nmfcli.methods.dmnmf import SOURCE
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.concepts import Kernel, concept_step
from nmfcli.solvers.epsilons import TINY
from nmfcli.solvers.extrapolation import Extrapolator, descend, fast_and_plain
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.linalg import eigen
from nmfcli.solvers.penalties import Target, WeightedSquares
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import concept_start


def low_rank(H: Array, cut: float) -> tuple[Array, Scalar]:
    """Return H with its singular values lowered by `cut`, and the sum of what is left of them."""
    xp = namespace(H)
    exact = backend.to_wide_dtype(H)
    squares, axes = eigen(exact @ exact.T)
    values = xp.sqrt(at_least(squares, TINY))
    lowered = at_least(values - cut, 0.0)
    shrinking = (axes * (lowered / values)) @ axes.T
    return backend.cast(shrinking @ exact, H.dtype), backend.total(lowered)


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Run the paper's rule. If `fast`, A's steps are extrapolated and H's are sweeps."""
    lam1 = problem.params["lam1"]
    lam2 = problem.params["lam2"]
    lam3 = problem.params["lam3"]
    kernel = Kernel(problem)
    identity = backend.identity(problem.rank, problem.like)
    sample_squares = backend.cast(problem.matrix.squared_lengths(), problem.like.dtype)

    def step(last: Iterate, extrapolator: Extrapolator) -> Iterate:
        H = last.coefficients
        A = last.inner[0]
        (projected,) = last.kept
        if lam2:
            B, nuclear_norm = low_rank(H, lam3 / (2 * lam2))
        else:
            B = H
            nuclear_norm = 0.0

        local = lam1 * H * H
        push = (H @ H.T + backend.row_sums(local) * identity) @ projected
        A = concept_step(A, kernel.times(H + local), push, extrapolator)

        basis = problem.mix(A)
        projected = kernel.times(A, basis)
        gram = projected @ A.T
        distances = at_least(sample_squares - 2 * projected + backend.diagonal(gram)[:, None], 0.0)
        penalties = WeightedSquares(lam1 * distances), Target(lam2, B)
        H = factor_step(H, projected, gram, penalties, fast)
        error = squared_error(problem, H, projected, gram)
        terms = (error, *(penalty.value(H) for penalty in penalties), lam3 * nuclear_norm)
        return Iterate(basis, H, terms, inner=(A, B), kept=(projected,))

    A, H = concept_start(problem)
    basis = problem.mix(A)
    return descend(step, Iterate(basis, H, (), inner=(A,), kept=(kernel.times(A, basis),)), fast)


METHOD = Method(
    name="lwnmf",
    aliases=("lwnmf-rc",),
    estimator="LWNMF",
    portable=True,
    title="Locally weighted concept factorization with a rank constraint, LWNMF_RC",
    objective="‖X − XWVᵀ‖² + lam1·Σ v_jk²‖x_j − Xw_k‖² + lam2‖V − B‖² + lam3‖B‖_*",
    source=f"{SOURCE} Ours: the local weights, the nuclear norm, and W's rule split by sign.",
    params=(
        Param("lam1", 0.1, "weight of the local term; without it, shrinking V escapes the rank term", open_low=True),
        Param("lam2", 0.1, "weight that ties V to its low-rank copy B"),
        Param("lam3", 0.01, "weight of B's nuclear norm"),
    ),
    solvers=fast_and_plain(solve),
    monotone=("hals", "mu"),
    encoders=REGRESSION_FIRST,
    grid=({"lam1": 0.01}, {"lam1": 1.0}),
)
