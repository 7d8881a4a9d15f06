"""What text tables and spreadsheets share: finding the table among what surrounds it, and naming its columns."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.settings import allowed_cpus
from nmfcli.core.text import counted
from nmfcli.data.header import has_header, under
from nmfcli.data.table import Table
from nmfcli.data.vocabulary import ID, key
from nmfcli.options.reading import ReadOptions, items

Record = tuple[int, list[str]]  # a row's number in the file, and its cells
NUMERIC = re.compile(r"[-+−]?[.,]?\d")  # how a number starts
# Text that a number would not give back: a code with leading zeros, or one too long for a float.
CODE = re.compile(r"0\d+|\d{16,}")
TOTAL = re.compile(r"(grand )?totals?:?|sum|mean|average|median|std|sd|stdev|min|max")
COMMENTS = ("#", "!", "%", "//", ";;; ")
# By decimal mark: a number whose thousands may be grouped by the other mark, a space or an apostrophe.
NOTATIONS = {
    mark: re.compile(rf"[-+−]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{other}\s'’]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def filled(records: Sequence[Sequence[str]], options: ReadOptions) -> list[Record]:
    """The rows that hold anything, within `--rows`."""
    first, last = options.row_range()
    numbered = ((i, [cell.strip() for cell in row]) for i, row in enumerate(records[:last], 1) if i >= (first or 1))
    return [(i, row) for i, row in numbered if any(row)]


def _is_title(row: list[str], width: int) -> bool:
    cells = [cell for cell in row if cell]
    if any(rule.fullmatch(cells[0]) for rule in NOTATIONS.values()):
        return False
    return len(cells) <= max(width - 2, 1) < width and (len(cells) <= 2 or not NUMERIC.match(cells[-1]))


def below_titles(records: list[Record], options: ReadOptions) -> tuple[list[Record], tuple[str, ...]]:
    """Without the titles and comments above the table, and a note on them."""
    width, top = int(np.median([sum(map(bool, row)) for _, row in records[len(records) // 2 :][-25:]]) + 0.5), 0
    while not options.rows and top < len(records) - 1:
        row, following = records[top][1], records[top + 1][1]
        header_like = sum(map(bool, row)) == width and any(map(NUMERIC.match, following))
        comment = row[0].startswith(COMMENTS) and (not header_like or following[0].startswith(COMMENTS))
        named = ID.fullmatch(key(row[0])) and sum(map(bool, row)) == width
        if named or not (_is_title(row, width) or comment):
            break
        top += 1
    records[top][1][0] = re.sub(r"^#\s+", "", records[top][1][0])
    return records[top:], (f"skipped {counted(top, 'line')} above the table",) if top else ()


def to_numbers(cells: Array, mark: str) -> Array:
    """NaN for what is not a number with this decimal mark."""
    import pandas as pd

    if mark == ".":
        found = ~np.isnan(np.asarray(pd.to_numeric(cells, errors="coerce"), np.float64))
    else:
        found = np.zeros(len(cells), bool)
    numbers = np.full(len(cells), np.nan)
    numbers[found] = cells[found].astype(np.float64)  # exact, which to_numeric is not
    rest = pd.Series(cells[~found], np.flatnonzero(~found), object)
    rest = rest[rest.str.fullmatch(NOTATIONS[mark]).astype(bool)]
    plain = rest.str.replace("−", "-").str.replace(rf"[^-+\deE{mark}]", "", regex=True).str.replace(",", ".")
    numbers[rest.index] = plain.to_numpy(np.float64)
    return numbers


def _text(column: Any) -> Array:
    cells = column.to_numpy(object, na_value="")
    return np.fromiter(map(str.strip, map(str, cells)), object, len(cells))


def table_of(source: str, first: Record, frame: Any, mark: str) -> Table:
    """The cells of the first row, and of the DataFrame of all rows below it. Its index counts the file's rows."""
    values = np.empty((len(frame) + 1, frame.shape[1]))
    plain = np.array([kind.kind in "iuf" for kind in frame.dtypes], bool)
    edges = np.flatnonzero(np.diff(plain, prepend=False, append=False)).reshape(-1, 2)
    step = max(256, 2**20 // len(plain))

    def copy(row: int) -> None:
        rows = frame.iloc[row : row + step]
        for start, stop in edges:
            values[row + 1 : row + 1 + step, start:stop] = rows.iloc[:, start:stop].to_numpy()

    with ThreadPoolExecutor(min(4, allowed_cpus())) as pool:
        list(pool.map(copy, range(0, len(frame), step)))
    top = np.array(first[1], object)
    values[0], text = to_numbers(top, mark), {}
    for column in map(int, np.flatnonzero(~plain)):
        cells = np.concatenate([top[column : column + 1], _text(frame.iloc[:, column])])
        # A long column of names is not worth trying cell by cell.
        tried = to_numbers(cells[1 :: max(1, len(cells) // 1000)], mark)
        if len(cells) > 2000 and np.isnan(tried).all() and all(cells[1:100]):
            values[1:, column] = np.nan
        else:
            values[1:, column] = to_numbers(cells[1:], mark)
            numbers = np.flatnonzero(np.isfinite(values[:, column]))
            cells[[row for row in numbers if not CODE.fullmatch(cells[row])]] = ""
        text[column] = cells
    rows = np.concatenate([[first[0]], frame.index.to_numpy(int)])
    return Table(source, values, text=text, lines=(rows, np.arange(1, len(plain) + 1)))


def finished(table: Table, first: list[str], options: ReadOptions, features: Sequence[str], header: bool) -> Table:
    """Without empty rows and columns, comments and totals, and with its header. `header`: the file states one."""
    table, first = _without_margins(table, first, options)
    typed = [*items(options.drop), *items(options.keep), *filter(None, (options.labels, options.groups, options.names))]
    if options.header:
        header = options.header == "yes"
    elif not header:
        header = has_header(table, first, features, typed, "--header yes or --header no")
    if header:
        table = under(table, first)
    else:
        text = dict(table.text)
        for column, cell in enumerate(first):
            if cell and (np.isnan(table.values[0, column]) or CODE.fullmatch(cell)):
                text.setdefault(column, np.full(len(table), "", object))[0] = cell
        table = replace(table, text=text)
    if not len(table):
        raise InputError(f"{table.source} has a header but no samples")
    if not options.rows and table.lines and (count := _summaries(table)):
        table = table.rows(slice(-count)).noting(f"skipped the summary from row {table.lines[0][-count]}")
    return replace(table, reading={"header": header})


def _without_margins(table: Table, first: list[str], options: ReadOptions) -> tuple[Table, list[str]]:
    rows = np.flatnonzero(np.isnan(table.values[:, -1]))
    for column in range(0, table.width, max(1, table.width // 8)):
        rows = rows[np.isnan(table.values[rows, column])]
    rows = rows[np.isnan(table.values[rows]).all(axis=1) & (rows > 0)]  # those without a number
    cells = np.array([table.text[column][rows] for column in sorted(table.text)], object).reshape(-1, len(rows) or 1).T
    words = [[cell for cell in row if cell] for row in cells] if cells.size else [[]] * len(rows)
    kept, remarks, last = np.ones(len(table), bool), 0, len(table) - 1
    for row, own in zip(rows[::-1], words[::-1], strict=True):
        footer = row == last and len(own) == 1 and table.width > 2
        if not own or (not options.rows and (footer or own[0].startswith("#"))):
            kept[row], remarks, last = False, remarks + bool(own), last - (row == last)
    if not kept.all():
        table = table.rows(slice(last + 1) if kept[: last + 1].all() else kept)
        table = replace(table, text={column: cells for column, cells in table.text.items() if any(cells)})
    table = table.noting(f"skipped {counted(remarks, 'line')} of remarks") if remarks else table

    def empty(column: int) -> bool:
        return not any(table.text.get(column, ())) and bool(np.isnan(table.numbers(column)).all())

    nameless = [c for c, cell in enumerate(first) if not cell or cell.startswith("Unnamed: ")]
    if unused := {c for c in nameless if np.isnan(table.values[-1, c]) and empty(c)}:
        used = [column for column in range(table.width) if column not in unused]
        return table.columns(used), [first[column] for column in used]
    return table, first


def _summaries(table: Table) -> int:
    """How many closing rows are named like totals, if one of them is indeed the sum or the mean of the rest."""
    count = 0
    while len(table) - count > 2 and any(TOTAL.fullmatch(key(cells[-1 - count])) for cells in table.text.values()):
        count += 1
    if not count:
        return 0
    last, above = table.values[-count:], table.values[:-count]
    return count * any(np.isclose(last, how(above, axis=0), rtol=1e-3).any() for how in (np.sum, np.mean))
