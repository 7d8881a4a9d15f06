"""The reader of the handwritten digits that have several views."""

from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.load import read_path

DIGITS = 2000
VIEWS = {"handwritten": "fourier,pixel,profile,zer,mor", "handwritten-profiles": "profile"}


def handwritten(name: str, path: Path) -> Dataset:
    data = read_path(path, ReadOptions(variable=VIEWS[name], labels="gnd"))
    if len(data) != DIGITS:
        raise InputError(f"{path} is not the {name} set: it has {len(data):,} samples, not {DIGITS:,}")
    return data
