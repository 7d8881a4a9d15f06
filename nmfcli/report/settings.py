"""A row's settings, and how they differ from the defaults and from the settings of other rows.

A setting is a parameter of the method, such as `lam`, or an option of the fit or the scoring, such as `max_iter`.
"""

import os
from typing import Any

from nmfcli.data.kind_defaults import KIND_DEFAULTS
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions
from nmfcli.options.record import as_text
from nmfcli.report.rows import Row, grouped
from nmfcli.runner.manifest import TUNED

DEFAULT_OPTIONS = Recipe("").values() | SolverOptions().values() | ScoringOptions().values()
FILE_OPTIONS = ("basis", "init")  # those whose value may be a path


def is_fixed(value: object) -> bool:
    """Return whether a setting has one value: it is neither unset nor left to tuning."""
    return value not in (None, TUNED)


def default_options(data_kind: str) -> dict[str, Any]:
    """Return the defaults of all options on a kind of data, such as images."""
    return DEFAULT_OPTIONS | KIND_DEFAULTS[data_kind]


def _options(row: Row) -> dict[str, Any]:
    """Return the row's options, except `rank` and `tune`, which a report shows in other ways."""
    return {name: value for name, value in row.config.flat.items() if name not in ("rank", "tune")}


def brief_settings(row: Row) -> dict[str, Any]:
    """Return all of a row's settings but its rank. A path is cut to the name of its file."""
    options = _options(row)
    for name in FILE_OPTIONS:
        if options[name]:
            options[name] = os.path.basename(options[name])
    return row.config.params | options


def full_settings(row: Row) -> dict[str, Any]:
    """Return all of a row's settings but its rank. A tuned setting has the values that were tried, as in `1/3/10`."""
    tried = {name: "/".join(map(as_text, values)) for name, values in row.config.tried.items()}
    return row.config.params | _options(row) | tried


def tuned_settings(row: Row) -> list[str]:
    """Return the names of the settings that were left to tuning."""
    settings = row.config.params | row.config.flat
    return [name for name, value in settings.items() if value == TUNED]


def departures(row: Row) -> dict[str, Any]:
    """Return the settings in which a row differs from its method's defaults."""
    defaults = default_options(row.data.kind) | row.config.defaults
    if not row.encodes_new_samples:
        defaults["encoder"] = row.config.encoder  # no encoder is used, so none is worth naming
    elif defaults["encoder"] == "pinv":
        defaults["encoder"] = KIND_DEFAULTS[row.data.kind].get("encoder", "pinv")  # some kinds of data replace pinv
    settings = brief_settings(row)
    return {name: value for name, value in settings.items() if is_fixed(value) and value != defaults.get(name)}


def differing_names(settings_of_rows: list[dict[str, Any]]) -> frozenset[str]:
    """Return the names of the settings that do not have the same value in all these dictionaries."""
    differing = set()
    for name in set().union(*settings_of_rows):
        values = {settings.get(name) for settings in settings_of_rows}
        if len(values) > 1:
            differing.add(name)
    return frozenset(differing)


def grid_cells(rows: list[Row]) -> set[Row]:
    """Return the rows that are cells of a parameter grid.

    A grid is a set of rows that differ only in their method's parameters. To pick its best cell would use the test
    samples, so no cell counts as the method's score. The row at the default parameters does count, and is left out
    here. So is a control, since its best setting only makes it harder to beat.
    """
    method_rows = [row for row in rows if not row.config.control]
    grids = grouped(method_rows, lambda row: (row.data_and_protocol, row.config.method, *row.config.flat.values()))
    cells = set()
    for grid in grids.values():
        varied_parameters = differing_names([row.config.params for row in grid])
        cells |= {row for row in grid if varied_parameters.intersection(departures(row))}
    return cells
