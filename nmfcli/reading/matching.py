"""Finds columns by their names: those that a user typed, and those of another table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nmfcli.core.arrays import is_sparse
from nmfcli.options.reading import comma_items
from nmfcli.reading.table import Table
from nmfcli.reading.words import key


def loosely(name: str) -> str:
    """Return a form that is the same for names that differ in case or spacing, or in how a number is spelt."""
    try:
        return repr(float(name.replace(",", ".")))
    except ValueError:
        return key(name)


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return where each wanted name is among `names`, exactly or else loosely.

    A repeated name means its next column each time.
    """
    places: list[int | None] = [None] * len(wanted)
    for form in (str, loosely):
        unused = set(range(len(names))) - set(places)
        free: dict[str, list[int]] = {}
        for column in sorted(unused, reverse=True):
            free.setdefault(form(names[column]), []).append(column)
        for i, name in enumerate(wanted):
            if places[i] is None and free.get(form(name)):
                places[i] = free[form(name)].pop()
    return places


def has_all(wanted: Sequence[str], names: Sequence[str]) -> bool:
    """Tell whether there are wanted names, and each of them is among `names`."""
    return bool(wanted) and None not in places_of(wanted, names)


def aligned(table: Table, names: Sequence[str]) -> Table:
    """Return the table with exactly these columns, in this order. A column that it lacks is empty."""
    places = places_of(names, table.names)
    absent = np.array([place is None for place in places])
    chosen = table.columns([place or 0 for place in places])  # the first column stands in for absent ones, for now
    if is_sparse(chosen.values):
        chosen.values.data[absent[chosen.values.indices]] = 0
        chosen.values.eliminate_zeros()
    else:
        chosen.values[:, absent] = 0 if table.absent_is_zero else np.nan
    text = {column: cells for column, cells in chosen.text.items() if not absent[column]}
    return replace(chosen, names=tuple(names), text=text)


def typed_columns(table: Table, text: str | None) -> tuple[list[int], list[str]]:
    """Return the columns that a list of names, numbers and ranges such as 2-6 gives, and the items that give none."""
    if not text:
        return [], []
    finder = _Finder(table)
    columns: list[int] = []
    strays = []
    remaining = comma_items(text)
    while remaining:
        item = finder.first_item(remaining)
        remaining = remaining[item.count(",") + 1 :]
        named = finder.single(item) or finder.span(item)
        columns += named
        if not named:
            strays.append(item)
    return list(dict.fromkeys(columns)), strays


def as_typed(table: Table, columns: Sequence[int]) -> str:
    """Return what a user would type for these columns by number: 2-6, or 2,4."""
    numbers = [table.number(column) for column in columns]
    spellings = []
    for number in numbers:
        if table.transposed or str(number) in table.names:
            spellings.append(f"{table.axis}{number}")
        else:
            spellings.append(str(number))
    if len(numbers) > 2 and numbers == list(range(numbers[0], numbers[-1] + 1)):
        return f"{spellings[0]}-{spellings[-1]}"
    return ",".join(spellings)


class _Finder:
    """Looks up one table's columns."""

    def __init__(self, table: Table) -> None:
        self.names = table.names
        self.keys = [key(name) for name in table.names]
        self.with_commas = [name for name in self.keys if "," in name]
        self.numbers = {}
        for column in range(table.width):
            self.numbers[str(table.number(column))] = column
            self.numbers[f"{table.axis}{table.number(column)}"] = column

    def first_item(self, parts: list[str]) -> str:
        """Return the first item of a list that was cut at its commas. A column's name may hold commas itself."""
        for name in sorted(self.with_commas, key=len, reverse=True):
            pieces = comma_items(name)
            if pieces and [key(part) for part in parts[: len(pieces)]] == pieces:
                return name
        return parts[0]

    def single(self, item: str) -> list[int]:
        """Return the columns of this name, or else the column of this number."""
        if item in self.names:
            return [column for column, name in enumerate(self.names) if name == item]
        if key(item) in self.keys:
            return [column for column, name in enumerate(self.keys) if name == key(item)]
        if item in self.numbers:
            return [self.numbers[item]]
        return []

    def span(self, item: str) -> list[int]:
        """Return the columns of a range. Its ends may have dashes in their names."""
        for dash in (i for i, character in enumerate(item) if character == "-"):
            start = item[:dash].strip()
            end = item[dash + 1 :].strip()
            both_numbers = start in self.numbers and end in self.numbers
            both_names = start in self.keys and end in self.keys
            if both_numbers and not both_names:
                return list(range(self.numbers[start], self.numbers[end] + 1))
            first = self.single(start)
            last = self.single(end)
            if first and last:
                return list(range(first[0], last[-1] + 1))
        return []
