"""The rows of a text or a sheet as the file has them, and where the table starts among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any

from nmfcli.core.text import counted
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.numbers import is_number, starts_as_number
from nmfcli.reading.words import ID, is_named

COMMENTS = ("#", "!", "%", "//", ";;; ")
# A header may lack a name for this many columns, such as that of the row names.
UNNAMED_COLUMNS = 1


@dataclass(frozen=True)
class Record:
    """One row of a file."""

    number: int  # from 1
    cells: list[str]
    typed: Sequence[Any] = ()  # the same cells, where the file has types

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(COMMENTS)


def records_of(rows: Sequence[Sequence[Any]], options: ReadOptions) -> list[Record]:
    """Return the rows that hold anything, within --rows."""
    first, last = options.row_range()
    records = []
    for number, row in enumerate(rows[first - 1 : last], first):
        cells = [cell.strip() for cell in as_strings(row)]
        if any(cells):
            records.append(Record(number, cells, row))
    return records


def below_titles(records: list[Record], options: ReadOptions) -> tuple[list[Record], tuple[str, ...]]:
    """Return the records without the titles and comments above the table, and a note on those."""
    width = median_high(len(record.filled) for record in records[len(records) // 2 :])
    top = 0
    while not options.rows and top < len(records) - 1 and _is_above_table(records[top], records[top + 1], width):
        top += 1
    first = records[top]
    if first.cells[0].startswith(("# ", "#\t")):  # a header written as a comment
        first = Record(first.number, [first.cells[0][1:].strip(), *first.cells[1:]])
    notes = (f"skipped {counted(top, 'line')} above the table",) if top else ()
    return [first, *records[top + 1 :]], notes


def _is_above_table(record: Record, following: Record, width: int) -> bool:
    """Tell whether the record is a title or a comment, given how many cells the table's rows fill."""
    cells = record.filled
    if record.is_comment:
        heads_numbers = any(map(starts_as_number, following.cells)) and not following.is_comment
        is_header = len(cells) == width and (heads_numbers or is_named(cells[0], ID))
        return not is_header
    if is_number(cells[0]):
        return False
    if len(cells) == 1:
        return width > 1
    if len(cells) >= width - UNNAMED_COLUMNS:
        return False
    is_key_and_value = len(cells) == 2
    return is_key_and_value or not starts_as_number(cells[-1])
