"""Constrained NMF."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.algorithms import least_squares_solvers
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.matrices import DataMatrix, Dense, as_matrix
from nmfcli.solvers.placing import matrix_beside
from nmfcli.solvers.problem import Iterate, Problem, Solver


def merged_samples(X: DataMatrix, merging: Matrix) -> DataMatrix:
    """Return merging·X, for a SciPy matrix `merging`."""
    if backend.is_on_host(X.like):
        return as_matrix(merging @ X.raw)
    return Dense(matrix_beside(merging, X.like).project(X.dense().T).T)


def solve(solver: Solver, problem: Problem) -> Iterator[Iterate]:
    """Run plain NMF on fewer samples: n samples that share a code count as their mean times √n."""
    from scipy.sparse import csr_array

    labels = problem.classes.labels
    sample_index = np.arange(len(labels))
    code_names = np.where(labels < 0, -1 - sample_index, labels)  # an unlabelled sample has a code of its own
    _, code_index, sizes = np.unique(code_names, return_inverse=True, return_counts=True)
    shares = problem.beside(sizes[code_index] ** -0.5)
    merging = csr_array((backend.to_host(shares), (code_index, sample_index)))
    merged = problem.of(merged_samples(problem.matrix, merging), min(problem.rank, len(sizes)))
    within_classes = max(float(problem.squared_norm - merged.squared_norm), 0)
    code_index = backend.to_device_of(code_index, shares)
    for fit in solver(merged):
        H = backend.namespace(shares).take(fit.coefficients, code_index, axis=1) * shares
        yield Iterate(fit.basis, H, (fit.objective + within_classes,), steps=fit.steps)


METHOD = Method(
    name="constrained-nmf",
    estimator="ConstrainedNMF",
    portable=True,
    title="Constrained NMF: the labelled samples of a class share one code",
    objective="‖X − WZA‖², where A copies one column of Z to a class's labelled samples, and one to each other sample",
    source="Liu, Wu, Li, Cai and Huang, IEEE TPAMI 34, 2012.",
    version=2,
    supervised=True,
    rank="classes",
    solvers={name: partial(solve, solver) for name, solver in least_squares_solvers(Frobenius).items()},
    monotone=("sketch", "hals", "mu"),
    encoders=REGRESSION_FIRST,
)
