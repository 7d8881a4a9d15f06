"""A 10x Genomics folder: matrix.mtx with genes in rows, barcodes.tsv, and features.tsv or genes.tsv."""

import re
from pathlib import Path

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.text import inner_name, read_text
from nmfcli.data.dataset import Layout
from nmfcli.data.readers.arrays import floats, matrix_market, parsing
from nmfcli.data.table import Table
from nmfcli.options.reading import ReadOptions

MATRIX = "matrix.mtx"


def _lists(matrix: Path) -> dict[str, Path]:
    """The lists beside the matrix, by name. In GEO's copies all names start with the sample's."""
    prefix = re.escape(inner_name(matrix).removesuffix(MATRIX))
    named = (
        (re.fullmatch(rf"{prefix}(\w+)\.(tsv|txt|csv)", inner_name(file)), file) for file in matrix.parent.iterdir()
    )
    return {name[1]: file for name, file in sorted(named, key=lambda pair: pair[1]) if name}


def knows(path: Path) -> bool:
    lists = _lists(path) if inner_name(path).endswith(MATRIX) else {}
    return "barcodes" in lists and ("features" in lists or "genes" in lists)


def read(path: Path, options: ReadOptions, like: Layout | None = None, whole_folder: bool = False) -> list[Table]:
    """With `whole_folder`, any other list with one value for each cell, such as cell_types.tsv, is a column."""
    with parsing(path, "a Matrix Market file"):
        matrix = floats(matrix_market(path), path)
    files = {
        name: file for name, file in _lists(path).items() if whole_folder or name in ("barcodes", "features", "genes")
    }
    lines = {name: read_text(file, options.encoding).splitlines() for name, file in files.items()}
    genes = [line.split("\t")[:2][-1] for line in lines.pop("features", None) or lines.pop("genes") if line]
    cells = [line.split("\t")[0] for line in lines.pop("barcodes") if line]
    if matrix.shape not in ((len(genes), len(cells)), (len(cells), len(genes))):
        raise InputError(
            f"{path} is {matrix.shape[0]:,} × {matrix.shape[1]:,}, but the lists beside it have {len(genes):,} genes "
            f"and {len(cells):,} barcodes"
        )
    others = {name: own for name, own in lines.items() if len(own) == len(cells) and not re.search("[\t,]", own[0])}
    table = Table(
        str(path),
        matrix,
        beside={name: np.array(own, object) for name, own in (others | {"barcode": cells, "gene": genes}).items()},
        stated={"names": "barcode", "features": "gene"},
        samples="columns" if matrix.shape == (len(genes), len(cells)) else "rows",
        only_features=True,
        files=tuple(map(str, files.values())),
    )
    return [table]
