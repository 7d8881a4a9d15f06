"""Non-smooth NMF."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start
from nmfcli.solvers.sweeps import Quadratic, sweep

SWEEPS = 3  # for each product with X; without extrapolation, more gain little


def solve(problem: Problem) -> Iterator[Iterate]:
    """Sweep W and H in turn. The coefficients are SH, so that they give the fit with the sparse basis W."""
    theta = problem.params["theta"]
    S = problem.beside((1 - theta) * np.eye(problem.rank) + theta / problem.rank)
    W, H = start(problem)
    codes = S @ H
    while True:
        W = sweep(W, Quadratic(problem.damped(codes @ codes.T), problem.mix(codes)), SWEEPS, unit=True)
        projected = problem.project(W)
        gram = problem.damped(W @ W.T)
        H = sweep(H, Quadratic(S @ gram @ S, S @ projected), SWEEPS)
        codes = S @ H
        yield Iterate(W, codes, (squared_error(problem, codes, projected, gram),), inner=(H,))


METHOD = Method(
    name="nsnmf",
    estimator="NSNMF",
    portable=True,
    title="Non-smooth NMF",
    objective="‖X − WSH‖², S = (1 − theta)·I + theta·11ᵀ/r; W's columns have length 1",
    source="Pascual-Montano et al., IEEE TPAMI 28, 2006. Ours: least squares replaces their KL, whose rule is slow.",
    params=(Param("theta", 0.5, "how much S smooths, and so how sparse W and H must be", high=1, open_high=True),),
    weighted=True,
    solvers={"cd": solve},
    monotone=("cd",),
    grid=({"theta": 0.2}, {"theta": 0.7}),
)
