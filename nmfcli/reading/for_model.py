"""Reads one file or folder of new samples for a saved model, the way that its training samples were read."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.params import parse_pair
from nmfcli.data.dataset import Dataset, Layout, make_dataset
from nmfcli.options.reading import ReadOptions
from nmfcli.reading import load
from nmfcli.reading.checks.values import feature_matrix
from nmfcli.reading.columns import Column
from nmfcli.reading.lists import Listing, read_feature_names
from nmfcli.reading.matching import aligned, places_of
from nmfcli.reading.roles import guesses
from nmfcli.reading.roles.assignment import ROLES
from nmfcli.reading.roles.by_name import from_listing
from nmfcli.reading.roles.labels import annotated
from nmfcli.reading.roles.roles import Roles
from nmfcli.reading.roles.sequences import gathered, timing_of
from nmfcli.reading.table import Table
from nmfcli.reading.words import LABEL


class AbsentFeatures(InputError):
    """A file lacks features that are wanted by name."""


def image_size(like: Layout) -> str | None:
    """Return the --size at which the model's images were read."""
    if like.shape:
        height, width = like.shape
        return f"{height}x{width}"
    return like.reading.get("size")


def read_path(path: Path, like: Layout, options: ReadOptions, labelled: bool) -> Dataset:
    """Return the samples and, if `labelled`, any labels that they have."""
    may_lack_features = options.missing is not None
    options = replace(
        options,
        size=image_size(like),
        missing=options.missing or like.reading.get("missing"),
        encoding=options.encoding or like.reading.get("encoding"),
    )
    labels = load.read_listings(options).get("labels")
    table = _named(load.read_table(path, options, labels, like), like, options)
    shared_names: tuple[str, ...] = ()
    if may_lack_features and like.feature_names and table.names:
        places = feature_places(like.feature_names, table.names, table.source, may_lack=True)
        shared_names = tuple(name for name, place in zip(like.feature_names, places, strict=True) if place is not None)
        like = replace(like, feature_names=shared_names)
    if table.shape and not like.shape and table.width != like.features:
        raise InputError(f"the model was not fitted on images, so it can't take {path}")
    # A matrix holds images at the model's size, or at the size that the model's own matrix had.
    typed_shape = like.reading.get("shape") or "none"
    first_shape = None if typed_shape == "none" else parse_pair(typed_shape, "shape")
    widths = [like.features, math.prod(first_shape)] if first_shape else [like.features]
    data = _samples(table, like, widths, options, labels, labelled)
    data = replace(data, layout=replace(data.layout, feature_names=shared_names))
    if not data.layout.shape and data.layout.features == widths[-1] != like.features:
        data = replace(data, layout=replace(data.layout, shape=first_shape))
    return replace(data, inputs=(os.path.abspath(path), *load.other_inputs(table, options)))


def feature_places(
    wanted: Sequence[str], names: Sequence[str], source: str, may_lack: bool = False
) -> list[int | None]:
    """Return where the wanted features are among `names`. Raise if one is absent, or with `may_lack` if all are."""
    places = places_of(wanted, names)
    absent = [name for name, place in zip(wanted, places, strict=True) if place is None]
    if not absent or (may_lack and len(absent) < len(wanted)):
        return places
    if len(absent) == len(wanted):
        raise InputError(f"the names in {source} differ: it lacks all {len(wanted):,} features, such as {absent[0]!r}")
    raise AbsentFeatures(f"{source} lacks {len(absent)} of the {len(wanted):,} features, such as {absent[0]!r}")


def _named(table: Table, like: Layout, options: ReadOptions) -> Table:
    """Return the table under any --feature-names, and with the model's columns if its format omits those of zeros."""
    listed = read_feature_names(options)
    if listed:
        fitting = listed.fitting(table.width)
        if not fitting:
            raise InputError(f"{listed.path} has {len(listed.values):,} names for {table.width:,} columns")
        table = replace(table, names=tuple(fitting.values))
    if table.absent_is_zero:
        return aligned(table, like.feature_names or [str(number) for number in range(1, like.features + 1)])
    return table


def _samples(
    table: Table, like: Layout, widths: list[int], options: ReadOptions, listing: Listing | None, labelled: bool
) -> Dataset:
    """Return the table's samples with the model's features. `widths` are the numbers of features that it takes."""
    roles = Roles(table, options)
    typed = {role: roles.typed(role) for role in ROLES}
    places = _known_places(roles, like, widths)
    roles.kept += places or []
    timing = None
    if "time_columns" in like.reading:
        timing = timing_of(roles, like.reading["time_columns"])
    names = [column.texts for column in guesses.sample_names(roles)]
    labels = typed["labels"] or _label_column(roles, like, places, labelled and not options.labels)
    if places is None:
        guesses.leave_out_the_rest(roles, {})
        places = roles.features()
    layout = load.shaped(Layout(len(places), table.shape, table.matlab), table, options)
    samples, notes = feature_matrix(table, places, roles.kept, options.missing)
    sample_names = tuple(names[0]) if names else ()
    time_columns = timing.columns if timing else {}
    data = make_dataset(
        table.source,
        samples,
        layout,
        table.clips,
        sample_names=sample_names,
        notes=(*roles.notes, *notes),
        columns=time_columns,
    )
    if not labelled or options.labels == "none":
        labels = None
    elif listing:
        labels, _ = from_listing(listing, names, np.zeros(len(table), bool), options)
    groups = typed["groups"] if timing else None
    data = annotated(data, {"labels": labels, "groups": groups}, None, replace(options, case="keep"))
    return gathered(data) if timing else data


def _known_places(roles: Roles, like: Layout, widths: list[int]) -> list[int] | None:
    """Return the places of the model's features: by name, or else as in its training table. None if neither tells."""
    table = roles.table
    if like.feature_names and table.names:
        places = feature_places(like.feature_names, table.names, table.source)
        return [place for place in places if place is not None]
    if roles.taken:
        return None
    if table.width == like.reading.get("width") and like.reading["features"]:
        return list(like.reading["features"])
    if table.width in widths:
        if table.names or table.text:
            return None
        return roles.features()
    for role in ROLES:  # a model of format 1 holds the numbers of its label and group columns
        if not like.reading.get(role):
            continue
        column = roles.known_as(like.reading[role])
        if column:
            roles.take(column, role)
    return None


def _label_column(roles: Roles, like: Layout, places: list[int] | None, are_labels_wanted: bool) -> Column | None:
    """Return the stated labels, or the column that held the training labels, or one that is named as labels."""
    stated = roles.beside.get(roles.table.stated.get("labels", ""))
    if isinstance(stated, InputError) and not are_labels_wanted:
        return None
    column = roles.stated("labels")
    if column:
        return column
    remembered = like.reading.get("label_column")
    if remembered and (places is not None or roles.table.names):  # a column without a name may be a feature
        column = roles.known_as(remembered)
    if column:
        return roles.take(column, "labels")
    return next(iter(roles.named(LABEL)), None)
