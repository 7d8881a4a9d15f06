"""Least squares with one nearly orthogonal factor, and the start that it gives to rules that need one."""

from collections import deque
from itertools import islice

from nmfcli.core.arrays import Array
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import hals
from nmfcli.solvers.penalties import Orthogonality
from nmfcli.solvers.problem import Problem

START_WEIGHT, START_STEPS = 0.1, 30


def orthogonal(problem: Problem, weight: float, factor: str = "basis") -> Frobenius:
    """The basis' term grows with the samples, as that of the codes does by itself."""
    if factor == "codes":
        return Frobenius(problem, on_codes=[Orthogonality(weight)], unit=True)
    return Frobenius(problem, on_basis=[Orthogonality(weight * problem.X.shape[0] / problem.rank**2)], unit=True)


def parts_start(problem: Problem) -> tuple[Array, Array]:
    """Positive W and H, with basis vectors that hardly overlap.

    From a random start, the rules that look for such parts spend thousands of steps near the mean sample.
    """
    (last,) = deque(islice(hals(orthogonal(problem, START_WEIGHT)), START_STEPS), 1)
    return last.basis + 0.02 * last.basis.mean(), last.coefficients + 0.02 * last.coefficients.mean()
