"""libsvm (svmlight) text: a label, then index:value pairs."""

import io
import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.text import read_bytes, read_text
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.dialect import HEAD_CHARACTERS
from nmfcli.reading.cells.parsing import dense_if_full, floats, parsing
from nmfcli.reading.table import Table

# Comments, a line of counts and samples with no features; and then a line of any labels and a pair or two.
START = re.compile(
    rb"(\xef\xbb\xbf)?(\s*+(#.*+|[-+\d., ]++\r?)\n)*+\s*+([-+\d.,eE]++(\s+qid:\d+)?[ \t]++|(?=\d++:[-+\d.eE]++ \d+:))"
    rb"\d++:[-+\d.eE]++[ \t]*+(\d+:|[#\r\n])"
)
BYTES_PER_FEATURE = 100  # for its name


def knows(path: Path) -> bool:
    return bool(START.match(read_bytes(path, HEAD_CHARACTERS) + b"\n"))


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    """Return the file's samples and labels.

    Features are named by their indices, so files that count from 0 or 1, or end early, still line up.
    """
    from sklearn.datasets import load_svmlight_file

    content = io.BytesIO(read_text(path, options.encoding).encode())
    _refuse_counts_line(content, path)
    with parsing(path, "libsvm text"):
        matrix, labels, queries = load_svmlight_file(content, zero_based=True, query_id=True, multilabel=True)
    limits.require_memory(BYTES_PER_FEATURE * matrix.shape[1], f"the {matrix.shape[1]:,} features of {path}")
    counts_from_one = matrix.shape[1] > 1 and not (matrix.indices == 0).any()
    first_index = 1 if counts_from_one else 0
    matrix = floats(matrix[:, first_index:], path)
    beside: dict[str, Any] = {}
    if any(labels) and not _are_pair_counts(labels, np.diff(matrix.indptr).tolist()):
        beside["label"] = _single_labels(labels, path)
    stated = {"labels": "label"} if beside else {}
    if len(queries) == len(labels):
        beside["qid"] = queries
    table = Table(
        str(path),
        dense_if_full(matrix),
        names=tuple(map(str, range(first_index, first_index + matrix.shape[1]))),
        beside=beside,
        stated=stated,
        samples="rows",
        only_features=True,
        absent_is_zero=True,
    )
    return [table]


def _refuse_counts_line(content: io.BytesIO, path: Path) -> None:
    first_line = b"".join(islice(content, 1)).split()
    content.seek(0)
    if len(first_line) > 1 and all(word.isdigit() for word in first_line):
        raise InputError(f"{path} starts with a line of counts, and this layout is not read; remove that line")


def _are_pair_counts(labels: list[tuple[float, ...]], pairs: list[int]) -> bool:
    """Tell whether each line starts with its number of pairs in place of a label, as LDA-C's documents do."""
    return len(set(pairs)) > 2 and labels == [(count,) for count in pairs]


def _single_labels(labels: list[tuple[float, ...]], path: Path) -> Any:
    """Return each sample's label, or the error to raise if the labels are wanted."""
    values = np.full(len(labels), np.nan)
    for index, sample_labels in enumerate(labels):
        if len(sample_labels) > 1:
            return InputError(
                f"{path} gives sample {index + 1} several labels, and this multi-label layout is not read; "
                "use --labels none for the features alone, or --labels with a file of one label a sample"
            )
        if sample_labels:
            values[index] = sample_labels[0]
    return values
