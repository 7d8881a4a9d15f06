"""Rows arranged for tables: methods down, and ranks, occlusions or data sets across."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from nmfcli.evaluation import corruptions, statistics
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.record import Trait, settings_text
from nmfcli.report import wording
from nmfcli.report.comparison import Standing, standings
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def setting(row: Row) -> tuple[str, ProtocolOptions]:
    """What rows must share to stand in one table: the metric, and the protocol but for its corruptions."""
    return row.metric, row.protocol.without(Trait.QUERY)


def severity(protocol: ProtocolOptions) -> list[tuple[bool, Any]]:
    """Puts the clean protocol first, and then the growing shares."""
    clean = ProtocolOptions().values(Trait.QUERY)
    return [(value != clean[name], value) for name, value in protocol.values(Trait.QUERY).items()][::-1]


@dataclass(frozen=True, eq=False)
class ScoreTable:
    across: str  # rank, occlusion or data
    columns: list[Any]
    lines: list[list[Row | None]]  # a row with no rank stands under every rank

    @cached_property
    def rows(self) -> list[Row]:
        return list(dict.fromkeys(row for line in self.lines for row in line if row))

    @cached_property
    def shared(self) -> dict[str, Any]:
        """The settings that every method in it departs by, which the caption states once."""
        methods = [wording.departures(row) for row in self.rows if not row.config.control]
        if len({row.config.method for row in self.rows if not row.config.control}) < 2:
            return {}
        return {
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
    def title(self) -> str:
        return ", ".join(dict.fromkeys(row.data.title for row in self.rows))


def _arranged(across: str, rows: list[Row], columns: list[Any], place: Callable[[Row], Any]) -> ScoreTable:
    """Where ranks aren't the columns, a method gets a line for each, unless each column has just one of them."""
    crowded = {label for (label, _), count in Counter((wording.label(r), place(r)) for r in rows).items() if count > 1}

    def line_of(row: Row) -> tuple[object, ...]:
        own = place(row) not in columns or wording.label(row) in crowded
        # Equal labels can hide unequal settings: those left to tuning, or the defaults of two releases.
        settings = (*row.config.params.values(), row.config.encoder, row.config.distance)
        return wording.label(row), row.config.rank if own else None, settings

    lines = []
    for members in grouped(sorted(rows, key=lambda row: row.config.control), line_of).values():
        at = {place(row): row for row in members}
        lines.append([at.get(column) if set(at) <= set(columns) else members[0] for column in columns])
    return ScoreTable(across, columns, lines)


def score_tables(rows: list[Row]) -> list[ScoreTable]:
    found = []
    for alike in grouped(rows, setting).values():
        plain = []
        for own in grouped(alike, lambda row: row.config.origin).values():
            occlusions = sorted({row.protocol for row in own}, key=severity)
            ranks = {row.config.rank for same in grouped(own, wording.label).values() if len(same) > 1 for row in same}
            if any(map(corruptions.of, occlusions)):
                found.append(_arranged("occlusion", own, occlusions, lambda row: row.protocol))
            elif ranks:
                found.append(_arranged("rank", own, sorted(ranks), lambda row: row.config.rank))
            else:
                plain += own
        if plain:
            titles = list(dict.fromkeys(row.data.title for row in plain))
            for some in (titles[first : first + 4] for first in range(0, len(titles), 4)):
                found.append(
                    _arranged("data", [r for r in plain if r.data.title in some], some, lambda row: row.data.title)
                )
    return found


def _entry(row: Row | None, standing: dict[Row, Standing]) -> Entry:
    if row is None:
        return Entry("")
    p = standing[row].p
    return Entry(
        wording.score_text(row), standing[row].bold, "" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    )


def _heading(table: ScoreTable, column: Any) -> str:
    if table.across == "occlusion":
        return corruptions.describe(column) or "clean"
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
        f"In percent: {first.splitter.spread} (n = {counts})."
        if counts != "1"
        else "In percent, from one split, so there is no ±."
    ]
    notes.append(f"S{wording.scaling_text(table.rows)[1:]}.")
    if table.shared:
        notes.append(f"All methods: {settings_text(table.shared)}.")
    if tests := {s.test for column in table.standings for s in column.values() if s.test}:
        notes.append(
            f"Bold: a column's best and all that can't be told from it at the 5% level, by "
            f"{' or '.join(sorted(test.wording for test in tests))}; p is against the best, with Holm's adjustment."
        )
        if any(s.test is statistics.CORRECTED_T and s.bold for column in table.standings for s in column.values()):
            notes.append("This test is cautious, so bold does not mean equal.")
    elif not first.splitter.test:
        notes.append("Bold: a column's best. Repeats differ in their seed alone, so no test is made.")
    if not any(row.config.control for row in table.rows):
        notes.append("No control was run under this protocol; add raw and pca to see what the methods gain.")
    metric = first.metric_title
    protocol = first.splitter.describe(first.protocol, [row.config.shares for row in table.rows])
    caption = f"{metric[0].upper()}{metric[1:]} on {table.title}: {protocol}"
    header = [
        "method",
        *([] if table.across == "rank" else ["rank"]),
        *(_heading(table, column) for column in table.columns),
    ]
    return Table(caption, header, lines, notes=notes, commands=commands)


def choices_of(table: ScoreTable) -> Table:
    """It has no rows where nothing was tuned."""
    lines = [
        [Entry(f"{wording.with_rank(wording.label(row), row)} on {row.data.title}"), Entry(text)]
        for row in table.rows
        if (text := wording.chosen_text(row))
    ]
    unique = [list(line) for line in dict.fromkeys(map(tuple, lines))]  # occlusions share their fits
    return Table("What tuning chose, and on how many splits", ["method", "choices"], unique, text_columns=2)


def average_ranks(found: list[ScoreTable]) -> list[Table]:
    """For each setting with several data sets, over the methods that are complete in all its columns."""
    tables = []
    for alike in grouped(found, lambda table: setting(table.rows[0])).values():
        shared = alike[0].shared if all(table.shared == alike[0].shared for table in alike) else {}
        columns, label = [], partial(wording.label, without=shared)
        for table in alike:
            names = Counter(label(next(filter(None, line))) for line in table.lines)
            for column in zip(*table.lines, strict=True):
                rows = {label(row): row for row in column if row and row.complete and names[label(row)] == 1}
                if rows:
                    columns.append(rows)
        common = [name for name in (columns[0] if columns else ()) if all(name in column for column in columns)]
        by_set = grouped(columns, lambda column: next(iter(column.values())).data.title)
        if len(by_set) < 2 or len(common) < 2:
            continue
        ranks = np.array(
            [
                np.mean([statistics.ranks([c[name].merit for name in common]) for c in own], axis=0)
                for own in by_set.values()
            ]
        )
        lines = [
            [Entry(common[i]), *(Entry(f"{rank:.2f}") for rank in (*ranks[:, i], ranks[:, i].mean()))]
            for i in np.argsort(ranks.mean(axis=0), kind="stable")
        ]
        note = "1 is best. Ranks are averaged over a data set's columns first, and then over the data sets."
        tables.append(
            Table(
                f"Average ranks by {alike[0].rows[0].metric_title}",
                ["method", *by_set, "average"],
                lines,
                notes=[note, f"All methods: {settings_text(shared)}."] if shared else [note],
            )
        )
    return tables
