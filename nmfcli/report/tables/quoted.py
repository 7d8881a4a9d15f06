"""Figures from papers that an experiment puts into its own tables. They are marked, and never tested."""

from dataclasses import dataclass, field
from typing import Any

from nmfcli.core.text import counted
from nmfcli.core.validation import validated
from nmfcli.report.tables.score_tables import ScoreTable
from nmfcli.report.targets import Where, matches

MARK = "‡"


@dataclass(frozen=True)
class Quote:
    name: str
    value: float  # in percent
    source: str
    where: Where = field(default_factory=dict)  # settings that single out one column of scores


Places = dict[tuple[ScoreTable, int], list[Quote]]  # by a table and the place of its column


def read_quotes(entries: Any) -> list[Quote]:
    form = "a quoted figure looks like {name: GNMF, value: 75.9, source: Cai 2011, where: {data: coil20}}"
    return validated(list[Quote], entries, form) if entries else []


def placed(quotes: list[Quote], tables: list[ScoreTable]) -> tuple[Places, list[str]]:
    """Return each figure's columns, and a note on each figure that fits none, or columns that mean different things."""
    places: Places = {}
    notes = []
    for quote in quotes:
        columns = []
        meanings = set()
        for table in tables:
            for place, column in enumerate(zip(*table.lines, strict=True)):
                rows = [row for row in column if row and matches(row, quote.where)]
                if rows:
                    columns.append((table, place))
                    meanings.add((rows[0].stage, table.columns[place] if table.across == "rank" else None))
        if len(meanings) != 1:
            fitting = counted(len(meanings), "column")
            notes.append(f"The figure quoted for {quote.name} is left out: its `where` fits {fitting}, not one.")
            continue
        for key in columns:
            places.setdefault(key, []).append(quote)
    return places, notes
