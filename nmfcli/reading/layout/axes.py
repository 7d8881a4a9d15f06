"""Decides which axis of an array holds the samples, and makes a row of each."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, is_sparse
from nmfcli.core.blocks import apply_by_blocks, contiguous
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data.dataset import Layout, scene_of
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.lists import Listing
from nmfcli.reading.media.images import GREY
from nmfcli.reading.table import Table, as_column
from nmfcli.reading.words import key

# Trying a matrix as one-hot labels takes a pass over it. One that has no role is tried only up to this width.
MAX_ONE_HOT_COLUMNS = 1000


def where_samples_are(table: Table, options: ReadOptions, labels: Listing | None, like: Layout | None) -> str:
    """Return "rows", "columns" or "pixels". Raise if a .mat file, or a model's size, leaves it open."""
    shape = table.values.shape
    fits_labels = _label_count_test(table, options, labels)
    first_fits = bool(fits_labels and fits_labels(shape[0]))
    last_fits = bool(fits_labels and fits_labels(shape[-1]))
    if len(shape) == 3 and not first_fits and not last_fits:
        as_model = like and like.features == shape[-1] and like.reading.get("samples") == "pixels"
        has_label_map = fits_labels and fits_labels(shape[0] * shape[1])
        if as_model or has_label_map or options.shape == "none":
            return "pixels"
    if table.samples:
        return table.samples
    if first_fits != last_fits:
        return "rows" if first_fits else "columns"
    if like:
        return _as_for_model(table, like)
    if table.matlab and (first_fits or not fits_labels):
        raise _question(table, "no label count tells")
    return "rows"


def _as_for_model(table: Table, like: Layout) -> str:
    """Return "rows" or "columns", whichever gives samples of the model's size."""
    shape = table.values.shape
    rows_fit = math.prod(shape[1:]) == like.features
    columns_fit = math.prod(shape[:-1]) == like.features
    if rows_fit and columns_fit and (table.matlab or like.reading.get("samples") == "columns"):
        raise _question(table, "the model's size does not tell")
    return "columns" if columns_fit and not rows_fit else "rows"


def _question(table: Table, reason: str) -> InputError:
    return InputError(
        f"{reason} whether the {' × '.join(map(str, table.values.shape))} matrix in {table.source} has its samples in "
        "rows or in columns; use --samples rows or --samples columns"
    )


def _label_count_test(table: Table, options: ReadOptions, labels: Listing | None) -> Callable[[int], bool] | None:
    """Return a function that tells whether the labels are those of so many samples, or None without labels."""
    if labels:
        return lambda count: labels.fitting(count) is not None
    wanted = table.stated.get("labels") if options.labels in (None, "none") else options.labels
    matches = [value for name, value in table.beside.items() if wanted and key(name) == key(wanted)]
    if not matches:
        return None
    if not isinstance(matches[0], InputError):
        return lambda count: _fits(matches[0], count)
    if options.labels != "none" and not table.samples:
        raise matches[0]  # the labels can't be read, and they were needed to decide
    return None


def flattened(table: Table, where: str) -> Table:
    """Return the table with a row for each sample. A stack of images keeps their shape, and colour becomes grey."""
    values = table.values
    if where == "pixels":
        spectra = contiguous(values).reshape(-1, values.shape[-1])
        return replace(table, values=spectra, scene=scene_of(values.shape[:-1]), matlab=False)
    if where == "columns":
        values = values.T.tocsr() if is_sparse(values) else np.moveaxis(values, -1, 0)
        table = replace(table, names=(), text={}, lines=None)
    if is_sparse(values):
        return replace(table, values=values)
    if values.ndim == 4:
        values = _grey(values, table.source)
    if values.ndim == 3:
        if table.samples is None and not table.beside:
            table = table.noting("for spectra along the last axis, use --samples pixels")
        table = replace(table, shape=values.shape[1:], matlab=False, only_features=True)
    return replace(table, values=contiguous(values).reshape(len(values), -1))


def _grey(images: Array, source: str) -> Array:
    """Return a stack of colour images in grey. The channels are the last axis, or else the second."""
    if images.shape[3] not in (1, 3):
        if images.shape[1] not in (1, 3):
            raise InputError(f"{source} holds an array of shape {images.shape}, not grey or colour images")
        images = np.moveaxis(images, 1, 3)
    if images.shape[3] == 1:
        return images[..., 0]
    return np.asarray(apply_by_blocks(lambda block: block @ GREY.astype(block.dtype), images))


def with_columns_beside(table: Table) -> Table:
    """Make each entry of `beside` a column with a value for each sample, or else the error to raise for it."""
    arrays = dict(table.beside)
    stated = dict(table.stated)
    if "features" in stated:
        name_array = arrays.pop(stated.pop("features"))
        feature_names = []
        if _fits(name_array, table.width):
            feature_names = as_strings(as_column(name_array, table.width))
        table = replace(table, names=tuple(feature_names))
    roles = {name: role for role, name in stated.items()}
    beside: dict[str, Array | InputError] = {}
    for name, array in arrays.items():
        try:
            beside[name] = _column(table, name, array, roles.get(name))
        except InputError as error:
            beside[name] = error
    return replace(table, beside=beside, stated=stated)


def _column(table: Table, name: str, array: Any, role: str | None) -> Array:
    if not role and math.prod(getattr(array, "shape", ())) > MAX_ONE_HOT_COLUMNS * len(table):
        raise InputError(f"{name} in {table.source} is a matrix")
    column = as_column(array, len(table))
    if len(column) != len(table):
        raise InputError(
            f"{table.source} has {len(column):,} {role or 'values'} in {name} for {counted(len(table), 'sample')}; "
            "check --samples"
        )
    return column


def _fits(array: Any, count: int) -> bool:
    """Tell whether the array gives a column of this length."""
    try:
        return len(as_column(array, count)) == count
    except InputError:
        return False
