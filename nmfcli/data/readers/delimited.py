"""CSV, TSV and other delimited text. The first lines show how it is written, and pandas parses the rest."""

import csv
import io
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.text import COMPRESSIONS, UTF_8, decode, read_bytes
from nmfcli.data.dataset import Layout
from nmfcli.data.readers import cells
from nmfcli.data.readers.cells import CODE, COMMENTS, NOTATIONS, NUMERIC, Record
from nmfcli.data.table import Table
from nmfcli.options.reading import DELIMITERS, ReadOptions

HEAD_CHARACTERS = 2**16
HEAD_LINES = 6  # at least, besides comments
BLOCK = 2**16
END_OF_FILE = "\x1a"  # as DOS marks it
BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")
LONG_NUMBER = re.compile(r"[-+]?([\d.,]{17,}|[\d.,]+[eE][-+]?\d+)")
csv.field_size_limit(2**31 - 1)  # a wide line is one field under the wrong delimiter


def _excerpt(path: Path) -> bytes:
    """A large file's first lines, and those of its blocks that are not plain ASCII, which alone show its encoding."""
    with path.open("rb") as file:
        blocks = iter(lambda: (file.read(BLOCK), file.readline()), (b"", b""))
        odd = (pair for i, pair in enumerate(blocks) if not i or any(map(_is_odd, pair)))
        return b"".join(part for pair in odd for part in pair)


def _is_odd(data: bytes) -> bool:
    return not data.isascii() or b"\0" in data or data.endswith(END_OF_FILE.encode())


def _source(path: Path, options: ReadOptions) -> tuple[bytes | None, tuple[str, ...]]:
    """The content in UTF-8, or None if the file itself is that; and a note if its encoding was assumed."""
    large = path.suffix.lower() not in COMPRESSIONS and path.stat().st_size > BLOCK
    data = _excerpt(path) if large else read_bytes(path)
    text, encoding = decode(data, path, options.encoding)
    if BINARY.search(text, 0, 1024):
        raise InputError(
            f"cannot read {path}: it is no text, image or video, and no format that nmf knows. Save it as CSV, "
            ".xlsx, .npy, .npz, .mat, .mtx or .h5ad."
        )
    if large and encoding == UTF_8 and "\0" not in text and not text.endswith(END_OF_FILE):
        return None, ()
    text = read_bytes(path).decode(encoding) if large else text
    assumed = not options.encoding and not encoding.startswith("utf")
    notes = (f"read as {encoding} (see --encoding)",) if assumed else ()
    return text.replace("\0", "").removesuffix(END_OF_FILE).encode(), notes


def _lines(path: Path, source: bytes | None) -> Iterator[str]:
    with io.TextIOWrapper(path.open("rb") if source is None else io.BytesIO(source), "utf-8-sig", newline="") as file:
        yield from file


def _head(lines: Iterator[str], options: ReadOptions) -> Iterator[str]:
    """Whole records, so that it never ends inside quotes."""
    counted = quotes = characters = 0
    for number, line in enumerate(lines, 1):
        yield line
        if number >= (options.row_range()[0] or 1) and line.strip() and not line.startswith(COMMENTS):
            counted, characters, quotes = counted + 1, characters + len(line), quotes + line.count('"')
        if counted >= HEAD_LINES and characters > HEAD_CHARACTERS and (quotes % 2 == 0 or counted > 10_000):
            return


def _delimiter(lines: list[str], options: ReadOptions, choices: str) -> str:
    """The first that cuts most lines. Commas also mark decimals, so they come late."""
    if options.delimiter:
        return DELIMITERS[options.delimiter]
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]
    lines = [line for line in lines[(options.row_range()[0] or 1) - 1 :] if line.strip()]
    lines = [line for line in lines if not line.startswith(COMMENTS)] or lines
    lines = lines[len(lines) // 3 :][-200:] if len(lines) > 6 else lines
    for delimiter in choices:
        if any(delimiter in line for line in lines):
            widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
            if 2 * (widths.total() - widths[1]) >= max(widths.total(), 2 if len(lines) > 1 else 0):
                return delimiter
    return ","


def _records(lines: list[str], delimiter: str, path: Path, options: ReadOptions) -> list[Record]:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    try:
        records = cells.filled(list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)), options)
    except csv.Error as error:
        raise InputError(f"cannot read {path} as a table: {error}") from error
    if not records:
        raise InputError(f"{path} is empty" + (f" in --rows {options.rows}" if options.rows else ""))
    return records


def read_records(path: Path, options: ReadOptions, spaces: bool = False) -> list[Record]:
    """A short file's cells, all as text. A space divides cells only with `spaces`."""
    lines = list(_lines(path, _source(path, options)[0]))
    return _records(lines, _delimiter(lines, options, "\t;,| " if spaces else "\t;,|"), path, options)


