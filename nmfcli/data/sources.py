"""From what a user types, a name or a path, to a data set."""

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from nmfcli.core.arrays import Matrix, clipped, dense, is_sparse
from nmfcli.core.blocks import by_blocks
from nmfcli.core.errors import InputError, Unavailable, unknown
from nmfcli.core.params import pair
from nmfcli.core.progress import log
from nmfcli.core.text import counted
from nmfcli.data import prepared, unknown_values
from nmfcli.data.dataset import Dataset, scene_of
from nmfcli.data.known import KNOWN, PLANTED
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import Trait, flag

PREFIX = "prepared:"  # before a name, so that no file of that name is considered
# All that a known set's own reader takes.
KNOWN_OPTIONS = ("size", "shape", "samples", "skip_damaged")
# What `_finished` applies to any set, after it is read.
FINISHING_OPTIONS = ("zeros", "negatives", "uncertainty", "true_basis", "true_codes", "scene")


def is_name(text: str) -> bool:
    """A known or prepared name wins over a file or folder of that name, which ./NAME reaches."""
    return text in KNOWN or prepared.latest(text) is not None or prepared.latest(text.removeprefix(PREFIX)) is not None


def find(text: str, options: ReadOptions) -> Dataset:
    """A prepared name, a known name (prepared on first use) or a path."""
    return _load_named(text, options) if is_name(text) else _load_path(text, options)


def at_hand(text: str, options: ReadOptions) -> bool:
    """Whether `find` would have nothing to download or prepare."""
    return text not in KNOWN or text in PLANTED or prepared.path_of(text, options.size or KNOWN[text].size).exists()


def load(text: str, options: ReadOptions) -> Dataset:
    """`find`, and one line on what was understood."""
    data = find(text, options)
    log.info("%s", data.describe())
    return data


def _load_path(text: str, options: ReadOptions) -> Dataset:
    path = Path(text).expanduser()
    if not os.path.exists(path):
        if path.suffix or len(path.parts) > 1:
            raise Unavailable(f"no such file or folder: {text}")
        raise unknown("data set", text, [*KNOWN, *(data.name for data in prepared.readable())])
    given = {name: value for name, value in options.given.items() if name != "skip_damaged"}
    data, path = _read_own(path, options), Path(os.path.abspath(path))
    return replace(data, name=path.name if path.is_dir() else path.stem, origin=_origin(str(path), given))


def _origin(name: str, given: dict[str, Any]) -> str:
    return " ".join([name, *(f"{flag(option)} {value}" for option, value in given.items())])


def _read_own(path: Path, options: ReadOptions) -> Dataset:
    from nmfcli.reading.load import read_path

    return _finished(read_path(path, options), options)


def _finished(data: Dataset, options: ReadOptions) -> Dataset:
    """Return the data under FINISHING_OPTIONS."""
    unknown_values.require_meaning(data, options)
    if options.zeros == "missing":
        data = unknown_values.without_zeros(data)
    if options.scene:
        data = _with_scene(data, options.scene)
    if options.uncertainty or options.true_basis or options.true_codes:
        from nmfcli.data.companion_files import accompanied

        data = accompanied(data, options)
    return _without_negatives(data, options.negatives)


def _with_scene(data: Dataset, text: str) -> Dataset:
    height, width = pair(text, "scene")
    if height * width != len(data):
        raise InputError(f"--scene {text} needs {counted(height * width, 'sample')}, but {data.name} has {len(data):,}")
    return replace(data, scene=scene_of((height, width), data.layout.by_columns))


def _without_negatives(data: Dataset, how: str | None) -> Dataset:
    """A shift depends on the samples, so it is only noted here, and each fit takes its own from its training side."""
    if how and data.rows is not data:
        return data.with_rows(_without_negatives(data.rows, how))
    if how is None or not data.layout.features:
        return data
    if how == "shift" and is_sparse(data.samples) and data.extremes[0] < 0:
        raise InputError("--negatives shift would make sparse data dense; use --negatives clip")
    data = replace(data, layout=replace(data.layout, reading=data.layout.reading | {"negatives": how}))
    return shifted(data, 0) if how == "clip" else replace(data, notes=(*data.notes, "shifted in each fit"))


