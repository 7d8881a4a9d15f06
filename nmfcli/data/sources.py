"""From what a user types, a name or a path, to a data set."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import dense, is_sparse, stored_values
from nmfcli.core.errors import InputError, Unavailable, unknown
from nmfcli.core.progress import log
from nmfcli.data import prepared
from nmfcli.data.dataset import Dataset
from nmfcli.data.known import KNOWN
from nmfcli.data.reading import Reading


def is_name(text: str) -> bool:
    """A known or prepared name wins over a file or folder of that name, which ./NAME reaches."""
    return text in KNOWN or prepared.latest(text) is not None


def find(text: str, reading: Reading) -> Dataset:
    """A prepared name, a known name (prepared on first use) or a path."""
    return _load_named(text, reading) if is_name(text) else _load_path(text, reading)


def load(text: str, reading: Reading) -> Dataset:
    """`find`, and one line on what was understood."""
    data = find(text, reading)
    log.info("%s", data.describe())
    return data


def _load_path(text: str, reading: Reading) -> Dataset:
    path = Path(text).expanduser()
    if not os.path.exists(path):
        if path.suffix or len(path.parts) > 1:
            raise Unavailable(f"no such file or folder: {text}")
        raise unknown("data set", text, [*KNOWN, *(data.name for data in prepared.readable())])
    options = {key: value for key, value in reading.given.items() if key != "skip_damaged"}
    path = Path(os.path.abspath(path))
    data = _read_own(Path(text).expanduser(), reading)
    return replace(data, name=path.name if path.is_dir() else path.stem, origin=_origin(str(path), options))


def _origin(name: str, options: dict[str, Any]) -> str:
    return " ".join([name, *(f"--{key} {value}" for key, value in options.items())])


def _read_own(path: Path, reading: Reading) -> Dataset:
    from nmfcli.data import files

    data = files.read_path(path, reading)
    files.require_complete(data)
    kept = {"samples": reading.samples, "shape": reading.shape, "size": reading.size}
    kept |= {role: typed for role in files.ROLES if (typed := getattr(reading, role)) and typed.isdigit()}
    return _without_negatives(replace(data, layout=replace(data.layout, reading=kept)), reading.negatives)


def _without_negatives(data: Dataset, how: str | None) -> Dataset:
    """The shift is one constant for the whole set, and is kept for new samples."""
    if how is None or data.clips:
        return data
    shift = 0.0 if how == "clip" else -float(stored_values(data.samples).min(initial=0))
    if shift and is_sparse(data.samples):
        raise InputError("--negatives shift would make sparse data dense; use --negatives clip")
    layout = replace(data.layout, reading={**data.layout.reading, "shift": shift})
    note = f"added {shift:g} to every value" if shift else "set negative values to 0"
    return replace(shifted(data, shift), layout=layout, notes=(*data.notes, note))


def shifted(data: Dataset, shift: float) -> Dataset:
    """Plus `shift`, and then with 0 for what is still negative."""
    samples = dense(data.samples) + shift if shift else data.samples.copy()
    np.maximum(stored_values(samples), 0, out=stored_values(samples))
    return replace(data, samples=samples)


def _load_named(name: str, reading: Reading) -> Dataset:
    if name in KNOWN:
        path = prepared.path_of(name, reading.size or KNOWN[name].size)
        if path.exists():
            data = prepared.read(path)
        else:
            data = prepare(
                name, _last_source(name), replace(reading, labels=None, groups=None, negatives=None), whole=True
            )
    else:
        path = prepared.path_of(name, reading.size) if reading.size else prepared.latest(name) or Path()
        if not path.exists():
            raise InputError(f"{name} was not prepared at that size; run nmf prepare with --from and --size")
        data = prepared.read(path)
        if reading.shape or reading.samples:
            raise InputError(f"{name} is already prepared; give --shape and --samples to nmf prepare")
    for clip in data.clips:
        clip.frames()
    options = {key: value for key, value in reading.given.items() if key in ("labels", "groups", "negatives")}
    return replace(_adjusted(data, reading), origin=_origin(data.origin, options)) if options else data


def _last_source(name: str) -> Path | None:
    """Where the user's own copy was, if another size was prepared from one and it is still there."""
    path = prepared.latest(name)
    source = prepared.read(path).source if path and path.exists() else ""
    return Path(source) if source and os.path.exists(source) else None


def _adjusted(data: Dataset, reading: Reading) -> Dataset:
    from nmfcli.data import files

    data = files.annotate(data, reading, [role for role in files.ROLES if getattr(reading, role)])
    files.require_complete(data)
    return _without_negatives(data, reading.negatives)


def prepare(name: str, source: Path | None, reading: Reading, whole: bool = False) -> Dataset:
    """Read a set and store it under `name`. With `whole`, a partial copy of a known set is refused."""
    if source and not source.exists():
        raise InputError(f"no such file or folder: {source}")
    if name in KNOWN:
        size = reading.size or KNOWN[name].size
        data = _adjusted(_read_known(name, source, reading), reading)
        if whole and "partial" in data.variant:
            raise Unavailable(
                f"only a part of {data.title} is here; get the rest, or accept it with: nmf prepare {name}"
            )
        unusual = size != KNOWN[name].size
    elif source is None:
        raise InputError(f"{unknown('data set', name, KNOWN)}\nFor your own data, add --from PATH.")
    elif not name.strip():
        raise InputError("a data set needs a name")
    else:
        data = _read_own(source, reading)
        shape = data.layout.shape
        size, unusual = reading.size or (shape and f"{shape[0]}x{shape[1]}"), False
    shown = "{} × {}".format(*data.layout.shape) if data.layout.shape else str(size)
    data = replace(
        data,
        name=name,
        origin=_origin(name, {"size": size} if size and (unusual or name not in KNOWN) else {}),
        variant=", ".join(filter(None, [data.variant, shown if unusual else ""])),
        source=os.path.abspath(source) if source else "",
    )
    prepared.save(data, size)
    return data


def _read_known(name: str, source: Path | None, reading: Reading) -> Dataset:
    from nmfcli.data import fetch, known_images, known_videos

    if name == "digits":
        if source:
            raise InputError("digits is embedded; prepare your own data under another name")
        return known_images.digits(reading)
    if name == "weizmann-composed":
        plain = Reading(size=reading.size, skip_damaged=reading.skip_damaged)
        return known_videos.composed(known_videos.weizmann(source, plain) if source else _load_named("weizmann", plain))
    module = known_images if KNOWN[name].size else known_videos
    data: Dataset = getattr(module, name.replace("-", "_"))(source or fetch.obtain(KNOWN[name]), reading)
    return data
