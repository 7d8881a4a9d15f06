"""CSV, TSV and other delimited text. The first lines show how it is written, and pandas parses the rest."""

import codecs
import io
import os
import re
import warnings
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.text import format_suffix, is_compressed, read_bytes, read_decoded
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells import dialect
from nmfcli.reading.cells.numbers import CODE, decimal_mark, table_of
from nmfcli.reading.cells.records import Record, below_titles
from nmfcli.reading.table import Table

DELIMITERS = "\t;,| "
# Text in these formats is no table, though it may have commas on most lines.
OTHER_TEXTS = (".json", ".jsonl", ".xml", ".html", ".htm", ".rtf", ".yaml", ".yml", ".mzml", ".jdx")
SIGNATURE_BYTES = 1024
CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19]")
WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)  # whose text may have any byte
DOS_END_OF_FILE = "\x1a"
# pandas' quick parser may be wrong in the last bit of a number with many digits or an exponent.
LONG_NUMBER = re.compile(r"[-+]?([\d.,]{17,}|[\d.,]+[eE][-+]?\d+)")
BYTES_PER_CELL = 20  # at the peak of reading


def knows(path: Path) -> bool:
    """Tell whether the file is plain text."""
    start = read_bytes(path, SIGNATURE_BYTES)
    is_text = start.startswith(WIDE_MARKS) or not CONTROL_BYTE.search(start)
    return is_text and format_suffix(path) not in OTHER_TEXTS


def _without_padding(text: str) -> str:
    if "\0" in text:  # which is far quicker than a replacement that finds nothing
        text = text.replace("\0", "")
    return text.removesuffix(DOS_END_OF_FILE)


def read_records(path: Path, options: ReadOptions, spaces: bool = False) -> tuple[list[Record], int]:
    """Return a short file's rows as text, and its number of lines. A space divides cells only with `spaces`."""
    text, _ = read_decoded(path, options.encoding)
    lines = list(dialect.lines_of(_without_padding(text)))
    choices = DELIMITERS if spaces else DELIMITERS.strip(" ")
    delimiter = dialect.delimiter_of(lines, options, choices)
    return dialect.split(lines, delimiter, path, options), len(lines)


@dataclass(frozen=True)
class TextTable:
    """A delimited text whose first lines have been looked at."""

    path: Path
    content: bytes | None  # in UTF-8; None where the file itself is that, since pandas reads a file sooner
    delimiter: str
    padded: bool  # spaces follow the delimiters
    records: list[Record]  # the table's first rows
    headed: bool
    notes: tuple[str, ...]

    @property
    def width(self) -> int:
        return max(len(record.cells) for record in self.records)


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    text = examine(path, options)
    dialect.require_even_rows(text.records, path, options)
    return [parse(text, options)]


def examine(path: Path, options: ReadOptions) -> TextTable:
    """Find the delimiter and the table's first row."""
    original, encoding = read_decoded(path, options.encoding)
    text = _without_padding(original)
    lines = dialect.head_of(text, options)
    delimiter = dialect.delimiter_of(lines, options, DELIMITERS)
    records, notes = below_titles(dialect.split(lines, delimiter, path, options), options)
    if delimiter == "\t" and not options.delimiter and dialect.has_doubled_tabs(records):
        text = re.sub("\t\t+", "\t", text)
        lines = dialect.head_of(text, options)
        records, notes = below_titles(dialect.split(lines, delimiter, path, options), options)
        notes += ("a run of tabs counts as one",)
    if not options.encoding and not encoding.startswith("utf"):
        notes = (f"read as {encoding} (see --encoding)", *notes)
    headed = dialect.has_quoted_header(records, lines, delimiter)
    records = dialect.with_corner(records, headed)
    row_count = len(lines) * len(text) / sum(map(len, lines))
    limits.require_memory(BYTES_PER_CELL * len(records[-1].cells) * row_count, f"the table in {path}")
    is_as_saved = encoding == "utf-8" and len(text) == len(original) and not is_compressed(path)
    padded = delimiter != " " and any(f"{delimiter} " in line for line in lines[records[0].number :])
    content = None if is_as_saved else text.encode()
    return TextTable(path, content, delimiter, padded, records, headed, notes)


def parse(text: TextTable, options: ReadOptions) -> Table:
    """Parse all the rows. If the first lines show no decimal mark, the later ones decide."""
    semicolons = text.delimiter == ";"
    numeric_rows = text.records[1:] if text.headed else text.records
    first_cells = chain.from_iterable(record.cells for record in numeric_rows)
    mark = decimal_mark(first_cells, text.path, options, semicolons)
    table = _table(text, mark or ".", options)
    if not mark:
        later_cells = chain.from_iterable(cells[1:].tolist() for cells in table.text.values())
        with_commas = (cell for cell in later_cells if "," in cell)
        if decimal_mark(with_commas, text.path, options, semicolons) == ",":
            table = _table(text, ",", options)
    return replace(table, headed=text.headed, notes=text.notes)


def _table(text: TextTable, mark: str, options: ReadOptions) -> Table:
    first = text.records[0]
    first_row = first.cells + [""] * (text.width - len(first.cells))
    return table_of(str(text.path), first.number, first_row, _frame(text, mark, options), mark)


def _frame(text: TextTable, mark: str, options: ReadOptions) -> Any:
    """Return the rows below the first as a DataFrame, whose index holds their numbers in the file."""
    import pandas as pd

    first, *body = text.records
    _, last_row = options.row_range()
    row_count = last_row - first.number if last_row else None
    code_columns: set[int] = set()
    has_long_numbers = False
    for record in body:
        code_columns.update(column for column, cell in enumerate(record.cells) if CODE.fullmatch(cell))
        has_long_numbers = has_long_numbers or any(map(LONG_NUMBER.fullmatch, record.cells))
    exactness = {"float_precision": "round_trip"} if has_long_numbers else {}
    source = os.path.abspath(text.path) if text.content is None else io.BytesIO(text.content)
    separator = r"\s+" if text.delimiter == " " else text.delimiter
    try:
        # pandas warns of columns that mix numbers and text and, where it is always exact, of `float_precision`.
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_csv(
                source,
                sep=separator,
                decimal=mark,
                header=None,
                names=range(text.width),
                skiprows=first.number,
                nrows=row_count,
                dtype=dict.fromkeys(code_columns, object) or None,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=text.padded,
                compression=None,
                **exactness,
            )
    except ValueError as error:
        raise _explained(error, text.path) from error
    frame.index = pd.RangeIndex(first.number + 1, first.number + 1 + len(frame))
    return frame


def _explained(error: ValueError, path: Path) -> InputError:
    """Return the error to raise in place of one from pandas' parser."""
    long_row = re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error))
    if long_row:
        usual_count, row, cell_count = long_row.groups()
        return dialect.too_long(path, row, cell_count, usual_count)
    if "EOF inside string" in str(error):
        return InputError(f"cannot read {path} as a table: a quotation mark is never closed")
    return InputError(f"cannot read {path} as a table: {str(error).strip()}")
