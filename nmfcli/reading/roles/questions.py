"""Columns that have two readings. None gets a role by a guess: reading stops, and gives the option for each."""

import re
import shlex

import numpy as np

from nmfcli.core.arrays import Array, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.text import abbreviated_list
from nmfcli.reading.columns import Column
from nmfcli.reading.patterns import (
    MIN_EVEN_RUN,
    MIN_ORDERED_RUN,
    are_class_numbers,
    even,
    is_balanced,
    most,
    nearly_all,
    spread,
    whole,
)
from nmfcli.reading.roles.roles import Roles
from nmfcli.reading.words import GROUP, POSSIBLE_LABEL, key

AXIS_POINT = re.compile(r"[-+]?(?P<whole>\d+)[\d.,]*( ?[^\W\d_]{1,4})?")  # 400.5, or 400 nm


def refuse_unnamed_groups(roles: Roles) -> None:
    """Raise for a column that is headed like groups. Unused, it would let a subject be both trained and tested on."""
    for column in roles.open_inside():
        if column.is_named(GROUP) and column.has_categories:
            name = shlex.quote(column.reference)
            as_feature = "" if column.text else f"--keep {name} if it is a measurement, "
            raise InputError(
                f"{roles.table.source}: column {column.reference!r} looks like groups, not a feature. Use --groups "
                f"{name} to keep each group wholly in the training set or the test set, --labels {name} if they are "
                f"the classes, {as_feature}or else --groups none."
            )


def second_holder(roles: Roles, column: Column, role: str) -> InputError:
    """Return the error for a column that is headed like a role that another column or a file already has."""
    name = shlex.quote(column.reference)
    return InputError(
        f"{roles.table.source}: column {column.reference!r} is headed like {role}, but the {role} come from elsewhere. "
        f"Use --drop {name}, or --keep {name} if it is a feature."
    )


def refuse_words_on_axis(roles: Roles) -> None:
    """Raise for features that are headed by words, where most are headed by numbers, as a spectrum's are."""
    table = roles.table
    places = roles.features()
    if table.only_features or not table.names or len(places) < MIN_EVEN_RUN:
        return
    is_point = _are_axis_points([table.names[place] for place in places])
    worded = [place for place, on_axis in zip(places, is_point, strict=True) if not on_axis and place not in roles.kept]
    if worded and most(is_point):
        references = [table.reference(place) for place in worded]
        listed = shlex.quote(",".join(references))
        headings = abbreviated_list(list(map(repr, references)))
        raise InputError(
            f"{table.source}: most features are named by numbers, so {headings} may be "
            f"something else. Use --drop {listed}, or --keep {listed} for features."
        )


def _are_axis_points(headings: list[str]) -> list[bool]:
    """Tell for each heading whether it is a number, such as 400 nm, or one behind the prefix of a series, as X400 is.

    A series runs in even steps. One that starts at 0 or 1, as x1, x2, … does, only counts the features.
    """
    middle = re.fullmatch(r"(\D*)\d.*", headings[len(headings) // 2])
    prefix = middle[1] if middle else ""
    points = [AXIS_POINT.fullmatch(name.removeprefix(prefix)) for name in headings]
    numbers = np.array([float(point["whole"]) for point in points if point])
    if not (even(numbers) and numbers.min() > 1):
        points = [AXIS_POINT.fullmatch(name) for name in headings]
    return list(map(bool, points))


def refuse_unnamed_labels(roles: Roles, rival: Column | None) -> None:
    """Raise for numbers that look like classes: under a name such as y, or in the first or last columns.

    `rival` is the column of text that would be the labels otherwise.
    """
    table = roles.table
    if table.only_features or table.shape or is_sparse(table.values):
        return
    text = {column.place for column in roles.open_inside() if column.text}
    places = [place for place in roles.features() if place not in text]
    if len(places) < 2:
        return
    rows = table.values[spread(len(table))][:, places]
    headings = [key(table.heading(place)) for place in places]
    has_words = any(heading and not heading.isdigit() for heading in headings)
    suspects = []
    for column in roles.named(POSSIBLE_LABEL):
        is_coordinate = key(column.name) == "y" and "x" in headings
        if column.place in places and not is_coordinate and are_class_numbers(rows[:, places.index(column.place)]):
            suspects.append([places.index(column.place)])
    if not (rival and has_words):
        suspects += _one_hot_edges(rows)
        suspects += [[edge] for edge in (len(places) - 1, 0) if _unlike_the_rest(rows, edge, has_words)]
    for suspect in suspects:
        if not any(places[i] in roles.kept for i in suspect):
            raise _labels_question(roles, [places[i] for i in suspect], rival)


def _labels_question(roles: Roles, places: list[int], rival: Column | None) -> InputError:
    table = roles.table
    name = table.reference(places[0])
    if len(places) == 1:
        finding = f"column {name!r} looks"
    else:
        name += f"-{table.reference(places[-1])}"
        finding = f"columns {name!r} look"
    otherwise = shlex.quote(rival.reference) if rival else "none"
    return InputError(
        f"{table.source}: {finding} like labels, not like a feature. Use --labels {shlex.quote(name)}, or else "
        f"--labels {otherwise}."
    )


def _unlike_the_rest(rows: Array, column: int, has_names: bool) -> bool:
    """Tell whether the column has class numbers among fractions, or balanced ones among counts of other ranges.

    A name speaks for a measurement, so a named column must be the only one of whole numbers.
    """
    values = rows[:, column]
    if not are_class_numbers(values):
        return False
    other_columns = np.delete(rows, column, axis=1)
    low = np.fmin.reduce(other_columns)
    high = np.fmax.reduce(other_columns)
    varies = low < high
    is_whole = whole(other_columns)[varies]
    if not varies.any() or (has_names and is_whole.any()):
        return False
    if nearly_all(~is_whole):
        return True
    has_other_range = (low != np.nanmin(values)) | (high != np.nanmax(values))
    return is_balanced(values) and nearly_all(has_other_range[varies])


def _one_hot_edges(rows: Array) -> list[list[int]]:
    """Return the last and the first columns, if each sample has a 1 in exactly one of them."""
    count, width = rows.shape
    if count < MIN_ORDERED_RUN:
        return []
    edges = []
    max_classes = min(width - 1, count // 2)
    for order in (range(width)[::-1], range(width)):
        marks = np.zeros(count)
        for length, column in enumerate(order[:max_classes], 1):
            if set(np.unique(rows[:, column]).tolist()) != {0, 1}:
                break
            marks += rows[:, column]
            if (marks == 1).all():
                edges.append(sorted(order[:length]))
                break
    return edges
