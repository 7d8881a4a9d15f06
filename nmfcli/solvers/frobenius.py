"""The least-squares objective."""

from collections.abc import Iterator, Sequence

from nmfcli.core.backend import Array, Scalar, at_least, inner
from nmfcli.solvers.constraints import Scalable, UnitLength
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.multiplicative import added, scalable_constraints, update
from nmfcli.solvers.objective import Objective
from nmfcli.solvers.penalties import Penalty
from nmfcli.solvers.problem import Factors, Iterate, Problem
from nmfcli.solvers.starts import start


class Frobenius(Objective):
    """‖X − HᵀW‖² plus penalties. A method that declares it also gets every loss that can take the square's place."""

    def terms(self, W: Array, H: Array, projected: Array, gram: Array) -> tuple[Scalar, ...]:
        """Return the objective's terms from `projected` = WXᵀ and `gram` = WWᵀ, with no further product with X."""
        error = squared_error(self.problem, H, projected, self.problem.damped(gram))
        return error, *self.penalties(W, H, projected, gram)

    def multiplicative(self, factors: Factors | None = None) -> Iterator[Iterate]:
        """Run Lee and Seung's rule."""
        problem = self.problem
        basis_constraint, code_constraint = scalable_constraints(self)
        W, H = factors or start(problem)
        while True:
            joint_parts = (penalty.split_basis(W, H) for penalty in self.on_both)
            pull, push = added(problem.mix(H), problem.damped(H @ H.T) @ W, joint_parts)
            W = multiplicative_step(W, pull, push, self.on_basis, basis_constraint)

            projected = problem.project(W)
            gram = W @ W.T
            joint_parts = (penalty.split_codes(H, gram) for penalty in self.on_both)
            pull, push = added(projected, problem.damped(gram) @ H, joint_parts)
            H = multiplicative_step(H, pull, push, self.on_codes, code_constraint)
            yield Iterate(W, H, self.terms(W, H, projected, gram))


def multiplicative_step(
    F: Array, pull: Array, push: Array, penalties: Sequence[Penalty], constraint: Scalable
) -> Array:
    """Return F after one step, from the two parts of the squared error's gradient."""
    pull, push = added(pull, push, (penalty.split(F) for penalty in penalties))
    if not isinstance(constraint, UnitLength):  # the papers' rules only normalise after the step
        pull, push = constraint.balance(F, pull, push)
    return constraint.rescale(update(F, pull, push))


def squared_error(X: Problem | DataMatrix, H: Array, projected: Array, gram: Array) -> Scalar:
    """Return ‖X − HᵀW‖², from H, `projected` = WXᵀ (rank × samples) and `gram` = WWᵀ (rank × rank)."""
    return at_least(X.squared_norm - 2 * inner(projected, H) + inner(gram @ H, H), 0.0)
