"""What a method minimises: the problem's loss plus penalties, under constraints."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar
from nmfcli.core.errors import InputError
from nmfcli.solvers.constraints import NON_NEGATIVE, UNIT_LENGTH, Constraint, FixedRows, Scalable
from nmfcli.solvers.penalties import JointPenalty, Penalty
from nmfcli.solvers.problem import Factors, Iterate, Problem


@dataclass
class Objective(ABC):
    """A measure of how far HᵀW is from the problem's X, with penalties on W, on H and on both."""

    problem: Problem
    on_basis: Sequence[Penalty] = ()
    on_codes: Sequence[Penalty] = ()
    on_both: Sequence[JointPenalty] = ()
    unit: bool = False  # short for basis_constraint=UnitLength()
    basis_constraint: Constraint = NON_NEGATIVE
    code_constraint: Constraint = NON_NEGATIVE

    def __post_init__(self) -> None:
        """Turn `unit`, and the problem's known components, into the constraint on the basis."""
        known = self.problem.known
        if isinstance(self.basis_constraint, FixedRows) and self.basis_constraint.rows is known:
            return  # this is a copy of an objective that has been through here
        if self.unit:
            if self.basis_constraint not in (NON_NEGATIVE, UNIT_LENGTH):
                raise InputError("unit=True is a constraint on the basis, so it can't go with another basis_constraint")
            self.basis_constraint = UNIT_LENGTH
        if known is not None:
            if not isinstance(self.basis_constraint, Scalable) or isinstance(self.basis_constraint, FixedRows):
                refuse("a fit with known components", [self.basis_constraint])
            self.basis_constraint = FixedRows(known, others=cast(Scalable, self.basis_constraint))

    @property
    def has_penalties(self) -> bool:
        return bool(self.on_basis or self.on_codes or self.on_both)

    @property
    def constraints(self) -> list[Constraint]:
        """The constraints that ask for more than non-negative factors."""
        constraints = (self.basis_constraint, self.code_constraint)
        return [constraint for constraint in constraints if constraint is not NON_NEGATIVE]

    def penalties(self, W: Array, H: Array, projected: Array, gram: Array) -> tuple[Scalar, ...]:
        """Return each penalty's value. `projected` = WXᵀ and `gram` = WWᵀ are for the joint ones."""
        return (
            *(penalty.value(W) for penalty in self.on_basis),
            *(penalty.value(H) for penalty in self.on_codes),
            *(penalty.value(H, projected, gram) for penalty in self.on_both),
        )

    def allowed(self, factors: Factors) -> Factors:
        """Return the nearest factors that meet the constraints."""
        if not self.constraints:
            return factors
        W, H = factors
        return self.basis_constraint.project(backend.copy(W)), self.code_constraint.project(backend.copy(H))

    @abstractmethod
    def multiplicative(self, factors: Factors | None = None) -> Iterator[Iterate]:
        """Run this objective's multiplicative rule, from `factors` or else from the problem's start."""


def refuse(taker: str, parts: Sequence[object], remedy: str = "") -> None:
    """Raise if there are any `parts`: the losses, penalties or constraints that `taker` has no rule for."""
    if parts:
        names = " or ".join(type(part).__name__ for part in parts)
        raise InputError(f"{taker} can't take {names}{remedy}")
