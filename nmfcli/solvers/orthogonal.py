"""Least squares with one nearly orthogonal factor, and the start that it gives to rules that need one."""

from nmfcli.core.backend import namespace
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import hals
from nmfcli.solvers.loop import after
from nmfcli.solvers.penalties import Orthogonality
from nmfcli.solvers.problem import Factors, Problem

START_WEIGHT = 0.1  # onmf's default
START_ITERATIONS = 30  # enough for the basis vectors to part
START_LIFT = 0.02  # of a factor's mean entry, since a multiplicative rule can't move a 0


def orthogonal(problem: Problem, weight: float, factor: str = "basis") -> Frobenius:
    """Return the objective with a penalty on the overlap within the `basis` or within the `codes`.

    The basis' term is weighted to grow with the samples, as that of the codes does by itself.
    """
    if factor == "codes":
        return Frobenius(problem, on_codes=[Orthogonality(weight)], unit=True)
    return Frobenius(problem, on_basis=[Orthogonality(weight * problem.shape[0] / problem.rank**2)], unit=True)


def parts_start(problem: Problem) -> Factors:
    """Return positive W and H, with basis vectors that hardly overlap.

    From a random start, the rules that look for such parts spend thousands of steps near the mean sample.
    """
    W, H = after(START_ITERATIONS, hals(orthogonal(problem, START_WEIGHT))).factors
    xp = namespace(W)
    return W + START_LIFT * xp.mean(W), H + START_LIFT * xp.mean(H)
