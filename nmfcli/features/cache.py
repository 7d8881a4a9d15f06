"""Features on disk, keyed by the content that they come from and by every setting."""

from pathlib import Path

from nmfcli.core.arrays import Array
from nmfcli.core.environment import data_dir
from nmfcli.core.errors import InputError
from nmfcli.core.files import read_arrays, write_arrays

FORMAT = 1  # the version of a feature file's layout


def _path(key: str) -> Path:
    return data_dir() / "features" / key[:2] / f"{key}.npz"


def get(key: str) -> Array | None:
    """Return the features stored under this key, or None if their file is missing or damaged."""
    try:
        _, arrays = read_arrays(_path(key), "feature file", FORMAT)
    except InputError:
        return None
    return arrays["values"]


def put(key: str, values: Array) -> None:
    """Store the features under this key."""
    write_arrays(_path(key), "feature file", FORMAT, {}, {"values": values})
