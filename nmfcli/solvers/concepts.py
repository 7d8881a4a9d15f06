"""Concept factorization, X ≈ Hᵀ(AX). The papers' W and V are Aᵀ and Hᵀ."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nmfcli.core.arrays import Array, dense
from nmfcli.solvers.extrapolation import Onward, descend
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.multiplicative import added, update
from nmfcli.solvers.penalties import Penalty
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import sample_weights

KERNEL_SAMPLES = 1024


def kernel(problem: Problem) -> Callable[..., Array]:
    """F ↦ F·XXᵀ, given F·X too if the caller has it. The kernel is kept where it is smaller than X."""
    X = problem.X
    if X.shape[0] > min(X.shape[1], KERNEL_SAMPLES):
        return lambda F, mixed=None: problem.project(problem.mix(F) if mixed is None else mixed)
    K = dense(X @ X.T)
    return lambda F, mixed=None: np.asarray(F @ K)


def concepts(
    problem: Problem, on_basis: Penalty | None = None, on_codes: Sequence[Penalty] = (), fast: bool = False
) -> Iterator[Iterate]:
    """The multiplicative rule. If `fast`, A's steps are extrapolated and H's are sweeps."""

    def step(last: Iterate, onward: Onward) -> Iterate:
        H, (A,), (projected,) = last.coefficients, last.inner, last.kept
        if on_basis:
            pull, push = map(problem.project, added(problem.mix(H), H @ H.T @ last.basis, [on_basis.split(last.basis)]))
        else:
            pull, push = times_kernel(H), H @ H.T @ projected
        A = onward("A", update(A, pull, push))
        basis = problem.mix(A)
        projected, gram = times_kernel(A, basis), basis @ basis.T
        H = factor_step(H, projected, gram, on_codes, bool(onward.size))
        terms = [squared_error(problem, H, projected, gram), *(penalty.value(H) for penalty in on_codes)]
        return Iterate(basis, H, (*terms, on_basis.value(basis) if on_basis else 0.0), (A,), (projected,))

    times_kernel = kernel(problem)
    A, H = sample_weights(problem)
    return descend(step, Iterate(basis := problem.mix(A), H, (), (A,), (problem.project(basis),)), fast)
