"""Makes a set of sequences of a table whose rows are steps in time."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import GIVEN_SPLIT, Dataset, Layout, Sequences
from nmfcli.data.labels import HIDDEN, categories
from nmfcli.reading.columns import Column
from nmfcli.reading.roles.labels import classes_of
from nmfcli.reading.roles.roles import Roles
from nmfcli.reading.words import PART, SEQUENCE, STEP

# Until the rows are gathered, a data set holds these among its columns, so that they follow its rows.
SEQUENCES = "\0sequences"
PARTS = "\0parts"
TIMES = "\0times"
KEPT_AS_THEY_ARE = ("name", "class_names", "group_names", "notes", "independent", "duplicates_apart", "inputs")


@dataclass(frozen=True)
class Timing:
    """Each row's sequence, part and time, as far as a table has them."""

    columns: dict[str, tuple[Array, tuple[str, ...]]]  # as a data set holds them
    references: dict[str, str]  # by role, the table's column


def timing_of(roles: Roles, remembered: Mapping[str, str] | None = None) -> Timing | None:
    """Take the columns of sequences, parts and times. Return None if the rows are no steps of sequences.

    `remembered` has the references of a model of sequences, whose new samples are sequences too.
    """
    for_model = remembered is not None
    sequences = _column(roles, "sequences", SEQUENCE, remembered or {}, must_repeat=not for_model)
    if not sequences and not for_model:
        if roles.options.parts not in (None, "none"):
            raise InputError("--parts labels the steps of sequences; say which column names those, with --sequences")
        return None
    if sequences:
        timing = Timing({SEQUENCES: categories(sequences.values)}, {"sequences": sequences.reference})
    else:  # all the rows are one sequence
        timing = Timing({SEQUENCES: categories(np.ones(len(roles.table)))}, {})
    parts = _column(roles, "parts", PART, remembered or {}, must_repeat=False)
    if parts:
        classes = classes_of(parts, "labels", roles.options)
        timing.columns[PARTS] = classes.codes, classes.names
        timing.references["parts"] = parts.reference
    times = [column for column in roles.named(STEP) if len(column.filled)]
    if times and times[0].text:
        roles.take(times[0])  # dates as text have no order that is safe to assume
    elif times:
        time = roles.take(times[0], "order")
        timing.columns[TIMES] = _ranks(roles, time), ()
    return timing


def _column(
    roles: Roles, role: str, heading: re.Pattern[str], remembered: Mapping[str, str], must_repeat: bool
) -> Column | None:
    """Take the typed column, or the one that a model's own data had, or else one that has the usual heading."""
    typed = getattr(roles.options, role)
    if typed:
        column = roles.typed(role)
        if not column and typed != "none":
            raise roles.unknown(role)
        return column
    column = roles.known_as(remembered[role]) if role in remembered else None
    if column:
        return roles.take(column, role)
    for column in roles.named(heading):
        repeats = 2 * column.distinct <= len(column.values)
        if (column.text or column.whole) and (repeats or not must_repeat):
            return roles.take(column, role)
    return None


def _ranks(roles: Roles, time: Column) -> Array:
    """Return each row's rank in time. Raise if a row has no time."""
    table = roles.table
    numbers = time.values if time.place is None else table.numbers(time.place)
    gaps = np.flatnonzero(~np.isfinite(numbers))
    if len(gaps):
        where = f"row {gaps[0] + 1}" if time.place is None else table.place(gaps[0], time.place)
        name = shlex.quote(time.reference)
        raise InputError(
            f"{table.source}, {where}: {name} orders the steps, and has no number here; "
            f"mend that, or use --drop {name} to keep the file's order"
        )
    return np.unique(numbers, return_inverse=True)[1]


def gathered(rows: Dataset) -> Sequences:
    """Make a sequence of the rows that have one name, one group and one side of a division, in order of time."""
    columns = dict(rows.columns)
    ids, id_names = columns.pop(SEQUENCES)
    times, _ = columns.pop(TIMES, (np.arange(len(rows)), ()))
    parts, part_names = columns.pop(PARTS, (None, ()))
    if (ids == HIDDEN).any():
        raise InputError(f"{rows.name}: row {int(np.argmax(ids == HIDDEN)) + 1} of the samples is in no sequence")
    sides = np.full(len(rows), HIDDEN)
    for side, members in enumerate(rows.splits.get(GIVEN_SPLIT, ())):
        sides[members] = side
    keys = [ids, sides]
    if rows.groups is not None:
        keys.append(rows.groups)
    first_rows, owner = _owners(keys)
    titles = [id_names[i] for i in ids[first_rows]]
    groups = None if rows.groups is None else rows.groups[first_rows]
    if groups is not None and len(set(titles)) < len(titles):
        titles = [f"{rows.group_names[group]}/{title}" for group, title in zip(groups, titles, strict=True)]
    order = np.lexsort((times, owner))
    _require_distinct_times(rows.name, titles, owner[order], times[order])
    labels = _sequence_labels(rows, titles, owner)
    limits.require_memory(16 * len(rows) * rows.layout.features, f"the steps of {rows.name}")
    layout = replace(rows.layout, shape=None)
    step_labels = parts if part_names else None
    steps = Dataset(rows.name, dense(rows.samples), layout, step_labels, part_names)
    splits = {}
    if rows.splits:
        splits[GIVEN_SPLIT] = np.flatnonzero(sides[first_rows] == 0), np.flatnonzero(sides[first_rows] == 1)
    constant_columns = {
        name: (codes[first_rows], values)
        for name, (codes, values) in columns.items()
        if np.array_equal(codes, codes[first_rows][owner])
    }
    return Sequences(
        **{name: getattr(rows, name) for name in KEPT_AS_THEY_ARE},
        samples=np.zeros((len(titles), 0)),
        layout=Layout(0),
        labels=labels,
        groups=groups,
        sample_names=tuple(titles),
        splits=splits,
        columns=constant_columns,
        steps=steps.take(order),
        lengths=np.bincount(owner),
    )


def _owners(keys: list[Array]) -> tuple[Array, Array]:
    """Return each sequence's first row, in the file's order, and each row's sequence."""
    _, firsts, inverse = np.unique(np.column_stack(keys), axis=0, return_index=True, return_inverse=True)
    return np.unique(firsts[inverse.ravel()], return_inverse=True)


def _require_distinct_times(source: str, titles: list[str], owners: Array, times: Array) -> None:
    repeated = (np.diff(owners) == 0) & (np.diff(times) == 0)
    if repeated.any():
        raise InputError(
            f"{source}: sequence {titles[owners[repeated.argmax()]]!r} has two rows for one time. If several "
            "subjects use that name, give --groups; otherwise give each sequence a name of its own"
        )


def _sequence_labels(rows: Dataset, titles: list[str], owner: Array) -> Array | None:
    """Return each sequence's one label, which may stand on any or all of its rows."""
    if rows.labels is None:
        return None
    labels = np.full(len(titles), HIDDEN)
    np.maximum.at(labels, owner, rows.labels)
    differs = (rows.labels != labels[owner]) & (rows.labels != HIDDEN)
    if differs.any():
        column = shlex.quote(rows.layout.reading.get("label_column") or "COLUMN")
        raise InputError(
            f"{rows.name}: the label changes within sequence {titles[owner[differs.argmax()]]!r}. Use --parts "
            f"{column} if it is each step's action, or --sequences none if rows are samples of their own"
        )
    return labels
