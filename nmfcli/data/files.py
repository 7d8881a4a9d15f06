"""A user's own file or folder as a data set: read it, orient it, give its columns their roles, and check it."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.params import pair
from nmfcli.core.text import counted
from nmfcli.data import checks
from nmfcli.data.containers import is_container, members
from nmfcli.data.dataset import GIVEN, HIDDEN, Dataset, Layout, categories, dataset, spelt
from nmfcli.data.labels import classes_of, from_listing, from_pattern
from nmfcli.data.orientation import oriented
from nmfcli.data.readers import folders, images, media, registry
from nmfcli.data.readers.lists import Listing, located, read_list
from nmfcli.data.roles import Column, Roles
from nmfcli.data.sequences import gathered, time_columns
from nmfcli.data.table import Table, joined
from nmfcli.data.values import features
from nmfcli.data.vocabulary import TEST, TRAIN, VALIDATION, side_of
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import Trait

ROLES = {"labels": "class_names", "groups": "group_names"}
NUMBERED_PART = re.compile(r"(?:.*/)?([^/]*\d[^/]*)[_-][A-Za-z]*\d+(\.\w+)?")


def listings_of(options: ReadOptions) -> dict[str, Listing]:
    files = {role: located(getattr(options, role)) for role in ROLES}
    return {role: read_list(*file, role, options) for role, file in files.items() if file}


def other_inputs(table: Table, options: ReadOptions) -> tuple[str, ...]:
    """The files that are read besides the one that was named as the data."""
    lists = filter(None, map(located, options.values(Trait.PATH).values()))
    return tuple(os.path.abspath(path) for path in (*map(Path, table.files), *(path for path, _ in lists)))


def read_table(path: Path, options: ReadOptions, labels: Listing | None, like: Layout | None = None) -> Table:
    """With a sample in each row. With `like`, they are new samples for a model of that layout."""
    if not path.exists():
        raise InputError(f"no such file or folder: {path}")
    with members(path) as found:
        if (table := media.read(path, found, options, like)) is not None:
            registry.require_applicable(options, ("pages", "white"), f"the images or videos in {path}")
            if options.samples not in (None, "files", "folders"):
                raise InputError(f"--samples {options.samples} is for matrices; for {path}, use files or folders")
            return replace(table, reading=table.reading | {"drop": None, "keep": None})
        if options.samples in ("files", "folders"):
            raise InputError(f"--samples {options.samples} is for images; for {path}, use rows or columns")
        parts = (
            folders.read(path, found, options, like) if is_container(path) else registry.read_file(path, options, like)
        )
    return joined([oriented(part, options, None if parts[1:] else labels, like) for part in parts], str(path))


def read_path(path: Path, options: ReadOptions) -> Dataset:
    listings = listings_of(options)
    table = read_table(path, options, listings.get("labels"))
    data = interpret(table, options, listings)
    if options.size and data.layout.features:
        data = images.resized(data, options.image_size())
    return replace(data, inputs=(os.path.abspath(path), *data.inputs))


def adjusted(data: Dataset, options: ReadOptions) -> Dataset:
    """A prepared set under options that choose other labels, groups, names or features."""
    texts = {name: np.array([*values, ""], object)[codes] for name, (codes, values) in data.columns.items()}
    stated = {"names": "sample"} if data.sample_names else {}
    texts |= {"sample": np.array(data.sample_names, object)} if data.sample_names else {}
    if data.labels is not None and not options.labels and (options.unlabelled or options.case):
        texts["label"], stated["labels"] = np.array([*data.class_names, ""], object)[data.labels], "label"
    if (options.drop or options.keep) and data.kind != "matrices":
        raise InputError(f"{data.name} is already prepared; give --drop and --keep to nmf prepare")
    table = Table(data.name, data.samples, data.layout.feature_names, {}, texts, stated, only_features=True)
    table = replace(table, shape=data.layout.shape)
    relabelled = bool(options.labels or "labels" in stated)
    own = interpret(
        table, options if relabelled else replace(options, labels="none"), listings_of(options), check=False
    )
    roles = [role for role, changed in zip(ROLES, (relabelled, options.groups), strict=True) if changed]
    places = own.layout.reading["features"] or range(data.layout.features)
    before = data.layout.reading.get("features") or range(data.layout.features)
    placed = {"width": data.layout.reading.get("width", data.layout.features), "features": [before[i] for i in places]}
    layout = replace(
        data.layout, features=own.layout.features, feature_names=own.layout.feature_names, shape=own.layout.shape
    )
    data = replace(
        data,
        **{field: getattr(own, field) for role in roles for field in (role, ROLES[role])},
        samples=own.samples,
        layout=layout
        if own.layout.features == data.layout.features
        else replace(layout, reading=data.layout.reading | placed),
        sample_names=own.sample_names,
        columns=data.columns | own.columns,
        kept=(*own.kept, *(new for new, old in enumerate(places) if old in data.kept)),
        independent=own.independent or data.independent,
        duplicates_apart=own.duplicates_apart if options.duplicates else data.duplicates_apart,
        inputs=(*data.inputs, *own.inputs),
        notes=tuple(dict.fromkeys((*(note for note in data.notes if note.split()[0] not in roles), *own.notes))),
    )
    if relabelled:
        checks.require_real_features(data)
    return data


def interpret(table: Table, options: ReadOptions, listings: dict[str, Listing], check: bool = True) -> Dataset:
    """The data set that an oriented table holds."""
    listed = listed_names(options)
    if listed and (fitting := listed.fitting(table.width)):
        table, listed = replace(table, names=tuple(fitting.values), only_features=not table.lines), None
    roles = Roles(table, options)
    typed = {role: None if role in listings else roles.typed(role) for role in ROLES}
    timing, called = time_columns(roles) if check and not table.clips else ({}, {})
    namings = roles.names()
    division = roles.stated("split") or roles.division()
    optional = np.zeros(len(table), bool) if division is None else _sides(division) != TRAIN
    values = {role: column.values for role, column in typed.items() if column}
    remembered: dict[str, Any] = {"time_columns": called} if timing else {}
    texts = [column.values.tolist() if column.text else spelt(column.values) for column in namings]
    if texts and "prefix" not in roles.beside and (prefixes := _prefixes(texts[0])) is not None:
        roles.beside["prefix"] = prefixes
    for role, listing in listings.items():
        values[role], others = from_listing(listing, texts, optional, options)
        roles.beside |= {name: own for name, own in others.items() if name not in roles.beside}
        roles.notes.append(f"{role} from {listing.path.name}")
    for role in (role for role in ROLES if role not in values and getattr(options, role) != "none"):
        if pattern := getattr(options, role):
            if column := roles.typed(role):  # one that a label file has brought
                values[role] = column.values
            elif "(" in pattern:
                values[role] = from_pattern(pattern, texts[0] if texts else (), role, optional)
            else:
                raise roles.unknown(role)
        elif column := roles.stated(role) or (roles.labels() if role == "labels" else None):
            values[role], typed[role] = column.values, column
    remembered |= {"label_column": labels.reference} if (labels := typed["labels"]) else {}
    division = division or roles.division()
    if not options.groups and "groups" not in values:
        roles.refuse_unnamed_groups()
    roles.leave_out_the_rest()
    places = roles.left()
    unused = [*namings, *roles.dropped, *(column for column in roles.open() if column.place is None)]
    samples, notes = features(table, places, roles.kept, options.missing)
    data = dataset(
        table.source,
        samples,
        replace(layout := _layout(table, places, options, listed), reading=layout.reading | remembered),
        sample_names=tuple(texts[0]) if texts else (),
        clips=table.clips,
        columns={
            c.reference: categories(c.values) for c in unused if (c.text or c.whole) and 1 < c.distinct < len(c.filled)
        }
        | timing,
        kept=tuple(np.flatnonzero(np.isin(places, roles.kept)).tolist()),
        independent=options.groups == "none",
        duplicates_apart=options.duplicates == "apart",
        inputs=other_inputs(table, options),
        notes=(*roles.notes, *notes),
    )
    data = annotated(data, values, None if division is None else _sides(division), options)
    if check:
        checks.require_real_features(data, lambda column: table.reference(places[column]))
    return gathered(data) if timing else data


def _prefixes(names: list[str]) -> Array | None:
    """Of names such as P12_slice3.png, the part that may name a subject."""
    if not all(map(NUMBERED_PART.fullmatch, names[:100])):
        return None
    return np.array([found[1] if (found := NUMBERED_PART.fullmatch(name)) else "" for name in names], object)


def _sides(division: Column) -> Array:
    codes, names = categories(division.values)
    return np.array([*(side_of(name)[0] for name in names), ""])[codes]


def listed_names(options: ReadOptions) -> Listing | None:
    if not options.feature_names:
        return None
    if not (file := located(options.feature_names)):
        raise InputError(f"--feature-names: no such file: {options.feature_names}")
    return read_list(*file, "names", options)


def _layout(table: Table, places: list[int], options: ReadOptions, listed: Listing | None) -> Layout:
    count, names = len(places), tuple(table.names[place] for place in places) if table.names else ()
    if listed:
        if not (fitting := listed.fitting(count)):
            raise InputError(f"{listed.path} has {len(listed.values):,} names for {count:,} features; check --samples")
        names = tuple(fitting.values)
    reading: dict[str, Any] = {name: value for name, value in table.reading.items() if name not in ("drop", "keep")}
    reading |= {name: value for name, value in options.values(Trait.REMEMBERED).items() if value}
    reading |= {"width": table.width, "features": places if count < table.width else None}
    return shaped(Layout(count, table.shape, table.matlab, names, reading), table, options)


def shaped(layout: Layout, table: Table, options: ReadOptions) -> Layout:
    """With the image shape that is typed or, in a .mat file, that a square number of features suggests."""
    dense, side = not is_sparse(table.values), math.isqrt(layout.features)
    if not layout.features or options.shape == "none":
        return replace(layout, shape=None)
    if options.shape:
        shape = pair(options.shape, "shape")
        if shape[0] * shape[1] != layout.features or not dense:
            raise InputError(
                f"--shape {options.shape} needs dense samples of {shape[0] * shape[1]:,} values, "
                f"but {table.source} has {layout.features:,}"
            )
        return replace(layout, shape=shape)
    if table.shape and math.prod(table.shape) != layout.features:
        return replace(layout, shape=None)
    return (
        replace(layout, shape=(side, side)) if table.matlab and dense and side**2 == layout.features >= 64 else layout
    )


def annotated(data: Dataset, values: dict[str, Array], sides: Array | None, options: ReadOptions) -> Dataset:
    """With labels, groups and the split `given`. Test samples that have no label are left out, so no fit sees them."""
    notes = list(data.notes)
    if sides is not None and "labels" in values:
        labels = classes_of(values["labels"], "labels", options)[0]
        unusable = (labels == HIDDEN) & (sides != TRAIN)
        for side in (VALIDATION, TEST):  # one label that training lacks, such as -1, stands for none
            tested = set(labels[sides == side])
            unusable |= (sides == side) & (len(tested) == 1 and not tested & set(labels[sides == TRAIN]))
        if unusable.any() and (labels != HIDDEN).any():
            rows = np.flatnonzero(~unusable)
            data, sides, values = data.take(rows), sides[rows], {role: own[rows] for role, own in values.items()}
            notes.append(
                f"left out {counted(unusable.sum(), 'sample')} outside training with no usable label; use nmf predict"
            )
    for role, own in values.items():
        codes, names, more = classes_of(own, role, options)
        if role == "groups" and (codes == HIDDEN).any():
            first = int(np.argmax(codes == HIDDEN))
            raise InputError(
                f"no group for {counted((codes == HIDDEN).sum(), 'sample')}, the first being sample "
                f"{data.sample_names[first] if data.sample_names else first + 1}; give each one, or use --groups none"
            )
        fields: dict[str, Any] = {role: codes, ROLES[role]: names} if names else {}
        data, notes = replace(data, **fields), notes + more
    if sides is not None:
        test = TEST if (sides == TEST).any() else VALIDATION
        given = np.flatnonzero(np.isin(sides, (TRAIN, VALIDATION)) & (sides != test)), np.flatnonzero(sides == test)
        data = replace(data, splits={GIVEN: given} if all(map(len, given)) else {})
        if data.splits and (sides == VALIDATION).any():
            notes.append(f"the validation samples {'train' if test == TEST else 'are the test side'}")
    return replace(data, notes=tuple(notes))