def shifted(data: Dataset, shift: float) -> Dataset:
    """Plus `shift`, and then with 0 for what is still negative."""
    counts = []

    def lifted(rows: Matrix) -> Matrix:
        rows, count = clipped(dense(rows) + shift if shift else rows)
        counts.append(count)
        return rows

    samples, count = by_blocks(lifted, data.samples), sum(counts)
    notes = [f"set {counted(count, 'negative value')} to 0"] if count else []
    return replace(data, samples=samples, notes=(*data.notes, *notes))


def _load_named(text: str, options: ReadOptions) -> Dataset:
    name = text if text in KNOWN or prepared.latest(text) else text.removeprefix(PREFIX)
    typed = options
    if options.missing == "ignore":  # as a prepared set does with any gap that it has
        options = replace(options, missing=None)
    able = (*options.values(Trait.ADJUSTS), *FINISHING_OPTIONS)
    adjusting = {key: value for key, value in options.given.items() if key in able or (key, value) == ("shape", "none")}
    allowed = KNOWN_OPTIONS if name in KNOWN else ("size", "skip_damaged")
    if idle := [option for option in options.given if option not in (*adjusting, *allowed)]:
        raise InputError(
            f"{name} is already prepared; {flag(idle[0])} is for a file, as in nmf prepare NAME --from PATH"
        )
    if name in KNOWN:
        path = prepared.path_of(name, options.size or KNOWN[name].size)
        plain = options.only(*(option for option in KNOWN_OPTIONS if option not in adjusting))
        if name in PLANTED:
            data = replace(_read_known(name, None, plain), origin=name)
        elif path.exists():
            data = prepared.read(path)
        else:
            data = _prepare_size(name, _last_source(name), plain, whole=True)
        if os.path.exists(text):
            data = replace(data, notes=(*data.notes, f"this is the known set (your own is ./{name})"))
    else:
        path = prepared.path_of(name, options.size) if options.size else prepared.latest(name) or Path()
        if not path.exists():
            raise InputError(f"{name} was not prepared at that size; run nmf prepare with --from and --size")
        data = prepared.read(path)
        if text == name:
            _require_unhidden(data, path)
    data.require_content()
    data = replace(data, inputs=(*data.inputs, *filter(None, [data.source]), str(path)))
    if adjusting and data.truth:  # another draw would not be adjusted
        data = replace(data, truth=replace(data.truth, design=""))
    rereading = {key: value for key, value in adjusting.items() if key not in FINISHING_OPTIONS}
    if rereading:
        from nmfcli.reading.adjusting import adjusted

        data = adjusted(data, ReadOptions(**rereading))
    return replace(_finished(data, typed), origin=_origin(data.origin, adjusting))


def _require_unhidden(data: Dataset, stored: Path) -> None:
    """Refuse a prepared name that is also a file or folder here, unless that is its unchanged source or has no data."""
    here = Path(data.name)
    if not os.path.exists(here):
        return
    from nmfcli.reading.containers import members
    from nmfcli.reading.media import images, videos

    source, name = Path(data.source), shlex.quote(data.name)
    if data.source and source.resolve().is_relative_to(here.resolve()) and source.exists():
        if not prepared.is_stale(data, stored):
            return
        problem = f"{source} has changed since it was prepared as {name}. Prepare it again, or use"
    else:
        with members(here) as found:
            if (here / "runs").is_dir() or not any(videos.is_video(file) or images.is_image(file) for file in found):
                return
        problem = f"{name} is both a prepared set, from {source}, and a folder here. Use"
    raise InputError(f"{problem} ./{name} for the files, or {PREFIX}{name} for the set as it was prepared.")


def _last_source(name: str) -> Path | None:
    """Where the user's own copy was, if another size was prepared from one and it is still there."""
    path = prepared.latest(name)
    source = prepared.read(path).source if path and path.exists() else ""
    return Path(source) if source and os.path.exists(source) else None


