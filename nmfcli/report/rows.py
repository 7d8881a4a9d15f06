"""A row holds the results of one configuration under one metric. Different configurations are never pooled."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from nmfcli.evaluation.metrics import METRICS, metrics_of
from nmfcli.evaluation.results import Result
from nmfcli.evaluation.splitters import SPLITTERS, Splitter
from nmfcli.evaluation.statistics import Test
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.methods.fitting import Summary
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.record import flag
from nmfcli.pipelines.catalogue import BUILT_IN, CODES_PREFIX
from nmfcli.runner.manifest import ListedConfiguration, ListedData, Manifest
from nmfcli.runner.store import Store

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    """Return the items by their key. The groups, and the items in each, keep their order."""
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


@dataclass(frozen=True, eq=False)
class Row:
    """The results of one configuration on all its splits, scored by one metric."""

    config: ListedConfiguration
    data: ListedData
    metric: str
    results: list[Result | None]  # in split order; None where a task isn't done
    store: Store = field(repr=False)

    # How it differs from the rows beside it. `wording.compared` fills these in.
    varied_settings: frozenset[str] = frozenset()  # the settings that any row of its method changes from their defaults
    distinguishing: frozenset[str] = frozenset()  # the settings that tell it from a row whose label would be the same
    is_grid_cell: bool = False  # its method has rows that differ only in parameters, and it is not the default one

    # What the user chose by --rename and --only. `filtering.selected` fills these in.
    alias: str | None = None
    position: int = 0  # of its method, in the order that those options give

    @property
    def name(self) -> str:
        return self.alias or self.config.method

    @cached_property
    def done(self) -> list[Result]:
        """The results of the finished tasks."""
        return [result for result in self.results if result is not None]

    @property
    def is_complete(self) -> bool:
        return len(self.done) == len(self.results)

    @property
    def is_user_method(self) -> bool:
        """Whether its method is the user's, and not a built-in one."""
        return all(method.name != self.config.method for method in BUILT_IN)

    @property
    def is_unchecked(self) -> bool:
        """Whether its codes were made elsewhere, perhaps from the test samples."""
        return self.config.method.startswith(CODES_PREFIX)

    @property
    def data_and_protocol(self) -> tuple[str, ProtocolOptions]:
        """What two rows must share for their scores to be comparable."""
        return self.config.origin, self.protocol

    @property
    def protocol(self) -> ProtocolOptions:
        return self.config.protocol

    @property
    def splitter(self) -> Splitter:
        return SPLITTERS[self.protocol.kind]

    @property
    def test(self) -> Test:
        """The significance test that suits its protocol."""
        return self.splitter.test_under(self.protocol)

    @property
    def encodes_new_samples(self) -> bool:
        """Whether its task scores samples that the fit has not seen."""
        return TASKS[self.protocol.task].scores_new_samples

    @property
    def metric_title(self) -> str:
        return METRICS[self.metric].title

    @cached_property
    def scores(self) -> list[float]:
        """The score of each finished task. A metric that is newer than the results is computed from predictions."""
        if all(self.metric in result.scores for result in self.done):
            return [result.scores[self.metric] for result in self.done]
        scores = []
        for result in self.details():
            if len(result.truth) > 0:
                scores.append(self._score_of_predictions([result]))
            else:
                scores.append(0.0)
        return scores

    def _score_of_predictions(self, results: list[Result]) -> float:
        """Return the metric on the test samples of all these results together."""
        truth, predictions = np.concatenate([(result.truth, result.predictions) for result in results], axis=1)
        return METRICS[self.metric](truth, predictions)

    @cached_property
    def mean(self) -> float | None:
        """The mean score of the finished splits or, if the splitter pools them, the score of all their samples."""
        if not self.done:
            return None
        if self.splitter.is_pooled:
            return self._score_of_predictions(self.details())
        return float(np.mean(self.scores))

    @property
    def merit(self) -> float:
        """The mean score, negated if the metric is an error, so that higher is always better."""
        return METRICS[self.metric].sign * (self.mean or 0)

    @cached_property
    def std(self) -> float | None:
        if len(self.done) < 2:
            return None
        return float(np.std(self.scores, ddof=1))

    def first_splits(self, count: int) -> "Row":
        """Return this row with its first `count` splits only."""
        if count >= len(self.results):
            return self
        return replace(self, results=self.results[:count])

    def details(self, limit: int | None = None) -> list[Result]:
        """Read the finished results again, the first `limit` at most, with their predictions and objective traces."""
        detailed = []
        for brief in self.done[:limit]:
            result = self.store.get(brief.task, details=True)
            if result is None:
                continue
            if METRICS[self.metric].scores_parts:
                result = result.of_parts()
            detailed.append(result)
        return detailed

    @cached_property
    def measures(self) -> dict[str, float | None]:
        """The means, over the finished tasks, of the metrics that get no rows and of all that a fit records."""
        means: dict[str, float | None] = {}
        for name, metric in METRICS.items():
            if metric.has_tables:
                continue
            if self.protocol.task in metric.tasks:
                means[name] = replace(self, metric=name).mean
            else:
                means[name] = None
        for recorded in fields(Summary):
            if recorded.name != "objective":  # which is a whole trace
                means[recorded.name] = self._mean_of_field(recorded.name)
        return means

    def _mean_of_field(self, name: str) -> float | None:
        """Return the mean of a field of `Result`, over the finished tasks that have a value for it."""
        values = [getattr(result, name) for result in self.done]
        known = [value for value in values if value is not None]
        return sum(known) / len(known) if known else None

    @property
    def chosen(self) -> list[Any]:
        """What tuning chose on each split."""
        return [result.chosen for result in self.done if result.chosen]

    def scalars(self) -> dict[str, Any]:
        """Return, by name, every fact about this row that is a single value."""
        config = self.config
        return {
            "dataset": config.dataset,
            "method": config.method,
            "rank": config.rank,
            "encoder": config.encoder,
            "metric": self.metric,
            "n": len(self.done),
            "expected": len(self.results),
            "mean": self.mean,
            "std": self.std,
            **config.flat,
            **self.measures,
        }

    def as_json(self) -> dict[str, Any]:
        config = self.config
        chosen = self.chosen if config.tune or config.auto_rank else None
        return self.scalars() | {
            "params": config.params,
            "protocol": vars(self.protocol),
            "scores": self.scores,
            "control": config.control,
            "unchecked": self.is_unchecked,
            "tried": config.tried,
            "chosen": chosen,
            "data": {"title": self.data.title, "origin": config.origin, "digest": self.data.digest},
            "command": config.command,
        }


