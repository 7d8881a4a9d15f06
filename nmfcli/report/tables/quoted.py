"""Scores from papers that an experiment puts among its measured ones. They are marked, and never tested."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nmfcli.core.text import counted
from nmfcli.core.validation import validated
from nmfcli.report.tables.score_tables import ScoreTable, TableColumn
from nmfcli.report.targets import Where, matches


@dataclass(frozen=True)
class Quote:
    """One entry of an experiment file's `quoted`. Its fields are that entry's keys."""

    name: str
    value: float  # in percent
    source: str
    where: Where = field(default_factory=dict)  # the settings that single out one column of scores


QuotesByColumn = dict[TableColumn, list[Quote]]


class PlacedQuotes(NamedTuple):
    by_column: QuotesByColumn
    notes: list[str]  # one on each quote that is left out


def read_quotes(entries: Any) -> list[Quote]:
    """Return the quotes that an experiment file lists. Raise InputError if one is malformed."""
    if not entries:
        return []
    form = "a quoted figure looks like {name: GNMF, value: 75.9, source: Cai 2011, where: {data: coil20}}"
    return validated(list[Quote], entries, form)


def place_quotes(quotes: list[Quote], tables: list[ScoreTable]) -> PlacedQuotes:
    """Find the columns in which each quote stands.

    A quote may stand in several tables, if its columns there measure the same thing. Otherwise it is left out.
    """
    by_column: QuotesByColumn = {}
    notes = []
    for quote in quotes:
        conditions = _matching_columns(quote, tables)
        n_conditions = len(set(conditions.values()))
        if n_conditions == 1:
            for column in conditions:
                by_column.setdefault(column, []).append(quote)
        else:
            columns = counted(n_conditions, "column")
            notes.append(
                f"The figure quoted for {quote.name} is left out: its `where` fits {columns}, but must fit exactly one."
            )
    return PlacedQuotes(by_column, notes)


def _matching_columns(quote: Quote, tables: list[ScoreTable]) -> dict[TableColumn, object]:
    """Return the columns that the quote's `where` fits, each with its conditions: data set, protocol and any rank."""
    conditions: dict[TableColumn, object] = {}
    for table in tables:
        for index, column in enumerate(table.columns):
            rows = [row for row in table.column_rows(index) if matches(row, quote.where)]
            if rows:
                rank = column if table.across == "rank" else None
                conditions[TableColumn(table, index)] = rows[0].data_and_protocol, rank
    return conditions
