"""Which of a table's columns are features, labels, groups and names."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, unknown
from nmfcli.data.cells import MISSING, Cells, read_cells
from nmfcli.data.dataset import Dataset, Layout, build
from nmfcli.data.reading import Reading

LABEL = re.compile(r"label|class")
LIKELY_LABEL = re.compile(
    r"labels|classes|target|gnd|category|(label|class)[ _.-]?(id|name|index)|.+[ _.-](label|class)"
)
LIKELY_GROUP = re.compile(r"(group|subject|session|scene|person|batch|fold|split)s?([ _.-]?id)?")
NAME = re.compile(
    r"|#|id|.*[ _.-]id|(sample|row|patient|image)id|idx|index|no\.?|nr\.?|row"
    r"|samples?|name|gene|file(name)?|path|unnamed: 0"
)
AMOUNT = re.compile(r"\W*\d[\d.,'\s]*(\W*|\s[^\W\d]{1,4})")
TOTAL = re.compile(r"(grand )?totals?:?|sum|mean|average")


def _key(name: str) -> str:
    return " ".join(name.casefold().split())


def has_header(cells: Cells, known: set[str], path: Path) -> bool:
    """`known` are names that the caller expects in a header."""
    first, words = [_key(cell) for cell in cells.text[0]], cells.words
    named = [
        name
        for name, word in zip(first, words[0], strict=True)
        if word and (name in known or any(rule.fullmatch(name) for rule in (LABEL, LIKELY_LABEL, NAME)))
    ]
    if named or len(cells.text) == 1:
        return bool(named)
    over_numbers = words[0, words[1:].mean(axis=0) < 0.5]
    counted = [name for name in first if name.isdigit()]
    if 2 * over_numbers.sum() > len(over_numbers) or (not first[0] and words[1:, 0].all()):
        return True
    if len(counted) >= max(3, len(first) - 2) and counted == [str(i) for i in range(len(counted))]:
        return True  # what pandas writes for columns with no names
    if over_numbers.any():
        column = int(np.argmax(words[0] & (words[1:].mean(axis=0) < 0.5)))
        raise InputError(
            f"{path}, {cells.place(0, column)}: {cells.text[0, column]!r} is text among numbers, so this may or "
            "may not be a header; correct the value, or name every column"
        )
    return False


class _Table:
    """A table whose columns are taken out one by one; those that are left are the features."""

    def __init__(self, path: Path, cells: Cells, known: set[str]) -> None:
        self.path, self.header = path, has_header(cells, known, path)
        self.names = list(cells.text[0]) if self.header else [str(number) for number in cells.columns]
        self.keys = [_key(name) for name in self.names]
        self.body, self.notes = cells.only(slice(int(self.header), None)), list(cells.notes)
        if not len(self.body.text):
            raise InputError(f"{path} has a header but no samples")
        if len(self.body.text) > 2 and self._ends_in_total():
            self.notes.append(f"skipped the summary in row {self.body.rows[-1]}")
            self.body = self.body.only(slice(-1))
        self.left = list(range(len(self.names)))
        words, numeric = self.body.words, np.isfinite(self.body.numbers).any(axis=0)
        self.textual = (words.mean(axis=0) >= 0.5) | (words.any(axis=0) & ~numeric)
        # Text such as 12 kg or $3 is a feature that needs mending, not a label, a name or a remark.
        self.worded = [
            column
            for column in map(int, np.flatnonzero(self.textual))
            if not any(map(AMOUNT.fullmatch, self.body.text[words[:, column], column][:3]))
        ]

    def _ends_in_total(self) -> bool:
        last, above = self.body.numbers[-1], self.body.numbers[:-1]
        marked = any(TOTAL.fullmatch(_key(cell)) for cell in self.body.text[-1])
        return marked and any(np.isclose(last, how(above, axis=0), rtol=1e-3).any() for how in (np.sum, np.mean))

    def take(self, column: int | None, role: str) -> Array | None:
        if column is None:
            return None
        if column in self.left:
            self.left.remove(column)
        self.notes.append(f"{role} from column {self.names[column] or self.body.columns[column]}")
        return np.asarray(self.body.text[:, column])

    def typed(self, name: str | None) -> int | None:
        """A column by its name, or by its number from 1."""
        if name in (None, "none"):
            return None
        for keys in (self.keys, [str(number) for number in self.body.columns]):
            if (key := _key(str(name))) in keys:
                return keys.index(key)
        raise unknown(f"file, or column of {self.path},", name, self.names[:50])

    def matching(self, rule: re.Pattern[str]) -> list[int]:
        return [column for column in self.left if self.header and rule.fullmatch(self.keys[column])]

    def text_columns(self) -> list[int]:
        return [column for column in self.worded if column in self.left]

    def leave_out(self, columns: list[int]) -> None:
        for column in columns:
            self.left.remove(column)
            self.notes.append(f"left out column {self.names[column]}")

    def distinct(self, column: int) -> int:
        return len(set(self.body.text[:, column]))

    def whole(self, column: int) -> bool:
        return bool((self.body.numbers[:, column] % 1 == 0).all())

    def label_column(self) -> int | None:
        repeating = [
            c for c in self.text_columns() if self.distinct(c) < len(self.body.text) and all(self.body.text[:, c])
        ]
        repeating = [c for c in repeating if not LIKELY_GROUP.fullmatch(self.keys[c]) and c not in self.matching(NAME)]
        for found in (self.matching(LABEL), self.matching(LIKELY_LABEL), repeating):
            if len(found) > 1:
                names = " and ".join(repr(self.names[column]) for column in found[:3])
                raise InputError(f"{self.path}: columns {names} could each be the labels; choose with --labels")
            if found:
                return found[0]
        return None

    def name_columns(self) -> list[int]:
        count, first = len(self.body.text), self.left[:1]
        named = [c for c in self.matching(NAME) if self.textual[c] or self.whole(c)]
        counting = [c for c in first if count > 4 and self.whole(c) and (np.diff(self.body.numbers[:, c]) == 1).all()]
        unique = [c for c in self.text_columns() if self.distinct(c) == count]
        return list(dict.fromkeys(named + unique + (counting if not named else [])))

    def _refuse(self, suspects: list[int], role: str) -> None:
        if suspects:
            name = self.names[suspects[0]]
            raise InputError(
                f"{self.path}: column {name!r} looks like {role}, not a feature. Use --{role} {shlex.quote(name)}, "
                f"or remove it; if it is no such thing, use --{role} none."
            )

    def refuse_unnamed_groups(self) -> None:
        """Taken as a feature or left out, such a column would let one subject into both sides of a split."""
        found = [c for c in self.matching(LIKELY_GROUP) if self.whole(c) or self.textual[c]]
        self._refuse([c for c in found if 1 < self.distinct(c) < len(self.body.text)], "groups")

    def refuse_unnamed_labels(self) -> None:
        """A few whole numbers that repeat, in a column named y or at the edge of a table of fractions."""
        wholes = [c for c in self.left if self.whole(c)]
        alone = wholes if len(wholes) == 1 < len(self.left) and wholes[0] in (self.left[0], self.left[-1]) else []
        named = [c for c in wholes if self.keys[c] == "y" and "x" not in self.keys]
        self._refuse([c for c in alone + named if 1 < self.distinct(c) <= len(self.body.text) / 2], "labels")

    def features(self) -> Array:
        if not self.left:
            raise InputError(f"{self.path} has no numeric columns")
        values = self.body.numbers[:, self.left]
        if not np.isfinite(values).all():
            row, place = np.argwhere(~np.isfinite(values))[0]
            column = self.left[place]
            cell, name = self.body.text[row, column], f" ({self.names[column]!r})" if self.header else ""
            fault = f"{cell!r} is not a finite number" if cell else "the cell is empty"
            remedy = "fill it in or remove the sample"
            if self.textual[column]:
                remedy = "write plain numbers, or name the column with --labels or --groups, or remove it"
            raise InputError(f"{self.path}, {self.body.place(row, column)}{name}: {fault}; {remedy}")
        return np.ascontiguousarray(values)


def read_table(path: Path, reading: Reading, like: Layout | None = None) -> Dataset:
    """With `like`, a model's layout, its features are found by name."""
    cells = read_cells(path)
    wanted = [_key(name) for name in like.feature_names] if like else []
    known = {_key(name) for name in (reading.labels, reading.groups) if name} | set(wanted)
    table = _Table(path, cells.transpose() if reading.samples == "columns" else cells, known)
    if wanted and table.header:
        return _by_name(table, wanted)
    if like and len(table.left) == like.features and not table.textual.any():
        return build(table.features())
    if like:  # a table with no names has its labels where the model's own table had them
        labels, groups = reading.labels or like.reading.get("labels"), reading.groups or like.reading.get("groups")
        reading = replace(reading, labels=labels, groups=groups)
    label_column, group_column = table.typed(reading.labels), table.typed(reading.groups)
    groups = table.take(group_column, "groups")
    if not reading.labels:
        label_column = table.label_column()
    labels = table.take(label_column, "labels")
    if labels is not None:
        labels = np.array(["" if cell.lower() in MISSING - {"none", "-"} else cell for cell in labels], object)
    if not reading.groups:
        table.refuse_unnamed_groups()
    table.leave_out([c for rule in (LABEL, LIKELY_LABEL, LIKELY_GROUP) for c in table.matching(rule) if table.whole(c)])
    names = [table.take(column, "names") for column in table.name_columns()]
    if labels is None and not reading.labels:
        table.refuse_unnamed_labels()
    table.leave_out(table.text_columns())
    samples = table.features()
    feature_names = tuple(table.names[column] for column in table.left) if table.header else ()
    return build(
        samples,
        labels,
        groups,
        Layout(samples.shape[1], feature_names=feature_names),
        sample_names=tuple(names[0]) if names and names[0] is not None else (),
        notes=tuple(table.notes),
    )


def columns_named(wanted: Sequence[str], names: Sequence[str], source: object) -> list[int]:
    """Where a model's features are among `names`. A repeated name means its next column each time."""
    places: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        places.setdefault(_key(name), []).append(column)
    if absent := list(Counter(map(_key, wanted)) - Counter(map(_key, names))):
        raise InputError(f"{source} lacks {len(absent)} of the model's features, such as {absent[0]!r}")
    return [places[_key(name)].pop(0) for name in wanted]


def _by_name(table: _Table, wanted: list[str]) -> Dataset:
    columns = columns_named(wanted, table.names, table.path)
    table.left = sorted(set(table.left) - set(columns) - set(table.matching(LABEL)))
    names = [table.body.text[:, column] for column in table.name_columns()]
    table.left = columns
    return build(table.features(), sample_names=tuple(names[0]) if names else (), notes=tuple(table.notes))
