"""Gathers new samples for a saved model from names and paths, and gives them the model's form."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import dense
from nmfcli.core.errors import InputError
from nmfcli.core.progress import log
from nmfcli.data import companion_files, sources, unknown_values
from nmfcli.data.dataset import Dataset, Layout, Sequences, Videos, categories, dataset
from nmfcli.data.known import KNOWN
from nmfcli.options.reading import ReadOptions
from nmfcli.reading import for_model
from nmfcli.reading.division import stacked
from nmfcli.reading.media import images


def read_new(texts: Sequence[str], like: Layout, options: ReadOptions, labelled: bool = False) -> Dataset:
    """Return the samples of all these names and paths, in order, each with a name, and if `labelled` with any label."""
    model_shifts = "shift" in like.reading or like.reading.get("negatives") == "shift"
    if options.negatives == "shift" and not model_shifts:
        raise InputError("a shift is fitted with its model, so give --negatives shift to nmf fit, or use clip here")
    if options.uncertainty and len(texts) > 1:
        raise InputError("--uncertainty is laid out as one file is, so give one file of samples with it")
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
    names: list[str] = []
    labels: list[str] = []
    rows = []
    for text, part in zip(texts, parts, strict=True):
        if isinstance(part, Sequences) != ("time_columns" in like.reading):
            raise InputError(f"only one of {text} and the model's own data holds sequences; see --sequences")
        names += _sample_names(part, text, among_others=len(texts) > 1)
        labels += _label_names(part)
        rows.append(_conformed(part.rows, like, text, options))
    data = dataset(
        texts[0] if len(texts) == 1 else f"{len(texts)} inputs",
        rows[0].samples if len(rows) == 1 else stacked([part.samples for part in rows]),
        like,
        clips=tuple(clip for part in parts if isinstance(part, Videos) for clip in part.clips),
    )
    lengths = [part.lengths for part in parts if isinstance(part, Sequences)]
    if lengths:
        data = Sequences(data.name, np.zeros((len(names), 0)), Layout(0), steps=data, lengths=np.concatenate(lengths))
    if labelled and any(labels):
        codes, classes = categories(labels)
        data = replace(data, labels=codes, class_names=classes)
    data = replace(
        data,
        sample_names=tuple(names),
        uncertainty=rows[0].uncertainty if len(rows) == 1 else None,
        inputs=tuple(path for part in parts for path in part.inputs),
        notes=tuple(dict.fromkeys(note for part in (*parts, *rows) for note in part.notes)),
    )
    log.info("%s", data.describe())
    return data


def _read(text: str, like: Layout, options: ReadOptions, labelled: bool) -> Dataset:
    path = Path(text).expanduser()
    if not sources.is_name(text) and path.exists():
        data = for_model.read_path(path, like, options, labelled)
        if not options.uncertainty:
            return data
        # The uncertainties are matched to the model's features, as the samples were.
        layout = replace(
            like, features=data.layout.features, feature_names=data.layout.feature_names or like.feature_names
        )
        weighed = companion_files.accompanied(replace(data, name=text, layout=layout), options)
        return replace(weighed, layout=data.layout)
    if text in KNOWN and like.shape:
        options = replace(options, size=for_model.image_size(like))
    return sources.find(text, replace(options, missing=None, zeros=None))


def _sample_names(part: Dataset, text: str, among_others: bool) -> list[str]:
    names = list(part.sample_names) or [str(number) for number in range(1, len(part) + 1)]
    if names == [Path(text).name]:
        return [text]
    return [f"{text}:{name}" for name in names] if among_others else names


def _label_names(part: Dataset) -> list[str]:
    if part.labels is None:
        return [""] * len(part)
    return list(np.array([*part.class_names, ""])[part.labels].tolist())


def _conformed(data: Dataset, like: Layout, text: str, options: ReadOptions) -> Dataset:
    """Return the samples with the model's features, image size, pixel order, and treatment of zeros and negatives."""
    if bool(data.layout.features) != bool(like.features):
        raise InputError(f"the model takes {'samples' if like.features else 'videos'}, and {text} is none")
    if like.feature_names and data.layout.feature_names not in ((), like.feature_names):
        may_lack = options.missing is not None
        places = for_model.feature_places(like.feature_names, data.layout.feature_names, text, may_lack)
        data = unknown_values.with_features(data, places, 0 if options.missing == "zero" else np.nan)
    if like.shape and data.layout.shape:
        if data.layout.by_columns and data.layout.features == like.features:  # MATLAB keeps no shape
            data = replace(data, layout=replace(data.layout, shape=like.shape))
        data = images.resized(data, like.shape)
    if data.layout.features != like.features:
        raise InputError(
            f"the model takes {like.features:,} features, but {text} has {data.layout.features:,}; "
            "check --samples, and leave out other columns with --drop"
        )
    has_pixel_order = data.layout.shape or data.layout.by_columns
    if like.shape and has_pixel_order and data.layout.by_columns != like.by_columns:
        samples = np.empty_like(dense(data.samples))
        samples[:, like.pixels] = dense(data.samples)[:, replace(data.layout, shape=like.shape).pixels]
        data = replace(data, samples=samples)
    if (options.zeros or like.reading.get("zeros")) == "missing":
        data = unknown_values.without_zeros(data)
    if "shift" in like.reading:  # format 1 added it to the data set itself
        data = sources.shifted(data, like.reading["shift"] - data.layout.reading.get("shift", 0))
    if "clip" in (options.negatives, like.reading.get("negatives")):
        data = sources.shifted(data, 0)
    return data
