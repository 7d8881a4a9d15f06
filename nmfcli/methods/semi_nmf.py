"""Semi-NMF: a signed basis with non-negative coefficients."""

from collections.abc import Iterator

from nmfcli.core.backend import Array, at_least, namespace
from nmfcli.methods.method import Method
from nmfcli.solvers.epsilons import TINY
from nmfcli.solvers.extrapolation import STEADY, Extrapolator, descend, fast_and_plain
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.linalg import pseudo_inverse
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start


def code_step(H: Array, projected: Array, gram: Array, fast: bool) -> Array:
    """Return H after sweeps, or after the paper's rule, which splits both products by their signs."""
    if fast:
        return factor_step(H, projected, gram, (), fast)
    pull = at_least(projected, 0.0) + at_least(-gram, 0.0) @ H
    push = at_least(-projected, 0.0) + at_least(gram, 0.0) @ H
    return floored(H * namespace(H).sqrt(pull / (push + TINY)))


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Give W its least-squares value, and then H its step."""

    def step(last: Iterate, extrapolator: Extrapolator) -> Iterate:
        H = extrapolator.linear("H", last.coefficients)
        W = problem.mix(pseudo_inverse(H))
        projected = problem.project(W)
        gram = W @ W.T
        H = code_step(H, projected, gram, fast)
        return Iterate(W, H, (squared_error(problem, H, projected, gram),))

    W, H = start(problem)
    return descend(step, Iterate(W, H, ()), fast and not problem.changing, STEADY)


METHOD = Method(
    name="semi-nmf",
    estimator="SemiNMF",
    portable=True,
    title="Semi-NMF, for signed data",
    objective="‖X − WH‖², with H ≥ 0 and W free",
    source="Ding, Li and Jordan, IEEE TPAMI 32, 2010. Ours: the shared start instead of k-means.",
    signed=True,
    signed_basis=True,
    weighted=True,
    solvers=fast_and_plain(solve),
    monotone=("hals", "mu"),
)
