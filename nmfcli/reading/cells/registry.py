"""Which reader takes a file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.core.text import format_suffix, uncompressed_name
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import flag
from nmfcli.reading.cells import arff, array_files, arrays, delimited, docword, gct, h5ad, libsvm, tenx, workbook
from nmfcli.reading.table import Table

# The options that only some formats have.
FORMAT_OPTIONS = ("header", "variable", "rows", "delimiter", "decimal", "pages", "white")


@dataclass(frozen=True)
class Reader:
    """One format.

    `read` gets the layout of the model that the samples are for, if any. It returns one table, or one for each side of
    a division.
    """

    name: str
    knows: Callable[[Path], bool]
    read: Callable[[Path, ReadOptions, Layout | None], list[Table]]
    options: tuple[str, ...] = ()


def suffixed(*suffixes: str) -> Callable[[Path], bool]:
    return lambda path: uncompressed_name(path).endswith(suffixes)


READERS = (
    Reader("a 10x matrix", tenx.knows, tenx.read, ("variable",)),
    Reader("a file of arrays", array_files.knows, arrays.read, ("variable",)),
    Reader("an AnnData file", suffixed(".h5ad"), h5ad.read, ("variable",)),
    Reader("a 10x file", tenx.knows_hdf5, tenx.read_hdf5, ("variable",)),
    Reader("a workbook", workbook.knows, workbook.read, ("variable", "header", "rows", "decimal")),
    Reader("an ARFF file", suffixed(".arff"), arff.read),
    Reader("a GCT file", suffixed(".gct"), gct.read, ("decimal",)),
    Reader("a libsvm file", libsvm.knows, libsvm.read),
    Reader("a bag of words", docword.knows, docword.read),
    Reader("a text table", delimited.knows, delimited.read, ("header", "rows", "delimiter", "decimal")),
)


def read_file(path: Path, options: ReadOptions, like: Layout | None) -> list[Table]:
    if format_suffix(path) == ".cls":
        raise InputError(f"{path} is a CLS file, and this layout is not read as data; classes in one serve as --labels")
    for reader in READERS:
        if reader.knows(path):
            require_applicable(options, reader.options, f"{path}, which is {reader.name}")
            return reader.read(path, options, like)
    raise unknown_format(path)


def unknown_format(path: Path) -> InputError:
    return InputError(
        f"the layout of {path} is not read: it is no format that nmf knows. Export it as CSV, .xlsx, .npy, .npz, "
        ".mat, .mtx or .h5ad."
    )


def require_applicable(options: ReadOptions, applicable: tuple[str, ...], what: str) -> None:
    for name in FORMAT_OPTIONS:
        if getattr(options, name) and name not in applicable:
            raise InputError(f"{flag(name)} does not apply to {what}")
