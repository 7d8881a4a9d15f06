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
        old_share = (self.samples / (self.samples + batch_size)) ** FORGETTING
        old_gram = problem.beside(old_share * self.gram)
        old_cross = problem.beside(old_share * self.cross)
        W = problem.beside(self.basis)
        H = backend.zeros((W.shape[0], batch_size), W)
        for _ in range(ROUNDS):
            code_quadratic = Quadratic(W @ W.T, problem.project(W))
            H = swept(H, code_quadratic, objective.on_codes, CONVERGED_SWEEPS, objective.code_constraint)
            batch_quadratic = Quadratic(H @ H.T, problem.mix(H))
            for penalty in objective.on_basis:
                cast(Sweepable, penalty).bound(W, batch_quadratic)
            gram = old_gram + batch_quadratic.gram
            cross = old_cross + batch_quadratic.cross
            W = objective.basis_constraint.lower(W, Quadratic(gram, cross), USUAL_SWEEPS)
        return Online(to_host(W), to_host(gram), to_host(cross), self.samples + batch_size)
