"""A method whose whole fit is one call of someone's function."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense
from nmfcli.core.errors import FitError
from nmfcli.core.params import Param, unchecked_param
from nmfcli.methods.method import Method
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.problem import Iterate, Problem

# From the samples, their labels, the rank, a seed and the parameters, to the codes and the basis.
Call = Callable[[Matrix, Array | None, int, int, Mapping[str, Any]], tuple[Any, Any]]


def is_plain(value: Any) -> bool:
    """Return whether a default can be stored with a result, and so can be that of a parameter."""
    return type(value) in (bool, int, str, type(None)) or (type(value) is float and bool(np.isfinite(value)))


def checked_factor(value: Any, shape: tuple[int, int], what: str) -> Array:
    """Return what a call gave as an array of this shape, or raise with what is wrong with it."""
    factor = np.asarray(dense(value))
    if factor.dtype.kind not in "biuf":
        raise FitError(f"{what} holds {factor.dtype} values, not real numbers")
    if factor.shape != shape:
        actual_shape = " × ".join(map(str, factor.shape)) or "a single value"
        raise FitError(f"{what} has the wrong shape: it must be {shape[0]} × {shape[1]}, and is {actual_shape}")
    if not np.isfinite(factor).all():
        raise FitError(f"{what} has values that are NaN or infinite")
    return factor.astype(np.float64)


def _solve(call: Call, problem: Problem) -> Iterator[Iterate]:
    """Call on a copy of the samples in their own units, and yield the factors as those of the scaled problem."""
    training = problem.training
    seed = int(problem.rng.integers(2**31 - 1))
    labels = None if training.labels is None else training.labels.copy()
    codes, basis = call(training.samples.astype(np.float64), labels, problem.rank, seed, problem.params)
    # The basis gets length 1 for the solver's precision, as a method's has at the end.
    lengths = np.linalg.norm(basis, axis=1, keepdims=True)
    W = problem.beside(basis / np.where(lengths > 0, lengths, 1))
    H = problem.beside(codes.T * lengths / training.scale("norm"))
    yield Iterate(W, H, (squared_error(problem, H, problem.project(W), W @ W.T),))


def method_of(call: Call, file: Path, params: tuple[Param, ...], **facts: Any) -> Method:
    """Declare a method whose one solver is `call`. `facts` are further fields of the `Method`."""
    return Method(
        name=file.stem,
        estimator="Outside",
        title=f"The function in {file.name}",
        objective="its own",
        source=file.name,
        params=params,
        solvers={"own": partial(_solve, call)},
        signed=True,
        signed_basis=True,
        **facts,
    )


def from_python(function: Callable[..., Any], file: Path) -> Method:
    """Declare `factorize(X, rank, seed, **params)`. It gets the labels too if it has an argument `labels`."""
    arguments = list(inspect.signature(function).parameters.values())[3:]
    labels_argument = next((argument for argument in arguments if argument.name == "labels"), None)
    params = [
        unchecked_param(argument.name, argument.default)
        for argument in arguments
        if argument is not labels_argument and is_plain(argument.default)
    ]

    def call(X: Matrix, labels: Array | None, rank: int, seed: int, params: Mapping[str, Any]) -> tuple[Any, Any]:
        label_keywords = {"labels": labels} if labels_argument else {}
        answer = function(X, rank, seed, **params, **label_keywords)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise FitError(f"factorize in {file.name} must return two arrays: the codes and the basis")
        codes = checked_factor(answer[0], (X.shape[0], rank), f"the first result of {file.name}, the codes,")
        basis = checked_factor(answer[1], (rank, X.shape[1]), f"the second result of {file.name}, the basis,")
        return codes, basis

    return method_of(
        call,
        file,
        tuple(params),
        supervised=bool(labels_argument and labels_argument.default is labels_argument.empty),
        takes_any_param=any(argument.kind is argument.VAR_KEYWORD for argument in arguments),
    )
