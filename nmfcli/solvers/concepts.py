"""Concept factorization, X ≈ Hᵀ(AX). The papers' W and V are Aᵀ and Hᵀ."""

from collections.abc import Iterator, Sequence

import numpy as np

from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.penalties import Penalty
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import sample_weights


def concepts(problem: Problem, on_basis: Penalty | None = None, on_codes: Sequence[Penalty] = ()) -> Iterator[Iterate]:
    """The multiplicative rule, with the kernel XXᵀ applied as two thin products."""
    A, H = sample_weights(problem)
    basis = problem.mix(A)
    projected = problem.project(basis)
    while True:
        pull = problem.mix(H)
        if on_basis:
            more_pull, more_push = on_basis.split(basis)
            A = update(A, problem.project(pull + more_pull), problem.project(H @ H.T @ basis + np.asarray(more_push)))
        else:
            A = update(A, problem.project(pull), H @ H.T @ projected)
        basis = problem.mix(A)
        projected, gram = problem.project(basis), basis @ basis.T
        H = update(H, projected, gram @ H, on_codes)
        terms = [squared_error(problem, H, projected, gram), *(penalty.value(H) for penalty in on_codes)]
        yield Iterate(basis, H, (*terms, on_basis.value(basis) if on_basis else 0.0), (A,))
