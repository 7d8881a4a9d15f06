"""Multiplicative rules: each entry times the ratio of its gradient's negative and positive parts."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.solvers.objective import Loss
from nmfcli.solvers.penalties import Part, Penalty
from nmfcli.solvers.problem import Iterate

# An entry at zero could never recover, and a product of three at this floor is still a normal float32.
FLOOR = 1e-12


def floored(F: Array) -> Array:
    return np.asarray(np.maximum(F, np.full(F.shape[-1], FLOOR, F.dtype), out=F))


def added(first: Any, second: Any, pairs: Iterable[tuple[Part, Part]]) -> tuple[Any, Any]:
    for more_first, more_second in pairs:
        first, second = first + more_first, second + more_second
    return first, second


def update(F: Array, pull: Part, push: Part, penalties: Iterable[Penalty] = ()) -> Array:
    """One multiplicative step, F ∘ pull / push, as a new array.

    Args:
        F: A factor, with a component in each row.
        pull: The negative part of half the gradient: non-negative, and of F's shape or a number.
        push: Its positive part.
        penalties: On F. Their own parts are added to these.
    """
    pull, push = added(pull, push, (penalty.split(F) for penalty in penalties))
    new = F * pull
    new /= push + 1e-30
    return floored(new)


def multiplicative(loss: Loss, factors: tuple[Array, Array] | None = None) -> Iterator[Iterate]:
    """The solver `mu` for any loss and its penalties, from `factors` (W, H) or else from the problem's start."""
    return loss.multiplicative(factors)
