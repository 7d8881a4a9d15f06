"""The interface that every pipeline has, so that the evaluator needs no special case for any of them."""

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
    """A fitted model, which encodes and classifies new samples."""

    def encode(self, data: Dataset) -> Matrix:
        """Return the codes, with a row for each sample."""

    def predict_proba(self, data: Dataset) -> Array:
        """Return samples × classes probabilities. The columns are the classes seen in training, in rising order."""

    def predict(self, data: Dataset) -> Array:
        """Return each sample's class."""


@dataclass(frozen=True)
class Fitted:
    """The outcome of a fit. All but the summary is computed on demand, and one fit serves any encoder or classifier."""

    summary: Summary
    predictor: Callable[[ScoringOptions], Predictor]  # makes the model with the encoder and classifier of these options
    codes: Callable[[], Matrix]  # returns the training samples' codes, as the fit left them
    reconstruction: Callable[[], Array] | None = None  # returns the fitted training samples, in the data's units


Fit = Callable[[Recipe, Dataset, Seed], Fitted]
Warmer = Callable[[Recipe, Dataset], object]  # fills the feature cache for these samples, before the workers start


@dataclass(frozen=True)
class FrontEnd:
    """How a matrix method or a control takes one type of data set."""

    fit: Callable[[Method | Control, Recipe, Dataset, Seed], Fitted]
    # Returns the shape of the matrix that is factorized, given the number of training samples.
    shape: Callable[[int, Dataset], tuple[int, int]]
    # Returns the version of the features in that matrix, which enters a task's hash.
    version: Callable[[Recipe, Dataset], object] = lambda recipe, data: None
    warm: Warmer | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Pipeline(Declaration):
    """A method that is more than one matrix fit: a stack of them, or a stage of features and what follows it."""

    fit: Fit
    takes: tuple[str, ...] = ("images", "matrices")  # the kinds of data set
    layer: Method | None = None  # the matrix method inside it, whose solvers it offers
    classifies: bool = False  # whether it brings its own classifier
    # Returns a hash of what it uses beside the data, such as a second data set, which is fetched if need be.
    fingerprint: Callable[[Recipe], str] | None = None
    warm: Warmer | None = None
    paths: tuple[str, ...] = ()  # the parameters that may name a file or folder
    maps: str | None = None  # the name of the map step that it is built on

    @property
    def solver_names(self) -> tuple[str, ...]:
        if not self.layer:
            return ()
        return self.layer.solver_names


def joint_summary(summaries: Sequence[Summary]) -> Summary:
    """Return one summary of several fits. Objectives and times are added up, and errors and sparseness averaged."""
    objective = _total_objective(summaries)
    return Summary(
        seconds=sum(summary.seconds for summary in summaries),
        iterations=len(objective),
        converged=all(summary.converged for summary in summaries),
        objective=objective,
        relative_error=_mean_if_known([summary.relative_error for summary in summaries]),
        basis_sparseness=_mean_if_known([summary.basis_sparseness for summary in summaries]),
        coefficient_sparseness=_mean_if_known([summary.coefficient_sparseness for summary in summaries]),
        dead_components=sum(summary.dead_components for summary in summaries),
    )


def _total_objective(summaries: Sequence[Summary]) -> tuple[float, ...]:
    """Return the sum of the fits' objectives in each iteration. A fit that stopped early keeps its last value."""
    traces = [summary.objective for summary in summaries if summary.objective]
    if not traces:
        return ()
    longest = max(len(trace) for trace in traces)
    padded = [np.pad(trace, (0, longest - len(trace)), "edge") for trace in traces]
    return tuple(np.sum(padded, axis=0).tolist())


def _mean_if_known(values: Sequence[float | None]) -> float | None:
    if None in values:
        return None
    return float(np.mean(np.array(values)))
