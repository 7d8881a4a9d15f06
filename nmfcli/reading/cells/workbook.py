"""Excel workbooks, new and old.

pandas would hide an error such as #DIV/0! and lose a label that is merged over many rows, so this calls pandas' two
engines itself.
"""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.core.text import format_suffix, open_binary, read_bytes
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.numbers import decimal_mark, table_of
from nmfcli.reading.cells.parsing import parsing
from nmfcli.reading.cells.records import Record, below_titles, records_of
from nmfcli.reading.containers import members
from nmfcli.reading.table import Table

SUFFIXES = (".xlsx", ".xlsm", ".xls")
ZIP_SIGNATURE = b"PK"
OLD_SIGNATURE = b"\xd0\xcf"
Rows = list[list[Any]]


def knows(path: Path) -> bool:
    """Tell whether the file is a workbook. Many programs give the suffix .xls to plain text."""
    return format_suffix(path) in SUFFIXES and read_bytes(path, 2) in (ZIP_SIGNATURE, OLD_SIGNATURE)


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    import pandas as pd

    records, notes = below_titles(read_records(path, options), options)
    width = max(len(record.cells) for record in records)
    rows = []
    for record in records:
        padding = [""] * (width - len(record.cells))
        rows.append([*(record.typed or record.cells), *padding])
    texts = (cell.strip() for cell in chain.from_iterable(rows) if isinstance(cell, str))
    mark = decimal_mark(texts, path, options) or "."
    frame = pd.DataFrame(rows[1:], [record.number for record in records[1:]], range(width), dtype=object)
    return [table_of(str(path), records[0].number, rows[0], frame, mark).noting(*notes)]


def read_records(path: Path, options: ReadOptions) -> list[Record]:
    """Return the rows of the sheet that --variable names, or of the only visible one that has a table."""
    read_sheets = _old_sheets if read_bytes(path, 2) == OLD_SIGNATURE else _new_sheets
    with parsing(path, "a workbook"):
        sheets = {name: records_of(rows, options) for name, rows in read_sheets(path, options.variable)}
    if options.variable and options.variable not in sheets:
        raise unknown_name_error(f"sheet of {path}", options.variable, sheets)
    used = [name for name, records in sheets.items() if records and options.variable in (None, name)]
    chosen = [name for name in used if _is_table(sheets[name])] or used
    if len(chosen) > 1:
        raise InputError(f"{path} has tables on several sheets ({', '.join(chosen)}); choose one with --variable")
    if not chosen:
        raise InputError(f"{path} is empty")
    return sheets[chosen[0]]


def _is_table(records: list[Record]) -> bool:
    return sum(len(record.filled) > 1 for record in records) > 1


def _new_sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, Rows]]:
    """Yield the name and the rows of each sheet of an .xlsx that is visible or wanted."""
    import openpyxl

    with members(path, zipped=True) as parts:  # an .xlsx is a zip, with the same limits
        has_merges = any(b"mergeCell " in part.open().read() for part in parts if "worksheets" in part.name.parts)
    with open_binary(path) as file:
        # The quick, read-only mode does not see merged cells.
        for sheet in openpyxl.load_workbook(file, read_only=not has_merges, data_only=True).worksheets:
            if sheet.sheet_state != "visible" and sheet.title != wanted:
                continue
            if has_merges:
                merges = [(span.min_row - 1, span.max_row, span.min_col - 1) for span in sheet.merged_cells.ranges]
            else:
                merges = []
                sheet.reset_dimensions()
            yield sheet.title, _unmerged([list(row) for row in sheet.values], merges)


def _old_sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, Rows]]:
    """Yield the name and the rows of each sheet of an .xls that is visible or wanted."""
    import xlrd

    book = xlrd.open_workbook(file_contents=read_bytes(path), formatting_info=True, logfile=io.StringIO())

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return cell.value

    for sheet in book.sheets():
        is_hidden = bool(sheet.visibility)
        if not is_hidden or sheet.name == wanted:
            rows = [[value(cell) for cell in row] for row in sheet.get_rows()]
            yield sheet.name, _unmerged(rows, [span[:3] for span in sheet.merged_cells])


def _unmerged(rows: Rows, merges: Iterable[tuple[int, int, int]]) -> Rows:
    """Copy each merged cell's value down its rows. A merge is its first row, the row after it, and its column."""
    for start, stop, column in merges:
        for row in rows[start + 1 : stop]:
            row[column] = rows[start][column]
    return rows
