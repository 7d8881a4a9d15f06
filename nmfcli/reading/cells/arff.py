"""Weka's ARFF, dense or sparse, read by the rules of Weka's own loader."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError
from nmfcli.core.text import read_text
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.dialect import lines_of
from nmfcli.reading.cells.numbers import numbers_and_text
from nmfcli.reading.cells.parsing import dense_if_full
from nmfcli.reading.table import Table
from nmfcli.reading.words import LABEL, LIKELY_LABEL, is_named

# Commas and blanks divide tokens. A token is a comment, a text in quotes, a word, or any other character.
TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,%'"{}]+|[^\s,]""")
QUOTES = ("'", '"')
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
MISSING = "?"
NUMERIC_TYPES = ("numeric", "real", "integer")
TEXT_TYPES = ("string", "date")
Line = tuple[int, list[str]]  # its number, and its tokens


@dataclass(frozen=True)
class Attribute:
    name: str
    numeric: bool = False
    choices: tuple[str, ...] = ()  # of a nominal attribute


class _Fault(Exception):
    """What is wrong with one line."""


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    lines = _lines(read_text(path, options.encoding))
    attributes = _header(lines, path)
    rows = _Rows(attributes)
    for number, tokens in lines:
        try:
            rows.add(number, tokens)
        except _Fault as fault:
            raise InputError(f"{path}, line {number}: {fault}") from None
    if not rows.line_numbers:
        raise InputError(f"{path} has a header but no samples")
    values, text = rows.matrix_and_text(path)
    table = Table(
        str(path),
        values,
        names=tuple(attribute.name for attribute in attributes),
        text=text,
        stated=_stated_labels(attributes),
        samples="rows",
        lines=(np.array(rows.line_numbers), np.arange(1, len(attributes) + 1)),
        headed=True,
    )
    if rows.weighted:
        table = table.noting("the samples' weights are not used")
    return [table]


def _stated_labels(attributes: list[Attribute]) -> dict[str, str]:
    """Return the last attribute as the labels, as Weka does, if it is nominal and no other is named as the class."""
    rivals = [attributes[0], *(attribute for attribute in attributes if not attribute.numeric)]
    if attributes[-1].choices and not any(is_named(rival.name, LABEL, LIKELY_LABEL) for rival in rivals):
        return {"labels": attributes[-1].name}
    return {}


def _lines(text: str) -> Iterator[Line]:
    """Yield the lines that have more than a comment."""
    for number, line in enumerate(lines_of(text), 1):
        tokens = TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield number, tokens


def _unquoted(token: str) -> str:
    if not token.startswith(QUOTES):
        return token
    if len(token) == 1:
        raise _Fault("a quotation mark is never closed")
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _header(lines: Iterator[Line], path: Path) -> list[Attribute]:
    """Read the lines up to @data."""
    attributes: list[Attribute] = []
    for number, tokens in lines:
        keyword = tokens[0].lower()
        try:
            if keyword == "@data" and attributes:
                return attributes
            if keyword == "@attribute":
                attributes.append(_attribute(tokens[1:]))
            elif keyword != "@relation":
                raise _Fault(f"expected @attribute, not {tokens[0]!r}")
        except _Fault as fault:
            raise InputError(f"{path}, line {number}: {fault}") from None
    raise InputError(f"{path} has no @data line, so it is no ARFF file")


def _attribute(tokens: list[str]) -> Attribute:
    """Parse a name and a type. Whatever follows the type, such as a range or a date's form, does not matter."""
    if len(tokens) < 2:
        raise _Fault("an attribute needs a name and a type")
    name = _unquoted(tokens[0])
    kind = tokens[1].lower()
    if kind == "{":
        if "}" not in tokens:
            raise _Fault(f"the values of {name!r} have no closing brace")
        return Attribute(name, choices=tuple(map(_unquoted, tokens[2 : tokens.index("}")])))
    if kind == "relational":
        raise _Fault(f"{name!r} is relational, and this layout is not read")
    if kind not in (*NUMERIC_TYPES, *TEXT_TYPES):
        raise _Fault(f"{name!r} has the unknown type {tokens[1]!r}; a name with spaces needs quotation marks")
    return Attribute(name, numeric=kind in NUMERIC_TYPES)


