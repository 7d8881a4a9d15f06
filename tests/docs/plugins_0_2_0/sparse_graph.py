"""As the manual of 0.2.0 shows it. It must keep working, so it is never edited."""

from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.graphs import knn_graph
from nmfcli.solvers.hals import hals
from nmfcli.solvers.multiplicative import multiplicative
from nmfcli.solvers.penalties import L1, GraphLaplacian


def objective(problem):
    graph = problem.training.once("my graph", lambda: knn_graph(problem.X, 5))
    return Frobenius(problem, on_codes=[GraphLaplacian(0.1, graph, problem.X), L1(0.001)], unit=True)


METHOD = Method(
    name="sparse-graph",
    estimator="SparseGraph",
    title="Sparse graph-regularised NMF",
    objective="‖X − WH‖² + 0.1·tr(HLHᵀ) + 0.001·ΣH",
    source="An example.",
    solvers={"hals": lambda p: hals(objective(p)), "mu": lambda p: multiplicative(objective(p))},
)
