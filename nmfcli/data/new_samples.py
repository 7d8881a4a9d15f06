"""New samples for a saved model, read the way that its own were."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.progress import log
from nmfcli.data import files, images, matrices, sources
from nmfcli.data.containers import is_container
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.data.known import KNOWN
from nmfcli.data.reading import Reading


def read_new(texts: Sequence[str], like: Layout, reading: Reading) -> Dataset:
    """The samples of all these names and paths, in order, each with a name."""
    parts = [_conformed(_read(text, like, reading), like, text) for text in texts]
    samples = [part.samples for part in parts]
    if all(map(is_sparse, samples)):
        from scipy.sparse import vstack

        joined = vstack(samples, format="csr")
    else:
        joined = np.concatenate([dense(part) for part in samples])
    names: list[str] = []
    for text, part in zip(texts, parts, strict=True):
        own = part.sample_names or [str(i) for i in range(1, len(part) + 1)]
        lone_file = list(own) == [Path(text).name]
        names += [text] if lone_file else [f"{text}:{name}" for name in own] if len(texts) > 1 else own
    data = Dataset(
        texts[0] if len(texts) == 1 else f"{len(texts)} inputs",
        joined,
        like,
        sample_names=tuple(names),
        clips=tuple(clip for part in parts for clip in part.clips),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
    log.info("%s", data.describe())
    return data


def _read(text: str, like: Layout, reading: Reading) -> Dataset:
    size = "{}x{}".format(*like.shape) if like.shape else like.reading.get("size")
    path = Path(text).expanduser()
    if sources.is_name(text) or not path.exists():
        return sources.find(text, replace(reading, size=size if text in KNOWN and like.shape else reading.size))
    if is_container(path) or path.suffix.lower() in images.SUFFIXES or not like.features:
        if like.features and not like.shape:
            raise InputError(f"the model was not fitted on images, so it can't take {text}")
        return files.read_path(path, replace(reading, size=size), like)
    if reading.samples is None and not matrices.is_matrix_file(path):
        reading = replace(reading, samples=like.reading.get("samples"))
    # A matrix holds images at the model's size, or at the size that the model's own matrix had.
    before = Reading(size=like.reading.get("shape")).image_size("native") if like.reading.get("size") else None
    data = files.read_path(path, reading, like)
    if before and data.layout.features == before[0] * before[1] != like.features:
        data = _shaped(data, before)
    return data


def _shaped(data: Dataset, shape: tuple[int, int]) -> Dataset:
    return replace(data, layout=replace(data.layout, shape=shape))


def _conformed(data: Dataset, like: Layout, text: str) -> Dataset:
    if bool(data.clips) != (like.features == 0):
        raise InputError(f"the model takes {'samples' if like.features else 'videos'}, and {text} is none")
    if like.feature_names and data.layout.feature_names not in ((), like.feature_names):
        from nmfcli.data.tables import columns_named

        columns = columns_named(like.feature_names, data.layout.feature_names, text)
        data = replace(data, samples=data.samples[:, columns], layout=replace(data.layout, features=len(columns)))
    if like.shape and data.layout.shape:
        guessed = data.layout.by_columns and data.layout.features == like.features  # MATLAB keeps no shape
        data = images.resized(_shaped(data, like.shape) if guessed else data, like.shape)
    if data.layout.features != like.features:
        raise InputError(
            f"the model takes {like.features:,} features, but {text} has {data.layout.features:,}; "
            "check --samples, and name any label column with --labels"
        )
    if like.shape and (data.layout.shape or data.layout.by_columns) and data.layout.by_columns != like.by_columns:
        samples = np.empty_like(dense(data.samples))
        samples[:, like.pixels] = dense(data.samples)[:, replace(data.layout, shape=like.shape).pixels]
        data = replace(data, samples=samples)
    if "shift" in like.reading:
        data = sources.shifted(data, like.reading["shift"] - data.layout.reading.get("shift", 0))
    return data
