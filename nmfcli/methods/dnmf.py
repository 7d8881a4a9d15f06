"""Discriminant NMF."""

import numpy as np

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.penalties import Between, Within
from nmfcli.solvers.problem import Problem


def objective(problem: Problem) -> KullbackLeibler:
    classes, gamma, delta = problem.classes, problem.params["gamma"], problem.params["delta"]
    # tr S_B is Σ_{i≠r} N_i·N_r/(2n)·‖μ_i − μ_r‖².
    pairs = np.outer(classes.sizes, classes.sizes) / (2 * classes.sizes.sum())
    between = [Between(classes, delta * pairs)] if delta else []
    return KullbackLeibler(problem, on_codes=[Within(classes, np.full_like(classes.sizes, gamma)), *between])


METHOD = Method(
    name="dnmf",
    estimator="DNMF",
    title="Discriminant NMF",
    objective="KL(X ‖ ZH) + gamma·tr S_W(H) − delta·tr S_B(H)",
    source="Zafeiriou, Tefas, Buciu and Pitas, IEEE TNN 17, 2006. Ours: the cap on H, as in nedmf.",
    params=(
        Param("gamma", 1.0, "weight of the within-class scatter"),
        Param("delta", 0.003, "weight of the between-class scatter"),
    ),
    supervised=True,
    loss="kl",
    weighted=True,
    solvers={"emu": lambda p: objective(p).extrapolated(), "mu": lambda p: objective(p).multiplicative()},
    monotone=("emu", "mu"),
    grid=({"gamma": 0.1}, {"gamma": 10.0}),
)
