"""Concept factorization, X ≈ Hᵀ(AX). The papers' W and V are Aᵀ and Hᵀ."""

from collections.abc import Iterator, Sequence

from nmfcli.core.backend import Array, at_least, clip_in_place, namespace, row_lengths, row_products
from nmfcli.solvers.epsilons import FLOOR, SHORTEST, TINY
from nmfcli.solvers.extrapolation import Extrapolator, descend
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.multiplicative import added, floored, update
from nmfcli.solvers.penalties import Penalty, row_values
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import concept_start

MAX_KERNEL_SAMPLES = 1024  # for more, computing XXᵀ costs more than a usual fit saves by it
STRETCH = 15  # times the logarithm of a step's ratio, which is added to that
MAX_STRETCH = 0.3


class Kernel:
    """Takes products with XXᵀ. That matrix is kept where it is small, and smaller than X."""

    def __init__(self, problem: Problem) -> None:
        self._X = problem.matrix
        samples, features = problem.shape
        self._matrix = self._X.overlaps(self._X) if samples <= min(features, MAX_KERNEL_SAMPLES) else None

    def times(self, F: Array, mixed: Array | None = None) -> Array:
        """Return F·XXᵀ. `mixed` is F·X, if the caller has it."""
        if self._matrix is not None:
            return F @ self._matrix
        if mixed is None:
            mixed = self._X.mix(F)
        return self._X.project(mixed)


def concept_step(A: Array, pull: Array, push: Array, extrapolator: Extrapolator) -> Array:
    """Return A after a multiplicative step. While the extrapolator is active, the step is longer and extrapolated.

    Samples have much in common, so the rule's step suits a change of a concept's size, and is far too short for a
    shift of weight between its samples. That part of the step is stretched.
    """
    stepped = update(A, pull, push)
    if not extrapolator.active:
        return extrapolator.geometric("A", stepped)
    xp = namespace(A)
    change = xp.log(stepped / A)
    # A concept's size is the sum of its entries, each weighed by its push.
    weights = push / (xp.max(push, axis=1, keepdims=True) + TINY) + FLOOR
    sizes = row_products(weights, stepped)[:, None]
    # Take out the change of size, stretch the shift that is left, and then restore the size.
    change -= row_products(weights * stepped, change)[:, None] / sizes
    stretched = stepped * xp.exp(clip_in_place(STRETCH * change, -MAX_STRETCH, MAX_STRETCH))
    stretched *= sizes / row_products(weights, stretched)[:, None]
    return extrapolator.geometric("A", floored(stretched))


def concepts(
    problem: Problem,
    on_basis: Penalty | None = None,
    on_codes: Sequence[Penalty] = (),
    fast: bool = False,
    unit: bool = False,
) -> Iterator[Iterate]:
    """Run the multiplicative rule. If `fast`, A's steps are extrapolated and H's are sweeps.

    With `unit`, each basis vector is scaled to length 1 after its step, and H takes the scale. The penalties on H must
    then be quadratic in each row. The fast step counts what a longer vector adds to them, and so never raises the
    objective.
    """
    kernel = Kernel(problem)

    def step(last: Iterate, extrapolator: Extrapolator) -> Iterate:
        basis, H = last.factors
        (A,) = last.inner
        (projected,) = last.kept
        if on_basis:
            pull, push = _penalised_gradient(problem, basis, H, on_basis)
        else:
            pull = kernel.times(H)
            push = H @ H.T @ projected
        if unit and fast:
            push = push + row_values(on_codes, H) * projected
        A = concept_step(A, pull, push, extrapolator)

        A, basis, H = _with_basis(problem, A, H, unit)
        projected = kernel.times(A, basis)
        gram = basis @ basis.T
        H = factor_step(H, projected, gram, on_codes, fast=extrapolator.active)
        terms = [squared_error(problem, H, projected, gram), *(penalty.value(H) for penalty in on_codes)]
        if on_basis:
            terms.append(on_basis.value(basis))
        return Iterate(basis, H, tuple(terms), inner=(A,), kept=(projected,))

    A, H = concept_start(problem)
    A, basis, H = _with_basis(problem, A, H, unit)
    first = Iterate(basis, H, (), inner=(A,), kept=(problem.project(basis),))
    return descend(step, first, fast)


def _with_basis(problem: Problem, A: Array, H: Array, unit: bool) -> tuple[Array, Array, Array]:
    """Return A, the basis AX, and H. With `unit`, the basis' rows get length 1, and H takes their scale."""
    basis = problem.mix(A)
    if not unit:
        return A, basis, H
    lengths = at_least(row_lengths(basis), SHORTEST)
    return A / lengths, basis / lengths, H * lengths


def _penalised_gradient(problem: Problem, basis: Array, H: Array, penalty: Penalty) -> tuple[Array, Array]:
    """Return (pull, push) for A, of the squared error plus a penalty on the basis, in one projection of X."""
    basis_pull, basis_push = added(problem.mix(H), H @ H.T @ basis, [penalty.split(basis)])
    stacked = problem.project(namespace(basis).concat([basis_pull, basis_push]))
    return stacked[: problem.rank, :], stacked[problem.rank :, :]
