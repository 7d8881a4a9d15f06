"""The columns that number, name or describe a table's rows. They stand at its side, as the header stands on top."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from nmfcli.reading.columns import has_digit, wordy_columns
from nmfcli.reading.patterns import (
    MIN_EVEN_RUN,
    MIN_ORDERED_RUN,
    even,
    is_counter,
    most,
    nearly_all,
    ordered,
    spread,
    whole,
)
from nmfcli.reading.table import Table
from nmfcli.reading.words import ANNOTATION, ID, NAMELESS, is_named


@dataclass(frozen=True)
class Side:
    """The places of the columns that label the rows, in a table that still lies as it does in the file."""

    row_numbers: list[int]  # the first columns, if they only number the rows
    names: list[int]  # columns of words, and of whole numbers that are headed as ids
    axis: list[int]  # where there are no names: the first true column, if it runs in order as wavelengths do

    @property
    def places(self) -> set[int]:
        return {*self.row_numbers, *self.names, *self.axis}


def side_of_table(table: Table) -> Side:
    """Find the columns that number or name the table's rows, or else an axis that runs down its first column."""
    first = 0
    while first < table.width - 1 and _numbers_the_rows(table, first):
        first += 1
    wordy = wordy_columns(table)
    names = set(wordy)
    for place in range(first, table.width):  # up to the first column that names nothing
        if is_named(table.heading(place), ID) and whole(table.numbers(place)):
            names.add(place)
        elif place not in names:
            break
    axis = [first] if not names and _is_axis(table, first) else []
    return Side(list(range(first)), sorted(names), axis)


def _numbers_the_rows(table: Table, place: int) -> bool:
    """Tell whether the column counts from 0 or 1, or is pandas' index: whole numbers under no heading."""
    numbers = table.numbers(place)
    if np.isnan(numbers).any():
        return False
    if table.names and is_named(table.names[place], NAMELESS) and whole(numbers):
        may_be_axis = even(numbers) and numbers[0] not in (0, 1)
        return not may_be_axis
    return len(numbers) >= MIN_EVEN_RUN and is_counter(numbers)


def _is_axis(table: Table, place: int) -> bool:
    """Tell whether the column rises or falls throughout, and the table's other columns do not."""
    if place == table.width - 1 or not ordered(table.numbers(place)):
        return False
    later_columns = table.values[spread(len(table)), place + 1 :]
    return not nearly_all(ordered(np.asarray(later_columns)))


def annotations(table: Table, side: Side) -> list[int]:
    """Return the columns of numbers that would describe the rows, if those were features.

    The samples stand together, in the longest run of numbers between the columns of names. A column that is headed as
    a place or a length, or that runs in even steps, is no sample even there.
    """
    by_kind = groupby(range(table.width), key=side.places.__contains__)
    runs = [list(run) for is_side, run in by_kind if not is_side]
    samples = max(reversed(runs), key=len, default=[])
    apart = set(range(table.width)) - side.places - set(samples)
    headed = {place for place, name in enumerate(table.names) if is_named(name, ANNOTATION)}
    first_rows = table.values[1 : 1 + MIN_ORDERED_RUN]  # the very first may hold units
    is_even = even(first_rows)
    axes = set() if nearly_all(is_even) else set(np.flatnonzero(is_even).tolist())
    return sorted(apart | headed | (axes - side.places))


def unnumbered(table: Table, side: Side) -> list[int]:
    """Return the columns of numbers with no digit in their headings, where most have one, as samples' names do."""
    places = [place for place in range(table.width) if place not in side.places]
    is_numbered = [has_digit(table.heading(place)) for place in places]
    if not most(is_numbered):
        return []
    return [place for place, numbered in zip(places, is_numbered, strict=True) if not numbered]
