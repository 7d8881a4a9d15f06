"""Rows arranged for tables: methods down, and ranks, occlusions or data sets across."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from nmfcli.report import statistics, wording
from nmfcli.report.comparison import TESTS, Standing, standings
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row

T = TypeVar("T")
OCCLUSION = ("occlude", "disguise")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def setting(row: Row) -> tuple[Any, ...]:
    """What rows must share to stand in one table: the metric, and the protocol but for its occlusion."""
    return (row.metric, *(value for name, value in row.protocol.items() if name not in OCCLUSION))


def occlusion(row: Row) -> tuple[str, float]:
    return "" if row.protocol["disguise"] == "none" else row.protocol["disguise"], row.protocol["occlude"]


@dataclass(frozen=True, eq=False)
class Grid:
    across: str  # rank, occlusion or data
    columns: list[Any]
    lines: list[list[Row | None]]  # a row with no rank stands under every rank

    @cached_property
    def rows(self) -> list[Row]:
        return list(dict.fromkeys(row for line in self.lines for row in line if row))

    @cached_property
    def shared(self) -> dict[str, Any]:
        """The settings that every method in it departs by, which the caption states once."""
        methods = [wording.departures(row) for row in self.rows if not row.cell["control"]]
        if len({row.cell["method"] for row in self.rows if not row.cell["control"]}) < 2:
            return {}
        solving = ("solver", "init", "max_iter", "tol", "dtype")
        return {
            name: value
            for name, value in methods[0].items()
            if name in solving and all(m.get(name) == value for m in methods)
        }

    @cached_property
    def standings(self) -> list[dict[Row, Standing]]:
        return [standings([row for row in column if row]) for column in zip(*self.lines, strict=True)]

    def name(self, line: list[Row | None]) -> str:
        row = next(filter(None, line))
        spanning = self.across == "rank" and row.cell["rank"] and row.cell["rank"] not in self.columns
        label = wording.label(row, self.shared)
        return f"{label} (rank {row.cell['rank']})" if spanning else label

    @property
    def title(self) -> str:
        return ", ".join(dict.fromkeys(row.data["title"] for row in self.rows))


def _grid(across: str, rows: list[Row], columns: list[Any], place: Callable[[Row], Any]) -> Grid:
    """Where ranks aren't the columns, a method gets a line for each, unless each column has just one of them."""
    crowded = {label for (label, _), count in Counter((wording.label(r), place(r)) for r in rows).items() if count > 1}

    def line_of(row: Row) -> tuple[object, ...]:
        own = place(row) not in columns or wording.label(row) in crowded
        # Equal labels can hide unequal settings: those left to tuning, or the defaults of two releases.
        settings = (*row.cell["params"].values(), row.cell["encoder"], row.cell["distance"])
        return wording.label(row), row.cell["rank"] if own else None, settings

    lines = []
    for members in grouped(sorted(rows, key=lambda row: row.cell["control"]), line_of).values():
        at = {place(row): row for row in members}
        lines.append([at.get(column) if set(at) <= set(columns) else members[0] for column in columns])
    return Grid(across, columns, lines)


def grids(rows: list[Row]) -> list[Grid]:
    found = []
    for alike in grouped(rows, setting).values():
        plain = []
        for own in grouped(alike, lambda row: row.cell["origin"]).values():
            occlusions = sorted(set(map(occlusion, own)))
            ranks = {row.cell["rank"] for same in grouped(own, wording.label).values() if len(same) > 1 for row in same}
            if occlusions != [("", 0)]:
                found.append(_grid("occlusion", own, occlusions, occlusion))
            elif ranks:
                found.append(_grid("rank", own, sorted(ranks), lambda row: row.cell["rank"]))
            else:
                plain += own
        if plain:
            titles = list(dict.fromkeys(row.data["title"] for row in plain))
            for some in (titles[first : first + 4] for first in range(0, len(titles), 4)):
                found.append(
                    _grid("data", [r for r in plain if r.data["title"] in some], some, lambda row: row.data["title"])
                )
    return found


def _entry(row: Row | None, standing: dict[Row, Standing]) -> Entry:
    if row is None:
        return Entry("")
    p = standing[row].p
    return Entry(
        wording.score_text(row), standing[row].bold, "" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    )


