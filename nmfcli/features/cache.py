"""Features on disk, keyed by the content that they come from and by every setting."""

from pathlib import Path

from nmfcli.core.arrays import Array
from nmfcli.core.environment import data_dir
from nmfcli.core.errors import InputError
from nmfcli.core.files import read_arrays, write_arrays

FORMAT = 1


def _path(key: str) -> Path:
    return data_dir() / "features" / key[:2] / f"{key}.npz"


def get(key: str) -> Array | None:
    """None also for a damaged file, which is then computed again."""
    try:
        return read_arrays(_path(key), "feature file", FORMAT)[1]["values"]
    except InputError:
        return None


def put(key: str, values: Array) -> Array:
    write_arrays(_path(key), "feature file", FORMAT, {}, {"values": values})
    return values