def prepare(name: str, source: Path | None, options: ReadOptions, force: bool = False) -> Dataset:
    """Read a set and store it under `name`. The name's other sizes are made again, so that all show one set.

    Args:
        name: A known set's, or any other.
        source: Its file or folder. For a name of the user's own it may also be the name of another set.
        options: For a known set, only those that say how to read its files.
        force: Whether to replace a stored set that can't be opened.
    """
    if name in KNOWN and (idle := [o for o, v in options.given.items() if o not in KNOWN_OPTIONS or v == "none"]):
        raise InputError(
            f"{flag(idle[0])} would change what {name} means for every later command. Give it to nmf fit or nmf eval, "
            f"or keep the result under a name of your own: nmf prepare mine --from {name} {flag(idle[0])} …"
        )
    earlier = prepared.sizes(name, force)
    data = _prepare_size(name, source, options)
    latest = prepared.latest(name)
    assert latest
    for size, old in earlier.items():
        if size != latest.stem and (name not in KNOWN or old is None or old.source != data.source):
            try:
                if size == "default" and data.layout.features:
                    raise InputError("the new set has images of another size")
                new = _prepare_size(name, source, replace(options, size=None if size == "default" else size))
            except InputError as error:
                prepared.path_of(name, size).unlink()
                log.warning("removed the earlier %s at size %s, since %s", name, size, error)
                continue
        else:
            new = data if size == latest.stem else old or data
        if old is None or (old.digest, old.sample_names, old.class_names) != (
            new.digest,
            new.sample_names,
            new.class_names,
        ):
            at = "" if size == "default" else f" at size {size}"
            log.warning("replaced the earlier %s%s%s", name, at, f", which had {len(old):,} samples" if old else "")
    prepared.set_latest(latest)
    return data


def _prepare_size(name: str, source: Path | None, options: ReadOptions, whole: bool = False) -> Dataset:
    """With `whole`, a partial copy of a known set is refused."""
    copied = source is not None and not source.exists() and name not in KNOWN and is_name(str(source))
    if source and not source.exists() and not copied:
        raise InputError(f"no such file or folder: {source}")
    if name in KNOWN:
        size, data = options.size or KNOWN[name].size, _read_known(name, source, options)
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
        data = _load_named(str(source), options) if copied else _read_own(source, options)
        shape = data.layout.shape
        size, unusual = options.size or (shape and f"{shape[0]}x{shape[1]}"), False
    shown = "{} × {}".format(*data.layout.shape) if data.layout.shape else str(size)
    data = replace(
        data,
        name=name,
        origin=_origin(name, {"size": size} if size and (unusual or name not in KNOWN) else {}),
        variant=", ".join(filter(None, [data.variant, shown if unusual else ""])),
        source=data.source if copied else os.path.abspath(source) if source else "",
    )
    prepared.save(data, size)
    return data


def _read_known(name: str, source: Path | None, options: ReadOptions) -> Dataset:
    from nmfcli.data.known import fetch, handwritten, images, planted, scenes, videos

    if name in (*PLANTED, "samson", *handwritten.VIEWS) and options.given:
        raise InputError(f"{name} is a table of fixed size, so it takes no {flag(next(iter(options.given)))}")
    if name in PLANTED:
        if source:
            raise InputError(f"{name} is made up here; prepare your own data under another name")
        return planted.dataset(name)
    if name == "samson":
        return scenes.samson(source or fetch.obtain(KNOWN[name]))
    if name in handwritten.VIEWS:
        return handwritten.handwritten(name, source or fetch.obtain(KNOWN[name]))
    if name == "digits":
        if source:
            raise InputError("digits is embedded; prepare your own data under another name")
        return images.digits(options)
    if name == "weizmann-composed":
        plain = ReadOptions(size=options.size, skip_damaged=options.skip_damaged)
        return videos.composed(videos.weizmann(source, plain) if source else _load_named("weizmann", plain))
    if name == "cad120":
        return _read_own(source or fetch.obtain(KNOWN[name]), ReadOptions(groups="subject"))
    module = images if KNOWN[name].size else videos
    data: Dataset = getattr(module, name.replace("-", "_"))(source or fetch.obtain(KNOWN[name]), options)
    return data
