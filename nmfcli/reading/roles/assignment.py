"""Runs the roles stage. What the user types comes first, then what the format states, and then the guesses."""

import re
from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.text import abbreviated_list
from nmfcli.data.labels import categories
from nmfcli.reading.columns import Column
from nmfcli.reading.lists import Listing
from nmfcli.reading.patterns import nearly_all
from nmfcli.reading.roles import guesses, questions
from nmfcli.reading.roles.by_name import from_listing, from_pattern
from nmfcli.reading.roles.roles import Roles
from nmfcli.reading.roles.sequences import Timing, timing_of
from nmfcli.reading.words import GROUP, LABEL, LIKELY_LABEL, TRAIN, is_named, side_of

ROLES = ("labels", "groups")
NUMBERED_PART = re.compile(r"(?:.*/)?([^/]*\d[^/]*)[_-][A-Za-z]*\d+(\.\w+)?")  # P12_slice3.png


@dataclass(frozen=True)
class Assignment:
    """What a table's columns mean, other than its features."""

    sample_names: list[str]
    by_role: dict[str, Column | None]  # the labels and the groups
    sides: Array | None  # each sample's, in data that comes divided
    timing: Timing | None
    unused: list[Column]  # those with repeats, one of which may hold the groups


def assign(roles: Roles, listings: dict[str, Listing], with_sequences: bool) -> Assignment:
    """Give every column its role, so that `roles.features()` are the features."""
    by_role: dict[str, Column | None] = dict.fromkeys(ROLES)
    for role in ROLES:
        if role not in listings:
            by_role[role] = roles.typed(role)
    timing = timing_of(roles) if with_sequences else None
    namings = guesses.sample_names(roles)
    names = [column.texts for column in namings]
    sample_names = names[0] if names else []
    division = roles.stated("split") or guesses.division(roles)
    optional = np.zeros(len(roles.table), bool)  # for each sample, whether it may lack a label or a group
    if division:
        optional = _sides(division) != TRAIN
    if names:
        _add_prefixes(roles, sample_names)
    for role, listing in listings.items():
        by_role[role], other_columns = from_listing(listing, names, optional, roles.options)
        roles.beside = other_columns | roles.beside
        roles.notes.append(f"{role} from {listing.path.name}")
    for role in ROLES:
        by_role[role] = by_role[role] or _untyped(roles, role, sample_names, optional)
    if listings and not division:
        division = guesses.division(roles)  # a label file may have brought one
    if not roles.options.groups and not by_role["groups"]:
        questions.refuse_unnamed_groups(roles)
    guesses.leave_out_the_rest(roles, by_role)
    questions.refuse_words_on_axis(roles)
    _note_namesakes(roles)
    without_role = [*namings, *roles.dropped, *roles.unused_beside()]
    sides = _sides(division) if division else None
    unused = [column for column in without_role if column.has_categories]
    return Assignment(sample_names, by_role, sides, timing, unused)


def _untyped(roles: Roles, role: str, names: list[str], optional: Array) -> Column | None:
    """Return the labels or groups, where no option has named a file or one of the table's own columns."""
    typed = getattr(roles.options, role)
    if typed == "none":
        return None
    if not typed:
        stated = roles.stated(role)
        if role == "labels" and not stated:
            return guesses.labels(roles)
        return stated
    brought = roles.typed(role)  # by a label file, or as the names' prefix
    if brought:
        return brought
    if "(" in typed:
        return from_pattern(typed, names, role, optional)
    raise roles.unknown(role)


def _sides(division: Column) -> Array:
    """Return each sample's side: TRAIN, VALIDATION, TEST, or "" for none."""
    codes, names = categories(division.values)
    sides = [side_of(name)[0] for name in names]
    return np.array([*sides, ""])[codes]


def _add_prefixes(roles: Roles, names: list[str]) -> None:
    """Offer the part of the names that may name a subject, such as the P12 of P12_slice3.png, as a column."""
    prefixes: list[str] = []
    for name in names:
        match = NUMBERED_PART.fullmatch(name)
        if not match and not prefixes:
            return
        prefix = match[1] if match else ""
        prefixes.append(prefix)
    if nearly_all(list(map(bool, prefixes))):
        roles.beside.setdefault("prefix", np.array(prefixes, object))


def _note_namesakes(roles: Roles) -> None:
    """Note the columns that stay features although they are named as labels or groups."""
    table = roles.table
    places = [place for place in roles.candidates.namesakes if place not in roles.taken and place not in roles.kept]
    names = [table.names[place] for place in places if is_named(table.names[place], LABEL, LIKELY_LABEL, GROUP)]
    if names:
        roles.notes.append(f"features like their neighbours, despite their names: {abbreviated_list(names)}")
