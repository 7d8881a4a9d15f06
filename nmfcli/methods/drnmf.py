"""DRNMF_SLC, discriminative and robust NMF with a soft label constraint."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.params import Param
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.extrapolation import STEADY, Onward, both_ways, descend
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.penalties import L21, Between, Penalty, Target, Within
from nmfcli.solvers.problem import Iterate, Problem, inner
from nmfcli.solvers.starts import start

A_STEPS = 3  # of the fast solver; they cost no product with X


def penalties(problem: Problem) -> list[Penalty]:
    classes = problem.classes
    alpha, lam1, share, lam3 = (problem.params[name] for name in ("alpha", "lam1", "lam2", "lam3"))
    lam2 = share * alpha * float(classes.sizes.min()) / (2 * classes.count)  # at a share of 1, J is unbounded
    return [
        Target(alpha, np.ascontiguousarray(classes.member.T), classes.known),
        Within(classes, np.full_like(classes.sizes, lam1)),
        Between(classes, np.full((classes.count, classes.count), lam2, problem.X.dtype)),
        L21(lam3),
    ]


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Z and A are held transposed, so the basis is AZ. F starts from the labels."""
    classes, on_labels, dtype = problem.classes, penalties(problem), problem.X.dtype
    Z = start(problem)[0]
    A = problem.rng.random((classes.count, problem.rank)).astype(dtype) ** 8 + 1e-3
    A[np.arange(classes.count), np.arange(classes.count) % problem.rank] += problem.rank
    F = (classes.member.T + problem.rng.random(classes.member.T.shape) / classes.count).astype(dtype)
    A *= inner(problem.project(A @ Z), F) / inner(A @ Z @ Z.T @ A.T, F @ F.T)

    def step(last: Iterate, onward: Onward) -> Iterate:
        F, (A, Z) = last.coefficients, last.inner
        mixed, overlap = problem.mix(F), F @ F.T
        Z = onward("Z", factor_step(Z, A.T @ mixed, A.T @ overlap @ A, (), bool(onward.size)), swept=True)
        pull, inner_gram = mixed @ Z.T, Z @ Z.T
        for _ in range(A_STEPS if fast else 1):
            A = update(A, pull, overlap @ A @ inner_gram)
        basis = (A := onward("A", A)) @ Z
        projected, gram = problem.project(basis), basis @ basis.T
        F = factor_step(F, projected, gram, on_labels, fast)
        terms = (squared_error(problem, F, projected, gram), *(penalty.value(F) for penalty in on_labels))
        return Iterate(basis, F, terms, (A, Z))

    return descend(step, Iterate(Z, F, (), (A, Z)), fast and not problem.changing, STEADY)


METHOD = Method(
    name="drnmf",
    aliases=("drnmf-slc",),
    estimator="DRNMF",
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
    solvers=both_ways(solve),
    monotone=("hals",),
    grid=({"alpha": 0.1}, {"alpha": 10.0}),
)
