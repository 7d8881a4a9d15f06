"""Turns what a user types, a name or a path, into a data set, and prepares sets for the store."""

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from nmfcli.core.errors import InputError, Unavailable, unknown_name_error
from nmfcli.core.progress import log
from nmfcli.data import prepared
from nmfcli.data.dataset import Dataset
from nmfcli.data.finishing import FINISHING_OPTIONS, finished
from nmfcli.data.known import KNOWN, PLANTED
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import Trait, flag

PREPARED_PREFIX = "prepared:"  # before a name, so that no file of that name is considered
KNOWN_SET_OPTIONS = ("size", "shape", "samples", "skip_damaged")  # all that the reader of a known set takes
PREPARED_SET_OPTIONS = ("size", "skip_damaged")  # the same for a set that the user has prepared


def is_name(text: str) -> bool:
    """Tell whether the text names a known or prepared set. It then wins over a file, which ./NAME still reaches."""
    if text in KNOWN or prepared.latest(text):
        return True
    return prepared.latest(text.removeprefix(PREPARED_PREFIX)) is not None


def find(text: str, options: ReadOptions) -> Dataset:
    """Return the data set with this name or at this path. A known set is prepared on its first use."""
    if is_name(text):
        return _load_named(text, options)
    return _load_path(text, options)


def is_ready(text: str, options: ReadOptions) -> bool:
    """Tell whether `find` would have nothing to download or prepare."""
    return text not in KNOWN or text in PLANTED or _known_set_path(text, options).exists()


def load(text: str, options: ReadOptions) -> Dataset:
    """Return what `find` does, and log one line on what was read."""
    data = find(text, options)
    log.info("%s", data.describe())
    return data


def _load_path(text: str, options: ReadOptions) -> Dataset:
    path = Path(text).expanduser()
    if not os.path.exists(path):
        if path.suffix or len(path.parts) > 1:
            raise Unavailable(f"no such file or folder: {text}")
        prepared_names = [data.name for data in prepared.readable_sets()]
        raise unknown_name_error("data set", text, [*KNOWN, *prepared_names])
    data = _read_path(path, options)
    full_path = Path(os.path.abspath(path))
    name = full_path.name if full_path.is_dir() else full_path.stem
    settings = {option: value for option, value in options.specified.items() if option != "skip_damaged"}
    return replace(data, name=name, origin=_origin(str(full_path), settings))


def _read_path(path: Path, options: ReadOptions) -> Dataset:
    from nmfcli.reading.load import read_path

    return finished(read_path(path, options), options)


def _origin(name: str, settings: dict[str, Any]) -> str:
    """Return a `Dataset.origin`: the name or path, followed by the options as they are typed."""
    typed = [f"{flag(option)} {value}" for option, value in settings.items()]
    return " ".join([name, *typed])


def _load_named(text: str, options: ReadOptions) -> Dataset:
    """Return a known or prepared set, adjusted as the options say."""
    name = text
    if text not in KNOWN and not prepared.latest(text):
        name = text.removeprefix(PREPARED_PREFIX)
    adjustments = _adjustments(name, options)

    if name in KNOWN:
        path = _known_set_path(name, options)
        reader_options = [option for option in KNOWN_SET_OPTIONS if option not in adjustments]
        data = _load_known(name, path, options.only(*reader_options))
        if os.path.exists(text):
            data = replace(data, notes=(*data.notes, f"this is the known set (your own is ./{name})"))
    else:
        path = _prepared_set_path(name, options)
        data = prepared.read(path)
        if text == name:
            _require_unambiguous(data, path)
    data.require_content()

    inputs = list(data.inputs)
    if data.source:
        inputs.append(data.source)
    inputs.append(str(path))
    data = replace(data, inputs=tuple(inputs))
    data = _adjusted(data, adjustments)
    return replace(finished(data, options), origin=_origin(data.origin, adjustments))


