"""Graph-regularised NMF."""

from collections.abc import Iterator
from typing import Any

from nmfcli.core.arrays import is_sparse
from nmfcli.core.params import Param
from nmfcli.data.dataset import Dataset
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.graphs import shared_graph
from nmfcli.solvers.hals import hals
from nmfcli.solvers.multiplicative import multiplicative, update
from nmfcli.solvers.penalties import GraphLaplacian
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.sketching import sketched
from nmfcli.solvers.starts import start


def graph_term(problem: Problem) -> GraphLaplacian:
    graph = shared_graph(problem.training, problem.params["neighbours"])
    return GraphLaplacian(problem.params["lam"], graph, problem.X)


def objective(problem: Problem, unit: bool) -> Frobenius:
    return Frobenius(problem, on_codes=[graph_term(problem)], unit=unit)


def fast(problem: Problem) -> Iterator[Iterate]:
    """With a free basis, a solver that converges would escape the graph term by shrinking H."""
    return hals(objective(problem, unit=True))


def cai(problem: Problem) -> Iterator[Iterate]:
    """Cai's rule from his start, which is not scaled to fit X; his published figures depend on that.

    H takes the first step, as in his code. If W did, it would shrink to fit X and leave H some hundred times too
    large, and with it the graph term.
    """
    free, (W, H) = objective(problem, unit=False), start(problem, fitted=False)
    H = update(H, problem.project(W), W @ W.T @ H, free.on_codes)
    return multiplicative(free, (W, H))


def for_clustering(data: Dataset) -> dict[str, Any]:
    """Cai's settings on large sets of images or documents, as his were. Elsewhere they smooth the clusters away."""
    if (data.kind == "images" or is_sparse(data.samples)) and len(data) >= max(200, 30 * len(data.class_names)):
        return {"lam": 100.0, "solver": "mu", "max_iter": 100, "tol": 0.0}
    return {"lam": 1.0, "neighbours": 3, "solver": "hals"}


METHOD = Method(
    name="gnmf",
    estimator="GNMF",
    title="Graph-regularised NMF",
    objective="‖X − WH‖² + lam·tr(HLHᵀ), L from a label-free graph of nearest neighbours",
    source="Cai, He, Han and Huang, IEEE TPAMI 33, 2011. Ours: hals keeps W's columns at length 1.",
    params=(
        Param(
            "lam",
            0.1,
            "weight of the graph term; in clustering 1, or 100 with Cai's solver on large image or sparse sets",
        ),
        Param("neighbours", 5, "neighbours of each sample; 3 in clustering other sets", low=1, high=1000),
    ),
    weighted=True,
    penalised=lambda problem: objective(problem, unit=True),
    by_products=True,
    solvers={"sketch": lambda p: sketched(objective(p, unit=True)), "hals": fast, "mu": cai},
    monotone=("sketch", "hals", "mu"),
    for_clustering=for_clustering,
    grid=({"lam": 0.01}, {"lam": 1.0}),
)
