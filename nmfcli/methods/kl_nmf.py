"""NMF under the Kullback–Leibler divergence."""

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.penalties import L1, L2
from nmfcli.solvers.problem import Problem


def objective(problem: Problem) -> KullbackLeibler:
    weights = ((L1, problem.params["l1"]), (L2, problem.params["l2"]))
    return KullbackLeibler(problem, on_codes=[kind(weight) for kind, weight in weights if weight])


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
    solvers={"emu": lambda p: objective(p).extrapolated(), "mu": lambda p: objective(p).multiplicative()},
    monotone=("emu", "mu"),
    grid=({"l2": 0.1},),
)
