"""A penalty from outside the package: NMF whose basis vectors change little from one feature to the next."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.multiplicative import multiplicative
from nmfcli.solvers.penalties import L2, Penalty
from nmfcli.solvers.problem import Problem


@dataclass(frozen=True)
class Roughness(Penalty):
    """weight·Σ (f[j + 1] − f[j])², along each row of the factor."""

    weight: float

    def value(self, F: Array) -> float:
        return self.weight * float(np.sum(np.diff(F) ** 2))

    def split(self, F: Array) -> tuple[Array, Array]:
        padded = np.pad(F, ((0, 0), (1, 1)), "edge")
        return self.weight * (padded[:, :-2] + padded[:, 2:]), 2 * self.weight * F


def objective(problem: Problem) -> Frobenius:
    # Without a term on the coefficients, shrinking the basis would escape the penalty.
    return Frobenius(problem, on_basis=[Roughness(problem.params["lam"])], on_codes=[L2(0.01)])


METHOD = Method(
    name="smooth",
    estimator="Smooth",
    title="NMF with smooth basis vectors",
    objective="‖X − WH‖² + lam·Σ (w[j + 1] − w[j])² + 0.01·‖H‖²",
    source="An example.",
    params=(Param("lam", 0.1, "weight of the roughness"),),
    solvers={"mu": lambda problem: multiplicative(objective(problem))},
)
