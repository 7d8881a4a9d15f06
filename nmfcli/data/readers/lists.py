"""Files that list something for each sample or feature: labels, groups or names."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nmfcli.core.errors import InputError, unknown
from nmfcli.core.text import inner_name, read_bytes, read_text
from nmfcli.data.dataset import spelt
from nmfcli.data.readers import arrays, cells, delimited, workbook
from nmfcli.data.table import as_column, one_hot
from nmfcli.data.vocabulary import (
    GROUP,
    GROUP_ARRAYS,
    ID,
    LABEL,
    LABEL_ARRAYS,
    LIKELY_LABEL,
    POSSIBLE_ID,
    POSSIBLE_LABEL,
    key,
)
from nmfcli.options.reading import ReadOptions

ARRAYS = {"labels": LABEL_ARRAYS, "groups": GROUP_ARRAYS, "names": ("names", "feature_names")}
HEADINGS = {"labels": (LABEL, LIKELY_LABEL, POSSIBLE_LABEL), "groups": (GROUP,), "names": ()}


@dataclass(frozen=True)
class Listing:
    path: Path
    role: str
    values: list[str]
    others: dict[str, list[str]] = field(default_factory=dict)  # its other columns, one of which may name the samples
    headed: bool = True  # whether it is known that the first value is no header
    lines: list[int] = field(default_factory=list)  # of a single column: each value's line in the file
    array: object = None  # of an array, before it was made a column

    def fitting(self, count: int) -> "Listing | None":
        """With exactly `count` entries, if it has them once its header is gone or its blank lines are counted."""
        if self.array is not None:
            try:
                values = spelt(as_column(self.array, count))
            except InputError:
                return None
            return Listing(self.path, self.role, values) if len(values) == count else None
        if len(self.values) == count:
            return self
        first, rest = self.values[0], self.values[1:]
        numbers = all(cells.NUMERIC.match(value) for value in self.values)
        if len(rest) == count and not self.headed and first not in rest and not (numbers and first != "0"):
            return Listing(self.path, self.role, rest, {name: own[1:] for name, own in self.others.items()})
        if self.lines and count in self._spans():
            placed = dict(zip(self.lines, self.values, strict=True))
            return Listing(self.path, self.role, [placed.get(i + self.headed, "") for i in range(1, count + 1)])
        return None

    def _spans(self) -> list[int]:
        """Its length with blank lines. Those at the end count only if some lie between its values too."""
        ends = [self.lines[-1]]
        if self.lines[-1] - self.headed > len(self.values) and self.path.suffix.lower() not in workbook.SUFFIXES:
            ends.append(len(read_bytes(self.path).splitlines()))
        return [end - self.headed for end in ends]


def located(typed: str | None) -> tuple[Path, str] | None:
    """The file that FILE or FILE:COLUMN names, and the column."""
    for name, column in ((typed, ""), (typed or "").rpartition(":")[::2]):
        if name and name != "none" and os.path.isfile(path := os.path.expanduser(name)):
            return Path(path), column
    return None


def read_list(path: Path, column: str, role: str, options: ReadOptions) -> Listing:
    if arrays.knows(path):
        found = arrays.variables(path)
        name = arrays.named(found, [column.lower()] if column else ARRAYS[role])
        if not name and (column or len(found) != 1):
            raise InputError(
                f"cannot tell which array in {path} holds the {role}: it has {', '.join(found)}; write {path}:NAME"
            )
        array = found[name or next(iter(found))]
        if isinstance(array, InputError):
            raise array
        return Listing(path, role, [""] * max(array.shape, default=1), array=array)
    if inner_name(path).endswith(".cls"):
        return _cls(path, role, options)
    options = options.only("encoding")
    reader = workbook if path.suffix.lower() in workbook.SUFFIXES else delimited
    records = reader.read_records(path, options)
    if len(records) == 1 and reader is delimited:
        records = delimited.read_records(path, options, spaces=True)
    if len(records) == 1:
        records = [(0, [cell]) for cell in records[0][1] if cell]
    listed = [(number, row) for number, row in records if not row[0].startswith(("% ", "# "))]
    if listed and all(len(row) == 1 and len(row[0].split()) == 2 for _, row in listed) and role != "names":
        spaced = [(number, row[0].split()) for number, row in listed]
        records = spaced if len({row[0] for _, row in spaced}) == len(spaced) else records
    records = cells.below_titles(records, options)[0]
    if records[1:] and len(records[0][1]) == len(records[1][1]) - 1 and records[1][1][-1]:
        records[0][1].insert(0, "")  # R writes no header over its row names
    width = max(len(row) for _, row in records)
    columns = [list(own) for own in zip(*(row + [""] * (width - len(row)) for _, row in records), strict=True)]
    return _chosen(path, column, role, [own for own in columns if any(own)], [number for number, _ in records])


def _chosen(path: Path, column: str, role: str, columns: list[list[str]], lines: list[int]) -> Listing:
    heads = [key(own[0]) if own[0] not in own[1:] else "?" for own in columns]
    if column:
        named = [i for i, head in enumerate(heads) if head == key(column)]
        if not named and not (column.isdigit() and 0 < int(column) <= len(columns)):
            raise unknown(f"column of {path}", column, [own[0] for own in columns])
    else:
        tiers = ([i for i, head in enumerate(heads) if rule.fullmatch(head)] for rule in HEADINGS[role])
        named = next(filter(None, tiers), [i for i, head in enumerate(heads) if head in ARRAYS[role]])
    identified = len(columns) > 1 and any(rule.fullmatch(heads[0]) for rule in (ID, POSSIBLE_ID))
    headed = bool(named) or identified or (role == "names" and heads[0] in ("name", "feature", "gene"))
    body = [own[headed:] for own in columns]
    if not column and role != "names" and (len(named) > 1 or (not named and len(columns) > 2)):
        for rows in (np.array(body).T, np.array(body).T[1:]):
            if set(rows.ravel()) == {"0", "1"} and (classes := one_hot(rows.astype(int))) is not None:
                return Listing(path, role, spelt(classes))
        raise InputError(
            f"{path} has several columns, and none alone is named {role[:-1]}; choose one, as in "
            f"--{role} {path}:{columns[named[0] if named else -1][0] if headed else len(columns)}"
        )
    place = named[0] if named else int(column) - 1 if column else _least_varied(body) if role != "names" else 0
    others = {columns[i][0] if headed else str(i + 1): own for i, own in enumerate(body) if i != place}
    if not body[place]:
        raise InputError(f"{path} has a header but no {role}")
    return Listing(path, role, body[place], others, headed, lines[headed:] if not others and lines[0] else [])


def _least_varied(columns: list[list[str]]) -> int:
    """Of names and labels, in either order, the labels."""
    return min(range(len(columns)), key=lambda i: (len(set(columns[i])), -i))


def _cls(path: Path, role: str, options: ReadOptions) -> Listing:
    """GenePattern's three lines: the counts, the class names, and each sample's class by name or number."""
    lines = [line.split() for line in read_text(path, options.encoding).splitlines() if line.strip()]
    if len(lines) != 3 or not lines[1][0].startswith("#"):
        raise InputError(f"{path} is no CLS file of classes: it needs a line each of counts, names and labels")
    names, values = " ".join(lines[1]).removeprefix("#").split(), lines[2]
    numbered = dict(zip(map(str, range(len(names))), names, strict=True))
    return Listing(path, role, [numbered[value] for value in values] if set(values) <= set(numbered) else values)
