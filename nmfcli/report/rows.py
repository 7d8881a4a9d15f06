"""One row for each configuration and metric. Different configurations are never pooled."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nmfcli.evaluation.metrics import classification
from nmfcli.runner.manifest import identity
from nmfcli.runner.store import Record, Store

MEASURES = (
    "balanced_accuracy",
    "relative_error",
    "basis_sparseness",
    "coefficient_sparseness",
    "iterations",
    "converged",
    "dead_components",
    "seconds",
)
SHOWN = ("normalize", "blocks", "saliency", "classifier", "knn", "distance", "tune")


@dataclass(frozen=True, eq=False)
class Row:
    cell: Record  # as its manifest has it
    data: Record  # the manifest's facts about the data set
    metric: str
    results: list[Record | None]  # in split order; None where a task isn't done
    store: Store = field(repr=False)

    @cached_property
    def done(self) -> list[Record]:
        return [result for result in self.results if result]

    @property
    def complete(self) -> bool:
        return len(self.done) == len(self.results)

    @property
    def protocol(self) -> Record:
        protocol: Record = self.cell["protocol"]
        return protocol

    @cached_property
    def scores(self) -> list[float]:
        return [result[self.metric] for result in self.done]

    @cached_property
    def mean(self) -> float | None:
        """Under group splits, pooled over samples."""
        weights = [result["tested"] for result in self.done] if self.protocol["kind"] == "groups" else None
        return float(np.average(self.scores, weights=weights)) if self.done else None

    @cached_property
    def std(self) -> float | None:
        return float(np.std(self.scores, ddof=1)) if len(self.done) > 1 else None

    def limited(self, count: int) -> "Row":
        """With the first `count` splits only."""
        return self if count >= len(self.results) else replace(self, results=self.results[:count])

    def details(self, most: int | None = None) -> list[Record]:
        """The finished tasks with their predictions and objective traces."""
        return list(filter(None, (self.store.get(result["task"], details=True) for result in self.done[:most])))

    def measure(self, name: str) -> float | None:
        """Its mean over the finished tasks."""
        values = [result[name] for result in self.done if result[name] is not None]
        if values and name == "balanced_accuracy" and self.protocol["kind"] == "groups":
            tasks = self.details()
            return classification(*(np.concatenate([task[key] for task in tasks]) for key in ("truth", "predictions")))[
                name
            ]
        return sum(values) / len(values) if values else None

    @property
    def chosen(self) -> list[Record]:
        """What tuning chose on each split."""
        return [result["chosen"] for result in self.done if "chosen" in result]

    def as_json(self) -> dict[str, Any]:
        cell = self.cell
        solving = cell["solving"] or dict.fromkeys(("solver", "init", "max_iter", "tol", "dtype"))
        return {
            **{name: cell[name] for name in ("dataset", "method", "rank", "encoder", "params", "protocol")},
            "n": len(self.done),
            "expected": len(self.results),
            "metric": self.metric,
            "mean": self.mean,
            "std": self.std,
            "scores": self.scores,
            **{name: cell[name] for name in SHOWN},
            **solving,
            "chosen": self.chosen if cell["tune"] else None,
            **{name: self.measure(name) for name in MEASURES},
            "data": {"title": self.data["title"], "origin": cell["origin"], "digest": self.data["digest"]},
            "command": cell["command"],
        }


def rows_of(runs: list[Record], store: Store) -> list[Row]:
    """A configuration that several runs have comes once, with the most repeats."""
    cells: dict[str, tuple[Record, Record]] = {}
    for run in runs:
        for cell in run["cells"]:
            name = identity(cell)
            if name not in cells or len(cell["tasks"]) > len(cells[name][0]["tasks"]):
                cells[name] = cell, run["datasets"][cell["origin"]]
    titles = Counter(title for _, title in {(cell["origin"], data["title"]) for cell, data in cells.values()})
    rows = []
    for cell, data in cells.values():
        results = [store.get(key) for key in cell["tasks"]]
        shown = data if titles[data["title"]] == 1 else data | {"title": cell["origin"]}
        metrics = ("accuracy", "nmi") if cell["protocol"]["task"] == "cluster" else ("accuracy",)
        rows += [Row(cell, shown, metric, results, store) for metric in metrics]
    return rows
