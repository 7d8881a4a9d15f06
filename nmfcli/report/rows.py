"""One row for each configuration and metric. Different configurations are never pooled."""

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
from nmfcli.pipelines.catalogue import BUILT_IN, CODES
from nmfcli.runner.manifest import ListedConfiguration, ListedData, Manifest
from nmfcli.runner.store import Store

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


@dataclass(frozen=True, eq=False)
class Row:
    config: ListedConfiguration
    data: ListedData
    metric: str
    results: list[Result | None]  # in split order; None where a task isn't done
    store: Store = field(repr=False)
    varied: frozenset[str] = frozenset()  # the settings that any row of its method departs in
    distinct: frozenset[str] = frozenset()  # the settings that tell it from a row whose name would be the same
    is_cell: bool = False  # one of a method's rows that differ only in parameters, and not the one at their defaults
    alias: str | None = None  # by --rename
    place: int = 0  # in the order that --only or --rename gives

    @property
    def name(self) -> str:
        return self.alias or self.config.method

    @cached_property
    def done(self) -> list[Result]:
        return [result for result in self.results if result]

    @property
    def complete(self) -> bool:
        return len(self.done) == len(self.results)

    @property
    def is_own(self) -> bool:
        """Of the user's own method."""
        return all(method.name != self.config.method for method in BUILT_IN)

    @property
    def is_unchecked(self) -> bool:
        """Whether its codes were made elsewhere, perhaps from the test samples."""
        return self.config.method.startswith(CODES)

    @property
    def stage(self) -> tuple[str, ProtocolOptions]:
        """What rows must share to be compared."""
        return self.config.origin, self.protocol

    @property
    def protocol(self) -> ProtocolOptions:
        return self.config.protocol

    @property
    def splitter(self) -> Splitter:
        return SPLITTERS[self.protocol.kind]

    @property
    def test(self) -> Test:
        return self.splitter.test_under(self.protocol)

    @property
    def encodes(self) -> bool:
        """Whether its task scores samples that the fit has not seen."""
        return TASKS[self.protocol.task].encodes

    @property
    def metric_title(self) -> str:
        return METRICS[self.metric].title

    @cached_property
    def scores(self) -> list[float]:
        """A metric that is newer than the results is computed from their predictions."""
        if all(self.metric in result.scores for result in self.done):
            return [result.scores[self.metric] for result in self.done]
        return [self._score([task]) if len(task.truth) else 0.0 for task in self.details()]

    def _score(self, tasks: list[Result]) -> float:
        return METRICS[self.metric](*np.concatenate([(task.truth, task.predictions) for task in tasks], axis=1))

    @cached_property
    def mean(self) -> float | None:
        if not self.done:
            return None
        return self._score(self.details()) if self.splitter.pooled else float(np.mean(self.scores))

    @property
    def merit(self) -> float:
        """The higher the better, under any metric."""
        return METRICS[self.metric].sign * (self.mean or 0)

    @cached_property
    def std(self) -> float | None:
        return float(np.std(self.scores, ddof=1)) if len(self.done) > 1 else None

    def limited(self, count: int) -> "Row":
        """With the first `count` splits only."""
        return self if count >= len(self.results) else replace(self, results=self.results[:count])

    def details(self, most: int | None = None) -> list[Result]:
        """The finished tasks with their predictions and objective traces."""
        found = filter(None, (self.store.get(result.task, details=True) for result in self.done[:most]))
        return [result.of_parts() if METRICS[self.metric].of_parts else result for result in found]

    @cached_property
    def measures(self) -> dict[str, float | None]:
        """Over the finished tasks: the metrics that have no rows, and the mean of all that a fit records."""
        found = {
            name: replace(self, metric=name).mean if self.protocol.task in own.tasks else None
            for name, own in METRICS.items()
            if not own.tabled
        }
        for name in (own.name for own in fields(Summary) if own.name != "objective"):
            values = [value for result in self.done if (value := getattr(result, name)) is not None]
            found[name] = sum(values) / len(values) if values else None
        return found

    @property
    def chosen(self) -> list[Any]:
        """What tuning chose on each split."""
        return [result.chosen for result in self.done if result.chosen]

    def flat(self) -> dict[str, Any]:
        """All of it that is a single value."""
        return {
            **{name: getattr(self.config, name) for name in ("dataset", "method", "rank", "encoder")},
            "metric": self.metric,
            "n": len(self.done),
            "expected": len(self.results),
            "mean": self.mean,
            "std": self.std,
            **self.config.flat,
            **self.measures,
        }

    def as_json(self) -> dict[str, Any]:
        config = self.config
        return self.flat() | {
            "params": config.params,
            "protocol": vars(self.protocol),
            "scores": self.scores,
            "control": config.control,
            "unchecked": self.is_unchecked,
            "tried": config.tried,
            "chosen": self.chosen if config.tune or config.auto_rank else None,
            "data": {"title": self.data.title, "origin": config.origin, "digest": self.data.digest},
            "command": config.command,
        }


def _titles(sets: dict[str, ListedData]) -> dict[str, str]:
    """Return a title for each origin. Namesakes get their reading options, and if that is not enough their paths."""
    titles = {origin: data.title for origin, data in sets.items()}
    with_options = {origin: _with_options(data) for origin, data in sets.items()}
    for longer in (with_options, {origin: origin for origin in sets}):
        counts = Counter(titles.values())
        titles = {origin: longer[origin] if counts[title] > 1 else title for origin, title in titles.items()}
    return titles


def _with_options(data: ListedData) -> str:
    options = [f"{flag(name)} {os.path.basename(str(value))}" for name, value in data.reading.items()]
    return " ".join([data.title, *options])


def rows_of(runs: list[Manifest], store: Store) -> list[Row]:
    """A configuration that several runs have comes once, from the latest that has the most repeats."""
    found: dict[str, tuple[ListedConfiguration, ListedData]] = {}
    for run in runs:
        for config in run.configurations:
            if config.identity not in found or len(config.tasks) >= len(found[config.identity][0].tasks):
                found[config.identity] = config, run.datasets[config.origin]
    titles = _titles({config.origin: data for config, data in found.values()})
    rows = []
    for config, data in found.values():
        results = [store.get(key) for key in config.tasks]
        shown = replace(data, title=titles[config.origin])
        metrics = metrics_of(config.protocol.task, bool(data.parts), data.true_codes)
        rows += [Row(config, shown, name, results, store) for name, metric in metrics.items() if metric.tabled]
    return rows
