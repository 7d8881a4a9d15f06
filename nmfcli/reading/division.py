"""Joins the sides of a division, such as train.csv and test.csv, into one table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.data.labels import as_strings
from nmfcli.reading.matching import aligned, places_of
from nmfcli.reading.table import Table


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    if all(map(is_sparse, matrices)):
        from scipy.sparse import vstack

        return vstack(matrices, format="csr")
    return np.concatenate([dense(matrix) for matrix in matrices])


def joined(parts: Sequence[Table], source: str) -> Table:
    """Return the parts, which have their samples in rows, as one table with a column that says each sample's side."""
    if len(parts) == 1:
        return parts[0]
    if all(part.names for part in parts):
        parts = _with_the_same_columns(parts)
    if len({(part.width, part.shape, bool(part.names)) for part in parts}) > 1:
        widths = ", ".join(f"{part.side} has {part.width:,}" for part in parts)
        raise InputError(f"the training and test sets in {source} must have the same columns and header, but {widths}")
    text_columns = set().union(*(part.text for part in parts))
    text = {column: _together(parts, [part.text.get(column) for part in parts]) for column in text_columns}
    names_beside = dict.fromkeys(chain.from_iterable(part.beside for part in parts))
    beside = {name: _together(parts, [part.beside.get(name) for part in parts]) for name in names_beside}
    beside["split"] = _together(parts, [[part.side] * len(part) for part in parts])
    stated: dict[str, str] = {}
    for part in reversed(parts):  # so that the first part has the last word
        stated |= part.stated
    return replace(
        parts[0],
        source=source,
        values=stacked([part.values for part in parts]),
        text=text,
        beside=beside,
        stated=stated | {"split": "split"},
        lines=_joined_lines(parts),
        files=tuple(chain.from_iterable(part.files for part in parts)),
        notes=tuple(dict.fromkeys(chain.from_iterable(part.notes for part in parts))),
    )


def _joined_lines(parts: Sequence[Table]) -> tuple[Array, Array] | None:
    """Return all parts' row numbers and the first part's column numbers, or None unless every part has them."""
    lines = [part.lines for part in parts if part.lines]
    if len(lines) < len(parts):
        return None
    row_numbers, column_numbers = zip(*lines, strict=True)
    return np.concatenate(row_numbers), column_numbers[0]


def _with_the_same_columns(parts: Sequence[Table]) -> list[Table]:
    """Match the parts' columns by name. One that only the training set has holds the labels, as in a competition."""
    first, *later_parts = parts
    withheld = set(first.names) - set(later_parts[-1].names)
    if len(withheld) == 1 and not first.only_features:
        first = replace(first, stated={"labels": withheld.pop()} | first.stated)
    names = list(first.names)
    for part in later_parts:
        known = set(places_of(names, part.names))
        names += [name for column, name in enumerate(part.names) if column not in known]
    return [aligned(part, names) for part in (first, *later_parts)]


def _together(parts: Sequence[Table], columns: list[Any]) -> Any:
    """Return one column of text from each part's column. None gives blanks, and an error is passed on."""
    cells: list[str] = []
    for part, column in zip(parts, columns, strict=True):
        if isinstance(column, InputError):
            return column
        if column is None:
            cells += [""] * len(part)
        else:
            cells += as_strings(column)
    return np.array(cells, object)
