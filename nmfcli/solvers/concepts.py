"""Concept factorization, X ≈ Hᵀ(AX). The papers' W and V are Aᵀ and Hᵀ."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from nmfcli.solvers.extrapolation import Onward, descend
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import code_update
from nmfcli.solvers.multiplicative import added, update
from nmfcli.solvers.penalties import Penalty
from nmfcli.solvers.problem import Iterate, Problem, Solver
from nmfcli.solvers.starts import sample_weights


def concepts(
    problem: Problem, on_basis: Penalty | None = None, on_codes: Sequence[Penalty] = (), fast: bool = False
) -> Iterator[Iterate]:
    """The multiplicative rule, with the kernel XXᵀ applied as two thin products. If `fast`, A's steps are
    extrapolated and H's are sweeps."""

    def step(last: Iterate, onward: Onward) -> Iterate:
        H, (A,), (projected,) = last.coefficients, last.inner, last.kept
        pull, overlap = problem.mix(H), H @ H.T
        if on_basis:
            pull, push = added(pull, overlap @ last.basis, [on_basis.split(last.basis)])
        A = onward("A", update(A, problem.project(pull), problem.project(push) if on_basis else overlap @ projected))
        basis = problem.mix(A)
        projected, gram = problem.project(basis), basis @ basis.T
        H = code_update(H, projected, gram, on_codes, bool(onward.size))
        terms = [squared_error(problem, H, projected, gram), *(penalty.value(H) for penalty in on_codes)]
        return Iterate(basis, H, (*terms, on_basis.value(basis) if on_basis else 0.0), (A,), (projected,))

    A, H = sample_weights(problem)
    return descend(step, Iterate(basis := problem.mix(A), H, (), (A,), (problem.project(basis),)), fast, steady=False)


def both_ways(solve: Callable[..., Iterator[Iterate]]) -> dict[str, Solver]:
    """A method's solvers, from one that takes the argument `fast`."""
    return {"hals": partial(solve, fast=True), "mu": partial(solve, fast=False)}