def _heading(grid: Grid, column: Any) -> str:
    if grid.across == "occlusion":
        return wording.occlusion_text({"disguise": column[0] or "none", "occlude": column[1]}) or "clean"
    return f"rank {column}" if grid.across == "rank" else str(column)


def table_of(grid: Grid, commands: list[str]) -> Table:
    first, lines = grid.rows[0], []
    for line in grid.lines:
        each = [str(row.cell["rank"] or "–") for row in line if row]
        ranks = " / ".join(each if len(set(each)) > 1 else each[:1])
        scores = [_entry(row, standing) for row, standing in zip(line, grid.standings, strict=True)]
        lines.append([Entry(grid.name(line)), *([] if grid.across == "rank" else [Entry(ranks)]), *scores])
    counts = " or ".join(map(str, sorted({len(row.results) for row in grid.rows})))
    notes = [
        f"In percent: {wording.spread_text(first.protocol)} (n = {counts})."
        if counts != "1"
        else "In percent, from one split, so there is no ±."
    ]
    if grid.shared:
        notes.append(f"All methods: {wording.settings_text(grid.shared)}.")
    if tests := {s.test for column in grid.standings for s in column.values() if s.test}:
        notes.append(
            f"Bold: a column's best and all that can't be told from it at the 5% level, by "
            f"{' or '.join(TESTS[test] for test in sorted(tests))}; p is against the best, with Holm's adjustment."
        )
        if any(s.test == "splits" and s.bold for column in grid.standings for s in column.values()):
            notes.append("This test is cautious, so bold does not mean equal.")
    elif first.protocol["task"] == "cluster":
        notes.append("Bold: a column's best. Repeats differ in their seed alone, so no test is made.")
    if not any(row.cell["control"] for row in grid.rows):
        notes.append("No control was run under this protocol; add raw and pca to see what the methods gain.")
    metric = wording.METRICS[first.metric]
    caption = f"{metric[0].upper()}{metric[1:]} on {grid.title}: {wording.protocol_text(first.protocol)}"
    header = [
        "method",
        *([] if grid.across == "rank" else ["rank"]),
        *(_heading(grid, column) for column in grid.columns),
    ]
    return Table(caption, header, lines, notes=notes, commands=commands)


def choices_of(grid: Grid) -> Table:
    """It has no rows where nothing was tuned."""
    lines = [
        [Entry(f"{wording.with_rank(wording.label(row), row)} on {row.data['title']}"), Entry(text)]
        for row in grid.rows
        if (text := wording.chosen_text(row))
    ]
    unique = [list(line) for line in dict.fromkeys(map(tuple, lines))]  # occlusions share their fits
    return Table("What tuning chose, and on how many splits", ["method", "choices"], unique, text_columns=2)


def average_ranks(found: list[Grid]) -> list[Table]:
    """For each setting with several data sets, over the methods that are complete in all its columns."""
    tables = []
    for alike in grouped(found, lambda grid: setting(grid.rows[0])).values():
        shared = alike[0].shared if all(grid.shared == alike[0].shared for grid in alike) else {}
        columns, label = [], partial(wording.label, without=shared)
        for grid in alike:
            names = Counter(label(next(filter(None, line))) for line in grid.lines)
            for column in zip(*grid.lines, strict=True):
                rows = {label(row): row for row in column if row and row.complete and names[label(row)] == 1}
                if rows:
                    columns.append(rows)
        common = [name for name in (columns[0] if columns else ()) if all(name in column for column in columns)]
        by_set = grouped(columns, lambda column: next(iter(column.values())).data["title"])
        if len(by_set) < 2 or len(common) < 2:
            continue
        places = np.array(
            [
                np.mean([statistics.places([c[name].mean or 0 for name in common]) for c in own], axis=0)
                for own in by_set.values()
            ]
        )
        lines = [
            [Entry(common[i]), *(Entry(f"{place:.2f}") for place in (*places[:, i], places[:, i].mean()))]
            for i in np.argsort(places.mean(axis=0), kind="stable")
        ]
        note = "1 is best. Places are averaged over a data set's columns first, and then over the data sets."
        tables.append(
            Table(
                f"Average ranks by {wording.METRICS[alike[0].rows[0].metric]}",
                ["method", *by_set, "average"],
                lines,
                notes=[note, f"All methods: {wording.settings_text(shared)}."] if shared else [note],
            )
        )
    return tables
