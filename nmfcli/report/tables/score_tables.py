"""Arranging rows into tables: methods go down, and ranks, protocols or data sets go across.

A `Row` is one configuration's results, so it fills one cell of such a table. What runs across the table is a *line*.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from nmfcli.evaluation import corruptions
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.protocol import ProtocolOptions, is_far_from_typed
from nmfcli.report import settings, wording
from nmfcli.report.axes import AXES, OCCLUSION, Axis
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.significance import Standing, standings

MAX_DATASETS_PER_TABLE = 4  # so that a table fits across a page

Line = list[Row | None]  # one method's row under each column, or None where it has none


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Rows of one metric, arranged in lines and columns."""

    across: str | Axis  # what differs between the columns: "rank", "data", or some options of the protocol
    columns: list[Any]  # accordingly, each column's rank, data set's title, or protocol
    lines: list[Line]  # if the columns are ranks, a row with none of those ranks stands under all of them

    @cached_property
    def rows(self) -> list[Row]:
        """All its rows, each once."""
        cells = chain.from_iterable(self.lines)
        return list(dict.fromkeys(row for row in cells if row is not None))

    def column_rows(self, index: int) -> list[Row]:
        """Return the rows of one column, from top to bottom."""
        cells = [line[index] for line in self.lines]
        return [row for row in cells if row is not None]

    @property
    def metric(self) -> str:
        return self.rows[0].metric

    @property
    def metric_title(self) -> str:
        return self.rows[0].metric_title

    @cached_property
    def shared_settings(self) -> dict[str, Any]:
        """The settings that all its methods change in the same way. A note states them once, instead of every label."""
        shared = {}
        scalings = {settings.departures(row).get("normalize") for row in self.rows}
        if len(scalings) == 1 and None not in scalings:
            shared["normalize"] = scalings.pop()

        method_rows = [row for row in self.rows if not row.config.control]  # a control has no solver options
        if len({row.config.method for row in method_rows}) < 2:
            return shared
        departures = [settings.departures(row) for row in method_rows]
        for name, value in departures[0].items():
            if name in SolverOptions.options() and all(other.get(name) == value for other in departures):
                shared[name] = value
        return shared

    @cached_property
    def standings(self) -> list[dict[Row, Standing]]:
        """For each column, how each of its rows compares with the best."""
        return [standings(self.column_rows(index)) for index in range(len(self.columns))]

    def name(self, line: Line) -> str:
        """Return the name of a line. It states the line's rank if the columns are other ranks."""
        row = first_row(line)
        label = wording.label(row, self.shared_settings)
        if self.across == "rank" and row.config.rank and row.config.rank not in self.columns:
            return f"{label} (rank {row.config.rank})"
        return label

    @property
    def protocol(self) -> ProtocolOptions:
        """The protocol that its columns share. Options that differ between them are at their defaults."""
        if isinstance(self.across, Axis):
            return self.across.with_default_options(self.columns[0])
        return self.rows[0].protocol

    @property
    def title(self) -> str:
        """The titles of its data sets."""
        return ", ".join(dict.fromkeys(row.data.title for row in self.rows))


class TableColumn(NamedTuple):
    """One column of one table."""

    table: ScoreTable
    column_index: int


def first_row(line: Line) -> Row:
    return next(row for row in line if row is not None)


def heading(table: ScoreTable, column: Any) -> str:
    """Return the heading of one of the table's `columns`.

    If a share, such as that for training, came to something else in whole samples, the heading states both.
    """
    if not isinstance(table.across, Axis):
        return f"rank {column}" if table.across == "rank" else str(column)
    text = table.across.heading(column)
    real_shares = next(row.config.shares for row in table.rows if row.protocol == column)
    for name in table.across.options:
        if name in real_shares and is_far_from_typed(real_shares[name], getattr(column, name)):
            text += f" ({100 * real_shares[name]:.3g}% in whole samples)"
    return text


def score_tables(rows: list[Row]) -> list[ScoreTable]:
    """Return tables that together show every row.

    Tables across protocols come first. The rows that those leave out go into tables across ranks or across data sets.
    """
    tables = []
    for dataset_rows in grouped(rows, lambda row: (row.metric, row.config.origin)).values():
        tables += _tables_across_protocols(dataset_rows)
    shown = set(chain.from_iterable(table.rows for table in tables))

    for protocol_rows in grouped(rows, lambda row: (row.metric, row.protocol)).values():
        single_rank_rows = []
        for dataset_rows in grouped(protocol_rows, lambda row: row.config.origin).values():
            ranks = _varied_ranks(dataset_rows)
            if not ranks:
                single_rank_rows += dataset_rows
            elif not shown.issuperset(dataset_rows):
                tables.append(_arrange(dataset_rows, "rank", sorted(ranks), lambda row: row.config.rank))
        if not shown.issuperset(single_rank_rows):
            tables += _tables_across_datasets(single_rank_rows)
    return tables


