"""Removes what surrounds a table's samples: empty rows and columns, remarks, and closing rows of totals."""

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.patterns import MIN_EVEN_RUN
from nmfcli.reading.table import Table
from nmfcli.reading.words import NAMELESS, SUMMARY, is_named, key

SUMMARY_TOLERANCE = 1e-3  # totals are often rounded


def without_margins(table: Table, options: ReadOptions) -> Table:
    """Return the table without empty rows and columns and, unless --rows is given, without comments and footers."""
    assert table.lines
    skipped = options.skipped_rows()
    row_numbers, _ = table.lines
    kept = (row_numbers < skipped.start) | (row_numbers >= skipped.stop)
    kept[0] = True
    last = len(table) - 1
    remarks = 0
    for row in _rows_without_numbers(table)[::-1].tolist():
        cells = [table.text[column][row] for column in sorted(table.text) if table.text[column][row]]
        is_footer = row == last and len(cells) == 1 and table.width > 2
        is_remark = bool(cells) and not options.rows and (is_footer or cells[0].startswith("#"))
        if cells and not is_remark:
            continue
        kept[row] = False
        if is_remark:
            remarks += 1
        if row == last:
            last -= 1
    if not kept[: last + 1].all():
        table = table.rows(kept)
    elif not kept.all():
        table = table.rows(slice(last + 1))  # which copies nothing
    if remarks:
        table = table.noting(f"skipped {counted(remarks, 'line')} of remarks")
    used = [column for column in range(table.width) if not _is_empty(table, column)]
    return table if len(used) == table.width else table.columns(used)


def _rows_without_numbers(table: Table) -> Array:
    """Return the rows below the first that hold no number.

    Looking at one column of numbers first spares a pass over the table.
    """
    column = np.isnan(table.values[len(table) // 2]).argmin()
    rows = 1 + np.flatnonzero(np.isnan(table.values[1:, column]))
    return np.asarray(rows[np.isnan(table.values[rows]).all(axis=1)])


def _is_empty(table: Table, column: int) -> bool:
    if not np.isnan(table.values[-1, column]) or not is_named(table.first_row[column], NAMELESS):
        return False
    has_text = column in table.text and any(table.text[column][1:])
    return not has_text and bool(np.isnan(table.numbers(column)).all())


def without_summaries(table: Table) -> Table:
    """Return the table without closing rows that are named as totals or means, if one of them is indeed that.

    Raise if a last row of another name is the sum of the rest.
    """
    count = 0
    while len(table) - count > 2 and _is_named_summary(table, len(table) - count - 1):
        count += 1
    if count:
        closing = table.values[-count:]
        above = table.values[:-count]
        summaries = (above.sum(axis=0), above.mean(axis=0))
        if any(_agree(closing, summary).any() for summary in summaries):
            return table.rows(slice(-count)).noting(f"skipped the summary from row {table.row_number(-count)}")
    if _ends_in_sums(table):
        first = table.row_number(0)
        if table.headed:
            first -= 1
        raise InputError(
            f"{table.source}: row {table.row_number(-1)} is the sum of the rows above it. Use --rows "
            f"{first}-{table.row_number(-2)} if it holds totals, or --rows {first}- if it belongs to the data."
        )
    return table


def _is_named_summary(table: Table, row: int) -> bool:
    return any(SUMMARY.fullmatch(key(cells[row])) for cells in table.text.values())


def _ends_in_sums(table: Table) -> bool:
    last = table.values[-1]
    columns = np.flatnonzero(np.isfinite(last) & (last != 0))
    if len(table) <= MIN_EVEN_RUN or len(columns) < 2:
        return False
    return all(_agree(last[column], np.nansum(table.values[:-1, column])) for column in columns)


def _agree(written: Array, computed: Array) -> Array:
    return np.isclose(written, computed, rtol=SUMMARY_TOLERANCE, atol=0)
