"""The store of prepared data sets: one file for each name and size."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nmfcli.core.arrays import Array
from nmfcli.core.environment import data_dir
from nmfcli.core.errors import InputError
from nmfcli.core.files import NewerFormat, read_arrays, safe_name, walk, write_arrays, write_text
from nmfcli.core.progress import log
from nmfcli.core.serialization import Fields, flatten, restore
from nmfcli.data.dataset import Dataset, dataset

FORMAT = 5
KIND = "prepared data set"


def _folder(name: str) -> Path:
    return data_dir() / "prepared" / safe_name(name)


def path_of(name: str, size: str | None) -> Path:
    return _folder(name) / f"{size or 'default'}.npz"


def save(data: Dataset, size: str | None) -> None:
    arrays: dict[str, Array] = {}
    path = path_of(data.name, size)
    write_arrays(path, KIND, FORMAT, {"dataset": flatten(data, arrays)}, arrays)
    set_latest(path)


def set_latest(path: Path) -> None:
    write_text(path.with_name("latest"), path.stem)


def _from_format_1(kind: str, fields: Fields) -> Dataset | None:
    """It had one type for all kinds of samples."""
    return dataset(**fields) if kind == "dataset" else None


def read(path: Path) -> Dataset:
    meta, arrays = read_arrays(path, KIND, FORMAT)
    data = restore(meta["dataset"], arrays, _from_format_1 if meta["format"] == 1 else None)
    if not isinstance(data, Dataset):
        raise InputError(f"{path} is damaged; prepare the set again")
    return data


def latest(name: str) -> Path | None:
    """The size at which the set was prepared last."""
    pointer = _folder(name) / "latest"
    return path_of(name, pointer.read_text()) if pointer.exists() else None


def sizes(name: str, force: bool) -> dict[str, Dataset | None]:
    """What is stored under the name; None for what is damaged. Without `force`, a newer release's is refused."""
    found: dict[str, Dataset | None] = {}
    for path in sorted(_folder(name).glob("[!.]*.npz")):
        try:
            found[path.stem] = read(path)
        except InputError as error:
            if isinstance(error, NewerFormat) and not force:
                raise InputError(f"{error}, or replace it with --force") from error
            found[path.stem] = None
    return found


def is_stale(data: Dataset, stored: Path) -> bool:
    """Tell whether a file of the set's source was written, added or removed after the set was stored."""
    from nmfcli.reading.folders import may_hold_data
    from nmfcli.reading.media.collection import is_sample

    source = Path(data.source)
    since = stored.stat().st_mtime_ns
    if not source.is_dir():
        return source.stat().st_ctime_ns > since
    files = [file for file in walk(source) if not file.name.startswith(".") and file.exists()]
    newer = [file for file in files if file.stat().st_ctime_ns > since]
    if any(is_sample(file) or os.path.abspath(file) in data.inputs for file in newer):
        return True
    if source.name in data.sample_names:  # the folder is one clip
        return False
    present = [(source / re.sub(r"#\d+$", "", name)).exists() for name in data.sample_names]
    samples_are_files = any(present) or data.kind == "video"
    if samples_are_files:
        return not all(present)
    return any(map(may_hold_data, newer)) or not any(map(may_hold_data, files))


def readable() -> Iterator[Dataset]:
    for path in sorted((data_dir() / "prepared").glob("*/*.npz")):
        try:
            yield read(path)
        except InputError as error:
            log.warning("%s", error)