def _adjustments(name: str, options: ReadOptions) -> dict[str, Any]:
    """Return the options that change a named set after it is loaded. Raise for an option that only suits a file."""
    adjusting_options = (*options.values(Trait.ADJUSTS_PREPARED), *FINISHING_OPTIONS)
    loading_options = KNOWN_SET_OPTIONS if name in KNOWN else PREPARED_SET_OPTIONS
    adjustments = {}
    for option, value in options.specified.items():
        if option == "missing" and value == "ignore":  # a prepared set does that anyway with any gap that it has
            continue
        if option in adjusting_options or (option == "shape" and value == "none"):
            adjustments[option] = value
        elif option not in loading_options:
            raise InputError(
                f"{name} is already prepared; {flag(option)} is for a file, as in nmf prepare NAME --from PATH"
            )
    return adjustments


def _adjusted(data: Dataset, adjustments: dict[str, Any]) -> Dataset:
    """Return the data with the adjustments applied, except for those that `finished` applies."""
    if adjustments and data.truth:
        # Another draw of a planted set would not be adjusted, so none may be made.
        data = replace(data, truth=replace(data.truth, design=""))
    settings = {option: value for option, value in adjustments.items() if option not in FINISHING_OPTIONS}
    if not settings:
        return data
    from nmfcli.reading.adjusting import adjusted

    return adjusted(data, ReadOptions(**settings))


def _known_set_path(name: str, options: ReadOptions) -> Path:
    return prepared.path_of(name, options.size or KNOWN[name].size)


def _prepared_set_path(name: str, options: ReadOptions) -> Path:
    """Return the file of a set that the user has prepared: at --size, or else at the size that was prepared last."""
    path = prepared.path_of(name, options.size) if options.size else prepared.latest(name)
    if path is None or not path.exists():
        raise InputError(f"{name} was not prepared at that size; run nmf prepare with --from and --size")
    return path


def _load_known(name: str, path: Path, options: ReadOptions) -> Dataset:
    """Return the known set that is stored at `path`, and prepare it first if need be. A planted set is drawn anew."""
    if name in PLANTED:
        return replace(_read_known(name, None, options), origin=name)
    if path.exists():
        return prepared.read(path)
    return _prepare_known(name, _last_source(name), options, allow_partial=False)


def _last_source(name: str) -> Path | None:
    """Return the user's copy of a known set, if another size was prepared from one and the copy is still there."""
    path = prepared.latest(name)
    if path is None or not path.exists():
        return None
    source = prepared.read(path).source
    return Path(source) if os.path.exists(source) else None


def _require_unambiguous(data: Dataset, stored: Path) -> None:
    """Raise if a prepared set's name is also a file or folder here that the user may mean.

    There is no doubt if that is the set's unchanged source, or if it holds no samples.
    """
    namesake = Path(data.name)
    if not os.path.exists(namesake):
        return
    source = Path(data.source)
    name = shlex.quote(data.name)
    if data.source and source.resolve().is_relative_to(namesake.resolve()) and source.exists():
        if not prepared.is_stale(data, stored):
            return
        problem = f"{source} has changed since it was prepared as {name}. Prepare it again, or use"
    elif _holds_media_samples(namesake):
        problem = f"{name} is both a prepared set, from {source}, and a folder here. Use"
    else:
        return
    raise InputError(f"{problem} ./{name} for the files, or {PREPARED_PREFIX}{name} for the set as it was prepared.")


def _holds_media_samples(path: Path) -> bool:
    """Tell whether a file or folder holds images or videos, and is not a folder of results."""
    from nmfcli.reading.containers import members
    from nmfcli.reading.media import images, videos

    with members(path) as files:
        if (path / "runs").is_dir():
            return False
        return any(videos.is_video(file) or images.is_image(file) for file in files)


def prepare(name: str, source: Path | None, options: ReadOptions, force: bool = False) -> Dataset:
    """Read a set and store it under `name`. The name's other sizes are made again, so that all show the same set.

    Args:
        name: The name of a known set, or any other name.
        source: The set's file or folder. If `name` is not a known set's, this may also be the name of another set.
        options: For a known set, only the options that say how to read its files.
        force: Whether to replace a stored set that can't be opened.
    """
    if name in KNOWN:
        _require_only_reader_options(name, options)
    earlier = prepared.stored_sizes(name, force)
    data = _prepare_size(name, source, options)
    latest = prepared.latest(name)
    assert latest

    for size, old in earlier.items():
        if size == latest.stem:
            _warn_if_changed(old, data, size)
            continue
        is_up_to_date = name in KNOWN and old is not None and old.source == data.source
        if is_up_to_date:
            continue
        try:
            new = _prepare_other_size(data, source, options, size)
        except InputError as error:
            prepared.path_of(name, size).unlink()
            log.warning("removed the earlier %s at size %s, since %s", name, size, error)
        else:
            _warn_if_changed(old, new, size)
    prepared.set_latest(latest)
    return data


