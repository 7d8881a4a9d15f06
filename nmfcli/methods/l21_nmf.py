"""NMF under the L2,1 loss, in which an outlying sample weighs less."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array, squared_row_norms
from nmfcli.methods.method import Method
from nmfcli.solvers.extrapolation import STEADY, Onward, both_ways, descend
from nmfcli.solvers.hals import factor_step
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import start


def solve(problem: Problem, fast: bool) -> Iterator[Iterate]:
    """Least squares with each sample weighted by one over its residual; the weights cancel in H's rule."""
    W, H = start(problem)
    lengths = squared_row_norms(problem.X)
    noise = float(np.finfo(W.dtype).eps)  # of a squared residual that comes from the products

    def residuals(projected: Array, gram: Array, H: Array) -> Array:
        squares = lengths + (H * (gram @ H - 2 * projected)).sum(axis=0, dtype=np.float64)
        return np.asarray(np.sqrt(np.maximum(squares, noise)))

    def step(last: Iterate, onward: Onward) -> Iterate:
        (W, H), (errors,) = last[:2], last.kept
        H = onward("H", H, swept=True)
        weighted = H / errors.astype(H.dtype)
        W = onward("W", factor_step(W, problem.mix(weighted), weighted @ H.T, (), fast), swept=True)
        projected, gram = problem.project(W), W @ W.T
        errors = residuals(projected, gram, H := factor_step(H, projected, gram, (), fast))
        return Iterate(W, H, (float(errors.sum()),), kept=(errors,))

    return descend(step, Iterate(W, H, (), kept=(residuals(problem.project(W), W @ W.T, H),)), fast, STEADY)


METHOD = Method(
    name="l21-nmf",
    estimator="L21NMF",
    title="Robust NMF with the L2,1 loss",
    objective="Σ_j‖x_j − Wh_j‖",
    source="Kong, Ding and Huang, CIKM 2011.",
    solvers=both_ways(solve),
    monotone=("hals", "mu"),
)
