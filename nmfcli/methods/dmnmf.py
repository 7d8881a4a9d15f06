"""DMNMF_SC, dual-manifold concept factorization with sparsity; plain concept factorization; and the deep form."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from nmfcli.core.arrays import Matrix, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.methods.method import REGRESSION_FIRST, Method, widths, widths_param
from nmfcli.solvers.concepts import concepts
from nmfcli.solvers.extrapolation import both_ways
from nmfcli.solvers.graphs import knn_graph, shared_graph, time_graph
from nmfcli.solvers.layers import above, pretrain
from nmfcli.solvers.penalties import L2, ColumnL21, GraphLaplacian, Penalty
from nmfcli.solvers.problem import Iterate, Problem

SHORT_LAGS = {1: 1.0, 2: 0.75}
MIDDLE_LAGS = {4: 0.5, 8: 0.25}
SOURCE = "Tong, Bai, Yue and Bu, Neural Computing and Applications 32, 2020, doi 10.1007/s00521-020-04783-0."


def sample_graph(problem: Problem) -> Matrix:
    training, k = problem.training, problem.params["neighbours"]
    graph = shared_graph(training, k)
    return graph if training.clips is None else graph + time_graph(training.clips, SHORT_LAGS | MIDDLE_LAGS)


def feature_penalty(problem: Problem) -> Penalty:
    training, k = problem.training, problem.params["neighbours"]
    if problem.params["features"] == "identity":
        return L2(problem.params["mu2"])
    columns = training.samples.T.tocsr() if is_sparse(training.samples) else training.samples.T
    return GraphLaplacian(
        problem.params["mu2"], training.once(("features", k), lambda: knn_graph(columns, k)), problem.X
    )


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    mu1, mu2, mu3 = (problem.params[name] for name in ("mu1", "mu2", "mu3"))
    on_codes: Sequence[Penalty] = [GraphLaplacian(mu1, sample_graph(problem), problem.X)] if mu1 else []
    return concepts(problem, feature_penalty(problem) if mu2 else None, [*on_codes, ColumnL21(mu3)], fast)


def solve_deep(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """The hidden layers are fitted first. The iterations, and the objective, are those of the last layer."""
    hidden = widths(problem.params["widths"]) or [-(-4 * problem.rank // 3)]
    layers = pretrain(problem, hidden, solve, fast)
    below = reduce(np.matmul, [layer.basis for layer in layers[::-1]])
    top, scale = above(problem, layers[-1], problem.rank)
    for last in solve(top, fast):
        yield Iterate(scale * last.basis @ below, last.coefficients, last.terms, (scale * last.basis, below))


def check(params: Mapping[str, Any], solver: str | None, features: int) -> None:
    if (params["mu2"] > 0) != (params["mu1"] + params["mu3"] > 0):
        raise InputError(
            "mu2 must be positive exactly when mu1 or mu3 is, or rescaling the factors escapes the penalties; "
            "to take out the feature graph, set features=identity"
        )


PARAMS = (
    Param("mu1", 0.01, "weight of the graph over samples, and over time in a clip"),
    Param("mu2", 0.01, "weight of the graph over features"),
    Param("mu3", 0.001, "weight of the L2,1 term, which shrinks whole samples or frames"),
    Param("neighbours", 5, "neighbours in both graphs", low=1, high=1000),
    Param("features", "graph", "identity replaces the feature graph by ‖XW‖²", choices=("graph", "identity")),
)
OBJECTIVE = "‖X − XWVᵀ‖² + mu1·tr(VᵀL_V V) + mu2·tr(WᵀXᵀL_U XW) + mu3·Σ‖row of V‖"
GRID = ({"mu1": 0.1},)

METHOD = Method(
    name="dmnmf",
    aliases=("dmnmf-sc",),
    estimator="DMNMF",
    title="Dual-manifold concept factorization with sparsity, DMNMF_SC",
    objective=OBJECTIVE,
    source=f"{SOURCE} Ours: how both graphs are built.",
    params=PARAMS,
    solvers=both_ways(solve),
    monotone=("hals", "mu"),
    encoders=REGRESSION_FIRST,
    grid=GRID,
    check=check,
)
DEEP_METHOD = Method(
    name="deep-dmnmf",
    estimator="DeepDMNMF",
    title="Layers of DMNMF_SC",
    objective=f"for each layer, on the Vᵀ of the one before: {OBJECTIVE}",
    source=f"{SOURCE} Ours: how the graphs are built and the layers stacked.",
    params=(
        *PARAMS,
        widths_param("the layers before the last; auto is one, a third wider than the rank"),
        Param("pretrain", 100, "the most iterations of each layer before the last", low=1, high=10_000),
    ),
    solvers=both_ways(solve_deep),
    monotone=("hals", "mu"),
    encoders=REGRESSION_FIRST,
    grid=GRID,
    check=check,
)
