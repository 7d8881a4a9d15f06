"""NMF under the Kullback–Leibler divergence."""

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.divergence import Divergence, divergence
from nmfcli.solvers.problem import Problem


def objective(problem: Problem) -> Divergence:
    return Divergence(problem, l1=problem.params["l1"], l2=problem.params["l2"])


METHOD = Method(
    name="kl-nmf",
    estimator="KLNMF",
    title="Kullback–Leibler NMF",
    objective="KL(X ‖ WH) + l1·ΣH + l2·‖H‖², each column of W summing to 1",
    source="Lee and Seung, NIPS 2000. The extrapolated solver, emu, is ours.",
    params=(
        Param("l1", 0.0, "weight of the L1 penalty on the coefficients"),
        Param("l2", 0.0, "weight of the L2 penalty on the coefficients"),
    ),
    loss="kl",
    solvers={"emu": lambda p: divergence(objective(p), extrapolate=True), "mu": lambda p: divergence(objective(p))},
    monotone=("emu", "mu"),
    grid=({"l2": 0.1},),
)
