"""The store of prepared data sets: one file for each name and size."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nmfcli.core.arrays import Array
from nmfcli.core.environment import data_dir
from nmfcli.core.errors import InputError
from nmfcli.core.files import NewerFormat, read_arrays, safe_name, walk_files, write_arrays, write_text
from nmfcli.core.progress import log
from nmfcli.core.serialization import Fields, flatten, restore
from nmfcli.data.dataset import Dataset, make_dataset

FORMAT = 5  # the version of the files that are written
KIND = "prepared data set"  # what such a file says that it is
DEFAULT_SIZE = "default"  # stands for the size in a file's name, if the set has none


def _folder(name: str) -> Path:
    return data_dir() / "prepared" / safe_name(name)


def path_of(name: str, size: str | None) -> Path:
    return _folder(name) / f"{size or DEFAULT_SIZE}.npz"


def save(data: Dataset, size: str | None) -> None:
    """Store the set under its name, and make this size the latest."""
    path = path_of(data.name, size)
    arrays: dict[str, Array] = {}
    meta = {"dataset": flatten(data, arrays)}
    write_arrays(path, KIND, FORMAT, meta, arrays)
    set_latest(path)


def set_latest(path: Path) -> None:
    """Make this file the one that its set's name means when no size is given."""
    write_text(path.with_name("latest"), path.stem)


def _from_format_1(kind: str, fields: Fields) -> Dataset | None:
    """Return today's type for a data set of format 1, which had one type for all kinds of samples."""
    return make_dataset(**fields) if kind == "dataset" else None


def read(path: Path) -> Dataset:
    meta, arrays = read_arrays(path, KIND, FORMAT)
    migrate = _from_format_1 if meta["format"] == 1 else None
    data = restore(meta["dataset"], arrays, migrate)
    if not isinstance(data, Dataset):
        raise InputError(f"{path} is damaged; prepare the set again")
    return data


def latest(name: str) -> Path | None:
    """Return the file of the size at which the set was prepared last, or None if it never was."""
    pointer = _folder(name) / "latest"
    return path_of(name, pointer.read_text()) if pointer.exists() else None


def stored_sizes(name: str, force: bool) -> dict[str, Dataset | None]:
    """Return the set at each size that is stored under the name, or None for a file that can't be read.

    Without `force`, raise for a file that a newer release wrote.
    """
    sets: dict[str, Dataset | None] = {}
    for path in sorted(_folder(name).glob("[!.]*.npz")):
        try:
            sets[path.stem] = read(path)
        except InputError as error:
            if isinstance(error, NewerFormat) and not force:
                raise InputError(f"{error}, or replace it with --force") from error
            sets[path.stem] = None
    return sets


def is_stale(data: Dataset, stored: Path) -> bool:
    """Tell whether a file of the set's source was written, added or removed after the set was stored."""
    from nmfcli.reading.folders import may_hold_data
    from nmfcli.reading.media.collection import is_sample

    source = Path(data.source)
    stored_at = stored.stat().st_mtime_ns
    if not source.is_dir():
        return source.stat().st_ctime_ns > stored_at
    files = [file for file in walk_files(source) if not file.name.startswith(".") and file.exists()]
    newer_files = [file for file in files if file.stat().st_ctime_ns > stored_at]
    if any(is_sample(file) or os.path.abspath(file) in data.inputs for file in newer_files):
        return True
    if source.name in data.sample_names:  # the folder is one clip
        return False
    # The name of a page in a file ends in # and the page's number.
    sample_files = [source / re.sub(r"#\d+$", "", name) for name in data.sample_names]
    is_present = [file.exists() for file in sample_files]
    samples_are_files = any(is_present) or data.kind == "video"
    if samples_are_files:
        return not all(is_present)
    return any(map(may_hold_data, newer_files)) or not any(map(may_hold_data, files))


def readable_sets() -> Iterator[Dataset]:
    """Yield every stored set, and log a warning for each file that can't be read."""
    for path in sorted((data_dir() / "prepared").glob("*/*.npz")):
        try:
            yield read(path)
        except InputError as error:
            log.warning("%s", error)
