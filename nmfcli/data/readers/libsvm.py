"""libsvm (svmlight) text: a label, then index:value pairs."""

import io
import re
from pathlib import Path

import numpy as np

from nmfcli.core import limits
from nmfcli.core.text import read_bytes, read_text
from nmfcli.data.dataset import Layout
from nmfcli.data.readers.arrays import floats, parsing
from nmfcli.data.table import Table
from nmfcli.options.reading import ReadOptions

# Comments and samples with no features, and then a line of a label and pairs.
START = re.compile(
    rb"(\xef\xbb\xbf)?(\s*+(#.*+|[-+\d.]++[ \r]*+)\n)*+\s*+[-+\d.,eE]++(\s+qid:\d+)?"
    rb"[ \t]++\d++:[-+\d.eE]++[ \t]*+(\d+:|[#\r\n])"
)


def knows(path: Path) -> bool:
    return bool(START.match(read_bytes(path, 2**16) + b"\n"))


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    """Features are named by their indices, so files that count from 0 or 1, or end early, still line up."""
    from sklearn.datasets import load_svmlight_file

    with parsing(path, "libsvm text"):
        content = io.BytesIO(read_text(path, options.encoding).encode())
        matrix, labels, queries = load_svmlight_file(content, zero_based=True, query_id=True)
    limits.require_memory(100 * matrix.shape[1], f"the {matrix.shape[1]:,} features of {path}")
    first = int(matrix.shape[1] > 1 and not (matrix.indices == 0).any())
    matrix = floats(matrix[:, first:], path)
    table = Table(
        str(path),
        matrix.toarray() if 2 * matrix.nnz > np.prod(matrix.shape, dtype=float) else matrix,
        tuple(map(str, range(first, first + matrix.shape[1]))),
        beside={"label": labels} | ({"qid": queries} if len(queries) == len(labels) else {}),
        stated={"labels": "label"},
        samples="rows",
        only_features=True,
        absent_is_zero=True,
    )
    return [table]
