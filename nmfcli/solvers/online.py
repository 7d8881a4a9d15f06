"""Least squares from one batch of samples after another (Mairal, Bach, Ponce and Sapiro 2010)."""

from dataclasses import dataclass
from typing import cast

from nmfcli.core import backend
from nmfcli.core.backend import Array, to_host
from nmfcli.solvers.hals import USUAL_SWEEPS, swept
from nmfcli.solvers.objective import Objective
from nmfcli.solvers.penalties import Sweepable
from nmfcli.solvers.starts import CONVERGED_SWEEPS
from nmfcli.solvers.sweeps import Quadratic

ROUNDS = 2  # on each batch, so that its codes come from a basis that has seen it
FORGETTING = 6  # a batch's weight grows with this power of its place, since early codes came from a poor basis


@dataclass(frozen=True)
class Online:
    """The basis, and all that the samples so far say about it: the quadratic that it minimises. All lie on the host."""

    basis: Array
    gram: Array
    cross: Array
    samples: int

    def updated(self, objective: Objective) -> "Online":
        """Return the state after the samples of the objective's problem."""
        problem = objective.problem
        batch_size = problem.shape[0]
        memory = (self.samples / (self.samples + batch_size)) ** FORGETTING
        old_gram = problem.beside(memory * self.gram)
        old_cross = problem.beside(memory * self.cross)
        W = problem.beside(self.basis)
        H = backend.zeros((W.shape[0], batch_size), W)
        for _ in range(ROUNDS):
            of_codes = Quadratic(W @ W.T, problem.project(W))
            H = swept(H, of_codes, objective.on_codes, CONVERGED_SWEEPS, objective.code_constraint)
            of_batch = Quadratic(H @ H.T, problem.mix(H))
            for penalty in objective.on_basis:
                cast(Sweepable, penalty).bound(W, of_batch)
            gram = old_gram + of_batch.gram
            cross = old_cross + of_batch.cross
            W = objective.basis_constraint.lower(W, Quadratic(gram, cross), USUAL_SWEEPS)
        return Online(to_host(W), to_host(gram), to_host(cross), self.samples + batch_size)
