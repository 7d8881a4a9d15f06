"""The settings that --tune tries."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.methods.method import Declaration

Grid = Mapping[str, Sequence[Any]]  # by parameter: the values to choose among


def settings_to_try(method: Declaration, grid: Grid, defaults: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the parameters of each candidate. A typed `grid` takes the place of the method's own.

    Tuning breaks ties in favour of the first candidate, so that one has every default that the grid allows.
    """
    if not grid:
        return [{}, *method.grid]
    axes = [_default_first(values, defaults.get(name)) for name, values in grid.items()]
    if math.prod(map(len, axes)) > limits.MAX_GRID_TASKS:
        raise InputError(f"--grid has more than {limits.MAX_GRID_TASKS:,} settings")
    return [dict(zip(grid, values, strict=True)) for values in product(*axes)]


def _default_first(values: Sequence[Any], default: Any) -> list[Any]:
    return sorted(values, key=lambda value: value != default)
