"""Files that list something for each sample or feature: labels, groups or names."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.core.text import format_suffix, read_text
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions
from nmfcli.reading import words
from nmfcli.reading.cells import array_files, delimited, registry, workbook
from nmfcli.reading.cells.dialect import with_corner
from nmfcli.reading.cells.numbers import starts_as_number
from nmfcli.reading.cells.records import Record, below_titles
from nmfcli.reading.table import as_column, one_hot
from nmfcli.reading.words import is_named, key

# By role: the arrays and the headings that hold it, the surest first.
ARRAYS = {"labels": words.LABEL_ARRAYS, "groups": words.GROUP_ARRAYS, "names": ("names", "feature_names")}
HEADINGS = {"labels": (words.LABEL, words.LIKELY_LABEL, words.POSSIBLE_LABEL), "groups": (words.GROUP,), "names": ()}


@dataclass(frozen=True)
class Listing:
    """What one such file lists."""

    path: Path
    role: str
    values: list[str]
    others: dict[str, list[str]] = field(default_factory=dict)  # its other columns, one of which may name the samples
    headed: bool = False  # its header is known, and is not among the values
    with_blanks: tuple[list[str], ...] = ()  # a single column with its blank lines, without and with the last ones
    array: Any = None  # of an array, before it was made a column

    def fitting(self, count: int) -> "Listing | None":
        """Return it with exactly `count` entries, if need be without its header or with its blank lines."""
        if self.array is not None:
            try:
                values = as_strings(as_column(self.array, count))
            except InputError:
                return None
            return Listing(self.path, self.role, values, headed=True).fitting(count)
        if len(self.values) == count:
            return self
        if len(self.values) == count + 1 and self._may_start_with_header():
            other_columns = {name: column[1:] for name, column in self.others.items()}
            return Listing(self.path, self.role, self.values[1:], other_columns, headed=True)
        for values in self.with_blanks:
            if len(values) == count:
                return Listing(self.path, self.role, values, headed=True)
        return None

    def _may_start_with_header(self) -> bool:
        """Tell whether the first value could be a header.

        A header does not come again. Over numbers it is a word, or the 0 that pandas writes for no name.
        """
        first, *rest = self.values
        if self.headed or first in rest:
            return False
        return first == "0" or not all(map(starts_as_number, self.values))


def located(typed: str | None) -> tuple[Path, str] | None:
    """Return the file that FILE or FILE:COLUMN names and the column, or None if there is no such file."""
    if not typed or typed == "none":
        return None
    before_colon, _, after_colon = typed.rpartition(":")
    for name, column in ((typed, ""), (before_colon, after_colon)):
        path = os.path.expanduser(name)
        if os.path.isfile(path):
            return Path(path), column
    return None


def read_typed(typed: str | None, role: str, options: ReadOptions) -> Listing | None:
    """Read the file that an option names, if it names one."""
    file = located(typed)
    return read_list(*file, role, options) if file else None


def read_feature_names(options: ReadOptions) -> Listing | None:
    listing = read_typed(options.feature_names, "names", options)
    if options.feature_names and not listing:
        raise InputError(f"--feature-names: no such file: {options.feature_names}")
    return listing


def read_list(path: Path, column: str, role: str, options: ReadOptions) -> Listing:
    """Read the labels, groups or names in a file. `column` is the column or array that the user typed, or ""."""
    if array_files.knows(path):
        return _from_array(path, column, role)
    if format_suffix(path) == ".cls":
        return _from_cls(path, role, options)
    options = options.only("encoding")
    records, line_count = _records(path, role, options)
    records, _ = below_titles(records, options)
    records = with_corner(records, is_header=False)
    width = max(len(record.cells) for record in records)
    rows = [record.cells + [""] * (width - len(record.cells)) for record in records]
    columns = [list(cells) for cells in zip(*rows, strict=True) if any(cells)]
    listing = _from_columns(path, column, role, columns)
    if len(columns) > 1:
        return listing
    return replace(listing, with_blanks=_with_blanks(listing, records, line_count))


def _records(path: Path, role: str, options: ReadOptions) -> tuple[list[Record], int]:
    """Return the file's rows, and its number of lines. A single line of many values gives a row for each."""
    if workbook.knows(path):
        records = workbook.read_records(path, options)
        line_count = records[-1].number
    elif delimited.knows(path):
        records, line_count = delimited.read_records(path, options)
        if len(records) == 1:
            records, line_count = delimited.read_records(path, options, spaces=True)
    else:
        raise registry.unknown_format(path)
    if len(records) == 1:
        values = records[0].filled
        return [Record(number, [cell]) for number, cell in enumerate(values, 1)], len(values)
    if role != "names":
        records = _as_spaced_pairs(records) or records
    return records, line_count


def _as_spaced_pairs(records: list[Record]) -> list[Record] | None:
    """Return lines such as `img1.png 3` cut in two, if each has two words and no first word repeats."""
    listed = [record for record in records if not record.cells[0].startswith(("% ", "# "))]
    if any(len(record.cells) > 1 for record in listed):
        return None
    pairs = [Record(record.number, record.cells[0].split()) for record in listed]
    if all(len(pair.cells) == 2 for pair in pairs) and len({pair.cells[0] for pair in pairs}) == len(pairs):
        return pairs
    return None


