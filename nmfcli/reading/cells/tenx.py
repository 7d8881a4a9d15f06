"""10x Genomics' matrices of features × cells: a matrix.mtx with lists of barcodes and features, or one .h5 file."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.core.text import open_binary, read_bytes, read_text, uncompressed_name
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions, comma_items
from nmfcli.reading.cells.array_files import matrix_market
from nmfcli.reading.cells.parsing import floats, parsing
from nmfcli.reading.table import Table

MATRIX = "matrix.mtx"
LIST_SUFFIXES = (".tsv", ".txt", ".csv")
HDF5_SIGNATURE = b"\x89HDF"
GENES = "Gene Expression"  # the type of feature that is read unless --variable names others
ALL_TYPES = "all"


def _lists_beside(matrix: Path) -> dict[str, Path]:
    """Return the lists beside the matrix, by name. In GEO's copies, all names start with the sample's."""
    prefix = uncompressed_name(matrix).removesuffix(MATRIX)
    lists = {}
    for file in sorted(matrix.parent.iterdir()):
        name = Path(uncompressed_name(file))
        if name.suffix in LIST_SUFFIXES and name.stem.startswith(prefix):
            lists[name.stem.removeprefix(prefix)] = file
    return lists


def knows(path: Path) -> bool:
    """Tell whether the file is a matrix.mtx with its lists."""
    if not uncompressed_name(path).endswith(MATRIX):
        return False
    lists = _lists_beside(path)
    return "barcodes" in lists and ("features" in lists or "genes" in lists)


def read(path: Path, options: ReadOptions, like: Layout | None = None, whole_folder: bool = False) -> list[Table]:
    """Return the matrix with the barcodes and the feature names that are listed beside it.

    With `whole_folder`, any other list with one value for each cell, such as cell_types.tsv, is a column.
    """
    with parsing(path, "a Matrix Market file"):
        matrix = floats(matrix_market(path), path)
    files = _lists_beside(path)
    if not whole_folder:
        files = {name: file for name, file in files.items() if name in ("barcodes", "features", "genes")}
    lists = {name: read_text(file, options.encoding).splitlines() for name, file in files.items()}
    feature_list = "features" if "features" in lists else "genes"
    feature_lines = lists.pop(feature_list)
    features = [line.split("\t") for line in feature_lines if line]  # an id, a name and a type, or fewer of these
    barcodes = [line.split("\t")[0] for line in lists.pop("barcodes") if line]
    names = [fields[:2][-1] for fields in features]  # the id serves where there is no name
    types = [_feature_type(fields) for fields in features]
    table = _table(path, matrix, barcodes, names)
    columns = {}
    for name, lines in lists.items():
        if lines and len(lines) == len(barcodes) and not re.search("[\t,]", lines[0]):
            columns[name] = np.array(lines, object)
    table = replace(table, beside=columns | table.beside, files=tuple(map(str, files.values())))
    return [_of_chosen_types(table, types, options, like)]


def _feature_type(fields: list[str]) -> str:
    """Return the type on a line of the list of features. Older lists have genes only, and state no type."""
    return fields[2].strip() if len(fields) > 2 else GENES


def knows_hdf5(path: Path) -> bool:
    """Tell whether the file is HDF5, with a group that has 10x's barcodes."""
    if read_bytes(path, len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
        return False
    import h5py

    with parsing(path, "HDF5"), open_binary(path) as file, h5py.File(file) as content:
        return bool(_matrix_groups(content))


def _matrix_groups(content: Any) -> list[str]:
    """Return the names of the HDF5 groups that hold a matrix.

    Cell Ranger 3 and later write one group, `matrix`. Earlier versions write one for each genome.
    """
    import h5py

    groups = {name: item for name, item in content.items() if isinstance(item, h5py.Group)}
    return [name for name, group in groups.items() if "barcodes" in group and "indptr" in group]


def read_hdf5(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    import h5py
    from scipy.sparse import csc_array

    with parsing(path, "a 10x file"), open_binary(path) as file, h5py.File(file) as content:
        groups = _matrix_groups(content)
        group = content[_chosen_genome(groups, path, options, like)]
        limits.require_memory(32 * group["data"].size, str(path))
        entries = group["data"][()], group["indices"][()], group["indptr"][()]
        matrix = csc_array(entries, shape=tuple(group["shape"][()]))
        matrix.check_format()
        has_types = "features" in group  # since Cell Ranger 3
        name_array = group["features/name"] if has_types else group["gene_names"]
        names = _texts(name_array)
        table = _table(path, floats(matrix, path), _texts(group["barcodes"]), names)
        types = _texts(group["features/feature_type"]) if has_types else [GENES] * len(names)
    if len(groups) > 1:
        return [table]
    return [_of_chosen_types(table, types, options, like)]


def _texts(array: Any) -> list[str]:
    return list(array.asstr("utf-8")[()])


def _chosen_genome(groups: list[str], path: Path, options: ReadOptions, like: Layout | None) -> str:
    if len(groups) == 1:
        return groups[0]
    name = options.variable
    if like and not name:
        name = like.reading.get("variable")
    if name not in groups:
        raise InputError(f"{path} has a matrix for each genome ({', '.join(groups)}); choose one with --variable")
    return str(name)


def _table(path: Path, matrix: Matrix, barcodes: Sequence[str], names: Sequence[str]) -> Table:
    if matrix.shape == (len(names), len(barcodes)):
        samples = "columns"
    elif matrix.shape == (len(barcodes), len(names)):
        samples = "rows"
    else:
        raise InputError(
            f"{path} is {matrix.shape[0]:,} × {matrix.shape[1]:,}, but the lists beside it have {len(names):,} genes "
            f"and {len(barcodes):,} barcodes"
        )
    beside = {"barcode": np.array(barcodes, object), "gene": np.array(names, object)}
    stated = {"names": "barcode", "features": "gene"}
    return Table(str(path), matrix, beside=beside, stated=stated, samples=samples, only_features=True)


def _of_chosen_types(table: Table, types: list[str], options: ReadOptions, like: Layout | None) -> Table:
    """Keep the genes, or the types of feature that --variable names. Counts of antibodies would drown the genes'."""
    counts = Counter(types)
    chosen = _chosen_types(counts, table.source, options, like)
    other_types = [name for name in counts if name not in chosen]
    if not other_types:
        return table
    kept: Array = np.flatnonzero(np.isin(types, chosen))
    values = table.values[kept] if table.samples == "columns" else table.values[:, kept]
    table = replace(table, values=values, beside=table.beside | {"gene": table.beside["gene"][kept]})
    left_out = ", ".join(f"{counts[name]:,} of type {name}" for name in other_types)
    return table.noting(f"left out {left_out} (--variable {shlex.quote(other_types[0])} or {ALL_TYPES} takes them)")


def _chosen_types(counts: Counter[str], source: str, options: ReadOptions, like: Layout | None) -> list[str]:
    """Return the types of feature to read: those in --variable, or those that the model had, or else the genes."""
    typed = options.variable
    if like and not typed:
        remembered = like.reading.get("variable")
        if set(comma_items(remembered)) & {*counts, ALL_TYPES}:
            return [name for name in counts if name in comma_items(remembered) or remembered == ALL_TYPES]
        if like.features == counts.total():
            return list(counts)
    if typed == ALL_TYPES or (not typed and len(counts) == 1):
        return list(counts)
    if not typed and GENES not in counts:
        raise InputError(f"{source} has features of several types ({', '.join(counts)}); choose with --variable")
    chosen = comma_items(typed) or [GENES]
    for name in chosen:
        if name not in counts:
            raise unknown_name_error(f"type of feature in {source}", name, [*counts, ALL_TYPES])
    return chosen
