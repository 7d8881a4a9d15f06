"""Decides whether the first row of a table holds names."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from nmfcli.core.arrays import Array, is_monotone
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Layout
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions, comma_items
from nmfcli.reading import words
from nmfcli.reading.cells.numbers import CODE
from nmfcli.reading.columns import has_digit
from nmfcli.reading.layout.margins import without_margins, without_summaries
from nmfcli.reading.matching import has_all, loosely
from nmfcli.reading.patterns import MIN_EVEN_RUN, all_differ, even, is_counter, most, nearly_all, ordered, whole
from nmfcli.reading.table import Table
from nmfcli.reading.words import NO_NUMBER, is_named, key

SAMPLED_CELLS = 200_000
MIN_NUMBERS = 3  # fewer numbers in a row show no pattern
MIN_ROWS_BELOW = 3  # fewer rows show no range
HEADINGS = (words.LABEL, words.LIKELY_LABEL, words.GROUP, words.ID, words.POSSIBLE_ID)


def with_header(table: Table, options: ReadOptions, like: Layout | None) -> Table:
    """Return the table of a text or a sheet without its margins, and with its first row as names or as a sample."""
    if not table.first_row:
        return table
    table = without_margins(table, options)
    if options.header:
        headed = options.header == "yes"
    elif table.headed:
        headed = True
    else:
        features = like.feature_names if like else ()
        headed = has_header(table, features, typed_names(options), "--header yes or --header no")
    table = under_header(table) if headed else _with_first_row_as_sample(table)
    if not len(table):
        raise InputError(f"{table.source} has a header but no samples")
    table = replace(table, headed=headed)
    return table if options.rows else without_summaries(table)


def typed_names(options: ReadOptions) -> list[str]:
    """Return what may be the names of columns in the user's options."""
    single = [name for name in (options.labels, options.groups, options.names) if name]
    return [*single, *comma_items(options.drop), *comma_items(options.keep)]


def under_header(table: Table) -> Table:
    return replace(table.rows(slice(1, None)), names=table.first_row, first_row=())


def _with_first_row_as_sample(table: Table) -> Table:
    text = dict(table.text)
    for column, cell in enumerate(table.first_row):
        if cell and (np.isnan(table.values[0, column]) or CODE.fullmatch(cell)):
            cells = text.setdefault(column, np.full(len(table), "", object))
            cells[0] = cell
    return replace(table, text=text, first_row=())


def has_header(table: Table, features: Sequence[str], typed: Collection[str], remedy: str) -> bool:
    """Tell whether `table.first_row` is a header. Raise if it could be either.

    Args:
        table: The cells, with the row in question as their first.
        features: The feature names of a model that the table is meant for.
        typed: The column names in the user's options.
        remedy: The options that would settle it, for the message.
    """
    row = _TopRow(table, table.first_row)
    if has_all(features, row.cells) or row.has_words_over_numbers:
        return True
    if len(table) == 1:
        return bool(row.is_word.all()) or row.has_heading(typed)
    odd_words = list(row.stray_words)
    if not row.has_word_from_below:
        if row.has_heading(typed) or row.has_empty_corner or row.is_numbering:
            return True
        odd_words += row.lone_words
        if row.is_in_order and (odd_words or row.is_outlying):
            return True
    if odd_words:
        raise InputError(
            f"{table.source}, {table.place(0, odd_words[0])}: {row.cells[odd_words[0]]!r} is unlike the rest of its "
            f"column, so this may or may not be a header; correct the value, or use {remedy}"
        )
    if not row.has_word_from_below and (row.is_outlying or row.is_patterned or row.has_most_of(features)):
        raise InputError(
            f"{table.source} starts with {', '.join(row.cells[:3])}, …, unlike its other numbers, so this may or may "
            f"not be a header; use {remedy}"
        )
    return False


def starts_with_second_header(table: Table) -> bool:
    """Tell whether the first sample is rather a further header: a row of units, or a second axis."""
    if len(table) <= MIN_ROWS_BELOW:
        return False
    cells = [""] * table.width
    for column, texts in table.text.items():
        cells[column] = texts[0]
    row = _TopRow(table, cells)
    is_axis = row.is_patterned and len(row.numbers) >= MIN_EVEN_RUN and not row.has_word_from_below
    is_filled = np.array([bool(cell) for cell in cells])
    has_only_marks = not len(row.numbers) and most(is_filled[row.is_numeric])  # such as a dash for no unit
    return row.has_words_over_numbers or has_only_marks or is_axis


