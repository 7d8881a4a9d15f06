"""Sample numbers that a file stores for training and for testing, such as trainIdx and testIdx."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import format_suffix
from nmfcli.reading.cells.array_files import is_numeric, named, variables
from nmfcli.reading.patterns import all_differ
from nmfcli.reading.words import TEST, TRAIN


def read_split(path: Path, samples: int) -> tuple[Array, Array]:
    """Return `trainIdx` and `testIdx` of a .mat file, or `train` and `test` of an .npz, as indices."""
    arrays = variables(path)
    sides = []
    for side in (TRAIN, TEST):
        name = named(arrays, (f"{side}idx", side))
        if name is None or not is_numeric(arrays[name]):
            raise InputError(f"{path} has no sample numbers named {side}Idx or {side}")
        sides.append(_indices(arrays[name], name, path, samples))
    _require_disjoint(sides, path)
    return sides[0], sides[1]


def side_column(numbers: Mapping[str, Any], path: Path, samples: int) -> Array:
    """Return each sample's side, given the sample numbers of each side."""
    indices = {}
    for side, array in numbers.items():
        indices[side] = _indices(array, f"the list of {side} samples", path, samples)
    _require_disjoint(indices.values(), path)
    column = np.full(samples, "", object)
    for side, rows in indices.items():
        column[rows] = side
    return column


def _indices(array: Any, name: str, path: Path, samples: int) -> Array:
    """Return indices from a mask, or from numbers that count from 1 in a .mat file and from 0 elsewhere."""
    numbers = np.ravel(array).astype(np.float64)
    if len(numbers) == samples > 2 and np.isin(numbers, (0, 1)).all():
        return np.flatnonzero(numbers)
    first = 1 if format_suffix(path) == ".mat" else 0
    rows = numbers - first
    is_index = (rows == np.round(rows)) & (rows >= 0) & (rows < samples)
    if not rows.size or not is_index.all():
        raise InputError(f"{name} in {path} must hold whole numbers from {first} to {samples - 1 + first}")
    return rows.astype(np.int64)


def _require_disjoint(sides: Collection[Array], path: Path) -> None:
    if not all_differ(np.concatenate(list(sides))):
        raise InputError(f"{path} lists a sample twice, or for both training and testing")
