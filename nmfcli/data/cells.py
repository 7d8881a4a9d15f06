"""A CSV, TSV or xlsx file as a grid of text cells, without what surrounds the table."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from nmfcli.core import limits
from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import read_text
from nmfcli.data.containers import members

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".xlsx")
NUMERIC = re.compile(r"[-+]?[.,]?\d")  # how a number starts
# By decimal mark: a number whose thousands may be grouped by the other mark, a space or an apostrophe.
NOTATIONS = {
    mark: re.compile(rf"[-+]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{other}\s'’]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}


@dataclass(frozen=True)
class Cells:
    text: Array  # of str, stripped
    numbers: Array  # NaN where a cell is not a number
    rows: Array  # each row's and each column's number in the file, from 1
    columns: Array
    notes: tuple[str, ...] = ()
    transposed: bool = False

    @property
    def words(self) -> Array:
        """Where a cell is neither a number nor a mark for a missing one."""
        words = np.isnan(self.numbers)
        words[words] = [cell.lower() not in MISSING for cell in self.text[words]]
        return words

    def transpose(self) -> "Cells":
        return Cells(self.text.T, self.numbers.T, self.columns, self.rows, self.notes, not self.transposed)

    def only(self, rows: slice | Array) -> "Cells":
        return Cells(self.text[rows], self.numbers[rows], self.rows[rows], self.columns, self.notes, self.transposed)

    def place(self, row: int, column: int) -> str:
        first, second = self.rows[row], self.columns[column]
        return f"row {second}, column {first}" if self.transposed else f"row {first}, column {second}"


def _delimiter(text: str, spaces: bool) -> str:
    """The first that cuts most lines into the same number of cells. Commas also mark decimals, so they come late."""
    lines = list(islice((line for line in io.StringIO(text, newline=None) if line.strip()), 200))
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):
        return declared[1]
    for delimiter in "\t;,| " if spaces else "\t;,|":
        widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        if widths and 2 * (widths.total() - widths[1]) >= max(widths.total(), 2 if len(lines) > 1 else 0):
            return delimiter
    return ","


def _records(path: Path, spaces: bool) -> tuple[list[list[str]], str]:
    if path.suffix.lower() == ".xlsx":
        try:
            with members(path, zipped=True):  # an xlsx is a zip, with the same limits
                sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False)
        except (KeyError, OSError, SyntaxError, ValueError) as error:
            raise InputError(f"cannot read {path} as a workbook: {error}") from error
        tables = {name: sheet for name, sheet in sheets.items() if min(sheet.shape) > 1} or sheets
        if sum(not sheet.empty for sheet in tables.values()) > 1:
            raise InputError(f"{path} has tables on several sheets ({', '.join(tables)}); save the one to use alone")
        return [row for sheet in tables.values() for row in sheet.to_numpy().tolist()], ""
    limits.require_memory(40 * path.stat().st_size, f"reading {path} as text")
    text = read_text(path).rstrip("\0\x1a")
    try:
        delimiter = _delimiter(text, spaces)
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        return list(reader), delimiter
    except csv.Error as error:
        raise InputError(f"cannot read {path} as a table: {error}") from error


def _to_numbers(text: Array) -> Array:
    return np.array(pd.to_numeric(text.ravel(), errors="coerce"), np.float64).reshape(text.shape)


def _is_title(row: list[str], width: int) -> bool:
    filled = [cell for cell in row if cell]
    if np.isfinite(_to_numbers(np.array(filled[:1], object))).all():
        return False
    return len(filled) <= max(width - 2, 1) < width and (len(filled) <= 2 or not NUMERIC.match(filled[-1]))


def read_cells(path: Path, spaces: bool = True) -> Cells:
    """`spaces` allows them as the delimiter, where there is no other."""
    records, delimiter = _records(path, spaces)
    numbered = [(i, [cell.replace("\0", "").strip() for cell in row]) for i, row in enumerate(records, 1)]
    numbered = [(i, row) for i, row in numbered if any(row)]
    del records
    if not numbered:
        raise InputError(f"{path} is empty")
    width = int(np.median([sum(map(bool, row)) for _, row in numbered[-1000:]]) + 0.5)
    top = 0
    while top < len(numbered) - 1:
        row, following = numbered[top][1], numbered[top + 1][1]
        header_like = sum(map(bool, row)) == width and any(NUMERIC.match(cell) for cell in following)
        comment = row[0].startswith("#") and not header_like
        if not (_is_title(row, width) or comment):
            break
        top += 1
    notes = (f"skipped {top} line(s) above the table",) if top else ()
    rows = [row for _, row in numbered[top:]]
    rows[0][0] = re.sub(r"^#\s+", "", rows[0][0])
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) - 1 and rows[1][-1] and not NUMERIC.match(rows[0][-1]):
        rows[0].insert(0, "")  # R writes no header over its row names
    longest = max(map(len, rows))
    limits.require_memory(24 * longest * len(rows), f"the table in {path}")
    text = np.array([row + [""] * (longest - len(row)) for row in rows], dtype=object)
    used = np.flatnonzero((text != "").any(axis=0))
    text = text[:, used]
    cells = Cells(text, _to_numbers(text), np.array([i for i, _ in numbered[top:]]), used + 1, notes)
    _read_separators(cells, delimiter, path)
    return cells


def _read_separators(cells: Cells, delimiter: str, path: Path) -> None:
    """Numbers with decimal commas or grouped thousands, where one notation alone fits the whole table."""
    marked = np.isnan(cells.numbers)
    marked[marked] = [any(rule.fullmatch(cell) for rule in NOTATIONS.values()) for cell in cells.text[marked]]
    if not marked.any():
        return
    dotted = np.isfinite(cells.numbers)
    dotted[dotted] = ["." in cell for cell in cells.text[dotted]]
    written = cells.text[marked | dotted]
    marks = [mark for mark, rule in NOTATIONS.items() if all(map(rule.fullmatch, written))]
    if len(marks) > 1 and (delimiter == ";" or not any("," in cell for cell in written)):
        marks = [","]  # semicolons are what spreadsheets write where the comma marks decimals
    if len(marks) != 1:
        row, column = np.argwhere(marked)[0]
        raise InputError(
            f"{path}, {cells.place(row, column)}: the mark in {cells.text[row, column]!r} could be for decimals or "
            "thousands; save the numbers with one decimal mark and no thousands separator"
        )
    cells.numbers[marked | dotted] = [
        float(re.sub(rf"[^-+\deE{marks[0]}]", "", cell).replace(",", ".")) for cell in written
    ]
