"""A constraint from outside the package: NMF whose basis vectors never rise, as decay curves don't."""

import numpy as np
from scipy.optimize import isotonic_regression

from nmfcli.core.arrays import Array
from nmfcli.methods.method import Method
from nmfcli.solvers.constraints import Constraint
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.problem import Problem


class Falling(Constraint):
    """Each row is non-negative, and never rises from one feature to the next."""

    def project(self, F: Array) -> Array:
        rows = [isotonic_regression(row, increasing=False).x for row in F]
        return np.maximum(rows, 0).astype(F.dtype)


def objective(problem: Problem) -> Frobenius:
    return Frobenius(problem, basis_constraint=Falling())


METHOD = Method(
    name="decays",
    estimator="Decays",
    title="NMF with falling basis vectors",
    objective="‖X − WH‖², where no column of W rises",
    source="An example.",
    minimises=objective,
)