def _require_only_reader_options(name: str, options: ReadOptions) -> None:
    """Raise for an option that would store something else under a known set's name."""
    for option, value in options.specified.items():
        if option not in KNOWN_SET_OPTIONS or value == "none":
            raise InputError(
                f"{flag(option)} would change what {name} means for every later command. Give it to nmf fit or nmf "
                f"eval, or keep the result under a name of your own: nmf prepare mine --from {name} {flag(option)} …"
            )


def _prepare_other_size(data: Dataset, source: Path | None, options: ReadOptions, size: str) -> Dataset:
    """Prepare the set that `data` shows at another size. Raise if it can't have that size."""
    if size != prepared.DEFAULT_SIZE:
        return _prepare_size(data.name, source, replace(options, size=size))
    if data.layout.features:
        raise InputError("the new set has images of another size")
    return _prepare_size(data.name, source, replace(options, size=None))


def _warn_if_changed(old: Dataset | None, new: Dataset, size: str) -> None:
    """Warn if a stored set was replaced by a different one. `old` is None if it was damaged."""
    if old is not None:
        has_same_names = old.sample_names == new.sample_names and old.class_names == new.class_names
        if has_same_names and old.digest == new.digest:
            return
    message = f"replaced the earlier {new.name}"
    if size != prepared.DEFAULT_SIZE:
        message += f" at size {size}"
    if old:
        message += f", which had {len(old):,} samples"
    log.warning("%s", message)


def _prepare_size(name: str, source: Path | None, options: ReadOptions) -> Dataset:
    """Read a set at the one size that the options give, and store it."""
    if name in KNOWN:
        return _prepare_known(name, source, options, allow_partial=True)
    return _prepare_user_set(name, source, options)


def _prepare_known(name: str, source: Path | None, options: ReadOptions, allow_partial: bool) -> Dataset:
    if source and not source.exists():
        raise InputError(f"no such file or folder: {source}")
    data = _read_known(name, source, options)
    if "partial" in data.variant and not allow_partial:
        title = replace(data, name=name).title
        raise Unavailable(f"only a part of {title} is here; get the rest, or accept it with: nmf prepare {name}")

    source_path = os.path.abspath(source) if source else ""
    data = replace(data, name=name, origin=name, source=source_path)
    size = options.size or KNOWN[name].size
    if size != KNOWN[name].size:
        shape = data.layout.shape
        size_text = f"{shape[0]} × {shape[1]}" if shape else str(size)
        variant = ", ".join(filter(None, [data.variant, size_text]))
        data = replace(data, origin=_origin(name, {"size": size}), variant=variant)
    prepared.save(data, size)
    return data


def _prepare_user_set(name: str, source: Path | None, options: ReadOptions) -> Dataset:
    if source is None:
        raise InputError(f"{unknown_name_error('data set', name, KNOWN)}\nFor your own data, add --from PATH.")
    is_path = source.exists()
    if not is_path and not is_name(str(source)):
        raise InputError(f"no such file or folder: {source}")
    if not name.strip():
        raise InputError("a data set needs a name")
    if is_path:
        data = replace(_read_path(source, options), source=os.path.abspath(source))
    else:
        data = _load_named(str(source), options)

    size = options.size or None
    if size is None and data.layout.shape:
        height, width = data.layout.shape
        size = f"{height}x{width}"
    origin = _origin(name, {"size": size}) if size else name
    data = replace(data, name=name, origin=origin)
    prepared.save(data, size)
    return data


def _read_known(name: str, source: Path | None, options: ReadOptions) -> Dataset:
    """Read a known set from `source`, or else from wherever it can be found."""
    from nmfcli.data.known import readers, videos

    if name != "weizmann-composed":
        return readers.read(name, source, options)
    # This one is made from another known set, which may be in the store already.
    video_options = options.only("size", "skip_damaged")
    if source:
        return videos.composed(videos.weizmann(source, video_options))
    return videos.composed(_load_named("weizmann", video_options))
