"""Turns the cells of a text or a sheet into numbers and text. A cell that is already a number keeps its value."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.environment import allowed_cpus
from nmfcli.core.errors import InputError
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.table import Table

DECIDING_CELLS = 20_000  # for the decimal mark
COPIED_CELLS = 2**20  # at a time
NUMBER_START = re.compile(r"[-+−]?[.,]?\d")
FIRST_CHARACTERS = list("0123456789-+−.,")
# Text that a number would not give back: a code with leading zeros, or one too long for a float.
CODE = re.compile(r"0\d+|\d{16,}")
GROUPING = " \xa0\u2009\u202f'’"
# By decimal mark: a number whose thousands may be grouped by the other mark, a space or an apostrophe.
NOTATIONS = {
    mark: re.compile(
        r"[-+−]?(?=[.,]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}([{other}{GROUPING}]\d{{3}})+)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
TO_PYTHON = {mark: str.maketrans(f"{mark}−", ".-", f"{other}{GROUPING}") for mark, other in (".,", ",.")}


def starts_as_number(cell: str) -> bool:
    return bool(NUMBER_START.match(cell))


def is_number(cell: str) -> bool:
    """Tell whether the text is a number under either decimal mark."""
    return any(notation.fullmatch(cell) for notation in NOTATIONS.values())


def decimal_mark(cells: Iterable[str], path: Path, options: ReadOptions, semicolons: bool = False) -> str | None:
    """Return the mark under which the most of these cells are numbers, or None if no cell has a mark.

    Args:
        cells: The text to decide by.
        path: The file, for the message if both marks fit.
        options: The reading options. Only `decimal` is used.
        semicolons: Whether semicolons divide the cells, as spreadsheets write where a comma marks decimals.
    """
    if options.decimal:
        return "." if options.decimal == "point" else ","
    numbers = (cell for cell in cells if ("," in cell or "." in cell) and starts_as_number(cell))
    marked = set(islice(numbers, DECIDING_CELLS))
    with_point = {cell for cell in marked if NOTATIONS["."].fullmatch(cell)}
    with_comma = {cell for cell in marked if NOTATIONS[","].fullmatch(cell)}
    if len(with_point) != len(with_comma):
        return "." if len(with_point) > len(with_comma) else ","
    if not with_point:
        return None
    written = "," if any("," in cell for cell in with_point) else "."
    usual = "," if semicolons else "."
    if with_point == with_comma and written == usual:
        return usual
    raise InputError(
        f"{path}: the mark in {min(with_comma)!r} could be for decimals or thousands; "
        "use --decimal point or --decimal comma"
    )


def numbers_and_text(cells: Array, mark: str) -> tuple[Array, Array]:
    """Return each cell's number or NaN, and its text, which is "" where the number says all."""
    numbers = np.full(len(cells), np.nan)
    if set(map(type, cells)) != {str}:
        is_numeric = np.array([type(cell) in (int, float) for cell in cells], bool)
        numbers[is_numeric] = cells[is_numeric]
        cells = np.array(as_strings(np.where(is_numeric, "", cells)), object)
    text = np.fromiter(map(str.strip, cells), object, len(cells))
    is_written_number = NOTATIONS[mark].fullmatch
    to_python = TO_PYTHON[mark]
    for row in np.flatnonzero(np.isin(text.astype("U1"), FIRST_CHARACTERS)).tolist():
        cell = text[row]
        if is_written_number(cell):
            numbers[row] = float(cell.translate(to_python))
            if not CODE.fullmatch(cell):
                text[row] = ""
    return numbers, text


def table_of(source: str, first_number: int, first_row: Sequence[Any], frame: Any, mark: str) -> Table:
    """Return the table of a first row, which may be a header, and of the rows below it.

    Args:
        source: The file, for messages.
        first_number: The first row's number in the file.
        first_row: Its cells, one for each column.
        frame: A DataFrame of the rows below, whose index holds their numbers in the file.
        mark: The decimal mark of numbers that are written as text.
    """
    values = np.empty((len(frame) + 1, frame.shape[1]))
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    _copy_numbers(frame, numeric, values[1:])
    values[0], first_text = numbers_and_text(np.array(first_row, object), mark)
    text = {}
    for column in np.flatnonzero(~numeric).tolist():
        cells = frame.iloc[:, column].to_numpy(object, na_value="")
        values[1:, column], below = numbers_and_text(cells, mark)
        text[column] = np.concatenate([first_text[column : column + 1], below])
    row_numbers = np.concatenate([[first_number], frame.index.to_numpy(int)])
    column_numbers = np.arange(1, len(numeric) + 1)
    written = tuple(cell.strip() for cell in as_strings(first_row))
    return Table(source, values, text=text, lines=(row_numbers, column_numbers), first_row=written)


def _copy_numbers(frame: Any, numeric: Array, values: Array) -> None:
    """Copy the frame's numeric columns into `values`. Blocks of rows keep the copies in between small."""
    # The start and the stop of each run of adjacent numeric columns.
    runs = np.flatnonzero(np.diff(numeric, prepend=False, append=False)).reshape(-1, 2)
    step = max(1, COPIED_CELLS // len(numeric))
    blocks = [slice(start, start + step) for start in range(0, len(frame), step)]

    def copy(rows: slice) -> None:
        block = frame.iloc[rows]
        for start, stop in runs:
            values[rows, start:stop] = block.iloc[:, start:stop].to_numpy()

    with ThreadPoolExecutor(allowed_cpus()) as pool:
        list(pool.map(copy, blocks))
