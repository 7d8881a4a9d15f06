"""Semi-NMF: a signed basis with non-negative coefficients."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, at_least, namespace
from nmfcli.learners.clusters import kmeans
from nmfcli.methods.method import Method
from nmfcli.solvers.epsilons import TINY
from nmfcli.solvers.extrapolation import fast_and_plain
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.linalg import pseudo_inverse
from nmfcli.solvers.multiplicative import floored
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start

START_LIFT = 0.2  # the paper's, since its rule can't move a 0


def code_step(H: Array, projected: Array, gram: Array, fast: bool) -> Array:
    """Return H after sweeps, or after the paper's rule, which splits both products by their signs."""
    if fast:
        return factor_step(H, projected, gram, (), fast)
    pull = at_least(projected, 0.0) + at_least(-gram, 0.0) @ H
    push = at_least(-projected, 0.0) + at_least(gram, 0.0) @ H
    return floored(H * namespace(H).sqrt(pull / (push + TINY)))


def cluster_start(problem: Problem) -> Array:
    """Return the paper's start for H: each sample's cluster by k-means, as 0 or 1, plus a constant."""
    clusters = kmeans(problem.matrix.to_host(), problem.rank, problem.rng, restarts=1)
    return problem.beside((clusters == np.arange(problem.rank)[:, None]) + START_LIFT)


def best_basis(problem: Problem, H: Array) -> Array:
    """Return the W with the least error for this H."""
    if not problem.shrinkage:
        return problem.mix(pseudo_inverse(H))
    xp = namespace(H)
    roots = xp.sqrt(backend.diagonal(problem.damped(H @ H.T) - H @ H.T))
    with_ridge = xp.concat([H, roots * backend.identity(problem.rank, H)], axis=1)
    return problem.mix(pseudo_inverse(with_ridge)[:, : H.shape[1]])


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Give W its least-squares value, and then H its step.

    Many pairs of factors fit equally well, and the method's codes are those near its start. Extrapolation would carry
    them far from there, and they would cluster worse.
    """
    if problem.init == "nndsvd" or problem.given:
        _, H = start(problem)
    else:
        H = cluster_start(problem)
    while True:
        W = best_basis(problem, H)
        projected = problem.project(W)
        gram = problem.damped(W @ W.T)
        H = code_step(H, projected, gram, fast)
        yield Iterate(W, H, (squared_error(problem, H, projected, gram),))


METHOD = Method(
    name="semi-nmf",
    estimator="SemiNMF",
    portable=True,
    title="Semi-NMF, for signed data",
    objective="‖X − WH‖², with H ≥ 0 and W free",
    source="Ding, Li and Jordan, IEEE TPAMI 32, 2010.",
    version=2,
    signed=True,
    signed_basis=True,
    weighted=True,
    solvers=fast_and_plain(solve),
    monotone=("hals", "mu"),
)
