"""Orthogonal NMF."""

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.orthogonal import orthogonal
from nmfcli.solvers.problem import Problem


def objective(problem: Problem) -> Frobenius:
    return orthogonal(problem, problem.params["lam"], problem.params["factor"])


METHOD = Method(
    name="onmf",
    estimator="ONMF",
    portable=True,
    title="Orthogonal NMF",
    objective="‖X − WH‖² + lam·Σ_{i≠j} f_i·f_j over the rows of H, or n/r² times that over the columns of W",
    source="Ding, Li, Peng and Park, KDD 2006. Ours: their constraint is a penalty, with W's columns at length 1.",
    params=(
        Param("lam", 0.1, "weight of the overlap; 0.01 in clustering"),
        Param("factor", "basis", "the orthogonal factor; codes in clustering", choices=("basis", "codes")),
    ),
    minimises=objective,
    monotone=("sketch", "hals"),
    for_clustering=lambda data: {"factor": "codes", "lam": 0.01},
    grid=({"lam": 0.01}, {"lam": 1.0}),
)
