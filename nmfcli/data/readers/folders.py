"""A folder or archive of data files: one table, a 10x matrix, or a file for each side of a division."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import inner_name, some
from nmfcli.data.containers import Member, is_container
from nmfcli.data.dataset import Layout, spelt
from nmfcli.data.readers import arrays, tenx
from nmfcli.data.readers.lists import Listing, read_list
from nmfcli.data.readers.registry import read_file, require_applicable
from nmfcli.data.table import Table
from nmfcli.data.vocabulary import DATA_ARRAYS, GROUP, LABEL_ARRAYS, TEST, TRAIN, VALIDATION, divides, side_of
from nmfcli.options.reading import ReadOptions

PROSE = re.compile(
    r"(readme|licen[cs]e|index|citation|sample_?submission).*|.*\.(md|names|pdf|html?|py|m|r|json|ya?ml)"
)


@contextmanager
def _on_disk(source: Path, found: list[Member]) -> Iterator[list[Path]]:
    """Libraries want files, so an archive's are copied out for as long as they are read."""
    if source.is_dir():
        yield [file.path for file in found if file.path]
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in sorted(found, key=lambda file: file.position):
            (path := Path(folder, file.name)).parent.mkdir(parents=True, exist_ok=True)
            with file.open() as packed, path.open("wb") as copy:
                shutil.copyfileobj(packed, copy)
        try:
            yield [Path(folder, file.name) for file in found]
        except InputError as error:
            raise InputError(str(error).replace(folder, str(source))) from error


def read(source: Path, found: list[Member], options: ReadOptions, like: Layout | None) -> list[Table]:
    wanted = [file for file in found if not file.hidden and not PROSE.fullmatch(file.name.name.lower())]
    with _on_disk(source, wanted) as files:
        tables = _tables(source, files, options, like)
    return tables if source.is_dir() else [replace(table, source=str(source), files=()) for table in tables]


def _tables(source: Path, files: list[Path], options: ReadOptions, like: Layout | None) -> list[Table]:
    whole = [file for file in files if inner_name(file).endswith((*arrays.SUFFIXES, ".h5ad"))]
    if len(whole) == 1 and tenx.knows(whole[0]):
        require_applicable(options, (), f"the 10x folder {source}")
        return tenx.read(whole[0], options, like, whole_folder=True)
    if len(files) == 1:
        return read_file(files[0], options, like)
    if packed := [file.name for file in files if is_container(file)]:
        raise InputError(f"{source} holds archives ({some(packed)}); unpack them, or name one")
    sides: dict[str, dict[str, Path]] = {}
    for file in files:
        stem = re.sub(r"[-.]idx\d.ubyte|\.(csv|tsv|txt|np[yz]|mat|arff|xlsx|data?)$", "", inner_name(file))
        side, rest = side_of(stem)
        side = side or (side_of(file.parent.name)[0] if file.parent != source else "")
        side = TEST if file.suffix == ".t" else TRAIN if file.with_name(f"{file.name}.t") in files else side  # libsvm's
        sides.setdefault(side, {})[rest] = file
    chosen = sides.keys() - {""} if divides(set(sides)) else {""} if sides.keys() == {""} else set()
    parts = [_part(sides[side], side, options, like) for side in (TRAIN, VALIDATION, TEST, "") if side in chosen]
    if not parts or None in parts:
        held = f"; name one of its files, such as {some([file.name for file in whole or files], 3)}" if files else ""
        raise InputError(f"{source} holds no images, no videos and no single data set{held}")
    return [part for part in parts if part is not None]


def _part(files: dict[str, Path], side: str, options: ReadOptions, like: Layout | None) -> Table | None:
    """One matrix, such as X_train.txt, with the lists beside it, such as y_train.txt and subject_train.txt."""
    words = {name: name.rpartition("_")[2] for name in files}
    lists = {name: "labels" for name, word in words.items() if word in LABEL_ARRAYS}
    lists |= {name: "groups" for name, word in words.items() if GROUP.fullmatch(word)}
    rest = [name for name in files if name not in lists]
    data = [name for name in rest if name in DATA_ARRAYS] or rest
    if len(data) != 1 or len(tables := read_file(files[data[0]], options, like)) != 1:
        return None
    table = tables[0]
    for name, role in lists.items():
        if role in table.stated:
            continue
        listing = read_list(files[name], "", role, options)
        if any(own[-len(table) :] != spelt(table.cells(0)) for own in listing.others.values()):
            raise InputError(
                f"{files[name]} is not in its data's order; name {files[data[0]]} as the data, and it as --{role}"
            )

        def column(count: int, listing: Listing = listing) -> Array:
            return np.array((listing.fitting(count) or listing).values, object)

        stated = {"labels": name} if role == "labels" else {}
        table = replace(table, beside=table.beside | {name: column}, stated=table.stated | stated)
    return replace(table, side=side)
