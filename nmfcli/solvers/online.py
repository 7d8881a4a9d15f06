"""Least squares from one batch of samples after another (Mairal, Bach, Ponce and Sapiro 2010)."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import MOST_SWEEPS, swept
from nmfcli.solvers.penalties import Quadratic, Sweepable

ROUNDS, CODE_SWEEPS = 2, 20
# A batch's weight grows with this power of its place, since early codes came from a poor basis.
FORGETTING = 6


@dataclass(frozen=True)
class Online:
    """The basis, and all that the samples so far say about it: the quadratic that it minimises."""

    basis: Array
    gram: Array
    cross: Array
    samples: int

    def updated(self, objective: Frobenius) -> "Online":
        """With the samples of the objective's problem."""
        problem, W = objective.problem, self.basis
        count = problem.X.shape[0]
        kept, H = (self.samples / (self.samples + count)) ** FORGETTING, np.zeros((len(W), count), W.dtype)
        for _ in range(ROUNDS):
            H = swept(H, Quadratic(W @ W.T, problem.project(W)), objective.on_codes, CODE_SWEEPS)
            batch = Quadratic(H @ H.T, problem.mix(H))
            for penalty in objective.on_basis:
                assert isinstance(penalty, Sweepable)
                penalty.bound(W, batch)
            gram, cross = kept * self.gram + batch.gram, kept * self.cross + batch.cross
            W = swept(W, Quadratic(gram, cross), (), MOST_SWEEPS, objective.unit)
        return Online(W, gram, cross, self.samples + count)