def decimal_mark(written: Iterable[str], delimiter: str, path: Path, options: ReadOptions) -> str | None:
    """The mark under which the most of these cells are numbers. None if no cell has one."""
    if options.decimal:
        return "." if options.decimal == "point" else ","
    marked = [cell for cell in set(written) if ("," in cell or "." in cell) and NUMERIC.match(cell)]
    point, comma = ({cell for cell in marked if rule.fullmatch(cell)} for rule in NOTATIONS.values())
    if len(point) != len(comma):
        return "." if len(point) > len(comma) else ","
    if not point:
        return None
    has_commas = any("," in cell for cell in point | comma)
    if point == comma and has_commas == (delimiter == ";"):
        return "," if has_commas else "."  # semicolons are what spreadsheets write where the comma marks decimals
    raise InputError(
        f"{path}: the mark in {min(comma)!r} could be for decimals or thousands; use --decimal point or --decimal comma"
    )


def _stated_header(records: list[Record], lines: list[str], delimiter: str) -> bool:
    """R quotes the names but not the numbers, and writes no name over its row names; that one is added here."""
    if len(records) < 2:
        return False
    (number, first), (below, second) = records[:2]
    quoted = lines[number - 1].count('"') == 2 * len(first) and lines[below - 1].count('"') < 2 * len(second)
    quoted = quoted and any(map(NUMERIC.match, first)) and not any(delimiter in cell for cell in first)
    distinct = len({row[0] for _, row in records[1:]}) == len(records) - 1
    word_first = NUMERIC.match(second[-1]) and not NUMERIC.match(second[0])
    if len(first) == len(second) - 1 and second[-1] and (distinct or word_first):
        numbers = [bool(NUMERIC.match(cell)) for cell in first]
        if quoted or not any(numbers) or (numbers[0] and not NUMERIC.match(second[0])) or not numbers[-1]:
            first.insert(0, "")
    return quoted


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    source, notes = _source(path, options)
    lines = list(_head(_lines(path, source), options))
    delimiter = _delimiter(lines, options, "\t;,| ")
    records, skipped = cells.below_titles(_records(lines, delimiter, path, options), options)
    header = _stated_header(records, lines, delimiter)
    (number, first), width = records[0], max(len(row) for _, row in records)
    _require_rows_within(records, path)
    rows = len(lines) * (path.stat().st_size if source is None else len(source)) / sum(map(len, lines))
    limits.require_memory(20 * width * rows, f"the table in {path}")
    first += [""] * (width - len(first))
    head = [cell for _, row in records[1:] for cell in row[:200]]
    mark = decimal_mark(head if header else [*head, *first[:200]], delimiter, path, options)

    def parse(mark: str) -> Table:
        frame = _frame(path, source, records, lines, delimiter, mark, options.row_range()[1])
        return cells.table_of(str(path), (number, first), frame, mark)

    table = parse(mark or ".")
    if not mark:
        later = (cell for column, own in table.text.items() for cell in own[1:].tolist() if "," in cell)
        table = parse(",") if decimal_mark(later, delimiter, path, options) == "," else table
    return [cells.finished(table.noting(*notes, *skipped), first, options, like.feature_names if like else (), header)]


def _require_rows_within(records: Sequence[Record], path: Path) -> None:
    """A cell too many shifts the rest of its row, as an unquoted comma does."""
    usual = Counter(len(row) for _, row in records).most_common(1)[0][0]
    for number, row in records[1:]:
        if any(row[max(usual, len(records[0][1])) :]) and not row[0].startswith("#") and sum(map(bool, row)) > 1:
            raise InputError(_too_long(path, number, len(row), usual))


def _too_long(path: Path, row: object, found: object, usual: object) -> str:
    return (
        f"{path}, row {row}, has {found} cells where others have {usual}; mend the row, or use --delimiter space if "
        "any run of blanks and tabs divides cells"
    )


def _frame(
    path: Path,
    source: bytes | None,
    records: list[Record],
    lines: list[str],
    delimiter: str,
    mark: str,
    last: int | None,
) -> object:
    """The rows below the first record, as a DataFrame."""
    import pandas as pd

    (number, first), codes = records[0], set()
    for _, row in records[1:]:
        codes |= {c for c, cell in enumerate(row) if cell.isdigit() and CODE.fullmatch(cell)}
    # Before 3.1, pandas' quick parser is exact only up to 15 digits and for small exponents.
    older = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    exact = older and any(LONG_NUMBER.fullmatch(cell) for _, row in records[1:] for cell in row)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                os.path.abspath(path) if source is None else io.BytesIO(source),
                sep=r"\s+" if delimiter == " " else delimiter,
                decimal=mark,
                header=None,
                names=range(len(first)),
                skiprows=number,
                nrows=last and last - number,
                dtype=dict.fromkeys(codes, object) or None,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=delimiter != " " and any(f"{delimiter} " in line for line in lines[number:]),
                compression=None,
                **({"float_precision": "round_trip"} if exact else {}),
            )
    except ValueError as error:
        if long := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            raise InputError(_too_long(path, long[2], long[3], long[1])) from error
        cause = "a quotation mark is never closed" if "EOF inside string" in str(error) else str(error).strip()
        raise InputError(f"cannot read {path} as a table: {cause}") from error
    frame.index = pd.RangeIndex(number + 1, number + 1 + len(frame))
    return frame
