"""Methods compared over several data sets, by their ranks (Demšar 2006)."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.evaluation import protocols, statistics
from nmfcli.options.record import settings_text
from nmfcli.report import wording
from nmfcli.report.axes import OCCLUSION, Axis
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.score_tables import ScoreTable

TESTED_SETS = 3


@dataclass(frozen=True)
class Ranking:
    title: str
    metric: str
    methods: dict[str, Row]  # by name: one of its rows
    sets: list[str]
    ranks: Array  # data sets × methods
    shared: dict[str, Any]

    @cached_property
    def p(self) -> float | None:
        return statistics.friedman(self.ranks) if len(self.sets) >= TESTED_SETS else None

    @cached_property
    def critical(self) -> float:
        return statistics.critical_difference(*self.ranks.shape)

    @property
    def verdict(self) -> str:
        if self.p is None:
            return f"A Friedman test needs {TESTED_SETS} data sets."
        text = f"Friedman's test over {len(self.sets)} data sets: {wording.p_text(self.p)}"
        if self.p >= statistics.LEVEL:
            return f"{text}, so they can't tell these methods apart."
        return f"{text}. By Nemenyi's test, average ranks that are {self.critical:.2f} or more apart differ."

    def table(self) -> Table:
        names, means = list(self.methods), self.ranks.mean(axis=0)
        lines = [
            [Entry(names[i]), *(Entry(f"{rank:.2f}") for rank in (*self.ranks[:, i], means[i]))]
            for i in np.argsort(means, kind="stable")
        ]
        notes = ["1 is best. On a data set with several columns, methods are ranked by their mean rank.", self.verdict]
        notes += [f"All methods: {settings_text(self.shared)}."] * bool(self.shared)
        return Table(f"Average ranks by {self.title}", ["method", *self.sets, "average"], lines, notes=notes)


def _setting(table: ScoreTable) -> object:
    axis = table.across if isinstance(table.across, Axis) and table.across is not OCCLUSION else None
    return table.rows[0].metric, table.protocol, axis


def rankings(found: list[ScoreTable]) -> Iterator[Ranking]:
    """For each setting with several data sets, over the methods that are complete in all its columns."""
    for alike in grouped(found, _setting).values():
        shared = alike[0].shared if all(table.shared == alike[0].shared for table in alike) else {}
        columns, label = [], partial(wording.label, without=shared)
        for table in alike:
            names = Counter(label(next(filter(None, line))) for line in table.lines)
            for column in zip(*table.lines, strict=True):
                scores = [row for row in column if row and row.complete and not row.is_cell]
                rows = {label(row): row for row in scores if names[label(row)] == 1}
                columns += [rows] * bool(rows)
        common = [name for name in (columns[0] if columns else ()) if all(name in column for column in columns)]
        by_set = grouped(columns, lambda column: next(iter(column.values())).data.title)
        if len(by_set) > 1 and len(common) > 1:
            each = ([statistics.ranks([c[name].merit for name in common]) for c in own] for own in by_set.values())
            ranks = np.array([statistics.ranks(-np.mean(own, axis=0)) for own in each])
            title = f"{alike[0].rows[0].metric_title}: {protocols.describe(alike[0].protocol)}"
            yield Ranking(
                title, alike[0].rows[0].metric, {name: columns[0][name] for name in common}, list(by_set), ranks, shared
            )
