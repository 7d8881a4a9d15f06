"""NMF under the L2,1 loss, in which an outlying sample weighs less."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array, squared_row_norms
from nmfcli.methods.method import Method
from nmfcli.solvers.multiplicative import update
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start


def solve(problem: Problem) -> Iterator[Iterate]:
    """Least squares with each sample weighted by one over its residual; the weights cancel in H's rule."""
    W, H = start(problem)
    lengths = squared_row_norms(problem.X)
    noise = float(np.finfo(W.dtype).eps)  # of a squared residual that comes from the products

    def residuals(projected: Array, gram: Array, H: Array) -> Array:
        squares = lengths + (H * (gram @ H - 2 * projected)).sum(axis=0, dtype=np.float64)
        return np.asarray(np.sqrt(np.maximum(squares, noise)))

    errors = residuals(problem.project(W), W @ W.T, H)
    while True:
        weighted = H / errors.astype(H.dtype)
        W = update(W, problem.mix(weighted), weighted @ H.T @ W)
        projected, gram = problem.project(W), W @ W.T
        H = update(H, projected, gram @ H)
        errors = residuals(projected, gram, H)
        yield Iterate(W, H, (float(errors.sum()),))


METHOD = Method(
    name="l21-nmf",
    estimator="L21NMF",
    title="Robust NMF with the L2,1 loss",
    objective="Σ_j‖x_j − Wh_j‖",
    source="Kong, Ding and Huang, CIKM 2011.",
    solvers={"mu": solve},
    monotone=("mu",),
)
