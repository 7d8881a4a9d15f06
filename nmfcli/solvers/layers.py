"""Layer-by-layer fitting, for the deep factorizations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import matmul

from nmfcli.core import backend
from nmfcli.core.backend import Array
from nmfcli.solvers.epsilons import SHORTEST
from nmfcli.solvers.loop import iterate
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.training import Training

ROUGH_TOL = 0.003  # a fast solver leaves a layer here, where it is past what the rule reaches in 100 iterations


def above(problem: Problem, layer: Iterate, rank: int) -> tuple[Problem, float]:
    """Return the problem of factoring a layer's coefficients, scaled like any data, and that scale."""
    codes = Training(backend.copy(layer.coefficients.T))
    scale = codes.scale("norm")
    return problem.of(codes.matrix.divided(scale, problem.like.dtype), rank), scale


def pretrain(problem: Problem, widths: list[int], solve: Callable[..., Iterator[Iterate]], fast: bool) -> list[Iterate]:
    """Return a fit at each width. The first factorizes X, and each later one the coefficients of the one before.

    A width is raised to the rank, and cut to what the layer below allows.
    """
    layers: list[Iterate] = []
    tol = ROUGH_TOL if fast else 0
    limit = min(problem.shape)
    for wanted in widths:
        width = max(problem.rank, min(wanted, limit))
        if layers:
            layer_problem, scale = above(problem, layers[-1], width)
        else:
            layer_problem = replace(problem, rank=width)
            scale = 1.0
        last = iterate(solve(layer_problem, fast), problem.params["pretrain"], tol).last
        # With basis rows of length 1, a coefficient's size is its share in the sample, for the next layer to weigh.
        lengths = backend.at_least(backend.row_lengths(last.basis), SHORTEST)
        layers.append(Iterate(scale * last.basis / lengths, last.coefficients * lengths, last.terms))
        limit = width
    return layers


def chained(bases: Sequence[Array]) -> Array:
    """Return the basis of a stack of layers, from each layer's own, the lowest first."""
    return reduce(matmul, reversed(bases))
