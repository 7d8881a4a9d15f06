"""The reader of the handwritten digits that have several views."""

from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.load import read_path

SAMPLE_COUNT = 2000
# The arrays in handwritten.mat that each set is made of.
VIEWS = {"handwritten": "fourier,pixel,profile,zer,mor", "handwritten-profiles": "profile"}


def read_views(name: str, path: Path) -> Dataset:
    """Return the set `name`, with its views side by side."""
    data = read_path(path, ReadOptions(variable=VIEWS[name], labels="gnd"))
    if len(data) != SAMPLE_COUNT:
        raise InputError(f"{path} is not the {name} set: it has {len(data):,} samples, not {SAMPLE_COUNT:,}")
    return data
