"""A start for a β-divergence from a short least-squares fit.

Sweeps find the parts in a few cheap steps, where the multiplicative rule takes a hundred. Near its minimum the
divergence is a squared error times x^(β − 2), so rows and columns are first scaled to give roughly that weight.
"""

from dataclasses import replace

import numpy as np

from nmfcli.core.arrays import Array, Matrix, is_sparse, stored_values
from nmfcli.core.blocks import by_blocks
from nmfcli.solvers.entries import by_feature, like, rows_of
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.problem import Problem, Training
from nmfcli.solvers.sketching import sketched
from nmfcli.solvers.starts import start

STEPS = 20
DAMPING = 1e-3, 1  # added to samples' and features' sums, in units of their mean, or rare words would count for most
# The rule can't move a 0. So each entry gains these shares of its row's mean and of its factor's.
LIFT, LEAST = 0.3, 1e-3


def from_least_squares(problem: Problem, beta: float = 1) -> tuple[Array, Array]:
    """Positive W and H."""
    X, (W, H) = problem.X, start(problem, fitted=False)
    total = float(X.sum(dtype=np.float64))

    def spread(sums: Array, axis: int) -> Array:
        return np.asarray((sums * (X.shape[axis] / total) + DAMPING[axis]) ** (1 - beta / 2))

    across, down = spread(X.sum(axis=0), 1), spread(X.sum(axis=1), 0)

    def evened(rows: Matrix) -> Matrix:
        values, own = stored_values(rows) / by_feature(rows, across), spread(rows.sum(axis=1), 0)
        values /= own[rows_of(rows)] if is_sparse(rows) else own[:, None]
        return like(rows, values)

    even = by_blocks(evened, X)
    fits = sketched(Frobenius(replace(problem, training=Training(even), X=even, given=(W / across, H / down))))
    taken = 0
    while taken < STEPS:
        taken += (fit := next(fits)).steps
    W, H = (F + LIFT * F.mean(axis=1, keepdims=True) + LEAST * F.mean() for F in fit[:2])
    return W * across, H * down
