"""A user's own file or folder as a data set."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import is_sparse, stored_values
from nmfcli.core.errors import InputError
from nmfcli.core.params import pair
from nmfcli.data import images, matrices, videos
from nmfcli.data.annotations import UCF, from_pattern, read_annotation
from nmfcli.data.containers import is_container, members
from nmfcli.data.dataset import HIDDEN, Dataset, Layout, categories
from nmfcli.data.reading import Reading

ROLES = {"labels": "class_names", "groups": "group_names"}


def _source(typed: str | None) -> str:
    """Whether --labels or --groups names a `file`, a `pattern` or a `column`."""
    if typed and len(typed) < 4096 and all(len(part) < 256 for part in Path(typed).parts) and Path(typed).is_file():
        return "file"
    return "pattern" if typed and re.search(r"\(.*[\\.\[+*|].*\)", typed) else "column"


def read_path(path: Path, reading: Reading, like: Layout | None = None) -> Dataset:
    """With `like`, new samples for a model of that layout, which may lack labels and have other columns."""
    if not path.exists():
        raise InputError(f"no such file or folder: {path}")
    if reading.samples in ("files", "folders") and not is_container(path):
        raise InputError(f"--samples {reading.samples} is for folders and archives; for {path}, use rows or columns")
    outside = [role for role in ROLES if _source(getattr(reading, role)) != "column"]
    cleared: dict[str, Any] = dict.fromkeys(outside, "none")
    inside = replace(reading, **cleared)
    if matrices.is_matrix_file(path) and not path.is_dir():
        listed = read_annotation(Path(str(reading.labels)), "labels") if _source(reading.labels) == "file" else None
        data = matrices.read_matrix(
            path, inside, len(listed.values) if listed else None, like.features if like else None
        )
    elif is_container(path) or path.suffix.lower() in images.SUFFIXES | videos.SUFFIXES:
        data, outside = _read_media(path, reading, like), [role for role in ROLES if getattr(reading, role)]
    else:
        data = _read_table(path, inside, like)
    if reading.shape and not data.clips:
        shape = pair(reading.shape, "shape")
        if shape[0] * shape[1] != data.layout.features or is_sparse(data.samples):
            raise InputError(
                f"--shape {reading.shape} needs dense samples of {shape[0] * shape[1]:,} values, "
                f"but {path} has {data.layout.features:,}"
            )
        data = replace(data, layout=replace(data.layout, shape=shape))
    _require_finite(data, path)
    if reading.size and not data.clips:
        data = images.resized(data, reading.image_size())
    return annotate(data, reading, outside)


def _read_table(path: Path, reading: Reading, like: Layout | None) -> Dataset:
    from nmfcli.data import cells, tables

    if path.suffix.lower() not in cells.SUFFIXES:
        kinds = " ".join((*matrices.SUFFIXES, *cells.SUFFIXES))
        raise InputError(f"cannot read {path}: give a folder or archive of images or videos, or one of {kinds}")
    return tables.read_table(path, reading, like)


def _read_media(path: Path, reading: Reading, like: Layout | None) -> Dataset:
    with members(path) as found:
        as_video = not like.features if like else videos.holds_clips(found)
        if reading.samples in ("files", "folders") and not any(map(videos.is_video, found)):
            as_video = reading.samples == "folders"
        if as_video:
            data = videos.read_videos(path, found, reading)
            if not reading.groups and all(UCF.search(name) for name in data.sample_names):
                groups, names = categories(from_pattern(UCF.pattern, data.sample_names, "groups"))
                data = replace(data, groups=groups, group_names=names)
            return data
        if not any(map(images.is_image, found)):
            raise InputError(f"{path} holds no images{'' if like else ' or videos'}")
        return images.read_images(found, reading)


def annotate(data: Dataset, reading: Reading, roles: list[str]) -> Dataset:
    """With these roles taken from the file or the name pattern that `reading` gives for each."""
    for role in roles:
        typed = getattr(reading, role)
        fields: dict[str, Any] = {role: None, ROLES[role]: ()}
        if typed != "none":
            if _source(typed) == "file":
                values = read_annotation(Path(typed), role).for_samples(data.sample_names, len(data))
            else:
                values = from_pattern(typed, data.sample_names, role)
            fields[role], fields[ROLES[role]] = categories(values)
        data = replace(data, **fields)
    return data


def require_complete(data: Dataset) -> None:
    for role in ROLES:
        values = getattr(data, role)
        if values is not None and (values == HIDDEN).any():
            first = int(np.argmax(values == HIDDEN))
            sample = repr(data.sample_names[first]) if data.sample_names else first + 1
            raise InputError(
                f"{int((values == HIDDEN).sum())} sample(s) have no {role[:-1]}, the first being sample {sample}; "
                f"give each one (for images, a class subfolder), or use --{role} none"
            )


def _require_finite(data: Dataset, path: Path) -> None:
    bad = ~np.isfinite(stored_values(data.samples))
    if bad.any():
        raise InputError(f"{path} has {int(bad.sum())} NaN or infinite value(s); the first is in {data.place(bad)}")
