"""Deep Semi-NMF: layers of Semi-NMF, started one by one and then tuned together."""

from collections.abc import Iterator

from nmfcli.core.params import Param
from nmfcli.methods import semi_nmf
from nmfcli.methods.method import Method, widths, widths_param
from nmfcli.solvers.extrapolation import fast_and_plain
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.layers import chained, pretrain
from nmfcli.solvers.linalg import pseudo_inverse
from nmfcli.solvers.problem import Iterate, Problem


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Give each layer's Z in turn its least-squares value, and then H Semi-NMF's step. The basis is Z_m ⋯ Z_1."""
    hidden_widths = widths(problem.params["widths"]) or [2 * problem.rank]
    layers = pretrain(problem, [*hidden_widths, problem.rank], semi_nmf.solve, fast)
    bases = [layer.basis for layer in layers]
    H = layers[-1].coefficients
    while True:
        best_basis = problem.mix(pseudo_inverse(H))  # for this H, whatever its factors
        for i in range(len(bases)):
            below = bases[:i]
            above = bases[i + 1 :]
            Z = best_basis
            if above:
                Z = pseudo_inverse(chained(above)).T @ Z
            if below:
                Z = Z @ pseudo_inverse(chained(below)).T
            bases[i] = Z
        W = chained(bases)
        projected = problem.project(W)
        gram = W @ W.T
        H = semi_nmf.code_step(H, projected, gram, fast)
        yield Iterate(W, H, (squared_error(problem, H, projected, gram),), inner=tuple(reversed(bases)))


METHOD = Method(
    name="deep-semi-nmf",
    estimator="DeepSemiNMF",
    portable=True,
    title="Deep Semi-NMF, for signed data",
    objective="‖X − Z_1 ⋯ Z_m H‖², with H ≥ 0 and each Z free",
    source="Trigeorgis, Bousmalis, Zafeiriou and Schuller, ICML 2014: the linear model.",
    params=(
        widths_param("the layers before the last; auto is one, twice as wide as the rank"),
        Param("pretrain", 100, "the most iterations that start each layer", low=1, high=10_000),
    ),
    version=2,
    signed=True,
    signed_basis=True,
    solvers=fast_and_plain(solve),
    monotone=("hals", "mu"),
)
