"""Excel workbooks."""

import warnings
from pathlib import Path

from nmfcli.core.errors import InputError, unknown
from nmfcli.data.containers import members
from nmfcli.data.dataset import Layout
from nmfcli.data.readers import cells
from nmfcli.data.readers.cells import Record
from nmfcli.data.readers.delimited import decimal_mark
from nmfcli.data.table import Table
from nmfcli.options.reading import ReadOptions

SUFFIXES = (".xlsx", ".xlsm")


def read_records(path: Path, options: ReadOptions) -> list[Record]:
    """One sheet's cells as text. An error such as #DIV/0! keeps its text, which pandas would hide."""
    import openpyxl

    try:
        # An xlsx is a zip, with the same limits.
        with members(path, zipped=True) as parts, path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = {}
            merged = any(b"<mergeCell " in part.open().read() for part in parts if "worksheets" in part.name.parts)
            for sheet in openpyxl.load_workbook(file, read_only=not merged, data_only=True).worksheets:
                if not merged:
                    sheet.reset_dimensions()
                if sheet.sheet_state == "visible" or sheet.title == options.variable:
                    rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
                    for span in sheet.merged_cells.ranges if merged else ():  # a label written once for many rows
                        for row in rows[span.min_row : span.max_row]:
                            row[span.min_col - 1] = rows[span.min_row - 1][span.min_col - 1]
                    sheets[sheet.title] = cells.filled(rows, options)
    except InputError:
        raise
    except (KeyError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"cannot read {path} as a workbook: {error}") from error
    if options.variable and options.variable not in sheets:
        raise unknown(f"sheet of {path}", options.variable, sheets)
    tables = [name for name, rows in sheets.items() if sum(sum(map(bool, row)) > 1 for _, row in rows) > 1]
    names = [options.variable] if options.variable else tables or [name for name, rows in sheets.items() if rows]
    if len(names) > 1:
        raise InputError(f"{path} has tables on several sheets ({', '.join(names)}); choose one with --variable")
    if not names or not sheets[names[0]]:
        raise InputError(f"{path} is empty")
    return sheets[names[0]]


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    import pandas as pd

    ((number, first), *body), notes = cells.below_titles(read_records(path, options), options)
    width = max([len(first), *(len(row) for _, row in body)])
    first += [""] * (width - len(first))
    rows = [row + [""] * (width - len(row)) for _, row in body]
    mark = decimal_mark((cell for row in (first, *rows) for cell in row), "", path, options) or "."
    frame = pd.DataFrame(rows, [number for number, _ in body], range(width), dtype=object)
    table = cells.table_of(str(path), (number, first), frame, mark).noting(*notes)
    return [cells.finished(table, first, options, like.feature_names if like else (), header=False)]
