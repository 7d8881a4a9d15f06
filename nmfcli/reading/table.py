"""The table that passes through the stages of reading: a matrix, and named columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Clip
from nmfcli.data.labels import as_strings
from nmfcli.reading.patterns import most
from nmfcli.reading.words import NO_NUMBER


@dataclass(frozen=True, eq=False)
class Table:
    """A reader's table lies as it does in the file. After the layout stage, its rows are the samples."""

    source: str  # for messages
    values: Matrix  # NaN where a cell holds no number; an array of images has more axes until it is laid out
    names: tuple[str, ...] = ()  # of the columns
    # By column: each cell's text, or "" where its number says all. Columns of plain numbers have no entry.
    text: dict[int, Array] = field(default_factory=dict)
    # Columns that lie outside the matrix, and so are never features. For something that can't serve as a column,
    # the entry is the error to raise if it is asked for. Until the table is laid out, an entry may be any array,
    # or a function of the number of samples.
    beside: dict[str, Any] = field(default_factory=dict)
    stated: dict[str, str] = field(default_factory=dict)  # role: the column that the format gives it
    literal: tuple[str, ...] = ()  # the columns beside it that come from names, in which NA is a word like any other
    samples: str | None = None  # "rows" or "columns", where the format states where its samples are
    side: str = ""  # of a division, for one of several parts
    only_features: bool = False  # the format states that every column of the matrix is a feature
    absent_is_zero: bool = False  # the format omits columns that are 0 throughout
    matlab: bool = False  # no custom says where the samples are, and pixels run column by column
    shape: tuple[int, int] | None = None  # of images
    views: tuple[tuple[str, int], ...] = ()  # as a layout's
    scene: Array | None = None  # as a data set's
    clips: tuple[Clip, ...] = ()
    lines: tuple[Array, Array] | None = None  # of text and sheets: each row's and each column's number in the file
    first_row: tuple[str, ...] = ()  # as written, while it is still a row of `values` and may be the header
    headed: bool = False  # whether the file is known to have a header
    transposed: bool = False
    options_left: dict[str, str] = field(default_factory=dict)  # of --drop and --keep, what earlier stages did not use
    reading: dict[str, Any] = field(default_factory=dict)  # what was decided, to read new samples alike
    files: tuple[str, ...] = ()  # other files that were read for it
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def media(self) -> bool:
        """Tell whether the samples are images or clips."""
        return bool(self.shape or self.clips)

    @property
    def axis(self) -> str:
        """Return what the table's columns are in the file: "column", or "row" if it has been turned."""
        return "row" if self.transposed else "column"

    def heading(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def numbers(self, column: int) -> Array:
        if is_sparse(self.values):
            return dense(self.values[:, [column]]).ravel()
        return np.asarray(self.values[:, column])

    def cells(self, column: int) -> Array:
        """Return the column's numbers or, if it has any text, the text of all its cells."""
        numbers = self.numbers(column)
        if column not in self.text:
            return numbers.copy()
        cells = self.text[column].copy()
        plain = np.flatnonzero(~np.isnan(numbers))
        plain = plain[cells[plain] == ""]
        cells[plain] = as_strings(numbers[plain])
        return cells

    def words(self, column: int, rows: slice = slice(None)) -> Array:
        """Tell for each cell whether it is a word: neither a number nor a mark for a missing one."""
        if column not in self.text:
            return np.zeros(len(self), bool)[rows]
        words: Array = np.isnan(self.numbers(column)[rows])
        cells = self.text[column][rows][words]
        words[words] = [cell.lower() not in NO_NUMBER for cell in cells]
        return words

    def number(self, column: int) -> int:
        """Return the column's number as a user counts it: from 1, in the file."""
        return int(self.lines[1][column]) if self.lines else column + 1

    def row_number(self, row: int) -> int:
        return int(self.lines[0][row]) if self.lines else row + 1

    def reference(self, column: int) -> str:
        """Return what --drop and --keep call the column."""
        name = self.heading(column)
        if name and self.names.count(name) == 1:
            return name
        number = str(self.number(column))
        if self.transposed or number in self.names:
            return f"{self.axis}{number}"
        return number

    def place(self, row: int, column: int) -> str:
        """Say where a cell is in the file."""
        if self.transposed:
            return f"row {self.number(column)}, column {self.row_number(row)}"
        return f"row {self.row_number(row)}, column {self.number(column)}"

    def rows(self, rows: slice | Array) -> "Table":
        """Return these rows of a table from a text or a sheet."""
        assert self.lines
        row_numbers, column_numbers = self.lines
        text = {column: cells[rows] for column, cells in self.text.items()}
        text = {column: cells for column, cells in text.items() if any(cells)}
        return replace(self, values=self.values[rows], text=text, lines=(row_numbers[rows], column_numbers))

    def columns(self, columns: Sequence[int]) -> "Table":
        table = replace(
            self,
            values=self.values[:, columns],
            text={new: self.text[old] for new, old in enumerate(columns) if old in self.text},
        )
        if self.names:
            table = replace(table, names=tuple(self.names[column] for column in columns))
        if self.first_row:
            table = replace(table, first_row=tuple(self.first_row[column] for column in columns))
        if self.lines:
            table = replace(table, lines=(self.lines[0], self.lines[1][columns]))
        return table

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))


def as_column(value: Any, count: int | None = None) -> Array:
    """Return one value for each sample, from a row, a column, a cell array, a one-hot matrix or a map of pixels."""
    if isinstance(value, InputError):
        raise value
    if callable(value):
        value = value(count)
    array = np.squeeze(dense(value))
    numeric = array.dtype.kind in "biuf"
    if numeric and array.ndim == 2:
        if array.size == count:
            return array.ravel()
        for rows in (array, array.T):
            if count not in (None, len(rows)):
                continue
            classes = one_hot(rows)
            if classes is not None:
                return classes
    if array.ndim > 1:
        raise InputError(f"labels and groups need one value a sample, not an array of shape {array.shape}")
    if numeric:
        return array.ravel()
    return np.array(as_strings([_unwrapped(cell) for cell in array.ravel().tolist()]), object)


def _unwrapped(cell: Any) -> Any:
    """Return the one value in a cell of a MATLAB cell array or an array of bytes."""
    if isinstance(cell, str):
        return cell
    if not np.size(cell):
        return ""
    value = np.ravel(cell)[0]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def one_hot(rows: Array) -> Array | None:
    """Return each row's marked column, from 1, or None if the rows are not one-hot.

    A mark is a 1 among 0 or −1. Most rows have one mark, and none has more.
    """
    marks = rows == 1
    blanks = rows == min(rows.min(), 0)
    counts = marks.sum(axis=1)
    if counts.max() > 1 or most(counts == 0) or not (marks | blanks).all():
        return None
    return np.where(counts == 1, marks.argmax(axis=1) + 1.0, np.nan)
