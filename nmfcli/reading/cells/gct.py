"""GenePattern's GCT 1.2 and 1.3: genes in rows, samples in columns."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.text import read_text
from nmfcli.data.dataset import Layout
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells import delimited
from nmfcli.reading.cells.dialect import lines_of
from nmfcli.reading.table import Table


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    """Return the matrix of genes × samples, with the names and the rows that describe the samples beside it."""
    genes, samples, gene_columns, sample_rows = _counts(path, options)
    text_options = replace(options.only("encoding", "decimal"), rows="3-", delimiter="tab")
    (cells,) = delimited.read(path, text_options)
    names = as_strings(cells.cells(0))[1:]
    while names and not names[-1]:
        names.pop()
    headings = list(cells.first_row)
    while not headings[-1]:
        headings.pop()
    first_sample = 1 + gene_columns
    if (len(names), len(headings)) != (sample_rows + genes, first_sample + samples):
        raise InputError(
            f"{path} declares {genes:,} genes of {samples:,} samples, but has {len(names) - sample_rows:,} of "
            f"{len(headings) - first_sample:,}; it may be cut short"
        )
    beside = {}
    for row, name in enumerate(names[:sample_rows], 1):
        described = cells.rows(slice(row, row + 1))
        values = [described.cells(column)[0] for column in range(first_sample, len(headings))]
        beside[name] = np.array(as_strings(values), object)
    beside["sample"] = np.array(headings[first_sample:], object)
    beside["gene"] = np.array(names[sample_rows:], object)
    matrix = cells.values[1 + sample_rows : 1 + len(names), first_sample : len(headings)]
    stated = {"names": "sample", "features": "gene"}
    return [Table(str(path), matrix, beside=beside, stated=stated, samples="columns", only_features=True)]


def _counts(path: Path, options: ReadOptions) -> list[int]:
    """Return the numbers of genes, of samples, of columns about the genes and of rows about the samples."""
    second_line = "".join(islice(lines_of(read_text(path, options.encoding)), 1, 2))
    counts = second_line.split()
    if len(counts) == 2:  # version 1.2 has one column of descriptions
        counts += ["1", "0"]
    if len(counts) != 4 or not all(map(str.isdecimal, counts)):
        raise InputError(f"{path} is no GCT file: its second line must count its rows and its samples")
    return list(map(int, counts))
