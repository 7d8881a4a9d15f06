"""Discriminant NMF."""

from nmfcli.core.backend import namespace
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.penalties import Between, Penalty, Within
from nmfcli.solvers.problem import Problem


def objective(problem: Problem) -> KullbackLeibler:
    classes = problem.classes
    sizes = classes.sizes
    on_codes: list[Penalty] = [Within(classes, namespace(sizes).full_like(sizes, problem.params["gamma"]))]
    if problem.params["delta"]:
        # tr S_B is Σ_{i≠r} N_i·N_r/(2n)·‖μ_i − μ_r‖².
        pair_weights = sizes[:, None] * sizes / (2 * classes.labelled)
        on_codes.append(Between(classes, problem.params["delta"] * pair_weights))
    return KullbackLeibler(problem, on_codes=on_codes)


METHOD = Method(
    name="dnmf",
    estimator="DNMF",
    portable=True,
    title="Discriminant NMF",
    objective="KL(X ‖ ZH) + gamma·tr S_W(H) − delta·tr S_B(H)",
    source="Zafeiriou, Tefas, Buciu and Pitas, IEEE TNN 17, 2006. Ours: the cap on H, as in nedmf.",
    params=(
        Param("gamma", 1.0, "weight of the within-class scatter"),
        Param("delta", 0.003, "weight of the between-class scatter"),
    ),
    supervised=True,
    loss="kl",
    minimises=objective,
    monotone=("emu", "mu"),
    grid=({"gamma": 0.1}, {"gamma": 10.0}),
)
