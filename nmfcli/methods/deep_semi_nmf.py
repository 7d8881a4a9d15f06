"""Deep Semi-NMF: layers of Semi-NMF, started one by one and then tuned together."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from nmfcli.core.params import Param
from nmfcli.methods import semi_nmf
from nmfcli.methods.method import Method, widths, widths_param
from nmfcli.solvers.extrapolation import both_ways
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.layers import pretrain
from nmfcli.solvers.problem import Iterate, Problem


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """The basis is Z_m ⋯ Z_1. Each Z in turn takes its least-squares value, then H takes Semi-NMF's step."""
    hidden = widths(problem.params["widths"]) or [2 * problem.rank]
    layers = pretrain(problem, [*hidden, problem.rank], semi_nmf.solve, fast)
    Z, H = [layer.basis for layer in layers], layers[-1].coefficients
    while True:
        best = problem.mix(semi_nmf.inverse(H))  # the best basis for H, whatever its factors
        for i in range(len(Z)):
            Z[i] = best
            if Z[i + 1 :]:
                Z[i] = semi_nmf.inverse(reduce(np.matmul, Z[:i:-1])).T @ Z[i]
            if i:
                Z[i] = Z[i] @ semi_nmf.inverse(reduce(np.matmul, Z[i - 1 :: -1])).T
        W = reduce(np.matmul, Z[::-1])
        projected, gram = problem.project(W), W @ W.T
        H = semi_nmf.code_step(H, projected, gram, fast)
        yield Iterate(W, H, (squared_error(problem, H, projected, gram),), tuple(Z[::-1]))


METHOD = Method(
    name="deep-semi-nmf",
    estimator="DeepSemiNMF",
    title="Deep Semi-NMF, for signed data",
    objective="‖X − Z_1 ⋯ Z_m H‖², with H ≥ 0 and each Z free",
    source="Trigeorgis, Bousmalis, Zafeiriou and Schuller, ICML 2014: the linear model.",
    params=(
        widths_param("the layers before the last; auto is one, twice as wide as the rank"),
        Param("pretrain", 100, "the most iterations that start each layer", low=1, high=10_000),
    ),
    signed=True,
    signed_basis=True,
    solvers=both_ways(solve),
    monotone=("hals", "mu"),
)
