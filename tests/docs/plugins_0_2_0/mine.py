"""As the manual of 0.2.0 shows it. It must keep working, so it is never edited."""

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.graphs import knn_graph
from nmfcli.solvers.penalties import L1, GraphLaplacian
from nmfcli.solvers.sketching import sketched


def solve(problem):
    smooth = GraphLaplacian(problem.params["lam"], knn_graph(problem.X, 5), problem.X)
    # unit=True keeps the basis at length 1, or shrinking the codes would escape both penalties.
    return sketched(Frobenius(problem, on_codes=[smooth, L1(0.01)], unit=True))


METHOD = Method(
    name="mine",
    estimator="Mine",
    title="Sparse graph-regularised NMF",
    objective="‖X − WH‖² + lam·tr(HLHᵀ) + 0.01·ΣH",
    source="This tutorial.",
    params=(Param("lam", 0.1, "weight of the graph term"),),
    solvers={"sketch": solve},
)
