"""DRNMF_SLC, discriminative and robust NMF with a soft label constraint."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, inner, namespace
from nmfcli.core.params import Param
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.extrapolation import STEADY, Extrapolator, descend, fast_and_plain
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.penalties import L21, Between, Penalty, Target, Within
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start

FAST_A_STEPS = 3  # in an iteration of the fast solver; they cost no product with X
# A starts with each class on one row of Z. Its other entries are random numbers to this power, so that few are large,
# plus a floor, since the multiplicative rule is slow to move an entry near 0.
A_START_POWER = 8
A_START_FLOOR = 1e-3


def penalties(problem: Problem) -> list[Penalty]:
    """Return the terms in the soft labels F: the labels' own, within classes, between classes, and L2,1."""
    classes = problem.classes
    params = problem.params
    smallest_class = float(namespace(classes.sizes).min(classes.sizes))
    between_limit = params["alpha"] * smallest_class / (2 * classes.count)  # from here on, J is unbounded below
    return [
        Target(params["alpha"], backend.copy(classes.member.T), classes.known),
        Within(classes, problem.beside(np.full(classes.count, params["lam1"]))),
        Between(classes, problem.beside(np.full((classes.count, classes.count), params["lam2"] * between_limit))),
        L21(params["lam3"]),
    ]


def starting_factors(problem: Problem) -> tuple[Array, Array, Array]:
    """Return Z, A and F. F starts from the labels, and A is scaled so that their product is nearest to X."""
    count = problem.classes.count
    Z, _ = start(problem)
    A = problem.rng.random((count, problem.rank)) ** A_START_POWER + A_START_FLOOR
    A[np.arange(count), np.arange(count) % problem.rank] += problem.rank
    A = problem.beside(A)
    F = problem.beside(problem.rng.random((count, problem.shape[0])) / count)
    F += problem.classes.member.T
    basis = A @ Z
    A *= backend.scalar_like(inner(problem.project(basis), F) / inner(basis @ basis.T, F @ F.T), A)
    return Z, A, F


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Run the paper's rule, or if `fast`, sweeps with extrapolation. Z and A are transposed, so the basis is AZ."""
    on_labels = penalties(problem)
    steps_of_A = FAST_A_STEPS if fast else 1

    def step(last: Iterate, extrapolator: Extrapolator) -> Iterate:
        F = last.coefficients
        A, Z = last.inner
        mixed = problem.mix(F)
        label_gram = problem.damped(F @ F.T)
        Z = factor_step(Z, A.T @ mixed, A.T @ label_gram @ A, (), fast=extrapolator.active)
        Z = extrapolator.linear("Z", Z)

        pull = mixed @ Z.T
        inner_gram = Z @ Z.T
        for _ in range(steps_of_A):
            A = update(A, pull, label_gram @ A @ inner_gram)
        A = extrapolator.geometric("A", A)

        basis = A @ Z
        projected = problem.project(basis)
        gram = problem.damped(basis @ basis.T)
        F = factor_step(F, projected, gram, on_labels, fast)
        terms = (squared_error(problem, F, projected, gram), *(penalty.value(F) for penalty in on_labels))
        return Iterate(basis, F, terms, inner=(A, Z))

    Z, A, F = starting_factors(problem)
    first = Iterate(A @ Z, F, (), inner=(A, Z))
    return descend(step, first, extrapolate=fast and not problem.changing, schedule=STEADY)


METHOD = Method(
    name="drnmf",
    aliases=("drnmf-slc",),
    estimator="DRNMF",
    portable=True,
    title="Discriminative robust NMF with soft labels, DRNMF_SLC",
    objective="‖X − ZAF‖² + alpha‖F − C‖² + lam1·Σ_j‖f_j − μ_r(j)‖² − lam2·Σ_{i≠r}‖μ_i − μ_r‖² + lam3·Σ‖row of F‖",
    source=(
        "Tong, Chen, Zhao, Bu and Xi, Neural Computing and Applications, 2019, doi 10.1007/s00521-018-3554-6. "
        "Ours: C as the label matrix, F's rule split by sign, lam2's unit, the start and unlabelled samples."
    ),
    params=(
        Param("alpha", 1.0, "weight of the soft label term", open_low=True),
        Param("lam1", 1.0, "weight of the within-class term"),
        Param("lam2", 0.5, "weight of the between-class term, as a share of its limit", high=1, open_high=True),
        Param("lam3", 0.01, "weight of the L2,1 term, which shrinks whole classes' soft labels"),
    ),
    supervised=True,
    rank="classes",
    encoders=REGRESSION_FIRST,
    distance="cosine",
    unit_basis=False,
    weighted=True,
    solvers=fast_and_plain(solve),
    monotone=("hals",),
    grid=({"alpha": 0.1}, {"alpha": 10.0}),
)
