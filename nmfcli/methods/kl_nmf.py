"""NMF under the Kullback–Leibler divergence."""

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.penalties import L2
from nmfcli.solvers.problem import Problem


def objective(problem: Problem) -> KullbackLeibler:
    l2 = problem.params["l2"]
    on_codes = [L2(l2)] if l2 else []
    return KullbackLeibler(problem, on_codes=on_codes, sparsity=problem.params["l1"])


METHOD = Method(
    name="kl-nmf",
    estimator="KLNMF",
    portable=True,
    title="Kullback–Leibler NMF",
    objective="KL(X ‖ WH) + l1·√m·Σ_k‖w_k‖·Σ(row k of H) + l2·‖H‖², for m features, each column of W summing to 1",
    source="Lee and Seung, NIPS 2000. The extrapolated solver, emu, is ours; the L1 term follows Le Roux et al. 2015.",
    params=(
        Param("l1", 0.0, "weight of the L1 penalty on the coefficients of a basis of unit length", version=2),
        Param("l2", 0.0, "weight of the L2 penalty on the coefficients"),
    ),
    loss="kl",
    minimises=objective,
    monotone=("emu", "mu"),
    grid=({"l2": 0.1},),
)
