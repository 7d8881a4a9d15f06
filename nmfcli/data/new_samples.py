"""Reads new samples for a saved model from names and paths, and gives them the model's form.

Throughout, `like` is the layout of the data that the model was fitted on.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import dense
from nmfcli.core.errors import InputError
from nmfcli.core.progress import log
from nmfcli.data import companion_files, sources, unknown_values
from nmfcli.data.dataset import Clip, Dataset, Layout, Sequences, Videos, make_dataset
from nmfcli.data.finishing import without_negatives
from nmfcli.data.known import KNOWN
from nmfcli.data.labels import categories
from nmfcli.options.reading import ReadOptions
from nmfcli.reading import for_model
from nmfcli.reading.division import stacked
from nmfcli.reading.media import images


def read_new(texts: Sequence[str], like: Layout, options: ReadOptions, labelled: bool = False) -> Dataset:
    """Return the samples of all these names and paths, in order and each with a name.

    With `labelled`, they keep any labels that they have.
    """
    model_shifts = "shift" in like.reading or like.reading.get("negatives") == "shift"
    if options.negatives == "shift" and not model_shifts:
        raise InputError("a shift is fitted with its model, so give --negatives shift to nmf fit, or use clip here")
    if options.uncertainty and len(texts) > 1:
        raise InputError("--uncertainty must match a single file of samples, so give only one")
    try:
        return _read_all(texts, like, options, labelled)
    except for_model.AbsentFeatures as error:
        if options.missing or options.uncertainty:
            raise
        raise InputError(
            f"{error}. Use --missing ignore for codes from the features that it shares with the model, or "
            "--missing zero if the others are 0"
        ) from error


def in_form_of(like: Layout, data: Dataset) -> Dataset:
    """Return samples that are already in memory, as `read_new` would give them."""
    return replace(_conformed(data, like, data.name, ReadOptions()), layout=like)


def _read_all(texts: Sequence[str], like: Layout, options: ReadOptions, labelled: bool) -> Dataset:
    parts = [_read(text, like, options, labelled) for text in texts]
    model_takes_sequences = "time_columns" in like.reading
    sample_names: list[str] = []
    label_names: list[str] = []
    tables = []  # each part's samples, or the steps of its sequences, in the model's form
    for text, part in zip(texts, parts, strict=True):
        if isinstance(part, Sequences) != model_takes_sequences:
            raise InputError(f"only one of {text} and the model's training data holds sequences; see --sequences")
        sample_names += _sample_names(part, text, among_others=len(texts) > 1)
        label_names += _label_names(part)
        tables.append(_conformed(part.rows, like, text, options))

    name = texts[0] if len(texts) == 1 else f"{len(texts)} inputs"
    data = replace(_joined(name, parts, tables, like), sample_names=tuple(sample_names))
    if labelled and any(label_names):
        labels, class_names = categories(label_names)
        data = replace(data, labels=labels, class_names=class_names)
    log.info("%s", data.describe())
    return data


def _joined(name: str, parts: list[Dataset], tables: list[Dataset], like: Layout) -> Dataset:
    """Return one data set of all the parts, without labels or sample names. The values are taken from `tables`."""
    if len(tables) == 1:
        samples = tables[0].samples
        uncertainty = tables[0].uncertainty
    else:
        samples = stacked([table.samples for table in tables])
        uncertainty = None
    clips: list[Clip] = []
    inputs: list[str] = []
    for part in parts:
        inputs += part.inputs
        if isinstance(part, Videos):
            clips += part.clips
    data = make_dataset(name, samples, like, clips=tuple(clips))

    part_lengths = [part.lengths for part in parts if isinstance(part, Sequences)]
    if part_lengths:
        lengths = np.concatenate(part_lengths)
        data = Sequences(name, np.zeros((len(lengths), 0)), Layout(0), steps=data, lengths=lengths)
    notes = chain.from_iterable(part.notes for part in parts + tables)
    return replace(data, uncertainty=uncertainty, inputs=tuple(inputs), notes=tuple(dict.fromkeys(notes)))


def _read(text: str, like: Layout, options: ReadOptions, labelled: bool) -> Dataset:
    """Read one name or path."""
    path = Path(text).expanduser()
    if sources.is_name(text) or not path.exists():
        if text in KNOWN and like.shape:
            options = replace(options, size=for_model.image_size(like))
        return sources.find(text, replace(options, missing=None, zeros=None))

    data = for_model.read_path(path, like, options, labelled)
    if not options.uncertainty:
        return data
    # The uncertainties are matched to the model's features, as the samples were.
    feature_names = data.layout.feature_names or like.feature_names
    layout = replace(like, features=data.layout.features, feature_names=feature_names)
    weighed = companion_files.with_companions(replace(data, name=text, layout=layout), options)
    return replace(weighed, layout=data.layout)


def _sample_names(part: Dataset, text: str, among_others: bool) -> list[str]:
    """Return the samples' names, or else their numbers. Among other inputs, each begins with `text`."""
    names = list(part.sample_names)
    if not names:
        names = [str(number) for number in range(1, len(part) + 1)]
    if names == [Path(text).name]:
        return [text]
    if among_others:
        return [f"{text}:{name}" for name in names]
    return names


