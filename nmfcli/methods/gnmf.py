"""Graph-regularised NMF."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from nmfcli.core.arrays import is_sparse
from nmfcli.core.params import Param
from nmfcli.data.dataset import Dataset
from nmfcli.methods.method import Method
from nmfcli.solvers.algorithms import least_squares_solvers
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.graphs import shared_graph
from nmfcli.solvers.multiplicative import multiplicative, update
from nmfcli.solvers.penalties import GraphLaplacian
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start

# A set is large, as Cai's were, from this many samples, and this many for each class.
MIN_LARGE_SAMPLES = 200
MIN_LARGE_CLASS = 30


def graph_term(problem: Problem) -> GraphLaplacian:
    """Return the penalty that keeps the codes of neighbouring samples close."""
    graph = shared_graph(problem.training, problem.params["neighbours"])
    return GraphLaplacian(problem.params["lam"], graph, problem.matrix)


def objective(problem: Problem) -> Frobenius:
    """Return the objective with a basis of unit length. With a free one, shrinking H would escape the graph term."""
    return Frobenius(problem, on_codes=[graph_term(problem)], unit=True)


def cai(problem: Problem) -> Iterator[Iterate]:
    """Run Cai's rule with a free basis, from his start, which is not scaled to fit X. His figures depend on that.

    H takes the first step, as in his code. If W did, it would shrink to fit X and leave H some hundred times too
    large, and with it the graph term.

    The rule slowly escapes the graph term, by lengthening W and shrinking H. So the number of its steps is part of the
    method, and a higher --max-iter changes nothing.
    """
    on_codes = [graph_term(problem)]
    W, H = start(problem, fitted=False)
    H = update(H, problem.project(W), W @ W.T @ H, on_codes)
    iterations = multiplicative(Frobenius(problem, on_codes=on_codes), (W, H))
    while problem.settling:
        yield next(iterations)
    yield from islice(iterations, problem.params["mu_steps"])


def for_clustering(data: Dataset) -> dict[str, Any]:
    """Return Cai's settings for large sets of images or documents. Elsewhere they smooth the clusters away."""
    is_large = len(data) >= max(MIN_LARGE_SAMPLES, MIN_LARGE_CLASS * len(data.class_names))
    if is_large and (data.kind == "images" or is_sparse(data.samples)):
        return {"lam": 100.0, "solver": "mu", "tol": 0.0}
    return {"lam": 1.0, "neighbours": 3, "solver": "hals"}


METHOD = Method(
    name="gnmf",
    estimator="GNMF",
    portable=True,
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
        Param(
            "mu_steps", 100, "iterations of Cai's rule, mu, which escapes the graph term as it goes on", low=1, high=1e7
        ),
    ),
    version=2,
    minimises=objective,
    solvers=least_squares_solvers(objective) | {"mu": cai},
    monotone=("sketch", "hals", "mu"),
    for_clustering=for_clustering,
    grid=({"lam": 0.01}, {"lam": 1.0}),
)
