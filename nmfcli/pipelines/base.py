"""The face that every pipeline has, so that the evaluator needs no case for any of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.data.dataset import Dataset
from nmfcli.methods.fitting import Summary
from nmfcli.methods.method import Control, Declaration, Method
from nmfcli.options.fitting import Recipe, ScoringOptions

Seed = tuple[object, ...]  # JSON values that name a random stream


class Predictor(Protocol):
    def encode(self, data: Dataset) -> Matrix:
        """A row for each sample."""

    def predict_proba(self, data: Dataset) -> Array:
        """Samples × the classes seen in training, ascending; each row sums to 1."""

    def predict(self, data: Dataset) -> Array: ...


@dataclass(frozen=True)
class Fitted:
    summary: Summary
    predictor: Callable[[ScoringOptions], Predictor]
    codes: Callable[[], Matrix]  # of the training samples, as the fit left them
    reconstruction: Callable[[], Array] | None = None  # of the training samples, in their own units


Fit = Callable[[Recipe, Dataset, Seed], Fitted]


@dataclass(frozen=True)
class FrontEnd:
    """How a matrix method or a control takes one type of data set."""

    fit: Callable[[Method | Control, Recipe, Dataset, Seed], Fitted]
    shape: Callable[[int, Dataset], tuple[int, int]]  # of the matrix that is factorized, given the training samples
    version: Callable[[Recipe, Dataset], object] = lambda recipe, data: None  # of its features
    warm: Callable[[Recipe, Dataset], object] | None = None  # as a pipeline's


@dataclass(frozen=True, kw_only=True, eq=False)
class Pipeline(Declaration):
    """More than one matrix fit: a stack, or a stage of features and what follows it."""

    fit: Fit
    takes: tuple[str, ...] = ("images", "matrices")  # the kinds of data set
    layer: Method | None = None  # the matrix method in it, whose solvers it has
    classifies: bool = False  # it has a classifier of its own
    # A hash of all outside the data that it draws on, fetched if need be.
    fingerprint: Callable[[Recipe], str] | None = None
    # Fills the feature cache for these samples, so that workers find what they need.
    warm: Callable[[Recipe, Dataset], object] | None = None
    paths: tuple[str, ...] = ()  # the parameters that may name a file or folder
    maps: str | None = None  # the map step that it is built on

    @property
    def solver_names(self) -> tuple[str, ...]:
        return self.layer.solver_names if self.layer else ()


def joint_summary(summaries: Sequence[Summary]) -> Summary:
    """Of several fits: objectives and times add up, a fit that stopped early keeping its last value."""
    longest = max(len(summary.objective) for summary in summaries)
    traces = [np.pad(s.objective, (0, longest - len(s.objective)), "edge") for s in summaries if s.objective]

    def mean(name: str) -> float | None:
        values = [getattr(summary, name) for summary in summaries]
        return None if None in values else float(np.mean(values))

    return Summary(
        seconds=sum(summary.seconds for summary in summaries),
        iterations=longest,
        converged=all(summary.converged for summary in summaries),
        objective=tuple(np.sum(traces, axis=0).tolist()) if traces else (),
        relative_error=mean("relative_error"),
        basis_sparseness=mean("basis_sparseness"),
        coefficient_sparseness=mean("coefficient_sparseness"),
        dead_components=sum(summary.dead_components for summary in summaries),
    )
