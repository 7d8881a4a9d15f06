"""The UCI repository's bag of words: the numbers of documents, words and entries, then a line for each entry."""

import io
import re
from pathlib import Path

import numpy as np

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.text import read_bytes
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.delimited import SIGNATURE_BYTES
from nmfcli.reading.cells.parsing import floats, parsing
from nmfcli.reading.table import Table

COUNTS = re.compile(rb"(\d+) *\r?\n(\d+) *\r?\n(\d+) *\r?\n(?=\d+ \d+ \d+ *(\r?\n|$))")


def knows(path: Path) -> bool:
    return bool(COUNTS.match(read_bytes(path, SIGNATURE_BYTES)))


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    """Return the sparse matrix of documents × words.

    An entry is a document's number, a word's number and a count. Both numbers start at 1.
    """
    from scipy.sparse import coo_array

    content = read_bytes(path)
    counts = COUNTS.match(content)
    assert counts
    documents, words, entries = map(int, counts.groups()[:3])
    limits.require_memory(24 * (documents + words + entries), str(path))
    with parsing(path, "a bag of words"):
        rows, columns, values = np.loadtxt(io.BytesIO(content), np.int64, skiprows=3, ndmin=2, unpack=True)
        matrix = coo_array((values, (rows - 1, columns - 1)), shape=(documents, words))
    if len(values) != entries:
        raise InputError(f"{path} declares {entries:,} entries, but has {len(values):,}; it may be cut short")
    return [Table(str(path), floats(matrix, path), samples="rows", only_features=True)]
