"""GenePattern's GCT 1.2 and 1.3: genes in rows, samples in columns."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.text import read_text
from nmfcli.data.dataset import Layout, spelt
from nmfcli.data.readers import delimited
from nmfcli.data.table import Table
from nmfcli.options.reading import ReadOptions


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    """The second line counts the genes and samples and, in 1.3, the columns and rows that describe them."""
    counts = "".join(read_text(path, options.encoding)[:4096].splitlines()[1:2]).split()
    if len(counts) not in (2, 4) or not all(map(str.isdigit, counts)):
        raise InputError(f"{path} is no GCT file: its second line must count its rows and its samples")
    genes, samples, about_genes, about_samples = map(int, counts if counts[2:] else [*counts, "1", "0"])
    written = replace(options.only("encoding", "decimal"), rows="3-", header="yes", delimiter="tab")
    (table,) = delimited.read(path, written)
    if table.values.shape != (about_samples + genes, 1 + about_genes + samples):
        raise InputError(
            f"{path} declares {genes:,} genes of {samples:,} samples, but has {len(table) - about_samples:,} of "
            f"{table.width - 1 - about_genes:,}; it may be cut short"
        )
    names, columns = spelt(table.cells(0)), range(1 + about_genes, table.width)
    above = [spelt(table.rows(slice(about_samples)).cells(column)) for column in columns]
    beside = {name: np.array([own[row] for own in above], object) for row, name in enumerate(names[:about_samples])}
    beside |= {"sample": np.array(table.names[columns[0] :], object), "gene": np.array(names[about_samples:], object)}
    matrix = table.values[about_samples:, columns[0] :]
    stated = {"names": "sample", "features": "gene"}
    return [Table(str(path), matrix, beside=beside, stated=stated, samples="columns", only_features=True)]
