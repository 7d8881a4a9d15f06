"""Rows arranged for tables: methods down, and ranks, occlusions or data sets across."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from nmfcli.evaluation import corruptions
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.protocol import ProtocolOptions, is_off
from nmfcli.report import wording
from nmfcli.report.axes import AXES, OCCLUSION, Axis
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.significance import Standing, standings


@dataclass(frozen=True, eq=False)
class ScoreTable:
    across: str | Axis  # rank, data, or options of the protocol
    columns: list[Any]
    lines: list[list[Row | None]]  # a row with no rank stands under every rank

    @cached_property
    def rows(self) -> list[Row]:
        return list(dict.fromkeys(row for line in self.lines for row in line if row))

    @cached_property
    def shared(self) -> dict[str, Any]:
        """The settings that every method in it departs by, which the caption states once."""
        methods = [wording.departures(row) for row in self.rows if not row.config.control]
        scalings = {wording.departures(row).get("normalize") for row in self.rows}
        common = {"normalize": scalings.pop()} if len(scalings) == 1 and None not in scalings else {}
        if len({row.config.method for row in self.rows if not row.config.control}) < 2:
            return common
        return common | {
            name: value
            for name, value in methods[0].items()
            if name in SolverOptions.options() and all(m.get(name) == value for m in methods)
        }

    @cached_property
    def standings(self) -> list[dict[Row, Standing]]:
        return [standings([row for row in column if row]) for column in zip(*self.lines, strict=True)]

    def name(self, line: list[Row | None]) -> str:
        row = next(filter(None, line))
        spanning = self.across == "rank" and row.config.rank and row.config.rank not in self.columns
        label = wording.label(row, self.shared)
        return f"{label} (rank {row.config.rank})" if spanning else label

    @property
    def protocol(self) -> ProtocolOptions:
        """What its columns share."""
        return self.across.rest(self.columns[0]) if isinstance(self.across, Axis) else self.rows[0].protocol

    @property
    def title(self) -> str:
        return ", ".join(dict.fromkeys(row.data.title for row in self.rows))


def _arranged(across: str | Axis, rows: list[Row], columns: list[Any], place: Callable[[Row], Any]) -> ScoreTable:
    """Where ranks aren't the columns, a method gets a line for each, unless each column has just one of them."""
    crowded = {label for (label, _), count in Counter((wording.label(r), place(r)) for r in rows).items() if count > 1}

    def line_of(row: Row) -> tuple[object, ...]:
        own = place(row) not in columns or wording.label(row) in crowded
        return wording.label(row), row.config.rank if own else None, row.config.tune

    lines = []
    for members in grouped(sorted(rows, key=lambda row: (row.place, row.config.control)), line_of).values():
        at = {place(row): row for row in members}
        lines.append([at.get(column) if set(at) <= set(columns) else members[0] for column in columns])
    return ScoreTable(across, columns, lines)


def _sweep(rows: list[Row]) -> list[Row]:
    """Of rows under several protocols, those of one table. What stands only in its fullest column is for a table of
    that column, such as a grid of ranks or of parameters."""
    sizes = Counter(row.protocol for row in rows).most_common()
    if len(sizes) < 2 or sizes[0][1] == sizes[1][1]:
        return rows
    others = [row for row in rows if row.protocol != sizes[0][0]]
    ranks = {label: {row.config.rank for row in own} for label, own in grouped(others, wording.label).items()}
    fullest = grouped((row for row in rows if row.protocol == sizes[0][0]), wording.label)

    def belongs(row: Row) -> bool:
        label = wording.label(row)
        has_one_rank = len(fullest.get(label, ())) < 2
        if label in ranks:
            return has_one_rank or row.config.rank in ranks[label]
        return has_one_rank and row.config.control  # since some protocols have controls of their own

    return list(filter(belongs, rows))


def _rest(axis: Axis, row: Row) -> ProtocolOptions:
    return axis.rest(row.protocol)


def _along_axes(rows: list[Row]) -> Iterator[ScoreTable]:
    """Of one data set and metric. The longest axis comes first, and others only if they show something new."""
    found = [
        (axis, own, sorted({row.protocol for row in own}, key=axis.order))
        for axis in AXES
        for own in map(_sweep, grouped(rows, partial(_rest, axis)).values())
    ]
    shown: set[Row] = set()
    for axis, own, columns in sorted(found, key=lambda sweep: -len(sweep[2])):
        if (len(columns) > 1 or (axis is OCCLUSION and corruptions.of(columns[0]))) and not shown.issuperset(own):
            shown.update(own)
            yield _arranged(axis, own, columns, lambda row: row.protocol)


def score_tables(rows: list[Row]) -> list[ScoreTable]:
    sets = grouped(rows, lambda row: (row.metric, row.config.origin)).values()
    found = [table for own in sets for table in _along_axes(own)]
    shown = {row for table in found for row in table.rows}
    for alike in grouped(rows, lambda row: (row.metric, row.protocol)).values():
        plain = []
        for own in grouped(alike, lambda row: row.config.origin).values():
            ranks = {row.config.rank for same in grouped(own, wording.label).values() if len(same) > 1 for row in same}
            if ranks and not shown.issuperset(own):
                found.append(_arranged("rank", own, sorted(ranks), lambda row: row.config.rank))
            elif not shown.issuperset(alike):
                plain += [] if ranks else own
        titles = list(dict.fromkeys(row.data.title for row in plain)) if not shown.issuperset(plain) else []
        for some in (titles[first : first + 4] for first in range(0, len(titles), 4)):
            found.append(
                _arranged("data", [r for r in plain if r.data.title in some], some, lambda row: row.data.title)
            )
    return found


def heading(table: ScoreTable, column: Any) -> str:
    if isinstance(table.across, Axis):
        real = next(row for row in table.rows if row.protocol == column).config.shares
        off = [
            real[name] for name in table.across.options if name in real and is_off(real[name], getattr(column, name))
        ]
        return table.across.heading(column) + "".join(f" ({100 * share:.3g}% in whole samples)" for share in off)
    return f"rank {column}" if table.across == "rank" else str(column)
