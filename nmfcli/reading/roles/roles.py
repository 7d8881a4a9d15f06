"""Keeps track of which column has which role, and gives the roles that the user types or the format states."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np

from nmfcli.core.arrays import dense
from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions, comma_items
from nmfcli.reading.columns import Candidates, Column, candidates, column_at, is_turned_header
from nmfcli.reading.matching import typed_columns
from nmfcli.reading.table import Table, one_hot
from nmfcli.reading.words import key

OFFERED_COLUMNS = 50  # in a message


class Roles:
    """The columns of one table, which get their roles one by one. Those that are left are the features."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table = table
        self.options = options
        self.notes = list(table.notes)
        self.beside = dict(table.beside)
        self.used: list[Column] = []
        self._columns: dict[int | str, Column] = {}
        self.kept = self._listed("keep")  # the places that are features whatever they look like
        self.taken = set(self._listed("drop"))  # the places that are no features
        self.dropped = [self.column(place) for place in sorted(self.taken)]
        both = self.taken.intersection(self.kept)
        if both:
            raise InputError(f"column {table.reference(min(both))!r} is named by both --drop and --keep")

    def _listed(self, option: str) -> list[int]:
        """Return the places that --drop or --keep lists. Raise for an item that names no column."""
        table = self.table
        places, strays = typed_columns(table, table.options_left.get(option, getattr(self.options, option)))
        if option == "drop":
            strays = [name for name in strays if name not in self.beside]
        if strays and table.names:
            raise unknown_name_error(
                f"column of {table.source}, for --{option},", strays[0], table.names[:OFFERED_COLUMNS]
            )
        if strays:
            raise InputError(
                f"--{option} {strays[0]}: the columns of {table.source} have no names, and are numbered "
                f"from 1 to {table.number(table.width - 1)}"
            )
        return places

    def column(self, where: int | str) -> Column:
        """Return a column by its place in the matrix, or by its name beside it."""
        if where not in self._columns:
            if isinstance(where, int):
                self._columns[where] = column_at(self.table, where)
            else:
                self._columns[where] = self._outside(where)
        return self._columns[where]

    def _outside(self, name: str) -> Column:
        """Return a column beside the matrix, or raise the error that stands in its place."""
        values = self.beside[name]
        if isinstance(values, InputError):
            raise values
        if values.dtype == object:
            return Column(name, name, values, text=True, literal=name in self.table.literal)
        return Column(name, name, values.astype(float))

    @cached_property
    def candidates(self) -> Candidates:
        """Return the only columns of the matrix that a guess may give a role. Give the typed roles before this."""
        return candidates(self.table, self.taken)

    def is_open(self, column: Column) -> bool:
        """Tell whether the column can still get a role: it has none, and neither --drop nor --keep names it."""
        return column not in self.used and column.place not in self.taken and column.place not in self.kept

    def open_inside(self) -> list[Column]:
        """Return the candidates in the matrix that have no role yet."""
        closed = {*self.taken, *self.kept}
        return [self.column(place) for place in self.candidates.places if place not in closed]

    def unused_beside(self) -> list[Column]:
        """Return the columns beside the matrix that have no role."""
        names = [name for name, values in self.beside.items() if not isinstance(values, InputError)]
        return list(filter(self.is_open, map(self.column, names)))

    def open_beside(self) -> list[Column]:
        """Return the columns beside the matrix that have no role and that --drop does not name."""
        dropped = comma_items(self.options.drop)
        return [column for column in self.unused_beside() if column.name not in dropped]

    def open(self) -> list[Column]:
        """Return all the columns that a guess may still give a role."""
        return self.open_inside() + self.open_beside()

    def named(self, *rules: re.Pattern[str]) -> list[Column]:
        """Return the open columns whose names fit."""
        return [column for column in self.open() if column.is_named(*rules)]

    def known_as(self, reference: str) -> Column | None:
        """Return the column that had this reference in another table, if this table has it and it has no role."""
        if self.table.only_features:
            places = []
        elif self.table.names:
            places = [place for place, name in enumerate(self.table.names) if key(name) == key(reference)]
        else:
            places, _ = typed_columns(self.table, reference)
        beside = [column for column in self.open_beside() if key(column.name) == key(reference)]
        return next(filter(self.is_open, [*map(self.column, places), *beside]), None)

    def features(self) -> list[int]:
        """Return the places of the columns that have no role and are not left out."""
        return [place for place in range(self.table.width) if place not in self.taken]

    def take(self, column: Column, role: str | None = None) -> Column:
        """Record that the column has a role and, if that is named, note it for the user."""
        self.used.append(column)
        if column.place is not None:
            self.taken.add(column.place)
        if role and (column.place is not None or not self.table.media):
            self.notes.append(f"{role} from {self._whereabouts(column)}")
        return column

    def _whereabouts(self, column: Column) -> str:
        if column.place is None:
            return column.name
        if is_turned_header(self.table, column.place):
            return "the header"
        return f"{self.table.axis} {column.name or self.table.number(column.place)}"

    def leave_out(self, column: Column) -> None:
        if column.place is not None and column.place not in self.taken:
            self.taken.add(column.place)
            self.dropped.append(column)

    def typed(self, role: str) -> Column | None:
        """Take the column, or the one-hot columns, that the user named for the role. Return None if there is none."""
        name = getattr(self.options, role)
        if name in (None, "none"):
            return None
        places, unknown_names = typed_columns(self.table, name)
        matches_beside = [other for other in self.beside if key(other) == key(name)]
        if name in matches_beside:  # the exact spelling wins
            matches_beside = [name]
        if matches_beside and (self.table.only_features or unknown_names):
            return self.take(self.column(matches_beside[0]), role)
        if unknown_names or not places:
            return None
        if len(places) == 1:
            return self.take(self.column(places[0]), role)
        self.taken.update(places)
        return self.take(self._one_hot_column(places, name, role), role)

    def _one_hot_column(self, places: list[int], name: str, role: str) -> Column:
        """Return a column that holds, for each row, the heading of the one marked column among `places`."""
        marks = np.nan_to_num(dense(self.table.values[:, places]))
        for i, place in enumerate(places):
            is_true = [cell.lower() == "true" for cell in as_strings(self.table.cells(place))]
            marks[is_true, i] = 1
        classes = one_hot(marks)
        if classes is None:
            raise InputError(f"--{role} {name} names {len(places)} columns, but they do not mark one class in each row")
        titles = [self.table.heading(place) or str(number) for number, place in enumerate(places, 1)]
        values = np.array(["", *titles], object)[np.nan_to_num(classes).astype(int)]
        return replace(self.column(places[0]), name=name, reference=name, values=values, text=True, literal=True)

    def stated(self, role: str) -> Column | None:
        """Take the column that the format gives the role, unless it has another."""
        name = self.table.stated.get(role)
        if name is None or (role == "names" and isinstance(self.beside.get(name), InputError)):
            return None
        where = name if name in self.beside else self.table.names.index(name)
        column = self.column(where)
        if not self.is_open(column):
            return None
        if role in ("labels", "groups"):
            return self.take(column, role)
        return self.take(column)

    def unknown(self, role: str) -> InputError:
        """Return the error for an option that names no file and no column."""
        table = self.table
        name = getattr(self.options, role)
        inside = () if table.only_features else table.names[:OFFERED_COLUMNS]
        if (inside or self.beside) and not table.media:
            return unknown_name_error(
                f"file, or column of {table.source}, for --{role},", name, [*inside, *self.beside]
            )
        message = f"--{role} {name!r} is no file and no column of {table.source}"
        if not table.only_features:
            message += f", whose columns are numbered up to {table.number(table.width - 1)}"
        if role != "names":
            message += r"; a pattern for sample names needs parentheses: 'person(\d+)'"
        return InputError(message)
