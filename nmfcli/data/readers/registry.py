"""Which reader takes a file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.core.text import inner_name
from nmfcli.data.dataset import Layout
from nmfcli.data.readers import arff, arrays, delimited, gct, h5ad, libsvm, tenx, workbook
from nmfcli.data.table import Table
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import flag

# The options that only some formats have.
FORMAT_OPTIONS = ("header", "variable", "rows", "delimiter", "decimal", "pages", "white")


@dataclass(frozen=True)
class Reader:
    """One format. `read` gets the layout of the model that the samples are for, if any, and gives one table, or one
    for each side of a division."""

    name: str
    knows: Callable[[Path], bool]
    read: Callable[[Path, ReadOptions, Layout | None], list[Table]]
    options: tuple[str, ...] = ()


def suffixed(*suffixes: str) -> Callable[[Path], bool]:
    return lambda path: inner_name(path).endswith(suffixes)


READERS = (
    Reader("a 10x matrix", tenx.knows, tenx.read),
    Reader("a file of arrays", arrays.knows, arrays.read, ("variable",)),
    Reader("an AnnData file", suffixed(".h5ad"), h5ad.read, ("variable",)),
    Reader("a workbook", suffixed(*workbook.SUFFIXES), workbook.read, ("variable", "header", "rows", "decimal")),
    Reader("an ARFF file", suffixed(".arff"), arff.read),
    Reader("a GCT file", suffixed(".gct"), gct.read, ("decimal",)),
    Reader("a libsvm file", libsvm.knows, libsvm.read),
    Reader("a text table", lambda path: True, delimited.read, ("header", "rows", "delimiter", "decimal")),
)


def require_applicable(options: ReadOptions, applicable: tuple[str, ...], what: str) -> None:
    if idle := [name for name in FORMAT_OPTIONS if getattr(options, name) and name not in applicable]:
        raise InputError(f"{flag(idle[0])} does not apply to {what}")


def reader_of(path: Path) -> Reader:
    return next(reader for reader in READERS if reader.knows(path))


def read_file(path: Path, options: ReadOptions, like: Layout | None) -> list[Table]:
    reader = reader_of(path)
    require_applicable(options, reader.options, f"{path}, which is {reader.name}")
    return reader.read(path, options, like)
