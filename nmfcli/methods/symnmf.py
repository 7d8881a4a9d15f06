"""Symmetric NMF of a neighbour graph."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import unit_rows
from nmfcli.learners.clusters import kmeans
from nmfcli.methods.graph_controls import NEIGHBOURS, embedding_of, graph_of
from nmfcli.methods.method import REGRESSION_FIRST, Method
from nmfcli.solvers.graphs import normalised
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.problem import Iterate, Problem, inner
from nmfcli.solvers.sweeps import sweep


def solve(problem: Problem) -> Iterator[Iterate]:
    """The damped rule of He et al. (2011). The coefficients are H's columns at length 1, and the basis,
    which takes no part in the fit, is what gives X best with them."""
    training, k, rank, dtype = problem.training, problem.params["neighbours"], problem.rank, problem.X.dtype
    A, clusters = normalised(graph_of(training, k)), kmeans(embedding_of(training, k, rank), rank, problem.rng)
    H = unit_rows(np.eye(rank)[:, clusters] + 0.01 * problem.rng.random((rank, len(clusters))))
    W, pull, total = np.zeros((rank, problem.X.shape[1]), dtype), H @ A, float(np.sum(A.data**2))
    while True:
        H = floored(H * (0.5 + pull / (2 * H @ H.T @ H)))
        pull, gram, codes = H @ A, H @ H.T, unit_rows(H.T).T.astype(dtype)
        sweep(W, codes @ codes.T, problem.mix(codes), 2)
        yield Iterate(W, codes, (max(total - 2 * inner(pull, H) + inner(gram, gram), 0),), (H,))


METHOD = Method(
    name="symnmf",
    estimator="SymNMF",
    title="Symmetric NMF of a neighbour graph, for clustering",
    objective="‖A − HᵀH‖², A the normalised graph of spectral; each sample's code is scaled to length 1",
    source="Kuang, Ding and Park, SDM 2012. Ours: it starts from spectral clustering.",
    params=(NEIGHBOURS,),
    solvers={"mu": solve},
    encoders=REGRESSION_FIRST,
    unit_basis=False,
    only_clusters=True,
)
