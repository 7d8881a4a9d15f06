"""Constrained NMF."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import hals
from nmfcli.solvers.multiplicative import multiplicative
from nmfcli.solvers.problem import Iterate, Problem, Training
from nmfcli.solvers.sketching import sketched


def solve(solver: Callable[[Frobenius], Iterator[Iterate]], problem: Problem) -> Iterator[Iterate]:
    """n samples with one code count as their mean times √n, so this is plain NMF on fewer samples."""
    from scipy.sparse import csr_array

    labels, everyone = problem.classes.labels, np.arange(problem.X.shape[0])
    _, owner, sizes = np.unique(np.where(labels < 0, -1 - everyone, labels), return_inverse=True, return_counts=True)
    shares = (sizes[owner] ** -0.5).astype(problem.X.dtype)
    X = csr_array((shares, (owner, everyone))) @ problem.X
    merged = replace(problem, training=Training(X), X=X, rank=min(problem.rank, len(sizes)))
    within = max(problem.squared_norm - merged.squared_norm, 0)
    for step in solver(Frobenius(merged)):
        yield Iterate(step.basis, step.coefficients[:, owner] * shares, (step.terms[0] + within,))


METHOD = Method(
    name="constrained-nmf",
    estimator="ConstrainedNMF",
    title="Constrained NMF: the labelled samples of a class share one code",
    objective="‖X − WZA‖², where A copies one column of Z to a class's labelled samples, and one to each other sample",
    source="Liu, Wu, Li, Cai and Huang, IEEE TPAMI 34, 2012.",
    supervised=True,
    rank="classes",
    solvers={"sketch": partial(solve, sketched), "hals": partial(solve, hals), "mu": partial(solve, multiplicative)},
    monotone=("sketch", "hals", "mu"),
    encoders=REGRESSION_FIRST,
)
