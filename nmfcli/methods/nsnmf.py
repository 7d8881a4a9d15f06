"""Non-smooth NMF."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start
from nmfcli.solvers.sweeps import sweep


def solve(problem: Problem) -> Iterator[Iterate]:
    """The coefficients are SH, so that they give the fit with the sparse basis W."""
    (W, H), theta = start(problem), problem.params["theta"]
    S = ((1 - theta) * np.eye(len(W)) + theta / len(W)).astype(W.dtype)
    codes = S @ H
    while True:
        sweep(W := W.copy(), codes @ codes.T, problem.mix(codes), 3, unit=True)
        projected, gram = problem.project(W), W @ W.T
        sweep(H := H.copy(), S @ gram @ S, S @ projected, 3)
        yield Iterate(W, codes := S @ H, (squared_error(problem, codes, projected, gram),), (H,))


METHOD = Method(
    name="nsnmf",
    estimator="NSNMF",
    title="Non-smooth NMF",
    objective="‖X − WSH‖², S = (1 − theta)·I + theta·11ᵀ/r; W's columns have length 1",
    source="Pascual-Montano et al., IEEE TPAMI 28, 2006. Ours: least squares replaces their KL, whose rule is slow.",
    params=(Param("theta", 0.5, "how much S smooths, and so how sparse W and H must be", high=1, open_high=True),),
    weighted=True,
    solvers={"cd": solve},
    monotone=("cd",),
    grid=({"theta": 0.2}, {"theta": 0.7}),
)
