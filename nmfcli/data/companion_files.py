"""Reads the files that accompany a data set: its values' uncertainties, and its true components and coefficients."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data.dataset import Dataset, Layout, Truth
from nmfcli.options.reading import ReadOptions
from nmfcli.reading import for_model
from nmfcli.reading.matching import places_of

# The options that say how the data is laid out in its file. The uncertainties are laid out in the same way.
LAYOUT_OPTIONS = ("samples", "header", "names", "rows", "delimiter", "decimal", "encoding", "feature_names")


def with_companions(data: Dataset, options: ReadOptions) -> Dataset:
    """Return the data with the content of the files that --uncertainty, --true-basis and --true-codes name."""
    if not data.layout.features:
        raise InputError(f"uncertainties and true components are for matrices and images, not for {data.kind}")
    if options.uncertainty:
        data = _with_uncertainty(data, options.uncertainty, options.only(*LAYOUT_OPTIONS))
    if options.true_basis or options.true_codes:
        data = _with_truth(data, options.true_basis, options.true_codes)
    return data


def _file_and_variable(text: str) -> tuple[Path, str | None]:
    """Split FILE:NAME, which names an array or a sheet, unless the whole text names a file."""
    path = Path(text).expanduser()
    file, _, variable = text.rpartition(":")
    if file and not os.path.exists(path):
        return Path(file).expanduser(), variable
    return path, None


def _with_uncertainty(data: Dataset, text: str, options: ReadOptions) -> Dataset:
    path, variable = _file_and_variable(text)
    options = replace(options, variable=variable)
    like = replace(data.layout, reading=data.layout.reading | {"missing": "ignore"})
    table = for_model.read_path(path, like, options, labelled=False)
    samples = dense(data.samples)
    if table.samples.shape != samples.shape:
        actual = "{:,} × {:,}".format(*table.samples.shape)
        wanted = "{:,} samples × {:,} features".format(*samples.shape)
        raise InputError(f"{text} has {actual} uncertainties, but {data.name} has {wanted}; give one for each value")
    order = _sample_order(table.sample_names, data, text)
    deviations = dense(table.samples)[order].astype(np.float64)
    if np.array_equal(deviations, samples, equal_nan=True):
        raise InputError(f"{text} gave the data itself; name the uncertainties' array or sheet, as in {path}:sigma")

    is_gap = np.isnan(samples)
    is_invalid = ~is_gap & ~(deviations > 0)
    data = replace(data, samples=samples)
    if is_invalid.any():
        raise InputError(
            f"{text} has {counted(int(is_invalid.sum()), 'value')} of 0, below 0 or missing; the first is for "
            f"{data.describe_position(is_invalid)}. Each known value needs a standard deviation above 0"
        )
    deviations[is_gap] = np.nan
    notes = (*data.notes, "weighed by its uncertainties")
    return replace(data, uncertainty=deviations, notes=notes, inputs=(*data.inputs, *table.inputs))


def _sample_order(names: Sequence[str], data: Dataset, source: str) -> Array:
    """Return the index in `names` of each of the data's samples. If either has no names, the order is kept."""
    if not names or not data.sample_names:
        return np.arange(len(data))
    places = places_of(data.sample_names, names)
    if None in places:
        raise InputError(f"{source} has no row for the sample {data.sample_names[places.index(None)]!r}")
    return np.array(places)


def _with_truth(data: Dataset, basis_text: str | None, codes_text: str | None) -> Dataset:
    if not basis_text:
        raise InputError("--true-codes needs --true-basis, by which the components are matched")
    basis = read_components(basis_text, data.layout.features, data.layout.feature_names, "features")
    data = replace(data, truth=Truth(basis.samples), inputs=(*data.inputs, *basis.inputs))
    if not codes_text:
        return data
    codes = read_components(codes_text, len(data), data.sample_names, "samples")
    if len(codes) != len(basis):
        raise InputError(f"{codes_text} has {counted(len(codes), 'component')}, but {basis_text} has {len(basis)}")
    order = places_of(basis.sample_names, codes.sample_names)
    if not order or set(order) == {None}:  # the two files share no names, as with W1 and H1
        order = list(range(len(basis)))
    if None in order:
        raise InputError(f"{codes_text} lacks the component {basis.sample_names[order.index(None)]!r}")
    truth = Truth(basis.samples, codes.samples[order].T)
    return replace(data, truth=truth, inputs=(*data.inputs, *codes.inputs))


def read_components(text: str, count: int, names: Sequence[str], noun: str) -> Dataset:
    """Read a table whose rows or columns are components, and return it with a component in each row.

    Args:
        text: A file, or FILE:NAME for an array or a sheet in it.
        count: The number of values in a component.
        names: The names of those values, if they have any. A table with other names is refused.
        noun: What the values belong to, in the plural.
    """
    path, variable = _file_and_variable(text)
    like = Layout(count, feature_names=tuple(names))
    readings = []  # the ways to read it that give components of the right length
    faults = {}
    for axis in ("rows", "columns"):
        try:
            table = for_model.read_path(path, like, ReadOptions(samples=axis, variable=variable), labelled=False)
        except InputError as error:
            faults[axis] = str(error)
            continue
        if table.layout.features == count:
            readings.append(replace(table, samples=dense(table.samples).astype(np.float64)))
        else:
            faults[axis] = f"each has {counted(table.layout.features, 'value')}"
    if len(readings) == 1:
        return readings[0]
    if readings:
        raise InputError(f"{text} is square, so its components could be its rows or its columns; name its {noun}")
    if faults["rows"] == faults["columns"]:
        raise InputError(faults["rows"])
    raise InputError(
        f"the components in {text} must have a value for each of the data's {count:,} {noun}.\n"
        f"If they are its rows: {faults['rows']}\nIf they are its columns: {faults['columns']}"
    )
