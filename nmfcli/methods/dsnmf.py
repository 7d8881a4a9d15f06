"""GSDNMF, graph-regularised sparse discriminant NMF, with the L2,1 or the L1 penalty."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from nmfcli.core.arrays import Matrix
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.graphs import coded_graph, knn_graph
from nmfcli.solvers.penalties import L1, L21, GraphLaplacian, Sweepable
from nmfcli.solvers.problem import Problem
from nmfcli.solvers.scatter import CodeScatter, DataScatter, require_dense_scatter


def class_graph(problem: Problem) -> Matrix:
    """Return the graph that joins samples of one class, of the kind that the parameter `graph` names."""
    training = problem.training
    labels = problem.classes.labels
    if problem.params["graph"] == "coded":
        return training.once("coded graph", lambda: coded_graph(training.matrix, labels))
    k = problem.params["neighbours"]
    return training.once(("class graph", k), lambda: knn_graph(training.matrix, k, labels))


def objective(problem: Problem, sparsity: Callable[[float], Sweepable]) -> Frobenius:
    params = problem.params
    on_codes = [GraphLaplacian(params["lam"], class_graph(problem), problem.matrix), sparsity(params["mu"])]
    scatter = DataScatter if params["scatter"] == "data" else CodeScatter
    on_both = [scatter(problem, params["beta"])] if params["beta"] else []
    return Frobenius(problem, on_codes=on_codes, on_both=on_both, unit=True)


def check(params: Mapping[str, Any], solver: str | None, features: int) -> None:
    """Raise if the multiplicative rule would need scatter matrices that are too large."""
    if solver not in ("sketch", "hals") and params["beta"] and params["scatter"] == "data":
        require_dense_scatter(features)


def declare(
    name: str, estimator: str, norm: str, term: str, sparsity: Callable[[float], Sweepable], mu: float
) -> Method:
    """Return the method with this sparsity penalty, whose name is `norm`, and with `mu` as its default weight."""
    effect = "makes the coefficients sparse" if norm == "L1" else "shrinks whole components, not single coefficients"
    return Method(
        name=name,
        aliases=(name.replace("dsnmf", "gsdnmf"),),
        estimator=estimator,
        portable=True,
        title=f"Graph-regularised sparse discriminant NMF, GSDNMF-{norm} (not Deep Semi-NMF: see deep-semi-nmf)",
        objective=f"‖X − WH‖² + lam·tr(HLHᵀ) + beta·tr(Wᵀ(S_W − S_B)W) + mu·{term}, W's columns of length 1",
        source="CAAI Transactions on Intelligent Systems 14, 2019, p. 1220. Ours: the graph, beta's unit and hals.",
        params=(
            Param("lam", 0.3, "weight of the same-class graph"),
            Param(
                "beta", 0.03, "weight of the scatter term, relative to where it turns unsafe", high=1, open_high=True
            ),
            Param("mu", mu, f"weight of the {norm} term, which {effect}"),
            Param("graph", "knn", "nearest classmates, or least-squares weights", choices=("knn", "coded")),
            Param("neighbours", 3, "classmates of each sample in the knn graph", low=1, high=1000),
            Param("scatter", "data", "whose scatter matrices", choices=("data", "codes")),
        ),
        supervised=True,
        minimises=partial(objective, sparsity=sparsity),
        monotone=("sketch", "hals"),
        grid=(
            *({"lam": lam} for lam in (1.0, 3.0, 10.0)),
            *({"lam": lam, "scatter": "codes", "beta": 0.2} for lam in (1.0, 3.0)),
        ),
        check=check,
    )


METHOD = declare("dsnmf", "DSNMF", "L2,1", "Σ‖row of H‖", L21, mu=0.003)
L1_METHOD = declare("dsnmf-l1", "DSNMFL1", "L1", "ΣH", L1, mu=0.001)