def _label_names(part: Dataset) -> list[str]:
    """Return the name of each sample's class, or "" if it has none."""
    if part.labels is None:
        return [""] * len(part)
    names = np.array([*part.class_names, ""])  # HIDDEN is -1, so it indexes the blank
    return list(names[part.labels].tolist())


def _conformed(data: Dataset, like: Layout, text: str, options: ReadOptions) -> Dataset:
    """Return the samples with the model's features, image size, pixel order, and treatment of zeros and negatives."""
    if bool(data.layout.features) != bool(like.features):
        expected = "a matrix or images" if like.features else "videos"
        actual = "videos" if like.features else "a matrix or images"
        raise InputError(f"the model takes {expected}, but {text} holds {actual}")
    if like.feature_names and data.layout.feature_names not in ((), like.feature_names):
        may_lack = options.missing is not None
        places = for_model.feature_places(like.feature_names, data.layout.feature_names, text, may_lack)
        filler = 0 if options.missing == "zero" else np.nan
        data = unknown_values.with_features(data, places, filler)
    if like.shape and data.layout.shape:
        if data.layout.by_columns and data.layout.features == like.features:  # MATLAB keeps no shape
            data = replace(data, layout=replace(data.layout, shape=like.shape))
        data = images.resized(data, like.shape)
    if data.layout.features != like.features:
        raise InputError(
            f"the model takes {like.features:,} features, but {text} has {data.layout.features:,}; "
            "check --samples, and leave out other columns with --drop"
        )
    data = _in_pixel_order_of(like, data)
    return _with_values_treated(data, like, options)


def _in_pixel_order_of(like: Layout, data: Dataset) -> Dataset:
    """Reorder the pixels if the model's run row by row and the data's column by column, or the reverse."""
    has_pixel_order = data.layout.shape is not None or data.layout.by_columns
    if not like.shape or not has_pixel_order or data.layout.by_columns == like.by_columns:
        return data
    samples = dense(data.samples)
    pixels = replace(data.layout, shape=like.shape).pixels
    reordered = np.empty_like(samples)
    reordered[:, like.pixels] = samples[:, pixels]
    return replace(data, samples=reordered)


def _with_values_treated(data: Dataset, like: Layout, options: ReadOptions) -> Dataset:
    """Treat zeros and negative values as the options say, or as they were treated in the model's data."""
    zeros = options.zeros or like.reading.get("zeros")
    if zeros == "missing":
        data = unknown_values.without_zeros(data)
    if "shift" in like.reading:  # format 1 added the shift to the data set itself
        shift = like.reading["shift"] - data.layout.reading.get("shift", 0)
        data = without_negatives(data, shift)
    if "clip" in (options.negatives, like.reading.get("negatives")):
        data = without_negatives(data)
    return data
