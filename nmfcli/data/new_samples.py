"""New samples for a saved model, read the way that its own were."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import dense
from nmfcli.core.errors import InputError
from nmfcli.core.progress import log
from nmfcli.data import files, sources
from nmfcli.data.dataset import Dataset, Layout, Sequences, Videos, categories, dataset, spelt
from nmfcli.data.known import KNOWN
from nmfcli.data.labels import from_listing
from nmfcli.data.readers import images
from nmfcli.data.roles import Column, Roles
from nmfcli.data.sequences import gathered, time_columns
from nmfcli.data.table import Table, aligned, places_of, stacked
from nmfcli.data.values import features
from nmfcli.data.vocabulary import LABEL
from nmfcli.options.reading import ReadOptions


def read_new(texts: Sequence[str], like: Layout, options: ReadOptions, labelled: bool = False) -> Dataset:
    """The samples of all these names and paths, in order, each with a name, and if `labelled` with any labels."""
    if options.negatives == "shift" and "shift" not in (*like.reading, like.reading.get("negatives")):
        raise InputError("a shift is fitted with its model, so give --negatives shift to nmf fit, or use clip here")
    parts = [_read(text, like, options, labelled) for text in texts]
    names: list[str] = []
    labels: list[str] = []
    for text, part in zip(texts, parts, strict=True):
        if isinstance(part, Sequences) != ("time_columns" in like.reading):
            raise InputError(f"only one of {text} and the model's own data holds sequences; see --sequences")
        own = part.sample_names or [str(i) for i in range(1, len(part) + 1)]
        lone_file = list(own) == [Path(text).name]
        names += [text] if lone_file else [f"{text}:{name}" for name in own] if len(texts) > 1 else own
        labels += [""] * len(part) if part.labels is None else np.array([*part.class_names, ""])[part.labels].tolist()
    rows = [
        _conformed(part.rows, like, text, options.negatives == "clip") for text, part in zip(texts, parts, strict=True)
    ]
    data = dataset(
        texts[0] if len(texts) == 1 else f"{len(texts)} inputs",
        stacked([part.samples for part in rows]) if rows[1:] else rows[0].samples,
        like,
        clips=tuple(clip for part in parts if isinstance(part, Videos) for clip in part.clips),
    )
    if lengths := [part.lengths for part in parts if isinstance(part, Sequences)]:
        data = Sequences(data.name, np.zeros((len(names), 0)), Layout(0), steps=data, lengths=np.concatenate(lengths))
    codes, classes = categories(labels) if labelled and any(labels) else (None, ())
    data = replace(
        data,
        labels=codes,
        class_names=classes,
        sample_names=tuple(names),
        inputs=tuple(path for part in parts for path in part.inputs),
        notes=tuple(dict.fromkeys(note for part in (*parts, *rows) for note in part.notes)),
    )
    log.info("%s", data.describe())
    return data


def _read(text: str, like: Layout, options: ReadOptions, labelled: bool) -> Dataset:
    size = "{}x{}".format(*like.shape) if like.shape else like.reading.get("size")
    path = Path(text).expanduser()
    if sources.is_name(text) or not path.exists():
        return sources.find(text, replace(options, size=size if text in KNOWN and like.shape else options.size))
    missing, encoding = (getattr(options, name) or like.reading.get(name) for name in ("missing", "encoding"))
    options = replace(options, size=size, missing=missing, encoding=encoding)
    table = files.read_table(path, options, files.listings_of(options).get("labels"), like)
    if table.shape and not like.shape and table.width != like.features:
        raise InputError(f"the model was not fitted on images, so it can't take {text}")
    # A matrix holds images at the model's size, or at the size that the model's own matrix had.
    before = (
        None
        if like.reading.get("shape") == "none"
        else ReadOptions(size=like.reading.get("shape")).image_size("native")
    )
    widths = [like.features, *([before[0] * before[1]] if before else [])]
    data = _samples(table, like, widths, options, labelled)
    if before and not data.layout.shape and data.layout.features == widths[-1] != like.features:
        data = _shaped(data, before)
    return replace(data, inputs=(os.path.abspath(path), *files.other_inputs(table, options)))


def _named(table: Table, like: Layout, options: ReadOptions) -> Table:
    if listed := files.listed_names(options):
        if not (fitting := listed.fitting(table.width)):
            raise InputError(f"{listed.path} has {len(listed.values):,} names for {table.width:,} columns")
        table = replace(table, names=tuple(fitting.values))
    if table.absent_is_zero:
        wanted = like.feature_names or tuple(str(i + 1) for i in range(like.features))
        return aligned(table, places_of(wanted, table.names), wanted)
    return table


def _places(wanted: Sequence[str], names: Sequence[str], source: str) -> list[int]:
    places = places_of(wanted, names)
    if absent := [name for name, place in zip(wanted, places, strict=True) if place is None]:
        raise InputError(f"{source} lacks {len(absent)} of the model's features, such as {absent[0]!r}")
    return [place for place in places if place is not None]


def _samples(table: Table, like: Layout, widths: list[int], options: ReadOptions, labelled: bool) -> Dataset:
    """The model's features: by name, or else where its own table had them, or else all that can be features."""
    roles = Roles(table := _named(table, like, options), options)
    places = None
    if like.feature_names and table.names:
        places = _places(like.feature_names, table.names, table.source)
        roles.kept += places
    typed = {role: roles.typed(role) for role in files.ROLES}
    if places is None and not roles.taken:
        if table.width == like.reading.get("width") and like.reading["features"]:
            places = list(like.reading["features"])
        elif table.width in widths and not table.names and not table.text:
            places = roles.left()
        elif table.width not in widths:  # a model of format 1 holds the numbers of its label and group columns
            roles = Roles(table, replace(options, labels=like.reading.get("labels"), groups=like.reading.get("groups")))
            for role in files.ROLES:
                roles.typed(role)
        roles.kept += places or []
    timing = time_columns(roles, like.reading["time_columns"])[0] if "time_columns" in like.reading else {}
    names, stated = roles.names(), roles.stated("labels")
    labels = typed["labels"] or stated or _label_column(roles, like, places)
    if places is None:
        roles.leave_out_the_rest()
        places = roles.left()
    layout = files.shaped(Layout(len(places), table.shape, table.matlab), table, options)
    sample_names = tuple(spelt(names[0].values)) if names else ()
    samples, notes = features(table, places, roles.kept, options.missing)
    data = dataset(
        table.source,
        samples,
        layout,
        table.clips,
        sample_names=sample_names,
        notes=(*roles.notes, *notes),
        columns=timing,
    )
    values = {"labels": labels.values} if labels and labelled and options.labels != "none" else {}
    if labelled and (listing := files.listings_of(options).get("labels")):
        texts = [spelt(column.values) for column in names]
        values["labels"] = from_listing(listing, texts, np.zeros(len(table), bool), options)[0]
    values |= {"groups": typed["groups"].values} if typed["groups"] and timing else {}
    data = files.annotated(data, values, None, replace(options, case="keep"))
    return gathered(data) if timing else data


