"""What a method minimises: a loss, with penalties."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.solvers.penalties import JointPenalty, Penalty
from nmfcli.solvers.problem import Iterate, Problem


@dataclass(frozen=True)
class Loss(ABC):
    """A measure of how far HᵀW is from the problem's X, plus penalties on W, on H and on both."""

    problem: Problem
    on_basis: Sequence[Penalty] = ()
    on_codes: Sequence[Penalty] = ()
    on_both: Sequence[JointPenalty] = ()
    unit: bool = False  # W's rows keep length 1

    scaled_by: ClassVar[str]  # the argument of `Training.scaled` that makes its weights free of X's units

    @property
    def plain(self) -> bool:
        return not (self.on_basis or self.on_codes or self.on_both)

    @abstractmethod
    def multiplicative(self, factors: tuple[Array, Array] | None = None) -> Iterator[Iterate]:
        """Its multiplicative rule, from `factors` (W, H) or else from the problem's start."""


def refuse(taker: str, parts: Sequence[object]) -> None:
    """Before any iteration, for the losses or penalties that `taker` has no rule for."""
    if parts:
        raise InputError(f"{taker} can't take {' or '.join(type(part).__name__ for part in parts)}")
