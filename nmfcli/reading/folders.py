"""A folder or archive of data files: one table, a 10x matrix, or a file for each side of a division."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.files import stored_kind
from nmfcli.core.text import abbreviated_list, uncompressed_name
from nmfcli.data.dataset import Layout
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells import tenx
from nmfcli.reading.cells.registry import read_file, require_applicable
from nmfcli.reading.containers import Member, is_container
from nmfcli.reading.layout.header import with_header
from nmfcli.reading.layout.samples import with_samples_in_rows
from nmfcli.reading.lists import Listing, read_list
from nmfcli.reading.patterns import most
from nmfcli.reading.table import Table
from nmfcli.reading.words import DATA_ARRAYS, GROUP, LABEL_ARRAYS, TEST, TRAIN, VALIDATION, divides, is_named, side_of

NO_DATA = re.compile(
    r"(readme|licen[cs]e|index|citation|sample_?submission).*|.*\.(md|names|pdf|svg|png|html?|py|m|r|json|ya?ml)"
)
DATA_SUFFIX = re.compile(r"[-.]idx\d.ubyte|\.(csv|tsv|txt|np[yz]|mat|arff|xlsx?|data?)$")


@dataclass(frozen=True)
class _Part:
    """One side's matrix, such as X_train.txt, with the lists beside it, such as y_train.txt."""

    table: Table
    lists: dict[str, Listing]  # by the name of the column that each gives


def may_hold_data(file: Path) -> bool:
    """Tell whether a file in a folder of tables is one of them, and no prose, picture or model."""
    return not NO_DATA.fullmatch(file.name.lower()) and stored_kind(file) != "model"


def read(
    source: Path, members: list[Member], options: ReadOptions, labels: Listing | None, like: Layout | None
) -> list[Table]:
    """Return the folder's table, or one for each side, with the samples in rows."""
    visible = [member for member in members if not member.hidden and not NO_DATA.fullmatch(member.name.name.lower())]
    with _on_disk(source, visible) as files:
        parts = _parts(source, list(filter(may_hold_data, files)), options, like)
        tables = _laid_out(parts, options, labels, like)
    if source.is_dir():
        return tables
    return [replace(table, source=str(source), files=()) for table in tables]