def _varied_ranks(rows: list[Row]) -> set[Any]:
    """Return the ranks of the methods that were run at several. The rows share their data set, protocol and metric."""
    ranks: set[Any] = set()
    for method_rows in grouped(rows, wording.label).values():
        if len(method_rows) > 1:
            ranks |= {row.config.rank for row in method_rows}
    return ranks


def _tables_across_datasets(rows: list[Row]) -> list[ScoreTable]:
    titles = list(dict.fromkeys(row.data.title for row in rows))
    tables = []
    for start in range(0, len(titles), MAX_DATASETS_PER_TABLE):
        columns = titles[start : start + MAX_DATASETS_PER_TABLE]
        table_rows = [row for row in rows if row.data.title in columns]
        tables.append(_arrange(table_rows, "data", columns, lambda row: row.data.title))
    return tables


class _Sweep(NamedTuple):
    """Rows whose protocols differ only along one axis."""

    axis: Axis
    rows: list[Row]
    protocols: list[ProtocolOptions]  # in their order along the axis


def _tables_across_protocols(rows: list[Row]) -> list[ScoreTable]:
    """Return a table for each sweep in these rows, which share their data set and metric.

    The longest sweep comes first. A later one gets a table only if it shows some row that is not yet shown.
    """
    sweeps = []
    for axis in AXES:
        sweeps += _sweeps_along(axis, rows)
    sweeps.sort(key=lambda sweep: -len(sweep.protocols))

    tables = []
    shown: set[Row] = set()
    for sweep in sweeps:
        # An occlusion heads a column even if it is the only one.
        is_occluded = sweep.axis is OCCLUSION and bool(corruptions.corruptions_of(sweep.protocols[0]))
        is_worth_a_table = len(sweep.protocols) > 1 or is_occluded
        if is_worth_a_table and not shown.issuperset(sweep.rows):
            shown.update(sweep.rows)
            tables.append(_arrange(sweep.rows, sweep.axis, sweep.protocols, lambda row: row.protocol))
    return tables


def _sweeps_along(axis: Axis, rows: list[Row]) -> list[_Sweep]:
    sweeps = []
    for rows_along_axis in grouped(rows, lambda row: axis.with_default_options(row.protocol)).values():
        sweep_rows = _without_side_studies(rows_along_axis)
        protocols = sorted({row.protocol for row in sweep_rows}, key=axis.sort_key)
        sweeps.append(_Sweep(axis, sweep_rows, protocols))
    return sweeps


def _without_side_studies(rows: list[Row]) -> list[Row]:
    """Return the rows that belong in one table across their protocols.

    An experiment often adds a grid of ranks or of parameters under just one protocol, which then has the most rows.
    Such rows would stand alone in their lines, so they are left for a table of that protocol.
    """
    row_counts = Counter(row.protocol for row in rows).most_common()
    if len(row_counts) < 2:
        return rows
    (fullest_protocol, largest_count), (_, second_count) = row_counts[:2]
    if largest_count == second_count:
        return rows

    counts_in_fullest: Counter[str] = Counter()  # by label
    ranks_elsewhere: dict[str, set[int | None]] = {}  # by label
    for row in rows:
        if row.protocol == fullest_protocol:
            counts_in_fullest[wording.label(row)] += 1
        else:
            ranks_elsewhere.setdefault(wording.label(row), set()).add(row.config.rank)

    def belongs(row: Row) -> bool:
        label = wording.label(row)
        has_one_rank = counts_in_fullest[label] < 2
        if label in ranks_elsewhere:
            return has_one_rank or row.config.rank in ranks_elsewhere[label]
        return has_one_rank and row.config.control  # some protocols have controls that the others lack

    return [row for row in rows if belongs(row)]


def _arrange(rows: list[Row], across: str | Axis, columns: list[Any], column_of: Callable[[Row], Any]) -> ScoreTable:
    """Return the table in which each row stands under `column_of(row)`, or under all columns if that is none of them.

    The rows of one label share a line. If two of them would fall into one cell, the label gets a line for each rank.
    """
    rows_per_cell = Counter((wording.label(row), column_of(row)) for row in rows)
    crowded_labels = {label for (label, _), count in rows_per_cell.items() if count > 1}

    def line_key(row: Row) -> tuple[str, int | None, bool]:
        label = wording.label(row)
        needs_line_per_rank = label in crowded_labels or column_of(row) not in columns
        rank = row.config.rank if needs_line_per_rank else None
        return label, rank, row.config.tune

    controls_last = sorted(rows, key=lambda row: (row.position, row.config.control))
    lines: list[Line] = []
    for line_rows in grouped(controls_last, line_key).values():
        by_column = {column_of(row): row for row in line_rows}
        if all(column in columns for column in by_column):
            lines.append([by_column.get(column) for column in columns])
        else:
            lines.append([line_rows[0] for _ in columns])
    return ScoreTable(across, columns, lines)
