"""What the paths of images and clips state: their classes, and the sides of a division."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from string import digits

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.text import abbreviated_list, counted
from nmfcli.options.reading import ReadOptions, comma_items
from nmfcli.reading.containers import below_common_folder
from nmfcli.reading.table import Table
from nmfcli.reading.words import TRAIN, divides, side_of

Parts = tuple[str, ...]
LISTED_FILES = 20  # in an option that a message offers


def matches(name: PurePosixPath, patterns: str | None) -> bool:
    """Tell whether a pattern such as *.png, or a plain name, is the file's, a folder's above it, or its whole path."""
    if not patterns:
        return False
    texts = (str(name), *name.parts)
    for pattern in comma_items(patterns):
        if any(text == pattern or fnmatchcase(text, pattern) for text in texts):
            return True
    return False


def sides_of(names: Sequence[PurePosixPath], options: ReadOptions) -> tuple[list[str] | None, list[Parts]]:
    """Return each sample's side, if folders such as train/ and test/ divide them, and its path without that folder."""
    paths = below_common_folder([_without_images_folder(name) for name in names])
    for level in (0, 1):
        folders = [_folder_at(path, level) for path in paths]
        sides = _folder_sides(folders)
        if divides(set(sides.values())) and not set(sides) & set(comma_items(options.keep)):
            sides |= dict.fromkeys(comma_items(options.keep), TRAIN)
            return [sides.get(folder, "") for folder in folders], _within_sides(paths, folders, level, set(sides))
    return None, paths


def _folder_at(path: Parts, level: int) -> str:
    """Return the folder at this level of a file's path, or "" if the file does not lie so deep."""
    return path[level] if len(path) > level + 1 else ""


def _without_images_folder(name: PurePosixPath) -> PurePosixPath:
    if name.parent.name == "images":
        return name.parent.parent / name.name
    return name


def _folder_sides(folders: list[str]) -> dict[str, str]:
    """Return the sides of the folders that differ only in their side and a number, as train2017 and val2017 do."""
    parsed = {folder: side_of(folder.rstrip(digits)) for folder in dict.fromkeys(folders)}
    rests = Counter(rest for side, rest in parsed.values() if side)
    usual = [rest for rest, _ in rests.most_common(1)]
    return {folder: side for folder, (side, rest) in parsed.items() if side and rest in usual}


def _within_sides(paths: list[Parts], folders: list[str], level: int, sides: set[str]) -> list[Parts]:
    """Return the paths without their side's folder. A file on no side keeps only its name."""
    # Unpacking often gives train/train/. A class may be named train too, but then it has neighbours.
    single = set()  # the folders that are not doubled so
    for path, folder in zip(paths, folders, strict=True):
        if _folder_at(path, level + 1) != folder:
            single.add(folder)
    inner = {}
    for i, (path, folder) in enumerate(zip(paths, folders, strict=True)):
        if folder in sides:
            depth = 1 if folder in single else 2
            inner[i] = PurePosixPath(*path[:level], *path[level + depth :])
    shortened = dict(zip(inner, below_common_folder(list(inner.values())), strict=True))
    return [shortened.get(i, path[-1:]) for i, path in enumerate(paths)]


def with_path_columns(table: Table, names: list[PurePosixPath], options: ReadOptions) -> Table:
    """Add the columns that the samples' paths give: `path`, `split`, `folder` (the class) and `subfolder`."""
    sides, paths = sides_of(names, options)
    columns = {"path": list(map(str, names))}
    stated = {"names": "path"}
    if sides:
        columns["split"] = sides
        stated["split"] = "split"
        unassigned = sorted({path[0] for path, side in zip(below_common_folder(names), sides, strict=True) if not side})
        if unassigned:
            table = table.noting(
                f"in neither the training set nor the test set: {abbreviated_list(unassigned)} "
                "(--keep adds a folder to the training set)"
            )
    if any(len(path) > 1 for path in paths):
        columns["folder"] = [_folder_at(path, 0) for path in paths]
        stated["labels"] = "folder"
        trains = [side == TRAIN for side in sides] if sides else [True] * len(names)
        loose = [name for name, path, train in zip(names, paths, trains, strict=True) if train and len(path) == 1]
        _refuse_loose_files(table.source, loose, options)
    if any(len(path) > 2 for path in paths):
        columns["subfolder"] = [_subfolder(path) for path in paths]
    beside = {name: np.array(values, object) for name, values in columns.items()}
    return replace(table, beside=beside, stated=stated, literal=tuple(beside), samples="rows", only_features=True)


def _subfolder(path: Parts) -> str:
    """Return the folders above a file, such as cat/tom, or "" unless there are at least two."""
    return "/".join(path[:-1]) if len(path) > 2 else ""


def _refuse_loose_files(source: str, loose: list[PurePosixPath], options: ReadOptions) -> None:
    unsettled = [name for name in loose if not matches(name, options.keep)]
    if unsettled and not options.labels:
        typed = shlex.quote(",".join(map(str, unsettled[:LISTED_FILES])))
        raise InputError(
            f"{source} has {counted(len(unsettled), 'file')} in no class folder, such as {unsettled[0]}. "
            f"Leave them out with --drop {typed}, or take them as unlabelled with --keep {typed}; "
            "both take patterns."
        )
