"""How a delimited text is written, as its first lines show."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.options.reading import DELIMITERS, ReadOptions
from nmfcli.reading.cells.numbers import starts_as_number
from nmfcli.reading.cells.records import COMMENTS, Record, records_of
from nmfcli.reading.patterns import most

# The first lines are at least this many, with at least this many characters. Comments don't count.
HEAD_LINES = 6
HEAD_CHARACTERS = 2**16
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line
csv.field_size_limit(2**31 - 1)  # a wide line is one field under the wrong delimiter


def lines_of(text: str) -> Iterator[str]:
    """Yield the lines with their ends. Unlike `str.splitlines`, only CR and LF end one."""
    return (match[0] for match in LINE.finditer(text))


def head_of(text: str, options: ReadOptions) -> list[str]:
    """Return the first lines. They end outside quotation marks, unless one is never closed."""
    first_row = options.row_range()[0]
    head: list[str] = []
    rows = 0
    characters = 0
    quotes = 0
    for line in lines_of(text):
        head.append(line)
        if len(head) >= first_row and line.strip() and not line.startswith(COMMENTS):
            rows += 1
            characters += len(line)
            quotes += line.count('"')
        is_enough = rows >= HEAD_LINES and characters > HEAD_CHARACTERS
        if is_enough and (quotes % 2 == 0 or rows > HEAD_CHARACTERS):
            break
    return head


def delimiter_of(lines: list[str], options: ReadOptions, choices: str) -> str:
    """Return the first of `choices` that cuts most lines. Commas also mark decimals, so they come after semicolons."""
    if options.delimiter:
        return DELIMITERS[options.delimiter]
    declared = DECLARED_DELIMITER.fullmatch(lines[0]) if lines else None
    if declared:
        return declared[1]
    lines = [line for line in lines[options.row_range()[0] - 1 :] if line.strip()]
    lines = [line for line in lines if not line.startswith(COMMENTS)] or lines
    if len(lines) > HEAD_LINES:
        lines = lines[len(lines) // 3 :]  # below any titles
    for delimiter in choices:
        if any(delimiter in line for line in lines):
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            is_cut = [len(row) > 1 for row in rows]
            if most(is_cut) or most(is_cut[len(is_cut) // 2 :]):
                return delimiter
    return ","


def split(lines: list[str], delimiter: str, path: Path, options: ReadOptions) -> list[Record]:
    """Cut the lines into cells. Raise if there are none."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"cannot read {path} as a table: {error}") from error
    records = records_of(rows, options)
    if not records and options.rows:
        raise InputError(f"{path} is empty in --rows {options.rows}")
    if not records:
        raise InputError(f"{path} is empty")
    return records


def has_doubled_tabs(records: list[Record]) -> bool:
    """Tell whether runs of tabs stand for one: the rows differ in length, but only by empty cells between others."""
    if len({len(record.cells) for record in records}) == 1:
        return False
    filled = {len(record.filled) for record in records[1:]}
    if len(filled) != 1 or len(records[0].filled) > max(filled):
        return False
    return any("" in record.cells[1 : len(record.filled)] for record in records)


def has_quoted_header(records: list[Record], lines: list[str], delimiter: str) -> bool:
    """Tell whether the first row has numbers in quotation marks, and the second has not. R writes a header so."""
    if len(records) < 2:
        return False
    first, second = records[:2]

    def is_quoted(record: Record) -> bool:
        return lines[record.number - 1].count('"') >= 2 * len(record.cells)

    needs_quotes = any(delimiter in cell for cell in first.cells)
    has_numbers = any(map(starts_as_number, first.cells))
    return has_numbers and is_quoted(first) and not is_quoted(second) and not needs_quotes


def with_corner(records: list[Record], is_header: bool) -> list[Record]:
    """Return the records with an empty first cell in the header, if it has none over the row names, as R's has."""
    if len(records) < 2:
        return records
    first, second = records[:2]
    if len(first.cells) != len(second.cells) - 1 or not second.cells[-1]:
        return records
    first_column = [record.cells[0] for record in records[1:]]
    word_before_numbers = not starts_as_number(first_column[0]) and starts_as_number(second.cells[-1])
    if len(set(first_column)) < len(first_column) and not word_before_numbers:
        return records
    starts_alike = starts_as_number(first.cells[0]) == starts_as_number(first_column[0])
    if starts_alike and starts_as_number(first.cells[-1]) and not is_header:
        return records  # a sample that lacks its last value
    return [replace(first, cells=["", *first.cells]), *records[1:]]


def require_even_rows(records: list[Record], path: Path, options: ReadOptions) -> None:
    """Refuse a row with a cell too many, which shifts the rest, and a first row of too few numbers."""
    usual = Counter(len(record.cells) for record in records).most_common(1)[0][0]
    first = records[0]
    for record in records[1:]:
        is_remark = record.cells[0].startswith("#") or len(record.filled) == 1
        if any(record.cells[max(usual, len(first.cells)) :]) and not is_remark:
            raise too_long(path, record.number, len(record.cells), usual)
    if len(first.cells) < usual and all(map(starts_as_number, first.cells)) and not options.missing:
        start = next(record.number for record in records if len(record.cells) == usual)
        raise InputError(
            f"{path} starts with a row of {len(first.cells)} where other rows have {usual} cells, and this layout is "
            f"not read. If the table of samples starts at row {start}, use --rows {start}-"
        )


def too_long(path: Path, row: object, cell_count: object, usual_count: object) -> InputError:
    """Return the error for a row that has more cells than the others."""
    return InputError(
        f"{path}, row {row}, has {cell_count} cells where others have {usual_count}; mend the row, or use "
        "--delimiter space if any run of blanks and tabs divides cells"
    )
