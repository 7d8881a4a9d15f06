"""Guesses the roles of the columns to which neither an option nor the file's format gives one."""

import shlex
from dataclasses import replace

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import abbreviated_list, counted
from nmfcli.data.labels import as_strings, categories
from nmfcli.reading import words
from nmfcli.reading.columns import Column, is_turned_header
from nmfcli.reading.roles import questions
from nmfcli.reading.roles.roles import Roles
from nmfcli.reading.table import Table
from nmfcli.reading.words import GROUP, LABEL, LIKELY_LABEL, NAMELESS, TEST, TRAIN

FLAG_VALUES = (("0", "1"), ("f", "t"), ("false", "true"), ("no", "yes"))


def sample_names(roles: Roles) -> list[Column]:
    """Take the columns that name the samples, and return them with the most telling first."""
    typed = roles.options.names
    if typed == "none":
        roles.stated("names")
        return []
    chosen = roles.typed("names") if typed else roles.stated("names")
    if typed and not chosen:
        raise roles.unknown("names")
    ids = [column for column in roles.open_inside() if _is_id(column, roles.table)]
    counter = _first_column_if_it_counts(roles)
    if counter and counter not in ids:
        ids.append(counter)
    if len(ids) > 1:
        ids.sort(key=lambda column: (column.numbers_the_rows, -column.distinct))
    if not chosen and ids:
        chosen = roles.take(ids.pop(0), "names")
    for column in ids:
        roles.leave_out(column)
    return [chosen, *ids] if chosen else []


def _is_id(column: Column, table: Table) -> bool:
    if is_turned_header(table, column.place) and column.distinct == len(column.values):
        return True  # its heading is that of the features' names
    if column.is_named(LABEL, LIKELY_LABEL) or not (column.text or column.whole) or not len(column.filled):
        return False
    if column.is_named(GROUP):
        return column.distinct == len(column.values)
    if column.is_named(words.ID):
        return True
    if column.text:
        return column.is_named(words.POSSIBLE_ID) or column.seldom_repeats
    is_index = bool(table.names) and column.is_named(NAMELESS)
    return is_index or (column.is_named(words.POSSIBLE_ID) and column.numbers_the_rows)


def _first_column_if_it_counts(roles: Roles) -> Column | None:
    """Return the first column of a text or a sheet if it counts up by one. It numbers the rows, whatever its name."""
    places = roles.features()
    if not roles.table.lines or not places or places[0] in roles.kept:
        return None
    column = roles.column(places[0])
    counts_up = column.values.dtype != object and (np.diff(column.values) == 1).all()
    return column if counts_up and column.numbers_the_rows else None


def division(roles: Roles) -> Column | None:
    """Take a column whose values are sides, such as train and test, or a flag such as is_train."""
    for column in roles.open():
        if column.holds_sides and not column.is_named(LABEL):
            return roles.take(column, "division")
        if not column.is_named(words.SPLIT_FLAG):
            continue
        sides = _flagged_sides(column)
        if sides is not None:
            return replace(roles.take(column, "division"), values=sides)
    return None


def _flagged_sides(column: Column) -> Array | None:
    """Return each sample's side, if the column holds a yes-or-no flag. Its heading says which side yes means."""
    flags = [cell.lower() for cell in as_strings(column.values)]
    sides = (TEST, TRAIN) if "train" in column.name.lower() else (TRAIN, TEST)
    for values in FLAG_VALUES:
        if set(flags) == set(values):
            return np.array([sides[values.index(flag)] for flag in flags], object)
    return None


def labels(roles: Roles) -> Column | None:
    """Take the column that is named as the labels, or else the only column of text with repeats."""
    named = roles.named(LABEL) or roles.named(LIKELY_LABEL)
    rivals = named or list(filter(_may_be_labels, roles.open_inside()))
    if not all(same_classes(rivals[0], rival) for rival in rivals[1:]):
        raise _which_labels(roles, rivals)
    chosen = None
    if rivals:
        preferred = max(rivals, key=lambda column: column.text)  # words make better class names than numbers do
        chosen = roles.take(preferred, "labels")
    if not named and not (chosen and chosen.is_named(words.POSSIBLE_LABEL)):
        questions.refuse_unnamed_labels(roles, chosen)
    return chosen


def _may_be_labels(column: Column) -> bool:
    is_mostly_filled = 2 * len(column.filled) >= len(column.values)
    return column.text and column.has_categories and is_mostly_filled and not column.is_named(GROUP)


def _which_labels(roles: Roles, rivals: list[Column]) -> InputError:
    """Return the error that asks which of several columns holds the labels."""
    shown = rivals[:4]
    choices = []
    for column in shown:
        to_drop = [other.reference for other in rivals if other is not column and _is_numeric_inside(other)]
        drop = f" --drop {shlex.quote(','.join(to_drop))}" if to_drop else ""
        choices.append(f"--labels {shlex.quote(column.reference)}{drop}")
    names = " and ".join(repr(column.reference) for column in shown)
    return InputError(
        f"{roles.table.source}: columns {names} could each be the labels; use {' or '.join(choices)}, or --labels none"
    )


def _is_numeric_inside(column: Column) -> bool:
    return column.place is not None and not column.text


def same_classes(first: Column, second: Column) -> bool:
    """Tell whether two columns put the same samples together."""
    one, other = (categories(column.values)[0].tolist() for column in (first, second))
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def leave_out_the_rest(roles: Roles, by_role: dict[str, Column | None]) -> None:
    """Leave out text and columns with no heading, and settle the numbers that are headed as labels or groups.

    Such numbers are left out if the user wants no such role, or if they repeat the column that has it. Otherwise they
    have no role, and as features they could give the labels away, so the user is asked.

    Args:
        roles: The table's columns.
        by_role: The column of each role, "labels" and "groups", if it has one.
    """
    has_header = any(roles.table.names)
    for column in roles.open_inside():
        role = _headed_role(column)
        holder = by_role.get(role)
        if column.text or (has_header and column.is_named(NAMELESS)):
            roles.leave_out(column)
        elif role:
            if holder and not same_classes(column, holder):
                raise questions.second_holder(roles, column, role)
            roles.leave_out(column)
    if roles.dropped:
        names = abbreviated_list([column.reference for column in roles.dropped], 8)
        roles.notes.append(f"left out {counted(len(roles.dropped), 'column')}: {names}")


def _headed_role(column: Column) -> str:
    """Return "labels" or "groups" if the column is headed as such and could hold them, or else ""."""
    if column.is_named(LABEL) or (column.is_named(LIKELY_LABEL) and column.whole):
        return "labels"
    if column.is_named(GROUP) and column.has_categories:
        return "groups"
    return ""
