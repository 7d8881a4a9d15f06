"""Layer-by-layer fitting, for the deep factorizations."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from nmfcli.solvers.loop import iterate
from nmfcli.solvers.problem import Iterate, Problem, Training

# A fast solver leaves a layer at this tolerance, where it is past what the rule reaches in 100 iterations.
ROUGH = 0.003


def above(problem: Problem, layer: Iterate, rank: int) -> tuple[Problem, float]:
    """The problem of factoring a layer's coefficients, scaled like any data, and that scale."""
    training = Training(np.ascontiguousarray(layer.coefficients.T), clips=problem.training.clips)
    X, scale = training.scaled("norm", problem.X.dtype.name)
    return replace(problem, training=training, X=X, rank=rank), scale


def pretrain(problem: Problem, widths: list[int], solve: Callable[..., Iterator[Iterate]], fast: bool) -> list[Iterate]:
    """A fit at each width, each of the coefficients before it.

    A width is raised to the rank and cut to what the layer below allows. The last coefficients times the
    bases, last first, approximate X.
    """
    layers: list[Iterate] = []
    for width in widths:
        width = max(problem.rank, min(width, len(layers[-1].basis) if layers else min(problem.X.shape)))
        current, scale = above(problem, layers[-1], width) if layers else (replace(problem, rank=width), 1.0)
        last = iterate(solve(current, fast), problem.params["pretrain"], ROUGH if fast else 0).last
        # With basis rows of length 1, a coefficient's size is its share in the sample, for the next layer to weigh.
        lengths = np.maximum(np.linalg.norm(last.basis, axis=1, keepdims=True), 1e-10)
        layers.append(Iterate(scale * last.basis / lengths, last.coefficients * lengths, last.terms))
    return layers
