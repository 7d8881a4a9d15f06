"""NMF under the L2,1 loss, in which an outlying sample weighs less."""

from collections.abc import Iterator

from nmfcli.core import backend
from nmfcli.core.backend import Array, namespace
from nmfcli.methods.method import Method
from nmfcli.solvers.extrapolation import STEADY, Extrapolator, descend, fast_and_plain
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Run least squares with each sample weighted by one over its residual. The weights cancel in H's step."""
    xp = namespace(problem.like)
    sample_squares = problem.matrix.squared_lengths()
    rounding = float(xp.finfo(problem.like.dtype).eps)  # of a squared residual that comes from the products

    def residuals(H: Array, projected: Array, gram: Array) -> Array:
        squares = sample_squares + backend.wide_sums(H * (gram @ H - 2 * projected), axis=0)
        return xp.sqrt(backend.at_least(squares, rounding))

    def step(last: Iterate, extrapolator: Extrapolator) -> Iterate:
        (errors,) = last.kept
        H = extrapolator.linear("H", last.coefficients)
        weighted = H / backend.cast(errors, H.dtype)
        W = factor_step(last.basis, problem.mix(weighted), weighted @ H.T, (), fast)
        W = extrapolator.linear("W", W)

        projected = problem.project(W)
        gram = W @ W.T
        H = factor_step(H, projected, gram, (), fast)
        errors = residuals(H, projected, gram)
        return Iterate(W, H, (backend.total(errors),), kept=(errors,))

    W, H = start(problem)
    first_errors = residuals(H, problem.project(W), W @ W.T)
    return descend(step, Iterate(W, H, (), kept=(first_errors,)), fast, STEADY)


METHOD = Method(
    name="l21-nmf",
    estimator="L21NMF",
    portable=True,
    title="Robust NMF with the L2,1 loss",
    objective="Σ_j‖x_j − Wh_j‖",
    source="Kong, Ding and Huang, CIKM 2011.",
    solvers=fast_and_plain(solve),
    monotone=("hals", "mu"),
)
