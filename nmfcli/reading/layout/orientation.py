"""Decides whether the samples of a text or a sheet are its rows or its columns."""

import mimetypes
import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from nmfcli.core.arrays import is_monotone
from nmfcli.core.errors import InputError
from nmfcli.core.text import abbreviated_list
from nmfcli.data.dataset import Layout
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions
from nmfcli.reading import words
from nmfcli.reading.cells.numbers import numbers_and_text
from nmfcli.reading.columns import DATE, Column, candidates, column_at
from nmfcli.reading.layout.side import Side, annotations, side_of_table
from nmfcli.reading.lists import Listing
from nmfcli.reading.matching import as_typed, has_all, typed_columns
from nmfcli.reading.patterns import is_counter, most, nearly_all, spread
from nmfcli.reading.table import Table
from nmfcli.reading.words import is_named, key

# Fewer numbers in order along the top may be the times or doses of samples. So many are the axis of a spectrum.
MIN_AXIS_POINTS = 20


def where_samples_are(table: Table, options: ReadOptions, labels: Listing | None, like: Layout | None) -> str:
    """Return "rows" or "columns". Raise if the rows have names, and nothing says that they are the samples."""
    if like:
        return _as_for_model(table, side_of_table(table), like)
    by_label_file = _by_label_file(table, side_of_table(table), labels) if labels else None
    if by_label_file:
        return by_label_file
    if _has_labels(table):
        return "rows"
    side = side_of_table(table)
    kept, _ = typed_columns(table, options.keep)
    naming = [place for place in (*side.names, *side.axis) if place not in kept]
    if not naming or _options_name_a_column(table, naming, options):
        return "rows"
    if _may_have_features_in_rows(table, side, naming):
        raise _question(table, side, naming[0], options)
    return "rows"


def _as_for_model(table: Table, side: Side, like: Layout) -> str:
    """Return "rows" or "columns": by where the model's features are named, or else as in its training data."""
    if has_all(like.feature_names, table.names):
        return "rows"
    naming = side.names or [len(side.row_numbers)]
    if any(has_all(like.feature_names, as_strings(table.cells(place))) for place in naming):
        return "columns"
    wanted = set(like.feature_names)
    names_in_header = len(wanted.intersection(table.names))
    counts = [len(wanted.intersection(as_strings(table.cells(place)))) for place in side.names]
    names_in_columns = max(counts, default=0)
    if names_in_header != names_in_columns:  # some of them are absent
        return "rows" if names_in_header > names_in_columns else "columns"
    return "columns" if like.reading.get("samples") == "columns" else "rows"


def _by_label_file(table: Table, side: Side, labels: Listing) -> str | None:
    """Return "rows" or "columns", by where the label file's names are found or its count fits. None if unclear."""
    for listed in map(set, labels.others.values()):
        if most([name in listed for name in table.names]):
            return "columns"
        if any(listed.intersection(table.cells(place).tolist()) for place in side.names):
            return "rows"
    column_counts = {table.width - len(side.places), table.width - len({*side.places, *annotations(table, side)})}
    fits_rows = labels.fitting(len(table)) is not None
    fits_columns = any(labels.fitting(count) for count in column_counts)
    if fits_rows == fits_columns:
        return None
    return "rows" if fits_rows else "columns"


def _options_name_a_column(table: Table, naming: list[int], options: ReadOptions) -> bool:
    """Tell whether an option gives a role to one of the columns, or is a pattern for the row names."""
    for typed in (options.labels, options.groups, options.names, options.sequences):
        if typed is None or typed == "none":
            continue
        columns, strays = typed_columns(table, typed)
        if columns and not strays:
            return True
        if "(" in typed and _matches(typed, _sampled(table, naming[0])) and not _matches(typed, table.names[-1:]):
            return True
    return False


def _matches(pattern: str, names: Sequence[str]) -> bool:
    try:
        return bool(names) and all(re.search(pattern, name) for name in names)
    except re.error:
        return False


def _sampled(table: Table, place: int) -> list[str]:
    return as_strings(table.cells(place)[spread(len(table))])


def _has_labels(table: Table) -> bool:
    """Tell whether a column holds labels, groups, sequences or a division, which only samples have."""
    places = candidates(table).places
    places.sort(key=lambda place: not is_named(table.heading(place), words.LABEL))  # the likeliest first, for speed
    return any(_describes_samples(column_at(table, place)) for place in places)


def _describes_samples(column: Column) -> bool:
    if column.is_named(words.LABEL, words.LIKELY_LABEL):
        names_the_rows = column.place == 0 and column.text and column.distinct == len(column.values)
        return not names_the_rows
    if column.is_named(words.GROUP, words.SEQUENCE, words.SPLIT_FLAG):
        return not column.seldom_repeats
    return column.holds_sides


def _may_have_features_in_rows(table: Table, side: Side, naming: list[int]) -> bool:
    """Tell whether a table without labels could as well have its samples in columns."""
    if any(key(cell) in ("label", "class") for cell in as_strings(table.cells(naming[0]))):
        return True  # a row of labels
    if any(_names_samples(table, place) for place in naming):
        return False
    if side.axis or is_named(table.heading(naming[0]), words.ANNOTATION):
        return True
    if not table.names or _has_axis_along_top(table):
        return False
    repeating = [place for place in naming if not column_at(table, place).seldom_repeats]
    if len(repeating) == 1 and is_named(table.heading(repeating[0]), words.POSSIBLE_LABEL):
        return False
    row_names = list(zip(*(table.cells(place).tolist() for place in naming), strict=True))
    return 2 * len(set(row_names)) > len(row_names)


def _names_samples(table: Table, place: int) -> bool:
    """Tell whether the column's heading says that it names samples, or it holds dates or the names of files."""
    if is_named(table.heading(place), words.SAMPLE):
        return True
    cells = _sampled(table, place)
    if nearly_all([bool(DATE.fullmatch(cell)) for cell in cells]):
        return True
    suffixes = {PurePath(cell).suffix.lower() for cell in cells}
    return len(suffixes) == 1 and suffixes.pop() in mimetypes.MimeTypes().types_map[True]


def _has_axis_along_top(table: Table) -> bool:
    """Tell whether the headings are a long run of numbers in order, which do not merely count the columns."""
    headings = np.array([name.replace(",", ".") for name in table.names], object)
    numbers = numbers_and_text(headings, ".")[0]
    numbers = numbers[~np.isnan(numbers)]
    return len(numbers) >= MIN_AXIS_POINTS and bool(is_monotone(numbers)) and not is_counter(numbers)


def _question(table: Table, side: Side, place: int, options: ReadOptions) -> InputError:
    cells = as_strings(table.cells(place))
    if side.axis:
        rows = f"rows that run from {cells[0]} to {cells[-1]}"
    else:
        rows = f"rows named {abbreviated_list([repr(cell) for cell in cells], 2)}"
    describing = annotations(table, side)
    drop = f" --drop {as_typed(table, describing)}" if describing and not options.drop else ""
    return InputError(
        f"{table.source} has {rows}. Use --samples columns{drop} if those are its features, or --samples rows if they "
        "are its samples."
    )
