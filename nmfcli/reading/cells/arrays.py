"""Says which of a file's named arrays is the data, and which arrays describe its samples."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.core.text import format_suffix
from nmfcli.data.dataset import Layout, scene_of
from nmfcli.options.reading import ReadOptions, comma_items
from nmfcli.reading import words
from nmfcli.reading.cells.array_files import ONLY_ARRAY, Arrays, is_idx, is_numeric, named, variables
from nmfcli.reading.cells.parsing import floats
from nmfcli.reading.cells.stored_splits import side_column
from nmfcli.reading.patterns import are_class_numbers
from nmfcli.reading.table import Table
from nmfcli.reading.words import DATA_ARRAYS, LABEL_ARRAYS, TEST, TRAIN, VALIDATION, divides, is_named, side_of

ROLE_ARRAYS = {
    "labels": LABEL_ARRAYS,
    "groups": words.GROUP_ARRAYS,
    "names": words.NAME_ARRAYS,
    "features": ("feature_names",),
}
# Arrays of whole numbers under these names have another role than that of labels.
OTHER_ROLES = (words.GROUP, words.ID, words.SPLIT_FLAG, words.SEQUENCE, words.PART, words.STEP)
INDEX_ARRAYS = ("idx", "index", "indices", "ind", "mask", ONLY_ARRAY)  # what is left of a name without its side
SCENE_ARRAYS = ("nRow", "nCol")
LISTED_ARRAYS = 12  # in a message


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    """Return the file's table, or one table for each side of a division."""
    tables = _tables(path, options, like)
    if like or options.labels:
        return tables
    for index, table in enumerate(tables):
        if "labels" not in table.stated:
            tables[index] = _with_unnamed_labels(table, options)
    return tables


def _tables(path: Path, options: ReadOptions, like: Layout | None) -> list[Table]:
    arrays = variables(path)
    if is_idx(path):
        return [_with_idx_labels(path, arrays)]
    typed = options.variable
    if like and not typed and like.reading.get("variable") in arrays:
        typed = like.reading["variable"]
    sides = _by_side(arrays)
    common = sides.pop("", {})
    data_names = {}
    for side, side_arrays in sides.items():
        name = _data_name(side_arrays, typed)
        if name and _matrices(side_arrays):
            data_names[side] = name
    if divides(set(data_names)):
        if named(_matrices(common), DATA_ARRAYS) and not typed:
            raise _no_data_error(arrays, typed, path)
        tables = []
        for side in (TRAIN, VALIDATION, TEST):
            if side in data_names:
                side_arrays = common | _with_typed_lists(sides[side], arrays, options)
                tables.append(_table(path, side_arrays, data_names[side], side))
        return tables
    name = _data_name(arrays, typed)
    if name is None:
        raise _no_data_error(arrays, typed, path)
    side, rest = side_of(name)
    if side:  # one side alone, with its own labels
        companions = {short: array for short, array in sides[side].items() if short != (rest or ONLY_ARRAY)}
        return [_table(path, arrays | companions, name)]
    return [_with_stored_division(_table(path, arrays, name), sides, path)]


def _by_side(arrays: Arrays) -> dict[str, Arrays]:
    """Sort the arrays by the side that their names state, and name them without it."""
    sides: dict[str, Arrays] = {}
    for name, array in arrays.items():
        side, rest = side_of(name)
        sides.setdefault(side, {})[rest or ONLY_ARRAY] = array
    return sides


def _with_typed_lists(side_arrays: Arrays, arrays: Arrays, options: ReadOptions) -> Arrays:
    """Return one side's arrays, with its y under the typed name too, so that --labels y_train means each side's y."""
    side_arrays = dict(side_arrays)
    for typed in (options.labels, options.groups):
        if typed in arrays and side_of(typed)[1] in side_arrays:
            side_arrays[typed] = side_arrays[side_of(typed)[1]]
    return side_arrays


def _matrices(arrays: Arrays) -> list[str]:
    """Return the names of the numeric arrays that are more than one row or column."""
    return [name for name, array in arrays.items() if is_numeric(array) and sum(n > 1 for n in array.shape) > 1]


def _data_name(arrays: Arrays, typed: str | None) -> str | None:
    """Return the typed array, the one with a usual name, or the only matrix. Return None if that is not one array."""
    if typed in arrays:
        return typed
    if typed:
        return next((name for name in arrays if name.lower() == typed.lower()), None)
    matrices = _matrices(arrays)
    usual = named(matrices, DATA_ARRAYS)
    usual_vector = named([name for name in arrays if is_numeric(arrays[name])], DATA_ARRAYS)
    views = [name for name in matrices if ":" in name and name.partition(":")[0].lower() in DATA_ARRAYS]
    if usual:
        choices = [name for name in matrices if name.rpartition(".")[2] == usual.rpartition(".")[2]]
    elif views:
        choices = views
    elif usual_vector:
        choices = [usual_vector]
    elif len(matrices) > 1:
        choices = [name for name in matrices if not named([name], LABEL_ARRAYS)]
    else:
        choices = matrices or list(arrays)
    return choices[0] if len(choices) == 1 else None