def rows_of(runs: list[Manifest], store: Store) -> list[Row]:
    """Return a row for each configuration of these runs and each metric that gets tables.

    A configuration that several runs list comes once, from the latest of the runs that give it the most repeats.
    """
    listings: dict[str, tuple[ListedConfiguration, ListedData]] = {}
    max_repeats: dict[str, int] = {}
    for run in runs:
        for config in run.configurations:
            if len(config.tasks) >= max_repeats.get(config.identity, 0):
                max_repeats[config.identity] = len(config.tasks)
                listings[config.identity] = config, run.datasets[config.origin]
    titles = _unique_titles({config.origin: data for config, data in listings.values()})

    rows = []
    for config, data in listings.values():
        results = [store.get(key) for key in config.tasks]
        titled_data = replace(data, title=titles[config.origin])
        metrics = metrics_of(config.protocol.task, bool(data.parts), data.true_codes)
        rows += [
            Row(config, titled_data, name, results, store) for name, metric in metrics.items() if metric.has_tables
        ]
    return rows


def _unique_titles(datasets: dict[str, ListedData]) -> dict[str, str]:
    """Return a title for each data set, by its origin.

    Data sets with the same title get their reading options added. If that is not enough, the origin is the title.
    """
    titles = {origin: data.title for origin, data in datasets.items()}
    for origin in _origins_with_a_shared_title(titles):
        titles[origin] = _title_with_options(datasets[origin])
    for origin in _origins_with_a_shared_title(titles):
        titles[origin] = origin
    return titles


def _origins_with_a_shared_title(titles: dict[str, str]) -> list[str]:
    counts = Counter(titles.values())
    return [origin for origin, title in titles.items() if counts[title] > 1]


def _title_with_options(data: ListedData) -> str:
    options = [f"{flag(name)} {os.path.basename(str(value))}" for name, value in data.reading.items()]
    return " ".join([data.title, *options])
