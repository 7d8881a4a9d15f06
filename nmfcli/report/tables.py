"""Rows arranged for tables: methods down, and ranks, occlusions or data sets across."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from nmfcli.evaluation import corruptions, protocols
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.protocol import ProtocolOptions, is_off
from nmfcli.options.record import settings_text
from nmfcli.report import wording
from nmfcli.report.axes import AXES, OCCLUSION, Axis
from nmfcli.report.comparison import Standing, gap, standings
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row

T = TypeVar("T")
WORSE = "†"


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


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
        # Equal labels can hide unequal settings: those left to tuning, or the defaults of two releases.
        settings = (*row.config.params.values(), row.config.encoder, row.config.distance)
        return wording.label(row), row.config.rank if own else None, settings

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
    return [
        row
        for row in rows
        if (label := wording.label(row)) in ranks
        and (row.config.rank in ranks[label] or len(fullest.get(label, ())) < 2)
    ]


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


def _entry(row: Row | None, standing: dict[Row, Standing]) -> Entry:
    if row is None:
        return Entry("")
    return Entry(wording.score_text(row), standing[row].best, mark=WORSE * standing[row].worse)


def _details(table: ScoreTable) -> Table | None:
    lines = []
    for column, standing in zip(table.columns, table.standings, strict=True):
        best = next((row for row, own in standing.items() if own.best and own.p is None), None)
        for row, own in standing.items():
            if best and own.p is not None and (found := gap(row, best)):
                interval = "{:z.2f} to {:z.2f}".format(*found.interval) if found.interval else "too few to tell"
                numbers = (
                    text.replace("-", "−") for text in (f"{found.points:+z.2f}", interval, wording.p_text(own.p))
                )
                name = wording.with_rank(wording.label(row, table.shared), row)
                lines.append([*map(Entry, (heading(table, column), name, *numbers))])
    header = ["column", "method", "against the best", "95% interval", "with Holm's adjustment"]
    return Table("Differences and p-values", header, lines, text_columns=2) if lines else None


def heading(table: ScoreTable, column: Any) -> str:
    if isinstance(table.across, Axis):
        real = next(row for row in table.rows if row.protocol == column).config.shares
        off = [
            real[name] for name in table.across.options if name in real and is_off(real[name], getattr(column, name))
        ]
        return table.across.heading(column) + "".join(f" ({100 * share:.3g}% in whole samples)" for share in off)
    return f"rank {column}" if table.across == "rank" else str(column)


def table_of(table: ScoreTable, commands: list[str]) -> Table:
    first, lines = table.rows[0], []
    for line in table.lines:
        each = [wording.rank_text(row) for row in line if row]
        ranks = " / ".join(each if len(set(each)) > 1 else each[:1])
        scores = [_entry(row, standing) for row, standing in zip(line, table.standings, strict=True)]
        lines.append([Entry(table.name(line)), *([] if table.across == "rank" else [Entry(ranks)]), *scores])
    counts = " or ".join(map(str, sorted({len(row.results) for row in table.rows})))
    notes = [
        f"In percent: {first.splitter.spread_under(*(row.protocol for row in table.rows))} (n = {counts})."
        if counts != "1"
        else "In percent, from one split, so there is no ±."
    ]
    notes.append(f"S{wording.scaling_text(table.rows)[1:]}.")
    if table.shared:
        notes.append(f"All methods: {settings_text(table.shared)}.")
    if tests := {s.test for column in table.standings for s in column.values() if s.test}:
        names = " or ".join(sorted(test.wording for test in tests))
        notes.append(
            f"Bold: a column's best. {WORSE}: worse than it at the 5% level, by {names}, with Holm's adjustment."
        )
    elif not first.splitter.test:
        notes.append("Bold: a column's best. Repeats reuse the same samples, so no test is made.")
    if not any(row.config.control for row in table.rows):
        controls = "kmeans, purest and ica" if first.protocol.task == "recover" else "raw and pca"
        notes.append(f"No control was run under this protocol; add {controls} to see what the methods gain.")
    metric = first.metric_title
    varied = table.across.options if isinstance(table.across, Axis) else ()
    shares = [{name: own for name, own in row.config.shares.items() if name not in varied} for row in table.rows]
    protocol = protocols.describe(table.protocol, shares)
    caption = f"{metric[0].upper()}{metric[1:]} on {table.title}: {protocol}"
    header = [
        "method",
        *([] if table.across == "rank" else ["rank"]),
        *(heading(table, column) for column in table.columns),
    ]
    return Table(caption, header, lines, notes=notes, commands=commands, details=_details(table))


def choices_of(table: ScoreTable) -> Table:
    """It has no rows where nothing was tuned."""
    lines = [
        [Entry(f"{wording.with_rank(wording.label(row), row)} on {row.data.title}"), Entry(text)]
        for row in table.rows
        if (text := wording.chosen_text(row))
    ]
    unique = [list(line) for line in dict.fromkeys(map(tuple, lines))]  # occlusions share their fits
    return Table("What tuning chose, and on how many splits", ["method", "choices"], unique, text_columns=2)