def _no_data_error(arrays: Arrays, typed: str | None, path: Path) -> InputError:
    problem = f"{path} has no array {typed!r}" if typed else f"cannot tell which array in {path} is the data"
    matrices = _matrices(arrays)[:LISTED_ARRAYS]
    if not matrices:
        names = ", ".join(list(arrays)[:LISTED_ARRAYS]) or "nothing"
        return InputError(f"{problem}: it has no numeric matrix, only {names}. Name one with --variable.")
    shapes = ", ".join(f"{name} ({' × '.join(map(str, arrays[name].shape))})" for name in matrices)
    return InputError(f"{problem}: it has {shapes}. Name one with --variable, as in --variable {matrices[0]}.")


def _table(path: Path, arrays: Arrays, data_name: str, side: str = "") -> Table:
    """Return the table of the array `data_name`, with all other arrays beside it."""
    beside = {name: array for name, array in arrays.items() if name != data_name}
    stated = {role: named(beside, names) for role, names in ROLE_ARRAYS.items()}
    table = Table(
        str(path),
        floats(arrays[data_name], path),
        beside=beside,
        stated={role: name for role, name in stated.items() if name},
        side=side,
        matlab=format_suffix(path) == ".mat",
        scene=_stated_scene(arrays, data_name, by_columns=format_suffix(path) == ".mat"),
    )
    if len(_matrices(arrays)) > 1 and not side:
        table = table.noting(f"data from {data_name}")
    return table


def _stated_scene(arrays: Arrays, data_name: str, by_columns: bool) -> Array | None:
    """Return the scene whose height and width stand beside the matrix, as they do in the usual files of unmixing."""
    lengths: list[Any] = [arrays.get(name) for name in SCENE_ARRAYS]
    if not all(isinstance(length, np.ndarray) and is_numeric(length) and length.size == 1 for length in lengths):
        return None
    height, width = (np.real(length).item() for length in lengths)
    if height * width not in arrays[data_name].shape or min(height, width) < 1 or height % 1 or width % 1:
        return None
    return scene_of((int(height), int(width)), by_columns)


def _with_unnamed_labels(table: Table, options: ReadOptions) -> Table:
    """State as the labels the one array of class numbers that has a value for each sample. Copies count once."""
    taken = {options.groups, options.names, options.sequences, options.parts, *comma_items(options.drop)}
    counts = _possible_sample_counts(table, options)
    names_by_content: dict[bytes, str] = {}
    for name, array in table.beside.items():
        if name in taken or side_of(name)[0] or is_named(name.rpartition(".")[2], *OTHER_ROLES):
            continue
        if not is_numeric(array) or array.dtype.kind == "c" or name in _matrices({name: array}):
            continue
        numbers = dense(array).ravel().astype(np.float64)
        if len(numbers) in counts and are_class_numbers(numbers):
            names_by_content.setdefault(numbers.tobytes(), name)
    names = list(names_by_content.values())
    if not names:
        return table
    if len(names) == 1:
        return replace(table, stated=table.stated | {"labels": names[0]})
    choices = " or ".join(f"--labels {name}" for name in names[:LISTED_ARRAYS])
    # The error stands in for the labels, so it is raised only if labels are asked for.
    question = InputError(f"{table.source}: several arrays could be the labels; use {choices}, or --labels none")
    return replace(table, beside=table.beside | {"labels": question}, stated=table.stated | {"labels": "labels"})


def _possible_sample_counts(table: Table, options: ReadOptions) -> list[int]:
    shape = table.values.shape
    if options.samples == "columns":
        return [shape[-1]]
    if table.matlab and not options.samples:
        return [shape[0], shape[-1]]
    return [shape[0]]


def _with_stored_division(table: Table, sides: dict[str, Arrays], path: Path) -> Table:
    """Add the column of sides that sample numbers or masks beside the matrix give."""
    numbers = {}
    for side, arrays in sides.items():
        name = named(arrays, INDEX_ARRAYS)
        if name:
            numbers[side] = arrays[name]
    if not divides(set(numbers)) or not all(map(is_numeric, numbers.values())):
        return table
    column = partial(side_column, numbers, path)
    return replace(table, beside=table.beside | {"split": column}, stated=table.stated | {"split": "split"})


def _with_idx_labels(path: Path, arrays: Arrays) -> Table:
    """Return the images, with the labels of the file beside them that is named as MNIST's are."""
    table = Table(str(path), floats(arrays[ONLY_ARRAY], path), samples="rows")
    labels = path.with_name(re.sub(r"idx\d", "idx1", path.name.replace("images", "labels")))
    if labels == path or not labels.is_file():
        return table
    return replace(
        table,
        beside={"labels": variables(labels)[ONLY_ARRAY]},
        stated={"labels": "labels"},
        files=(str(labels),),
        notes=(f"labels from {labels.name}",),
    )