class _TopRow:
    """What sets a table's first row apart from the rows below it."""

    def __init__(self, table: Table, cells: Sequence[str]) -> None:
        self.table = table
        self.cells = cells
        sampled = slice(1, None, max(1, table.values.size // SAMPLED_CELLS))
        top = table.values[0]
        below = table.values[sampled]
        self.is_word = np.isnan(top) & np.array([cell.lower() not in NO_NUMBER for cell in cells])
        words_below = np.zeros(table.width)
        for column in table.text:
            words_below[column] = table.words(column, sampled).sum()
        self.is_numeric = np.isfinite(below).sum(axis=0) > words_below
        numbered = self.is_numeric & np.isfinite(top)
        self.numbers: Array = top[numbered]
        self.numbers_below: Array = below[:, numbered]

    @property
    def has_words_over_numbers(self) -> bool:
        return most(self.is_word[self.is_numeric])

    @cached_property
    def stray_words(self) -> list[int]:
        """Return the columns that have a word over numbers."""
        return list(np.flatnonzero(self.is_word & self.is_numeric).tolist())

    @cached_property
    def _texts_below(self) -> dict[int, Counter[str]]:
        """Count the other cells of each column that has a word over text."""
        columns = np.flatnonzero(self.is_word & ~self.is_numeric).tolist()
        return {column: Counter(as_strings(self.table.cells(column)[1:])) for column in columns}

    @cached_property
    def has_word_from_below(self) -> bool:
        """Tell whether one of the row's words comes again in its column, as a label does and a heading does not."""
        return any(self.cells[column] in below for column, below in self._texts_below.items())

    @cached_property
    def lone_words(self) -> list[int]:
        """Return the columns whose first word stands out, in a row whose numbers could be names."""
        if not all_differ(self.numbers) or not (self.is_in_order or whole(self.numbers)):
            return []
        return [column for column, below in self._texts_below.items() if _stands_out(self.cells[column], below)]

    def has_heading(self, typed: Collection[str]) -> bool:
        """Tell whether one of its words is the name of a role, or a name that the user typed."""
        typed = set(map(key, typed))
        row_words = [cell for cell, is_word in zip(self.cells, self.is_word, strict=True) if is_word]
        return any(key(word) in typed or is_named(word, *HEADINGS) for word in row_words)

    @property
    def has_empty_corner(self) -> bool:
        """Tell whether only the first cell is empty, over row names, as pandas and R write a header."""
        if self.cells[0] or not all(self.cells[1:]):
            return False
        first_column = self.table.numbers(0)[1:]
        if np.isnan(first_column).all():
            return all(as_strings(self.table.cells(0)[1:]))
        return len(first_column) >= MIN_ROWS_BELOW and bool(whole(first_column)) and all_differ(first_column)

    def has_most_of(self, features: Sequence[str]) -> bool:
        cells = set(map(loosely, self.cells))
        return len(features) > MIN_NUMBERS and most([loosely(feature) in cells for feature in features])

    @cached_property
    def _counts_up(self) -> bool:
        """Tell whether the row's numbers are 0, 1, 2, … or 1, 2, 3, …, and the rows below do not count on."""
        counts_below = (np.diff(self.numbers_below) == 1).all(axis=1)
        return len(self.numbers) > 1 and is_counter(self.numbers) and not most(counts_below)

    @property
    def is_numbering(self) -> bool:
        """Tell whether the row numbers the columns: it counts up, and no sample would."""
        over_fractions = most(~whole(self.numbers_below))
        return self._counts_up and (over_fractions or len(self.numbers) >= MIN_EVEN_RUN)

    @cached_property
    def is_in_order(self) -> bool:
        return len(self.numbers) >= MIN_NUMBERS and bool(is_monotone(self.numbers))

    @property
    def is_patterned(self) -> bool:
        """Tell whether the row counts up, or runs in order or in even steps, where nearly all other rows do not."""
        if self._counts_up and len(self.numbers) >= MIN_NUMBERS:
            return True
        patterns = (pattern for pattern in (ordered, even) if pattern(self.numbers))
        return any(nearly_all(~pattern(self.numbers_below.T)) for pattern in patterns)

    @cached_property
    def is_outlying(self) -> bool:
        """Tell whether the row's numbers differ, and lie far outside their columns or are whole over fractions."""
        below = self.numbers_below
        if len(self.numbers) < MIN_NUMBERS or len(below) < MIN_ROWS_BELOW or not all_differ(self.numbers):
            return False
        if whole(self.numbers) and nearly_all(below != np.floor(below)):
            return True
        low = np.nanmin(below, axis=0)
        high = np.nanmax(below, axis=0)
        margin = (high - low) * max(1, 10 / len(below))  # the range of fewer than ten rows understates the spread
        is_far = (self.numbers > high + margin) | (self.numbers < low - margin)
        return nearly_all(is_far & (high > low))


def _stands_out(word: str, counts_below: Counter[str]) -> bool:
    """Tell whether the word is the one value that does not repeat, or the one name without a digit."""
    if counts_below.total() <= MIN_ROWS_BELOW:
        return False
    all_repeat = min(counts_below.values()) > 1
    return all_repeat or (not has_digit(word) and all(map(has_digit, counts_below)))
