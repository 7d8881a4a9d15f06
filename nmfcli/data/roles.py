"""What a table's columns mean: features, labels, groups, sample names or a division. This is decided here alone,
for every format. What the user types comes first, then what the format states, and then the few guesses below."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nmfcli.core.arrays import Array, dense, is_sparse
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.text import counted, some
from nmfcli.data.class_numbers import few_classes, one_hot_edges, unlike_the_rest
from nmfcli.data.dataset import categories, spelt
from nmfcli.data.orientation import file_columns
from nmfcli.data.table import Table, one_hot
from nmfcli.data.vocabulary import (
    GROUP,
    ID,
    LABEL,
    LIKELY_LABEL,
    NO_NUMBER,
    POSSIBLE_ID,
    POSSIBLE_LABEL,
    TEST,
    TRAIN,
    divides,
    key,
    side_of,
)
from nmfcli.options.reading import ReadOptions, items

# Text such as 12 kg, $3 or <0.5 is a measurement that needs mending, not a label, a name or a remark.
AMOUNT = re.compile(
    r"[-+−<>≤≥~$€£¥(]*\s?\d[\d.,'\s]*(\W*|\s[^\W\d]{1,4}|[eE][-+]?\d+)|#(DIV/0!|VALUE!|REF!|NUM!|NAME\?)"
)
CAMEL_ID = re.compile(r".*[a-z]I[Dd]")
FLAG = re.compile(r"(is[ _.-]?)?train(ing)?|is[ _.-]?test")
FLAGS = ({"0", "1"}, {"f", "t"}, {"false", "true"}, {"no", "yes"})
# No name at all, or HTSeq's for the reads that it could not count.
NO_FEATURE = re.compile(r"|__(no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique)")
ANY_NAME = re.compile(
    "|".join(f"(?:{rule.pattern})" for rule in (LABEL, LIKELY_LABEL, GROUP, ID, POSSIBLE_ID, FLAG, NO_FEATURE))
)
SAMPLED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Column:
    """A column that may be something other than a feature."""

    name: str  # "" if the table has no header
    reference: str  # what an option calls it
    values: Array  # numbers, or text
    place: int | None = None  # in the matrix, unless it lies beside it
    text: bool = False  # it holds words, and is no measurement

    @cached_property
    def key(self) -> str:
        return key(self.name)

    @cached_property
    def filled(self) -> Array:
        return self.values[self.values != "" if self.values.dtype == object else ~np.isnan(self.values)]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.filled.tolist()))

    @cached_property
    def whole(self) -> bool:
        if self.values.dtype != object:
            return bool((self.filled % 1 == 0).all())
        return all(cell.lstrip("-").isdigit() or cell.lower() in NO_NUMBER for cell in self.filled[:SAMPLED_ROWS])

    @property
    def counts_up(self) -> bool:
        """Whether it numbers the samples, in any order."""
        if self.values.dtype == object or not self.whole or len(self.values) < 5:
            return False
        return bool(np.ptp(self.values) + 1 == len(self.values) == self.distinct)


class Roles:
    """The columns of one table, which are given their roles one by one. Those that are left are the features."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options, self.notes = table, options, list(table.notes)
        self.beside = dict(table.beside)
        self.taken: set[int] = set()
        self.used: list[Column] = []
        self._columns: dict[int | str, Column] = {}
        self.kept = self._listed("keep")
        self.dropped = [self.column(place) for place in self._listed("drop")]
        self.taken |= {place for column in self.dropped if (place := column.place) is not None}
        if both := self.taken.intersection(self.kept):
            raise InputError(f"column {table.reference(min(both))!r} is named by both --drop and --keep")

    def _listed(self, option: str) -> list[int]:
        typed = self.table.reading.get(option, getattr(self.options, option))
        places, strays = file_columns(self.table, typed)
        if strays := [name for name in strays if option == "keep" or name not in self.beside]:
            if not self.table.names:
                raise InputError(
                    f"--{option} {strays[0]}: the columns of {self.table.source} have no names, and are numbered "
                    f"from 1 to {self.table.number(self.table.width - 1)}"
                )
            raise unknown(f"column of {self.table.source}, for --{option},", strays[0], self.table.names[:50])
        return places

    def column(self, where: int | str) -> Column:
        """By its place in the matrix, or by its name beside it."""
        if where not in self._columns:
            self._columns[where] = self._inside(where) if isinstance(where, int) else self._outside(where)
        return self._columns[where]

    def _is_header(self, place: int | None) -> bool:
        """Whether this column is the file's header, turned."""
        return bool(self.table.transposed and self.table.reading["header"] and place == 0)

    def _inside(self, place: int) -> Column:
        table, rows = self.table, slice(None, None, max(1, len(self.table) // SAMPLED_ROWS))
        words = table.words(place, rows)
        text = self._is_header(place)
        if words.any() and not text:
            cells, numbers = table.text[place][rows][words], int(np.isfinite(table.numbers(place)[rows]).sum())
            # A few numbers among distinct names are names too; among repeated words they are measurements.
            text = (not numbers or numbers < len(set(cells)) / 2) and not all(map(AMOUNT.fullmatch, cells[:3]))
        return Column(
            table.names[place] if table.names else "", table.reference(place), table.cells(place), place, text
        )

    def _outside(self, name: str) -> Column:
        if isinstance(values := self.beside[name], InputError):
            raise values
        return Column(
            name, name, values if values.dtype == object else values.astype(float), None, values.dtype == object
        )

    @cached_property
    def _unusual(self) -> list[int]:
        """The places of the columns that have text or a telling name. No other can get a role by a guess."""
        if self.table.only_features:
            return []
        named = (
            c for c, name in enumerate(self.table.names) if ANY_NAME.fullmatch(key(name)) or CAMEL_ID.fullmatch(name)
        )
        return sorted({*self.table.text, *named})

    def open(self, beside: bool = True) -> list[Column]:
        """The candidates that have no role yet."""
        outside = [name for name, values in self.beside.items() if beside and not isinstance(values, InputError)]
        closed = {*self.taken, *self.kept}
        found = [self.column(place) for place in self._unusual if place not in closed] + [*map(self.column, outside)]
        return [column for column in found if column not in self.used]

    def named(self, rule: re.Pattern[str]) -> list[Column]:
        """The columns without a role whose name fits."""
        names, closed = () if self.table.only_features else self.table.names, {*self.taken, *self.kept}
        inside = [place for place, name in enumerate(names) if rule.fullmatch(key(name)) and place not in closed]
        outside = [own for own in self.open() if own.place is None and rule.fullmatch(own.key)]
        return [*map(self.column, inside), *(own for own in outside if own.name not in items(self.options.drop))]

    def known_as(self, reference: str) -> Column | None:
        """The column that had this reference in another table, if this one has it and it has no role."""
        if not self.table.names and reference.isdigit() and (places := file_columns(self.table, reference)[0]):
            return None if places[0] in (*self.taken, *self.kept) else self.column(places[0])
        return next(iter(self.named(re.compile(re.escape(key(reference))))), None)

    def take(self, column: Column, role: str | None = None) -> Column:
        self.used.append(column)
        self.taken |= {column.place} if column.place is not None else set()
        if role and (column.place is not None or not self.table.media):
            where = "" if column.place is None else f"{self.table.axis} "
            where += column.name or column.reference.removeprefix(self.table.axis)
            self.notes.append(f"{role} from {'the header' if self._is_header(column.place) else where}")
        return column

    def leave_out(self, columns: Iterable[Column]) -> None:
        for column in columns:
            if column.place is not None and column.place not in self.taken:
                self.taken.add(column.place)
                self.dropped.append(column)

    def typed(self, role: str) -> Column | None:
        """The column, or the one-hot columns, that the user named for this role; None if there is no such."""
        name = getattr(self.options, role)
        if name in (None, "none"):
            return None
        places, strays = file_columns(self.table, name)
        outside = [own for own in self.beside if own == name] or [own for own in self.beside if key(own) == key(name)]
        if outside and (self.table.only_features or strays):
            return self.take(self.column(outside[0]), role)
        if strays:
            return None
        if len(places) == 1:
            return self.take(self.column(places[0]), role)
        marks = np.array([[cell.lower() in ("1", "true") for cell in spelt(self.table.cells(c))] for c in places]).T
        numbers = np.nan_to_num(dense(self.table.values[:, places]))
        if (classes := one_hot(np.where(marks, 1, numbers))) is None:
            raise InputError(f"--{role} {name} names {len(places)} columns, but they do not mark one class in each row")
        self.taken |= set(places)
        titles = [self.table.names[c] if self.table.names else str(i) for i, c in enumerate(places, 1)]
        values = np.array(["", *titles], object)[np.nan_to_num(classes).astype(int)]
        return self.take(Column(name, name, values, places[0], True), role)

    def unknown(self, role: str) -> InputError:
        table, name = self.table, getattr(self.options, role)
        columns = [*(() if table.only_features else table.names[:50]), *self.beside]
        if columns and not table.media:
            return unknown(f"file, or column of {table.source}, for --{role},", name, columns)
        numbers = "" if table.only_features else f", whose columns are numbered up to {table.number(table.width - 1)}"
        pattern = r"; a pattern for sample names needs parentheses: 'person(\d+)'" if role != "names" else ""
        return InputError(f"--{role} {name!r} is no file and no column of {table.source}{numbers}{pattern}")

    def stated(self, role: str) -> Column | None:
        name = self.table.stated.get(role)
        if name is None or (role == "names" and isinstance(self.beside.get(name), InputError)):
            return None
        column = self.column(name if name in self.beside else self.table.names.index(name))
        if column in self.used or column.place in (*self.taken, *self.kept):
            return None
        return self.take(column, role if role in ("labels", "groups") else None)

    def names(self) -> list[Column]:
        """The columns that name the samples, the most telling first. All but that one are left out."""
        typed = self.options.names
        if typed == "none":
            self.stated("names")
            return []
        chosen = self.typed("names") if typed else self.stated("names")
        if typed and not chosen:
            raise self.unknown("names")
        found = ([chosen] if chosen else []) + self._ids()
        if found and not chosen:
            self.take(found[0], "names")
        self.leave_out(found[1:])
        return found

    def _ids(self) -> list[Column]:
        count, found = len(self.table), []
        for column in self.open(beside=False):
            if any(rule.fullmatch(column.key) for rule in (LABEL, LIKELY_LABEL)):
                continue
            if GROUP.fullmatch(column.key) and column.distinct < count:
                continue
            certain = ID.fullmatch(column.key) or GROUP.fullmatch(column.key) or CAMEL_ID.fullmatch(column.name)
            possible = bool(self.table.names) and POSSIBLE_ID.fullmatch(column.key)
            index = possible and (not column.key or column.key.startswith("unnamed"))
            if column.text:
                is_name = (
                    certain
                    or (possible and not index)
                    or column.distinct > max(count / 2, 2)
                    or column.distinct == count
                )
            else:
                is_name = column.whole and bool(certain or index or (possible and column.counts_up))
            found += [column] if is_name and len(column.filled) else []
        first = next((place for place in range(self.table.width) if place not in self.taken), None)
        if first is not None and first not in self.kept and self.table.lines and not self.table.only_features:
            column = self.column(first)
            if column not in found and column.counts_up and (np.diff(column.values) == 1).all():
                found.append(column)
        return sorted(found, key=lambda column: (column.counts_up, -column.distinct)) if found[1:] else found

    def division(self) -> Column | None:
        """A column whose values are sides, such as train and test."""
        for column in self.open():
            if FLAG.fullmatch(column.key) and set(marks := [cell.lower() for cell in spelt(column.values)]) in FLAGS:
                sides = (TEST, TRAIN) if "train" in column.key else (TRAIN, TEST)
                self.take(column, "division")
                return replace(
                    column, values=np.array([sides[mark in ("1", "t", "true", "yes")] for mark in marks], object)
                )
            if column.text and not LABEL.fullmatch(column.key) and len(set(column.filled[:100].tolist())) < 6:
                found = {side_of(value)[0] for value in set(column.filled.tolist())}
                if divides(found) and "" not in found:
                    return self.take(column, "division")
        return None

    def labels(self) -> Column | None:
        """By its name, or else the only column of text with repeats."""
        columns = self.open()
        repeating = [
            column
            for column in columns
            if column.text and column.place is not None and not GROUP.fullmatch(column.key)
            if 1 < column.distinct < len(column.filled) and 2 * len(column.filled) >= len(column.values)
        ]
        named = [[column for column in columns if rule.fullmatch(column.key)] for rule in (LABEL, LIKELY_LABEL)]
        for found in (*named, repeating):
            if found[1:] and len(set(map(_partition, found))) > 1:
                choices = " or ".join(f"--labels {shlex.quote(column.reference)}" for column in found[:4])
                names = " and ".join(repr(column.reference) for column in found[:4])
                raise InputError(
                    f"{self.table.source}: columns {names} could each be the labels; use {choices}, or --labels none"
                )
            if found:
                chosen = self.take(max(found, key=lambda column: column.text), "labels")
                if found is repeating and not POSSIBLE_LABEL.fullmatch(chosen.key):
                    self.refuse_unnamed_labels(chosen)
                return chosen
        self.refuse_unnamed_labels(None)
        return None

    def left(self) -> list[int]:
        return [place for place in range(self.table.width) if place not in self.taken]

    def refuse_unnamed_groups(self) -> None:
        """Taken as a feature or left out, such a column would let one subject into both sides of a split."""
        for column in self.open(beside=False):
            if (
                GROUP.fullmatch(column.key)
                and (column.text or column.whole)
                and 1 < column.distinct < len(column.filled)
            ):
                name = shlex.quote(column.reference)
                raise InputError(
                    f"{self.table.source}: column {column.reference!r} looks like groups, not a feature. Use --groups "
                    f"{name} to keep each on one side of a split, --labels {name} if they are the classes, or else "
                    "--groups none."
                )

    def refuse_unnamed_labels(self, rival: Column | None) -> None:
        """Numbers that look like classes: under a name such as y, or in the first or last columns."""
        table = self.table
        if table.only_features or table.shape or is_sparse(table.values):
            return
        numeric = [place for place in self.left() if place not in table.text or not self.column(place).text]
        if len(numeric) < 2:
            return
        rows = table.values[:: max(1, len(table) // SAMPLED_ROWS)][:, numeric]
        keys = [key(table.names[place]) if table.names else "" for place in numeric]
        named = [
            i for i, name in enumerate(keys) if POSSIBLE_LABEL.fullmatch(name) and (name != "y" or "x" not in keys)
        ]
        suspects = [[i] for i in named if few_classes(rows[:, i])]
        worded = not all(name.isdigit() or not name for name in keys)
        if not (rival and worded):
            suspects += one_hot_edges(rows) + [[i] for i in (len(keys) - 1, 0) if unlike_the_rest(rows, i, worded)]
        for places in ([numeric[i] for i in suspect] for suspect in suspects):
            if not set(places) & set(self.kept):
                name = "-".join(table.reference(place) for place in dict.fromkeys((places[0], places[-1])))
                otherwise = f"--labels {shlex.quote(rival.reference)}" if rival else "--labels none"
                raise InputError(
                    f"{table.source}: column{'s' if places[1:] else ''} {name!r} look{'' if places[1:] else 's'} like "
                    f"labels, not like a feature. Use --labels {shlex.quote(name)}, or else {otherwise}."
                )

    def leave_out_the_rest(self) -> None:
        """Text, a column with no name, and whole numbers under a name such as subject are no features."""
        rules = (LABEL, LIKELY_LABEL, GROUP)
        self.leave_out(
            column
            for column in self.open(beside=False)
            if column.text
            or LABEL.fullmatch(column.key)
            or (column.whole and any(rule.fullmatch(column.key) for rule in rules))
            or (any(self.table.names) and NO_FEATURE.fullmatch(column.key))
        )
        if self.dropped:
            names = some([column.reference for column in self.dropped], 8)
            self.notes.append(f"left out {counted(len(self.dropped), 'column')}: {names}")


def _partition(column: Column) -> bytes:
    """The same for two columns that put the same samples together."""
    codes = categories(column.values)[0]
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first[inverse].tobytes()