@contextmanager
def _on_disk(source: Path, members: list[Member]) -> Iterator[list[Path]]:
    """Yield the members' paths. Libraries want files, so an archive's are copied out for as long as they are read."""
    if source.is_dir():
        yield [member.path for member in members if member.path]
        return
    with tempfile.TemporaryDirectory() as folder:
        for member in sorted(members, key=lambda member: member.position):
            path = Path(folder, member.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with member.open() as packed, path.open("wb") as copy:
                shutil.copyfileobj(packed, copy)
        try:
            yield [Path(folder, member.name) for member in members]
        except InputError as error:
            raise InputError(str(error).replace(folder, str(source))) from error


def _parts(source: Path, files: list[Path], options: ReadOptions, like: Layout | None) -> list[_Part]:
    """Read the files as one part, or as one part for each side of a division."""
    matrices = list(filter(tenx.knows, files))
    if len(matrices) == 1 and all(file.parent == matrices[0].parent for file in files):
        require_applicable(options, ("variable",), f"the 10x folder {source}")
        (table,) = tenx.read(matrices[0], options, like, whole_folder=True)
        return [_Part(_read_from(table, matrices), {})]
    if len(files) == 1:
        return [_Part(_read_from(table, files), {}) for table in read_file(files[0], options, like)]
    archives = [file.name for file in files if is_container(file)]
    if archives:
        raise InputError(f"{source} holds archives ({abbreviated_list(archives)}); unpack them, or name one")
    by_side = _by_side(source, files)
    if divides(set(by_side)):
        sides = [side for side in (TRAIN, VALIDATION, TEST) if side in by_side]
    elif set(by_side) == {""}:  # no file names a side
        sides = [""]
    else:
        sides = []
    parts = [_part(by_side[side], side, options, like) for side in sides]
    if not parts or None in parts:
        advice = ""
        if files:
            examples = abbreviated_list([file.name for file in files], 3)
            advice = f"; name one of its files, such as {examples}"
        raise InputError(f"{source} holds no images, no videos and no single data set{advice}")
    return [part for part in parts if part]


def _read_from(table: Table, files: list[Path]) -> Table:
    return replace(table, files=(*table.files, *map(str, files)))


def _by_side(source: Path, files: list[Path]) -> dict[str, dict[str, Path]]:
    """Sort the files by the side that their names or folders state, and name them without it."""
    by_side: dict[str, dict[str, Path]] = {}
    for file in files:
        side, rest = side_of(DATA_SUFFIX.sub("", uncompressed_name(file)))
        if file.suffix == ".t":  # libsvm's a1a and a1a.t
            side = TEST
        elif file.with_name(f"{file.name}.t") in files:
            side = TRAIN
        elif not side and file.parent != source:
            side = side_of(file.parent.name)[0]
        by_side.setdefault(side, {})[rest] = file
    return by_side


def _part(files: dict[str, Path], side: str, options: ReadOptions, like: Layout | None) -> _Part | None:
    """Read one side's files. Return None unless they are one matrix and its lists."""
    roles = {}
    for name in files:
        last_word = name.rpartition("_")[2]
        if last_word in LABEL_ARRAYS:
            roles[name] = "labels"
        elif is_named(last_word, GROUP):
            roles[name] = "groups"
    without_role = [name for name in files if name not in roles]
    matrices = [name for name in without_role if name in DATA_ARRAYS] or without_role
    tables = read_file(files[matrices[0]], options, like) if len(matrices) == 1 else []
    if len(tables) != 1:
        return None
    (table,) = tables
    lists = {}
    for name, role in roles.items():
        if role not in table.stated:
            lists[name] = read_list(files[name], "", role, options)
    table = _read_from(table, [files[name] for name in (*matrices, *roles)])
    return _Part(replace(table, side=side), lists)


def _laid_out(parts: list[_Part], options: ReadOptions, labels: Listing | None, like: Layout | None) -> list[Table]:
    """Return each part's table with its samples in rows, and with the part's lists as columns beside the matrix."""
    headed = [with_header(part.table, options, like) for part in parts]
    last_names = set(headed[-1].names)
    if len(parts) > 1 and not options.samples and most([name in last_names for name in headed[0].names]):
        options = replace(options, samples="rows")  # what the sides share are their features
    tables = []
    for part, table in zip(parts, headed, strict=True):
        if labels and len(parts) == 1:
            part_labels: Listing | None = labels
        else:
            part_labels = next((listing for listing in part.lists.values() if listing.role == "labels"), None)
        table = with_samples_in_rows(table, options, part_labels, like)
        for name, listing in part.lists.items():
            table = _with_list(table, name, listing)
        tables.append(table)
    return tables


def _with_list(table: Table, name: str, listing: Listing) -> Table:
    """Add the list as a column beside the matrix.

    A list of the wrong length may never be used, as under --labels none. So it raises nothing here: its error takes
    the column's place in `Table.beside`, and is raised when the column is asked for.
    """
    _require_same_order(table, listing)
    fitting = listing.fitting(len(table))
    if fitting:
        table = replace(table, beside=table.beside | {name: np.array(fitting.values, object)})
    else:
        error_on_use = InputError(
            f"{listing.path} has {len(listing.values):,} {listing.role} for {len(table):,} samples; check --samples"
        )
        table = replace(table, beside=table.beside | {name: error_on_use})
    if listing.role == "labels":
        return replace(table, stated={"labels": name} | table.stated)
    return table


def _require_same_order(table: Table, listing: Listing) -> None:
    """Raise if the list names its samples, and those names are not the table's first column, in its order."""
    for column in listing.others.values():
        listed_names = column[-len(table) :]  # the list may still have its header above them
        if listed_names != as_strings(table.cells(0)):
            raise InputError(
                f"{listing.path} does not list the samples in the data's order; to match them by name, give "
                f"{table.source} as the data, with --{listing.role} {listing.path}"
            )
