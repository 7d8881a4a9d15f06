"""The store of prepared data sets: one file for each name and size."""

from collections.abc import Iterator
from pathlib import Path

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.files import read_arrays, safe_name, write_arrays, write_text
from nmfcli.core.progress import log
from nmfcli.core.settings import data_dir
from nmfcli.core.trees import flatten, restore
from nmfcli.data.dataset import Dataset

FORMAT = 1
KIND = "prepared data set"


def _folder(name: str) -> Path:
    return data_dir() / "prepared" / safe_name(name)


def path_of(name: str, size: str | None) -> Path:
    return _folder(name) / f"{size or 'default'}.npz"


def save(data: Dataset, size: str | None) -> None:
    arrays: dict[str, Array] = {}
    path = path_of(data.name, size)
    write_arrays(path, KIND, FORMAT, {"dataset": flatten(data, arrays)}, arrays)
    write_text(path.with_name("latest"), path.stem)


def read(path: Path) -> Dataset:
    meta, arrays = read_arrays(path, KIND, FORMAT)
    data = restore(meta["dataset"], arrays)
    if not isinstance(data, Dataset):
        raise InputError(f"{path} is damaged; prepare the set again")
    return data


def latest(name: str) -> Path | None:
    """The size at which the set was prepared last."""
    pointer = _folder(name) / "latest"
    return path_of(name, pointer.read_text()) if pointer.exists() else None


def readable() -> Iterator[Dataset]:
    for path in sorted((data_dir() / "prepared").glob("*/*.npz")):
        try:
            yield read(path)
        except InputError as error:
            log.warning("%s", error)
