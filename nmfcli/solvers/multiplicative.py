"""Multiplicative rules: each entry times the ratio of its gradient's negative and positive parts."""

from collections.abc import Iterable, Iterator
from typing import cast

from nmfcli.core import backend
from nmfcli.core.backend import Array
from nmfcli.solvers.constraints import Scalable
from nmfcli.solvers.epsilons import FLOOR, TINY
from nmfcli.solvers.objective import Objective, refuse
from nmfcli.solvers.penalties import Part, Penalty
from nmfcli.solvers.problem import Factors, Iterate


def floored(F: Array) -> Array:
    """Return F with no entry below the floor. F may be overwritten."""
    return backend.at_least_in_place(F, FLOOR)


def added(first: Part, second: Part, pairs: Iterable[tuple[Part, Part]]) -> tuple[Array, Array]:
    """Add up pairs, such as the (pull, push) of several terms."""
    for first_part, second_part in pairs:
        first = first + first_part
        second = second + second_part
    return first, second


def update(F: Array, pull: Part, push: Part, penalties: Iterable[Penalty] = ()) -> Array:
    """Return F ∘ pull / push, one multiplicative step, as a new array.

    Args:
        F: A factor, with a component in each row.
        pull: The negative part of half the gradient: non-negative, and of F's shape or a number.
        push: Its positive part.
        penalties: On F. Their own parts are added to these.
    """
    pull, push = added(pull, push, (penalty.split(F) for penalty in penalties))
    new = F * pull
    new /= push + TINY
    return floored(new)


def scalable_constraints(objective: Objective) -> tuple[Scalable, Scalable]:
    """Return the constraints on the basis and on the codes. Raise if a multiplicative rule can't take them."""
    unsupported = [constraint for constraint in objective.constraints if not isinstance(constraint, Scalable)]
    refuse("a multiplicative rule", unsupported, "; use least squares with --solver hals")
    return cast(Scalable, objective.basis_constraint), cast(Scalable, objective.code_constraint)


def multiplicative(objective: Objective, factors: Factors | None = None) -> Iterator[Iterate]:
    """Run the solver `mu` on any objective, from `factors` (W, H) or else from the problem's start."""
    return objective.multiplicative(factors)
