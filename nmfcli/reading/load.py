"""Reads a user's file or folder as a data set: cells, layout, roles and checks, in that order."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.params import parse_pair
from nmfcli.data.dataset import Dataset, Layout, make_dataset
from nmfcli.data.labels import categories
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import Trait
from nmfcli.reading import folders, views
from nmfcli.reading.cells import registry
from nmfcli.reading.checks.features import require_real_features
from nmfcli.reading.checks.values import feature_matrix
from nmfcli.reading.containers import is_container, members
from nmfcli.reading.division import joined
from nmfcli.reading.layout.samples import with_samples_in_rows
from nmfcli.reading.lists import Listing, located, read_feature_names, read_typed
from nmfcli.reading.media import collection, images
from nmfcli.reading.roles.assignment import ROLES, Assignment, assign
from nmfcli.reading.roles.labels import annotated
from nmfcli.reading.roles.roles import Roles
from nmfcli.reading.roles.sequences import gathered
from nmfcli.reading.table import Table

MIN_IMAGE_SIDE = 8  # a .mat file's samples of a smaller square length are not taken as images


def read_path(path: Path, options: ReadOptions) -> Dataset:
    listings = read_listings(options)
    table = read_table(path, options, listings.get("labels"))
    data = interpret(table, options, listings)
    if options.size and data.layout.features:
        data = images.resized(data, options.image_size())
    return replace(data, inputs=(os.path.abspath(path), *data.inputs))


def read_listings(options: ReadOptions) -> dict[str, Listing]:
    """Read the files that --labels and --groups name."""
    listings = {role: read_typed(getattr(options, role), role, options) for role in ROLES}
    return {role: listing for role, listing in listings.items() if listing}


def read_table(path: Path, options: ReadOptions, labels: Listing | None, like: Layout | None = None) -> Table:
    """Run the first two stages, and return a table with a sample in each row.

    With `like`, they are new samples for a model of that layout.
    """
    if not path.exists():
        raise InputError(f"no such file or folder: {path}")
    wants_images = options.samples in ("files", "folders")
    with members(path) as files:
        media = collection.read(path, files, options, like)
        if media is not None:
            registry.require_applicable(options, ("pages", "white"), f"the images or videos in {path}")
            if options.samples and not wants_images:
                raise InputError(f"--samples {options.samples} is for matrices; for {path}, use files or folders")
            return media
        if wants_images:
            raise InputError(f"--samples {options.samples} is for images; for {path}, use rows or columns")
        if is_container(path):
            return joined(folders.read(path, files, options, labels, like), str(path))
    names = views.view_names(path, options, like)
    if names:
        tables = {name: _read_file(path, replace(options, variable=name), labels, None) for name in names}
        return views.side_by_side(tables)
    return _read_file(path, options, labels, like)


def _read_file(path: Path, options: ReadOptions, labels: Listing | None, like: Layout | None) -> Table:
    parts = registry.read_file(path, options, like)
    if len(parts) > 1:
        labels = None  # they are those of all the parts, so their number says nothing of one
    return joined([with_samples_in_rows(part, options, labels, like) for part in parts], str(path))


def interpret(table: Table, options: ReadOptions, listings: dict[str, Listing], prepared: bool = False) -> Dataset:
    """Run the last two stages on a table with its samples in rows.

    A `prepared` set's table is not searched for sequences, and its features are not checked again.
    """
    feature_names = read_feature_names(options)
    all_names = feature_names.fitting(table.width) if feature_names else None
    if all_names:
        table = replace(table, names=tuple(all_names.values), only_features=not table.lines)
        feature_names = None
    roles = Roles(table, options)
    assignment = assign(roles, listings, with_sequences=not prepared and not table.clips)
    places = roles.features()
    samples, notes = feature_matrix(table, places, roles.kept, options.missing)
    layout = Layout(
        len(places),
        table.shape,
        table.matlab,
        feature_names=_feature_names(table, places, feature_names),
        views=Layout(table.width, views=table.views).views_among(places),
        reading=_remembered(table, places, assignment, options),
    )
    columns = {column.reference: categories(column.values) for column in assignment.unused}
    if assignment.timing:
        columns |= assignment.timing.columns
    scene = None
    if table.scene is not None and table.scene.size == len(table):
        scene = table.scene
    data = make_dataset(
        table.source,
        samples,
        shaped(layout, table, options),
        sample_names=tuple(assignment.sample_names),
        clips=table.clips,
        scene=scene,
        columns=columns,
        kept=tuple(np.flatnonzero(np.isin(places, roles.kept)).tolist()),
        independent=options.groups == "none",
        duplicates_apart=options.duplicates == "apart",
        inputs=other_inputs(table, options),
        notes=(*roles.notes, *notes),
    )
    data = annotated(data, assignment.by_role, assignment.sides, options)
    if not prepared:
        require_real_features(data, lambda feature: table.reference(places[feature]))
    return gathered(data) if assignment.timing else data


def other_inputs(table: Table, options: ReadOptions) -> tuple[str, ...]:
    """Return the files that are read besides the one that was named as the data."""
    lists = [located(typed) for typed in options.values(Trait.PATH).values()]
    paths = [*table.files, *(str(file[0]) for file in lists if file)]
    return tuple(dict.fromkeys(os.path.abspath(path) for path in paths))


def _feature_names(table: Table, places: list[int], listed: Listing | None) -> tuple[str, ...]:
    """Return the features' names: those that --feature-names lists, or else the table's."""
    if not listed and not table.names:
        return ()
    if not listed:
        return tuple(table.names[place] for place in places)
    fitting = listed.fitting(len(places))
    if not fitting:
        raise InputError(
            f"{listed.path} has {len(listed.values):,} names for {len(places):,} features; check --samples"
        )
    return tuple(fitting.values)


def _remembered(table: Table, places: list[int], assignment: Assignment, options: ReadOptions) -> dict[str, Any]:
    """Return what a model needs to read new samples alike."""
    remembered = table.reading | {name: value for name, value in options.values(Trait.REMEMBERED).items() if value}
    remembered["width"] = table.width
    remembered["features"] = places if len(places) < table.width else None
    if assignment.timing:
        remembered["time_columns"] = assignment.timing.references
    labels = assignment.by_role["labels"]
    if labels and labels.reference:
        remembered["label_column"] = labels.reference
    return remembered


def shaped(layout: Layout, table: Table, options: ReadOptions) -> Layout:
    """Return the layout with the image shape that is typed, or that a square length in a .mat file suggests."""
    if not layout.features or options.shape == "none":
        return replace(layout, shape=None)
    if options.shape:
        shape = parse_pair(options.shape, "shape")
        if math.prod(shape) != layout.features or is_sparse(table.values):
            raise InputError(
                f"--shape {options.shape} needs dense samples of {math.prod(shape):,} values, "
                f"but {table.source} has {layout.features:,}"
            )
        return replace(layout, shape=shape)
    if table.shape and math.prod(table.shape) != layout.features:
        return replace(layout, shape=None)
    side_length = math.isqrt(layout.features)
    is_square = side_length**2 == layout.features and side_length >= MIN_IMAGE_SIDE
    if is_square and table.matlab and not table.views and not is_sparse(table.values):
        return replace(layout, shape=(side_length, side_length))
    return layout
