"""Takes a table's features as a matrix of numbers, or raises an error that points at the cell."""

import re
import shlex

import numpy as np

from nmfcli.core.arrays import Array, Matrix, entry_position, is_sparse, stored_values
from nmfcli.core.blocks import apply_by_blocks, contiguous, is_large, row_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.reading.table import Table
from nmfcli.reading.words import NO_NUMBER

MARKED_NUMBER = re.compile(r"[-+]?[\d.,]*\d[.,][\d.,]+")
CACHED_CELLS = 2**15  # a block of this many is moved without leaving the processor's cache


def feature_matrix(table: Table, places: list[int], kept: list[int], missing: str | None) -> tuple[Matrix, list[str]]:
    """Return these columns as numbers, and notes. The table of a text or a sheet gives up its memory for them.

    Args:
        table: With its samples in rows.
        places: The features.
        kept: The features that --keep names, in which True and False are 1 and 0.
        missing: What to do about gaps: "ignore", "zero", or None to refuse them.
    """
    if not places and table.width:
        raise InputError(f"{table.source} has no numeric columns")
    for place in set(kept) & set(table.text):
        for number, word in enumerate(("false", "true")):
            rows = np.flatnonzero([cell.lower() == word for cell in table.text[place]])
            table.values[rows, place] = number
    if missing:  # a word is no gap
        for place in sorted(set(places) & set(table.text)):
            if table.words(place).any():
                raise _cell_error(table, int(table.words(place).argmax()), place)
    values = _columns(table, places)
    with np.errstate(all="ignore"):
        if np.isfinite(stored_values(values).sum()):  # a quick test that there is no NaN and no infinity
            return values, []
    if is_large(values) and not table.lines:
        return _large_with_gaps(table, places, values, missing)
    return _with_gaps(table, places, values, missing)


def _columns(table: Table, places: list[int]) -> Matrix:
    """Return the table's values in these columns. The table's own values may be overwritten."""
    values = table.values
    if places != list(range(table.width)):
        is_from_text = table.lines is not None  # its array was made by the parser, and is no map of the user's file
        if is_from_text and not is_sparse(values) and values.flags.c_contiguous:
            return _moved_together(values, places)
        values = apply_by_blocks(lambda rows: rows[:, places], values)
    return values if is_sparse(values) else contiguous(values)


def _moved_together(values: Array, places: list[int]) -> Array:
    """Return these columns, moved to the start of the matrix's own memory."""
    count, width = values.shape
    packed = values.reshape(-1)[: count * len(places)].reshape(count, len(places))
    are_adjacent = places == list(range(places[0], places[-1] + 1))
    columns = slice(places[0], places[-1] + 1) if are_adjacent else np.array(places)
    step = max(1, CACHED_CELLS // width)
    for start in range(0, count, step):
        rows = slice(start, start + step)
        packed[rows] = values[rows, columns].copy()
    return packed


def _refused(values: Array, missing: str | None) -> Array:
    """Tell for each value whether it is an error: infinity always is, and NaN is unless --missing is given."""
    return np.isinf(values) if missing else ~np.isfinite(values)


def _with_gaps(table: Table, places: list[int], values: Matrix, missing: str | None) -> tuple[Matrix, list[str]]:
    """Return the values with their gaps treated as --missing says, and a note. Raise for a refused value."""
    stored = stored_values(values)
    refused = _refused(stored, missing)
    if refused.any():
        first = int(refused.argmax())
        row, column = entry_position(values, first)
        raise _cell_error(table, row, places[column], float(stored.flat[first]), int(refused.sum()))
    gaps = np.isnan(stored)
    if not gaps.any():
        return values, []
    if missing == "zero":
        stored[gaps] = 0
        return values, [f"{counted(gaps.sum(), 'missing value')}, set to 0"]
    stored[gaps] = np.nan  # one bit pattern, for the hash
    empty_rows = np.flatnonzero(_gaps_by_row(values) == len(places))
    if len(empty_rows):
        where = table.place(empty_rows[0], places[0])
        raise InputError(f"{table.source}: all values are missing from {where} on; remove it")
    return values, [f"{counted(gaps.sum(), 'missing value')}, ignored"]


def _large_with_gaps(table: Table, places: list[int], values: Array, missing: str | None) -> tuple[Matrix, list[str]]:
    """Do what `_with_gaps` does, a block at a time, for data that is too large to hold."""
    for rows in row_blocks(*values.shape):
        refused = _refused(values[rows], missing)
        if refused.any():
            row, column = entry_position(refused, int(refused.argmax()))
            raise _cell_error(table, rows.start + row, places[column], float(values[rows][row, column]))
    if missing == "zero":
        return apply_by_blocks(np.nan_to_num, values), ["missing values set to 0"]
    return values, []


def _gaps_by_row(values: Matrix) -> Array:
    if not is_sparse(values):
        return np.asarray(np.isnan(values).sum(axis=1))
    gaps_so_far = np.append(0, np.cumsum(np.isnan(values.data)))
    return np.asarray(np.diff(gaps_so_far[values.indptr]))


def _cell_error(table: Table, row: int, place: int, value: float = np.nan, count: int = 1) -> InputError:
    """Return the error for a cell that holds no finite number. `count` is the number of such cells."""
    cell = table.text[place][row] if place in table.text else ""
    name = shlex.quote(table.reference(place))
    remedy = f"fill it in, or use --drop {name}, --missing ignore to fit without it, or --missing zero if gaps mean 0"
    if MARKED_NUMBER.fullmatch(cell):
        fault = f"the mark in {cell!r} could be for decimals or thousands, and does not fit the other numbers"
        remedy = "write all with one decimal mark, and name it with --decimal"
    elif cell.lower() not in NO_NUMBER:
        fault = f"{cell!r} is not a finite number"
        remedy = f"write plain numbers, or use --drop {name}, or --labels {name} if it holds the classes"
    elif np.isinf(value):
        fault = f"'{value}' is not a finite number"
        remedy = f"correct it, or use --drop {name}"
    elif cell:
        fault = f"{cell!r} is not a number"
    else:
        fault = "the cell is empty" if table.lines else "the value is NaN"
    where = table.place(row, place)
    if table.names:
        where += f" ({table.names[place]!r})"
    if count > 1:
        fault += f" ({count:,} such values in all)"
    return InputError(f"{table.source}, {where}: {fault}; {remedy}")
