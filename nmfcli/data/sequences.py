"""From a table whose rows are steps in time to a set of sequences."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import GIVEN, HIDDEN, Dataset, Layout, Sequences, categories
from nmfcli.data.labels import classes_of
from nmfcli.data.roles import Column, Roles
from nmfcli.data.table import Table
from nmfcli.data.vocabulary import PART, SEQUENCE, STEP

# The roles that only sequences have. Until rows are gathered, a data set holds them among its columns.
SEQUENCES, PARTS, TIMES = "\0sequences", "\0parts", "\0times"
KEPT_AS_THEY_ARE = ("name", "class_names", "group_names", "notes", "independent", "duplicates_apart", "inputs")
Columns = dict[str, tuple[Array, tuple[str, ...]]]


def _column(roles: Roles, role: str, remembered: str | None, wanted: bool) -> Column | None:
    """The typed one, or the one that a model's own data had, or else one that has the usual name."""
    if typed := getattr(roles.options, role):
        if not (column := roles.typed(role)) and typed != "none":
            raise roles.unknown(role)
        return column
    if remembered and (column := roles.known_as(remembered)):
        return roles.take(column, role)
    for column in roles.named(SEQUENCE if role == "sequences" else PART):
        if (column.text or column.whole) and (wanted or 2 * column.distinct <= len(column.values)):
            return roles.take(column, role)
    return None


def time_columns(roles: Roles, like: Mapping[str, str] | None = None) -> tuple[Columns, dict[str, str]]:
    """Each row's sequence, part and time, as far as the table has them, and what their columns are called.

    `like` has those names for a model of sequences, whose new samples are sequences too.
    """
    options, found = roles.options, dict[str, Column]()
    if column := _column(roles, "sequences", (like or {}).get("sequences"), like is not None):
        found["sequences"] = column
    elif like is None:
        if options.parts not in (None, "none"):
            raise InputError("--parts labels the steps of sequences; say which column names those, with --sequences")
        return {}, {}
    if column := _column(roles, "parts", (like or {}).get("parts"), True):
        found["parts"] = column
    columns = {SEQUENCES: categories(found["sequences"].values if "sequences" in found else np.ones(len(roles.table)))}
    if "parts" in found:
        columns[PARTS] = classes_of(found["parts"].values, "labels", options)[:2]
    if time := next((own for own in roles.named(STEP) if len(own.filled)), None):
        roles.take(time, None if time.text else "order")  # dates as text have no order that is safe to assume
        columns |= {} if time.text else {TIMES: (_ranks(roles.table, time), ())}
    return columns, {role: column.reference for role, column in found.items()}


def _ranks(table: Table, time: Column) -> Array:
    numbers = time.values if time.place is None else table.numbers(time.place)
    if len(rows := np.flatnonzero(~np.isfinite(numbers))):
        where = f"row {rows[0] + 1}" if time.place is None else table.place(rows[0], time.place)
        name = shlex.quote(time.reference)
        raise InputError(
            f"{table.source}, {where}: {name} orders the steps, and has no number here; "
            f"mend that, or use --drop {name} to keep the file's order"
        )
    return np.unique(numbers, return_inverse=True)[1]


def gathered(rows: Dataset) -> Sequences:
    """Rows with one name, one group and one side of a division make a sequence, in the order of their times, or else
    of the file."""
    columns = dict(rows.columns)
    ids, names = columns.pop(SEQUENCES)
    if (ids == HIDDEN).any():
        raise InputError(f"{rows.name}: row {int(np.argmax(ids == HIDDEN)) + 1} of the samples is in no sequence")
    sides = np.zeros(len(rows), int)
    for side, members in enumerate(rows.splits.get(GIVEN, ()), 1):
        sides[members] = side
    keys = np.column_stack([ids, sides, sides if rows.groups is None else rows.groups])
    _, first, owner = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    first, owner = np.unique(first[owner.ravel()], return_inverse=True)
    times = columns.pop(TIMES, (np.arange(len(rows)), ()))[0]
    order = np.lexsort((times, owner))
    titles = [names[i] for i in ids[first]]
    if len(set(titles)) < len(titles) and rows.groups is not None:
        titles = [f"{rows.group_names[group]}/{title}" for group, title in zip(rows.groups[first], titles, strict=True)]
    if (again := (np.diff(owner[order]) == 0) & (np.diff(times[order]) == 0)).any():
        raise InputError(
            f"{rows.name}: sequence {titles[owner[order][again.argmax()]]!r} has two rows for one time. If several "
            "subjects use that name, give --groups; otherwise give each sequence a name of its own"
        )
    labels = None if rows.labels is None else np.full(len(first), HIDDEN)
    if labels is not None and rows.labels is not None:
        np.maximum.at(labels, owner, rows.labels)  # a label on the first row alone is enough
        if (differs := (rows.labels != labels[owner]) & (rows.labels != HIDDEN)).any():
            column = shlex.quote(rows.layout.reading.get("label_column") or "COLUMN")
            raise InputError(
                f"{rows.name}: the label changes within sequence {titles[owner[differs.argmax()]]!r}. Use --parts "
                f"{column} if it is each step's action, or --sequences none if rows are samples of their own"
            )
    parts, part_names = columns.pop(PARTS, (None, ()))
    limits.require_memory(16 * len(rows) * rows.layout.features, f"the steps of {rows.name}")
    steps = Dataset(rows.name, dense(rows.samples), rows.layout, parts if part_names else None, part_names).take(order)
    return Sequences(
        **{name: getattr(rows, name) for name in KEPT_AS_THEY_ARE},
        samples=np.zeros((len(first), 0)),
        layout=Layout(0),
        labels=labels,
        groups=None if rows.groups is None else rows.groups[first],
        sample_names=tuple(titles),
        splits={GIVEN: (np.flatnonzero(sides[first] == 1), np.flatnonzero(sides[first] == 2))} if rows.splits else {},
        columns={
            name: (own[first], words) for name, (own, words) in columns.items() if (own == own[first][owner]).all()
        },
        steps=replace(steps, layout=replace(rows.layout, shape=None)),
        lengths=np.bincount(owner),
    )