def _label_column(roles: Roles, like: Layout, places: list[int] | None) -> Column | None:
    """The one that held the model's own labels, or one named so. A column without a name may be a feature."""
    remembered = like.reading.get("label_column")
    if remembered and (places is not None or roles.table.names) and (column := roles.known_as(remembered)):
        return roles.take(column, "labels")
    return next(iter(roles.named(LABEL)), None)


def _shaped(data: Dataset, shape: tuple[int, int]) -> Dataset:
    return replace(data, layout=replace(data.layout, shape=shape))


def _conformed(data: Dataset, like: Layout, text: str, clip: bool) -> Dataset:
    if bool(data.layout.features) != bool(like.features):
        raise InputError(f"the model takes {'samples' if like.features else 'videos'}, and {text} is none")
    if like.feature_names and data.layout.feature_names not in ((), like.feature_names):
        columns = _places(like.feature_names, data.layout.feature_names, text)
        data = replace(data, samples=data.samples[:, columns], layout=replace(data.layout, features=len(columns)))
    if like.shape and data.layout.shape:
        guessed = data.layout.by_columns and data.layout.features == like.features  # MATLAB keeps no shape
        data = images.resized(_shaped(data, like.shape) if guessed else data, like.shape)
    if data.layout.features != like.features:
        raise InputError(
            f"the model takes {like.features:,} features, but {text} has {data.layout.features:,}; "
            "check --samples, and leave out other columns with --drop"
        )
    if like.shape and (data.layout.shape or data.layout.by_columns) and data.layout.by_columns != like.by_columns:
        samples = np.empty_like(dense(data.samples))
        samples[:, like.pixels] = dense(data.samples)[:, replace(data.layout, shape=like.shape).pixels]
        data = replace(data, samples=samples)
    if "shift" in like.reading:  # format 1 added it to the data set itself
        data = sources.shifted(data, like.reading["shift"] - data.layout.reading.get("shift", 0))
    return sources.shifted(data, 0) if clip or like.reading.get("negatives") == "clip" else data
