"""Symmetric NMF of a neighbour graph."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import inner
from nmfcli.learners.clusters import kmeans
from nmfcli.methods.graph_controls import NEIGHBOURS, embedding_of, graph_of
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.graphs import normalised
from nmfcli.solvers.linalg import unit_rows
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.placing import matrix_beside
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.sweeps import Quadratic, sweep

START_NOISE = 0.01  # beside a cluster's 1, since the multiplicative rule can't move a 0
BASIS_SWEEPS = 2  # in an iteration; the codes change slowly, so the basis keeps up


def spectral_start(problem: Problem) -> backend.Array:
    """Return H, rank × samples in float64, with a row for each spectral cluster."""
    rank = problem.rank
    clusters = kmeans(embedding_of(problem.training, problem.params["neighbours"], rank), rank, problem.rng)
    # Clusters are numbered by their first samples. Rounding can decide which number k-means gives to each.
    _, first_samples, index = np.unique(clusters, return_index=True, return_inverse=True)
    clusters = np.argsort(np.argsort(first_samples))[index]
    H = np.eye(rank)[:, clusters] + START_NOISE * problem.rng.random((rank, len(clusters)))
    return backend.to_device_of(unit_rows(H), problem.like)


def solve(problem: Problem) -> Iterator[Iterate]:
    """Run the damped rule of He et al. (2011).

    The coefficients are H's columns at length 1. The basis is not part of the fit: it gives X best with them.
    """
    H = spectral_start(problem)
    A = matrix_beside(normalised(graph_of(problem.training, problem.params["neighbours"])), H)
    W = backend.zeros((problem.rank, problem.shape[1]), problem.like)
    pull = A.project(H)
    while True:
        H = floored(H * (0.5 + pull / (2 * H @ H.T @ H)))
        pull = A.project(H)
        gram = H @ H.T
        error = backend.at_least(A.squared_norm - 2 * inner(pull, H) + inner(gram, gram), 0.0)
        codes = backend.cast(unit_rows(H.T).T, W.dtype)
        W = sweep(W, Quadratic(codes @ codes.T, problem.mix(codes)), BASIS_SWEEPS)
        yield Iterate(W, codes, (error,), inner=(H,))


METHOD = Method(
    name="symnmf",
    estimator="SymNMF",
    portable=True,
    title="Symmetric NMF of a neighbour graph, for clustering",
    objective="‖A − HᵀH‖², A the normalised graph of spectral; each sample's code is scaled to length 1",
    source="Kuang, Ding and Park, SDM 2012. Ours: it starts from spectral clustering.",
    version=2,
    params=(NEIGHBOURS,),
    solvers={"mu": solve},
    encoders=REGRESSION_FIRST,
    unit_basis=False,
    only_clusters=True,
)
