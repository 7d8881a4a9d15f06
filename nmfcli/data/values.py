"""A table's feature columns as a matrix of numbers, or an error that points at the cell."""

import re
import shlex

import numpy as np

from nmfcli.core.arrays import Array, Matrix, is_sparse, position, stored_values
from nmfcli.core.blocks import by_blocks, contiguous, is_large, row_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data.table import Table
from nmfcli.data.vocabulary import NO_NUMBER


def features(table: Table, places: list[int], kept: list[int], missing: str | None) -> tuple[Matrix, list[str]]:
    """These columns as numbers, and notes. A table of cells gives up its memory for them."""
    notes: list[str] = []
    if not places and table.width:
        raise InputError(f"{table.source} has no numeric columns")
    for place in set(kept) & set(table.text):
        for number, word in enumerate(("false", "true")):
            table.values[[cell.lower() == word for cell in table.text[place]], place] = number
    if missing:
        for place in (place for place in places if place in table.text and table.words(place).any()):
            raise _fault(table, int(table.words(place).argmax()), place)
    values: Matrix
    if places == list(range(table.width)):
        values = table.values
    elif table.lines and table.values.flags.c_contiguous and len(places) < table.width:
        values = table.values.reshape(-1)[: len(table) * len(places)].reshape(len(table), len(places))
        adjacent, step = places == list(range(places[0], places[-1] + 1)), max(1, 2**15 // table.width)
        chosen = slice(places[0], places[-1] + 1) if adjacent else np.array(places)
        for row in range(0, len(table), step):
            values[row : row + step] = table.values[row : row + step, chosen].copy()
    else:
        values = by_blocks(lambda rows: rows[:, places], table.values)
    values = values if is_sparse(values) else contiguous(values)
    stored = stored_values(values)
    with np.errstate(all="ignore"):
        if np.isfinite(stored.sum()):
            return values, notes
    if is_large(values) and not table.lines:
        return _large_with_gaps(table, places, values, missing)
    bad = np.isinf(stored) if missing else ~np.isfinite(stored)
    if missing and (gaps := np.isnan(stored)).any():
        stored[gaps] = 0 if missing == "zero" else np.nan  # one bit pattern, for the hash
        notes.append(f"{counted(gaps.sum(), 'missing value')}, {'set to 0' if missing == 'zero' else 'ignored'}")
    if missing == "ignore" and len(empty := np.flatnonzero(_gaps_by_row(values) == len(places))):
        raise InputError(
            f"{table.source}: all values are missing from {table.place(empty[0], places[0])} on; remove it"
        )
    if bad.any():
        first = int(bad.argmax())
        row, column = position(values, first)
        raise _fault(table, row, places[column], float(stored.flat[first]), int(bad.sum()))
    return values, notes


def _large_with_gaps(table: Table, places: list[int], values: Array, missing: str | None) -> tuple[Matrix, list[str]]:
    """Gaps in data that is too large to hold can only be read as 0."""
    for rows in row_blocks(*values.shape):
        if (bad := np.isinf(values[rows]) if missing else ~np.isfinite(values[rows])).any():
            row, column = position(values[rows], int(bad.argmax()))
            raise _fault(table, rows.start + row, places[column], float(values[rows][row, column]))
    return (by_blocks(np.nan_to_num, values), ["missing values set to 0"]) if missing == "zero" else (values, [])


def _gaps_by_row(values: Matrix) -> Array:
    if not is_sparse(values):
        return np.asarray(np.isnan(values).sum(axis=1))
    return np.asarray(np.diff(np.append(0, np.cumsum(np.isnan(values.data)))[values.indptr]))


def _fault(table: Table, row: int, place: int, value: float = np.nan, count: int = 1) -> InputError:
    cell = table.text[place][row] if place in table.text else ""
    name = shlex.quote(table.reference(place))
    if re.fullmatch(r"[-+]?[\d.,]*\d[.,][\d.,]+", cell):
        fault = f"the mark in {cell!r} could be for decimals or thousands, and does not fit the other numbers"
        remedy = "write all with one decimal mark, and name it with --decimal"
    elif cell.lower() not in NO_NUMBER:
        fault = f"{cell!r} is not a finite number"
        remedy = f"write plain numbers, or use --drop {name}, or --labels {name} if it holds the classes"
    elif np.isinf(value):
        fault, remedy = f"'{value}' is not a finite number", f"correct it, or use --drop {name}"
    else:
        fault = f"{cell!r} is not a number" if cell else "the cell is empty" if table.lines else "the value is NaN"
        remedy = (
            f"fill it in, or use --drop {name}, --missing ignore to fit without it, or --missing zero if gaps mean 0"
        )
    title = f" ({table.names[place]!r})" if table.names else ""
    more = f" ({count:,} such values in all)" if count > 1 else ""
    return InputError(f"{table.source}, {table.place(row, place)}{title}: {fault}{more}; {remedy}")