class _Rows:
    """The data lines so far: the entries of the numeric attributes, and a list of cells for each other attribute."""

    def __init__(self, attributes: list[Attribute]) -> None:
        self.attributes = attributes
        self.numeric = np.array([attribute.numeric for attribute in attributes])
        self.all_columns = np.arange(len(attributes))
        self.line_numbers: list[int] = []
        self.columns: list[Array] = []
        self.numbers: list[Array] = []
        self.cells: dict[int, list[str]] = {column: [] for column in np.flatnonzero(~self.numeric).tolist()}
        self.sparse = False
        self.weighted = False

    def add(self, number: int, tokens: list[str]) -> None:
        """Add one data line, dense or sparse. A weight in braces may end it."""
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            self.weighted = True
            tokens = tokens[:-3]
        if tokens[0] == "{":
            self.sparse = True
            columns, tokens = self._sparse_entries(tokens)
        elif len(tokens) == len(self.attributes):
            columns = self.all_columns
        else:
            raise _Fault(f"it has {len(tokens):,} values for {len(self.attributes):,} attributes")
        values = np.array(tokens, object)
        is_numeric = self.numeric[columns]
        self.columns.append(columns[is_numeric])
        self.numbers.append(_numbers(values[is_numeric]))
        text_tokens = dict(zip(columns[~is_numeric].tolist(), values[~is_numeric], strict=True))
        for column, cells in self.cells.items():
            cells.append(_cell(text_tokens.get(column), self.attributes[column]))
        self.line_numbers.append(number)

    def _sparse_entries(self, tokens: list[str]) -> tuple[Array, list[str]]:
        """Return the columns and the values of a line such as {0 1.5, 7 x}."""
        indices = tokens[1:-1:2]
        values = tokens[2:-1:2]
        if tokens[-1] != "}" or len(indices) != len(values) or not all(map(str.isdecimal, indices)):
            raise _Fault("a sparse row needs pairs of an index and a value, in braces")
        columns = list(map(int, indices))
        if max(columns, default=0) >= len(self.attributes):
            raise _Fault(f"the index {max(columns)} is past the last attribute, {len(self.attributes) - 1}")
        if len(set(columns)) < len(columns):
            raise _Fault("an index comes twice")
        return np.array(columns, int), values

    def matrix_and_text(self, path: Path) -> tuple[Matrix, dict[int, Array]]:
        """Return the parts of a `Table`. A nominal attribute whose values are numbers gives those numbers."""
        from scipy.sparse import coo_array

        count = len(self.line_numbers)
        rows = [np.repeat(np.arange(count), [len(columns) for columns in self.columns])]
        columns = list(self.columns)
        numbers = list(self.numbers)
        text = {}
        for column, cells in self.cells.items():
            column_numbers, column_text = numbers_and_text(np.array(cells, object), ".")
            stored = np.flatnonzero(column_numbers)
            rows.append(stored)
            columns.append(np.full(len(stored), column))
            numbers.append(column_numbers[stored])
            if any(column_text):
                text[column] = column_text
        places = np.concatenate(rows), np.concatenate(columns)
        matrix = coo_array((np.concatenate(numbers), places), shape=(count, len(self.attributes)))
        if self.sparse:
            return dense_if_full(matrix.tocsr()), text
        limits.require_memory(8 * count * len(self.attributes), f"the table in {path}")
        return matrix.toarray(), text


def _numbers(tokens: Array) -> Array:
    try:
        return tokens.astype(np.float64)
    except ValueError:
        return np.array([_number(token) for token in tokens])


def _number(token: str) -> float:
    if token == MISSING:
        return np.nan
    try:
        return float(_unquoted(token))
    except ValueError:
        raise _Fault(f"{token!r} is not a number") from None


def _cell(token: str | None, attribute: Attribute) -> str:
    """Return the text of a nominal, string or date value. A nominal one that a sparse row omits is its first choice."""
    if token is None:
        return attribute.choices[0] if attribute.choices else ""
    if token == MISSING:
        return ""
    value = _unquoted(token)
    if attribute.choices and value not in attribute.choices:
        raise _Fault(f"{value!r} is not among the declared values of {attribute.name!r}")
    return value
