"""DMNMF_SC, dual-manifold concept factorization with sparsity; plain concept factorization; and the deep form."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from nmfcli.core.arrays import Matrix
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.methods.method import REGRESSION_FIRST, Method, widths, widths_param
from nmfcli.solvers.concepts import concepts
from nmfcli.solvers.extrapolation import fast_and_plain
from nmfcli.solvers.graphs import knn_graph, shared_graph, time_graph
from nmfcli.solvers.layers import above, chained, pretrain
from nmfcli.solvers.penalties import L2, ColumnL21, GraphLaplacian, Penalty
from nmfcli.solvers.problem import Iterate, Problem

# The weight of the edge between frames that lie so far apart: the paper's short and middle terms.
SHORT_LAGS = {1: 1.0, 2: 0.75}
MIDDLE_LAGS = {4: 0.5, 8: 0.25}
SOURCE = "Tong, Bai, Yue and Bu, Neural Computing and Applications 32, 2020, doi 10.1007/s00521-020-04783-0."


def sample_graph(problem: Problem) -> Matrix:
    """Return the graph of nearest samples, and for frames that of time too."""
    training = problem.training
    graph = shared_graph(training, problem.params["neighbours"])
    if training.clips is None:
        return graph
    return graph + time_graph(training.clips, SHORT_LAGS | MIDDLE_LAGS)


def feature_penalty(problem: Problem) -> Penalty:
    """Return the penalty on the basis: that of the graph over features, or plain L2 with features=identity."""
    weight = problem.params["mu2"]
    if problem.params["features"] == "identity":
        return L2(weight)
    training = problem.training
    k = problem.params["neighbours"]
    graph = training.once(("features", k), lambda: knn_graph(training.matrix.transposed(), k))
    return GraphLaplacian(weight, graph, problem.matrix)


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    params = problem.params
    on_codes: list[Penalty] = []
    if params["mu1"]:
        on_codes.append(GraphLaplacian(params["mu1"], sample_graph(problem), problem.matrix))
    on_codes.append(ColumnL21(params["mu3"]))
    on_basis = feature_penalty(problem) if params["mu2"] else None
    return concepts(problem, on_basis, on_codes, fast)


def solve_deep(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Fit the hidden layers first. The iterations, and the objective, are then those of the last layer."""
    hidden_widths = widths(problem.params["widths"]) or [math.ceil(4 * problem.rank / 3)]
    layers = pretrain(problem, hidden_widths, solve, fast)
    lower_basis = chained([layer.basis for layer in layers])
    top, scale = above(problem, layers[-1], problem.rank)
    for fit in solve(top, fast):
        top_basis = scale * fit.basis
        yield Iterate(top_basis @ lower_basis, fit.coefficients, fit.terms, inner=(top_basis, lower_basis))


def check(params: Mapping[str, Any], solver: str | None, features: int) -> None:
    """Raise if only one of the two factors has a penalty."""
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
    portable=True,
    title="Dual-manifold concept factorization with sparsity, DMNMF_SC",
    objective=OBJECTIVE,
    source=f"{SOURCE} Ours: how both graphs are built.",
    params=PARAMS,
    solvers=fast_and_plain(solve),
    monotone=("hals", "mu"),
    encoders=REGRESSION_FIRST,
    grid=GRID,
    check=check,
)
DEEP_METHOD = Method(
    name="deep-dmnmf",
    estimator="DeepDMNMF",
    portable=True,
    title="Layers of DMNMF_SC",
    objective=f"for each layer, on the Vᵀ of the one before: {OBJECTIVE}",
    source=f"{SOURCE} Ours: how the graphs are built and the layers stacked.",
    params=(
        *PARAMS,
        widths_param("the layers before the last; auto is one, a third wider than the rank"),
        Param("pretrain", 100, "the most iterations of each layer before the last", low=1, high=10_000),
    ),
    solvers=fast_and_plain(solve_deep),
    monotone=("hals", "mu"),
    encoders=REGRESSION_FIRST,
    grid=GRID,
    check=check,
)
