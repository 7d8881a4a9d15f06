"""Methods compared over several data sets, by their average ranks (Demšar 2006).

Here a rank is a method's place among the methods, 1 for the best, and not the rank of a factorization.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.evaluation import protocols, statistics
from nmfcli.options.record import settings_text
from nmfcli.report import wording
from nmfcli.report.axes import OCCLUSION, Axis
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.score_tables import ScoreTable, first_row

MIN_DATASETS_TO_TEST = 3  # with fewer, the ranks are shown without Friedman's test

RowsByLabel = dict[str, Row]


@dataclass(frozen=True)
class Ranking:
    """The ranks of some methods on several data sets, under one metric and protocol."""

    title: str
    metric: str
    methods: RowsByLabel  # one row of each method
    dataset_titles: list[str]
    ranks: Array  # data sets × methods
    shared_settings: dict[str, Any]  # which the labels leave out

    @cached_property
    def p(self) -> float | None:
        """The p-value of Friedman's test, or None if there are too few data sets."""
        if len(self.dataset_titles) < MIN_DATASETS_TO_TEST:
            return None
        return statistics.friedman(self.ranks)

    @cached_property
    def critical_difference(self) -> float:
        """Nemenyi's critical difference: two average ranks that are this far apart differ significantly."""
        n_datasets, n_methods = self.ranks.shape
        return statistics.critical_difference(n_datasets, n_methods)

    @property
    def verdict(self) -> str:
        """What the tests found, in words."""
        if self.p is None:
            return f"A Friedman test needs at least {MIN_DATASETS_TO_TEST} data sets."
        text = f"Friedman's test over {len(self.dataset_titles)} data sets: {wording.p_text(self.p)}"
        if self.p >= statistics.SIGNIFICANCE_LEVEL:
            return f"{text}, so these data sets can't tell the methods apart."
        return (
            f"{text}. By Nemenyi's test, two methods differ significantly if their average ranks are "
            f"{self.critical_difference:.2f} or more apart."
        )

    def table(self) -> Table:
        """Return the table of ranks, with the best method first."""
        labels = list(self.methods)
        averages = self.ranks.mean(axis=0)
        lines = []
        for index in np.argsort(averages, kind="stable"):
            ranks = [*self.ranks[:, index], averages[index]]
            lines.append([Entry(labels[index]), *(Entry(f"{rank:.2f}") for rank in ranks)])
        notes = [
            "Each entry is a method's place among the methods, and 1 is best.",
            "If a data set has several columns of scores, the methods are ordered by their mean place in them.",
            self.verdict,
        ]
        if self.shared_settings:
            notes.append(f"All methods: {settings_text(self.shared_settings)}.")
        return Table(f"Average ranks by {self.title}", ["method", *self.dataset_titles, "average"], lines, notes=notes)


def rankings(tables: list[ScoreTable]) -> list[Ranking]:
    """Return a ranking for each metric and protocol under which several methods were run on several data sets."""
    candidates = [_ranking(group) for group in grouped(tables, _ranking_key).values()]
    return [ranking for ranking in candidates if ranking is not None]


def _ranking_key(table: ScoreTable) -> object:
    """Return what tables must share to be ranked together. Those across occlusions, ranks and data sets may mix."""
    axis = None
    if isinstance(table.across, Axis) and table.across is not OCCLUSION:
        axis = table.across
    return table.metric, table.protocol, axis


def _ranking(tables: list[ScoreTable]) -> Ranking | None:
    """Rank the methods that are complete in every column of these tables. Return None if there is nothing to rank."""
    first = tables[0]
    shared_settings = {}
    if all(table.shared_settings == first.shared_settings for table in tables):
        shared_settings = first.shared_settings

    columns = []
    for table in tables:
        columns += _rankable_columns(table, shared_settings)
    columns_by_dataset = grouped(columns, _dataset_title)
    if len(columns_by_dataset) < 2:
        return None
    labels = [label for label in columns[0] if all(label in column for column in columns)]
    if len(labels) < 2:
        return None

    ranks = [_ranks_on_dataset(labels, dataset_columns) for dataset_columns in columns_by_dataset.values()]
    return Ranking(
        title=f"{first.metric_title}: {protocols.describe(first.protocol)}",
        metric=first.metric,
        methods={label: columns[0][label] for label in labels},
        dataset_titles=list(columns_by_dataset),
        ranks=np.array(ranks),
        shared_settings=shared_settings,
    )


def _rankable_columns(table: ScoreTable, shared_settings: dict[str, Any]) -> list[RowsByLabel]:
    """Return the rows of each column that can be ranked, for the columns that have any.

    Such a row is complete, is no grid cell, and has a label that only one line of the table has.
    """
    lines_per_label = Counter(wording.label(first_row(line), shared_settings) for line in table.lines)
    columns = []
    for index in range(len(table.columns)):
        column = {}
        for row in table.column_rows(index):
            label = wording.label(row, shared_settings)
            if row.is_complete and not row.is_grid_cell and lines_per_label[label] == 1:
                column[label] = row
        if column:
            columns.append(column)
    return columns


def _dataset_title(column: RowsByLabel) -> str:
    any_row = next(iter(column.values()))
    return any_row.data.title


def _ranks_on_dataset(labels: list[str], columns: list[RowsByLabel]) -> Array:
    """Rank the methods in each of a data set's columns, and then rank them by the mean of those ranks."""
    ranks_by_column = []
    for column in columns:
        ranks_by_column.append(statistics.ranks([column[label].merit for label in labels]))
    return statistics.ranks(-np.mean(ranks_by_column, axis=0))
