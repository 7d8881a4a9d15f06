"""What every reader gives: a matrix, and named columns. What they mean is decided later, in `roles`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Clip, spelt
from nmfcli.data.vocabulary import NO_NUMBER, key


@dataclass(frozen=True, eq=False)
class Table:
    """A reader's table lies as it does in the file. After `orientation.oriented`, its rows are the samples."""

    source: str  # for messages
    values: Matrix  # NaN where a cell holds no number; an array of images has more axes until it is oriented
    names: tuple[str, ...] = ()  # of the columns
    # By column: each cell's text, or "" where its number says all. Columns of plain numbers have no entry.
    text: dict[int, Array] = field(default_factory=dict)
    # Values for each sample that lie outside the matrix, and so are never features. Where the file has
    # something that can't serve as a column, the entry is the error to raise if it is asked for. Until the
    # table is oriented, an entry may be any array, or a function of the number of samples.
    beside: dict[str, Any] = field(default_factory=dict)
    stated: dict[str, str] = field(default_factory=dict)  # role: the column that the format gives it
    samples: str | None = None  # `rows` or `columns`, where the format states where its samples are
    side: str = ""  # of a division, for one of several parts
    only_features: bool = False  # the format states that every column of the matrix is one
    absent_is_zero: bool = False  # the format omits columns that are 0 throughout
    matlab: bool = False  # no custom says where the samples are, and pixels run column by column
    shape: tuple[int, int] | None = None  # of images
    clips: tuple[Clip, ...] = ()
    # In a table of cells: each row's and each column's number in the file, from 1.
    lines: tuple[Array, Array] | None = None
    transposed: bool = False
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
        """Whether its samples are images or clips."""
        return bool(self.shape or self.clips)

    def numbers(self, column: int) -> Array:
        return dense(self.values[:, [column]]).ravel() if is_sparse(self.values) else self.values[:, column]

    def cells(self, column: int) -> Array:
        """The column's numbers or, if it has any text, the text of all its cells."""
        if column not in self.text:
            return self.numbers(column).copy()
        cells, numbers = self.text[column].copy(), self.numbers(column)
        plain = np.flatnonzero(~np.isnan(numbers))
        plain = plain[cells[plain] == ""]
        cells[plain] = spelt(numbers[plain])
        return cells

    def words(self, column: int, rows: slice = slice(None)) -> Array:
        """Where a cell is neither a number nor a mark for a missing one."""
        if column not in self.text:
            return np.zeros(len(self), bool)[rows]
        words: Array = np.isnan(self.numbers(column)[rows])
        words[words] = [cell.lower() not in NO_NUMBER for cell in self.text[column][rows][words]]
        return words

    def number(self, column: int) -> int:
        """As a user counts it: from 1, in the file."""
        return int(self.lines[1][column]) if self.lines else column + 1

    def reference(self, column: int) -> str:
        """What --drop and --keep call it."""
        name = self.names[column] if self.names else ""
        if name and self.names.count(name) == 1:
            return name
        number = str(self.number(column))
        return f"{self.axis}{number}" if self.transposed or number in self.names else number

    @property
    def axis(self) -> str:
        """What its columns are in the file. Before a number, it shows that the number is no column's name."""
        return "row" if self.transposed else "column"

    def place(self, row: int, column: int) -> str:
        first, second = int(self.lines[0][row]) if self.lines else row + 1, self.number(column)
        return f"row {second}, column {first}" if self.transposed else f"row {first}, column {second}"

    def rows(self, rows: slice | Array) -> "Table":
        """Of a table of cells."""
        assert self.lines
        text = {column: cells[rows] for column, cells in self.text.items()}
        return replace(self, values=self.values[rows], text=text, lines=(self.lines[0][rows], self.lines[1]))

    def columns(self, columns: Sequence[int]) -> "Table":
        return replace(
            self,
            values=self.values[:, columns],
            names=tuple(self.names[column] for column in columns) if self.names else (),
            text={new: self.text[old] for new, old in enumerate(columns) if old in self.text},
            lines=self.lines and (self.lines[0], self.lines[1][columns]),
        )

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is among `names`. A repeated name means its next column each time.

    A name that is not there as written may differ in case or spacing, or in how a number is spelt.
    """
    found: list[int | None] = [None] * len(wanted)
    for form in (str, loosely):
        free: dict[str, list[int]] = {}
        for column in sorted(set(range(len(names))) - set(found), reverse=True):
            free.setdefault(form(names[column]), []).append(column)
        for i, name in enumerate(wanted):
            if found[i] is None and (columns := free.get(form(name))):
                found[i] = columns.pop()
    return found


def loosely(name: str) -> str:
    try:
        return repr(float(name.replace(",", ".")))
    except ValueError:
        return key(name)


def aligned(table: Table, places: Sequence[int | None], names: Sequence[str]) -> Table:
    """The columns at these places, under these names. Where the place is None the column is empty."""
    chosen = table.columns([place or 0 for place in places])
    absent = np.array([place is None for place in places])
    if is_sparse(chosen.values):
        chosen.values.data[absent[chosen.values.indices]] = 0
        chosen.values.eliminate_zeros()
    else:
        chosen.values[:, absent] = 0 if table.absent_is_zero else np.nan
    return replace(chosen, names=tuple(names), text={c: cells for c, cells in chosen.text.items() if not absent[c]})


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    if all(map(is_sparse, matrices)):
        from scipy.sparse import vstack

        return vstack(matrices, format="csr")
    return np.concatenate([dense(matrix) for matrix in matrices])


def joined(parts: Sequence[Table], source: str) -> Table:
    """The oriented sides of a division as one table, with a column that says each sample's side."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if all(part.names for part in parts):
        names, withheld = list(first.names), set(first.names) - set(parts[-1].names)
        if len(withheld) == 1 and not first.only_features:  # the answers, as in a competition
            parts = [replace(first, stated={"labels": withheld.pop()} | first.stated), *parts[1:]]
        for part in parts[1:]:
            known = set(places_of(names, part.names))
            names += [name for column, name in enumerate(part.names) if column not in known]
        parts = [aligned(part, places_of(names, part.names), names) for part in parts]
    if len({(part.width, part.shape, bool(part.names)) for part in parts}) > 1:
        widths = ", ".join(f"{part.side} has {part.width:,}" for part in parts)
        raise InputError(f"the sides of {source} must have the same columns and header, but {widths}")

    def together(columns: list[Any]) -> Any:
        if error := next((column for column in columns if isinstance(column, InputError)), None):
            return error
        texts = [[""] * len(part) if c is None else spelt(c) for part, c in zip(parts, columns, strict=True)]
        return np.array([cell for cells in texts for cell in cells], object)

    beside = {name: together([part.beside.get(name) for part in parts]) for part in parts for name in part.beside}
    sides = np.repeat(np.array([part.side for part in parts], object), list(map(len, parts)))
    lines = [part.lines for part in parts if part.lines]
    return replace(
        parts[0],
        source=source,
        values=stacked([part.values for part in parts]),
        text={c: together([part.text.get(c) for part in parts]) for c in {c for part in parts for c in part.text}},
        beside=beside | {"split": sides},
        stated={role: name for part in parts[::-1] for role, name in part.stated.items()} | {"split": "split"},
        lines=(np.concatenate([rows for rows, _ in lines]), lines[0][1]) if len(lines) == len(parts) else None,
        files=tuple(file for part in parts for file in part.files),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def as_column(value: Any, count: int | None = None) -> Array:
    """One value for each sample: from a row, a column, a cell array, a one-hot matrix or a map of `count` pixels."""
    if isinstance(value, InputError):
        raise value
    array = np.squeeze(dense(value(count) if callable(value) else value))
    if array.ndim == 2 and array.dtype.kind in "biuf":
        if array.size == count:
            return array.ravel()
        for rows in (array, array.T):
            if count in (None, len(rows)) and (classes := one_hot(rows)) is not None:
                return classes
    if array.ndim > 1:
        raise InputError(f"labels and groups need one value a sample, not an array of shape {array.shape}")
    if array.dtype.kind in "biuf":
        return array.ravel()
    cells = [
        cell if isinstance(cell, str) else np.ravel(cell)[0] if np.size(cell) else "" for cell in array.ravel().tolist()
    ]
    return np.array(
        spelt([cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells]), object
    )


def one_hot(rows: Array) -> Array | None:
    """Each row's marked column, from 1, if all but a few unmarked rows have exactly one. Marks are 1, among 0 or −1."""
    marks = rows == 1
    counts = marks.sum(axis=1)
    if counts.max() > 1 or counts.mean() < 0.5 or not (marks | (rows == min(rows.min(), 0))).all():
        return None
    return np.where(counts == 1, marks.argmax(axis=1) + 1.0, np.nan)