def _with_blanks(listing: Listing, records: list[Record], line_count: int) -> tuple[list[str], ...]:
    """Return a single column's values by line. Blank lines at the end count only if some lie before them too."""
    first_line = records[0].number + 1 if listing.headed else 1
    values = [""] * (line_count + 1)
    for record, value in zip(records[-len(listing.values) :], listing.values, strict=True):
        values[record.number] = value
    up_to_last = values[first_line : records[-1].number + 1]
    if len(up_to_last) == len(listing.values):
        return ()
    return up_to_last, values[first_line:]


def _from_columns(path: Path, typed: str, role: str, columns: list[list[str]]) -> Listing:
    """Choose the typed column, the one headed by its role, or of two columns the one that repeats more."""
    headings = list(map(_possible_heading, columns))
    named = _named_columns(headings, typed, role)
    if typed and not named and typed not in map(str, range(1, len(columns) + 1)):
        raise unknown_name_error(f"column of {path}", typed, [column[0] for column in columns])
    has_names_heading = is_named(headings[0], words.ID, words.POSSIBLE_ID, words.NAMELESS)
    headed = bool(named) or (has_names_heading and len(columns) > 1)
    body = [column[1:] for column in columns] if headed else columns
    if not body[0]:
        raise InputError(f"{path} has a header but no {role}")
    if named and (typed or len(named) == 1):
        place = named[0]
    elif typed:
        place = int(typed) - 1
    elif role == "names":
        place = 0
    elif len(columns) <= 2 and not named:
        place = min(reversed(range(len(body))), key=lambda i: len(set(body[i])))  # the last one wins a tie
    else:
        if not headed:
            example = str(len(columns))
        elif named:
            example = headings[named[0]]
        else:
            example = columns[-1][0]
        return _from_one_hot(path, role, body, example)
    other_columns = {}
    for index, column in enumerate(columns):
        if index != place:
            title = column[0] if headed else str(index + 1)
            other_columns[title] = body[index]
    return Listing(path, role, body[place], other_columns, headed)


def _possible_heading(column: list[str]) -> str:
    """Return the column's first cell, or "?", which fits no role, if the cell comes again and so is no heading."""
    first, *rest = column
    return "?" if first in rest else first


def _named_columns(headings: list[str], typed: str, role: str) -> list[int]:
    """Return the columns that have the typed heading or, if none is typed, the surest heading of the role."""
    if typed:
        return [i for i, heading in enumerate(headings) if key(heading) == key(typed)]
    for rule in HEADINGS[role]:
        named = [i for i, heading in enumerate(headings) if is_named(heading, rule)]
        if named:
            return named
    return [i for i, heading in enumerate(headings) if key(heading) in ARRAYS[role]]


def _from_one_hot(path: Path, role: str, columns: list[list[str]], example: str) -> Listing:
    """Return the classes that several columns mark, with or without a header. Otherwise ask for one column."""
    cells = np.array(columns).T
    for rows in (cells, cells[1:]):
        if set(rows.ravel()) != {"0", "1"}:
            continue
        classes = one_hot(rows.astype(int))
        if classes is not None:
            return Listing(path, role, as_strings(classes), headed=True)
    raise InputError(
        f"{path} has several columns, and none alone is named {role.removesuffix('s')}; choose one, as in "
        f"--{role} {path}:{example}"
    )


def _from_array(path: Path, typed: str, role: str) -> Listing:
    """Return the typed array, the one that is named as the role, or the file's only array."""
    arrays = array_files.variables(path)
    if typed in arrays:
        name: str | None = typed
    elif typed:
        name = array_files.named(arrays, [typed.lower()])
    else:
        name = array_files.named(arrays, ARRAYS[role])
    if not name and (typed or len(arrays) != 1):
        raise InputError(
            f"cannot tell which array in {path} holds the {role}: it has {', '.join(arrays)}; write {path}:NAME"
        )
    array = arrays[name or next(iter(arrays))]
    if isinstance(array, InputError):
        raise array
    placeholders = [""] * max(array.shape, default=1)  # `fitting` makes the values, once the samples are counted
    return Listing(path, role, placeholders, array=array)


def _from_cls(path: Path, role: str, options: ReadOptions) -> Listing:
    """Read GenePattern's three lines: the counts, the class names, and each sample's class by name or number."""
    lines = [line.split() for line in read_text(path, options.encoding).splitlines() if line.strip()]
    if lines and "".join(lines[0]).lower() == "#numeric":
        raise InputError(f"{path} is a numeric CLS file, with measurements and no classes, and this layout is not read")
    if len(lines) != 3 or not lines[1][0].startswith("#"):
        raise InputError(f"{path} is no CLS file of classes: it needs a line each of counts, names and labels")
    names = " ".join(lines[1]).removeprefix("#").split()
    values = lines[2]
    by_number = {str(number): name for number, name in enumerate(names)}
    if set(values) <= set(by_number):
        values = [by_number[value] for value in values]
    return Listing(path, role, values, headed=True)
