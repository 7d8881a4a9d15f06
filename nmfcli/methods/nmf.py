"""Plain least-squares NMF."""

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.exchange import exchanging
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.multiplicative import multiplicative
from nmfcli.solvers.penalties import L1, L2
from nmfcli.solvers.problem import Problem


def objective(problem: Problem) -> Frobenius:
    # On both factors, since one factor alone could escape a penalty by passing its scale to the other.
    weights = ((L1, problem.params["l1"]), (L2, problem.params["l2"]))
    penalties = [kind(weight) for kind, weight in weights if weight]
    return Frobenius(problem, on_basis=penalties, on_codes=penalties)


METHOD = Method(
    name="nmf",
    estimator="NMF",
    title="Least-squares NMF",
    objective="‖X − WH‖² + l1·(ΣW + ΣH) + l2·(‖W‖² + ‖H‖²)",
    source="Lee and Seung, NIPS 2000.",
    params=(
        Param("l1", 0.0, "weight of the L1 penalty on both factors"),
        Param("l2", 0.0, "weight of the L2 penalty on both factors"),
    ),
    solvers={"hals": lambda p: exchanging(objective(p)), "mu": lambda p: multiplicative(objective(p))},
    monotone=("hals", "mu"),
    grid=({"l2": 0.03},),
)
