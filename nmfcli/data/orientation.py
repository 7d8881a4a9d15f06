"""Where a table has its samples, and turning it so that they are its rows."""

import math
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, is_sparse, monotone
from nmfcli.core.blocks import by_blocks, contiguous
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted, some
from nmfcli.data.dataset import Layout, spelt
from nmfcli.data.header import has_header, under
from nmfcli.data.readers.images import GREY
from nmfcli.data.readers.lists import Listing
from nmfcli.data.table import Table, as_column, places_of
from nmfcli.data.vocabulary import FEATURE_ID, FEATURE_VALUE, ID, LABEL, LIKELY_LABEL, LOCUS, POSSIBLE_ID, TIME, key
from nmfcli.options.reading import ReadOptions, items

COMMON_ROWS = 1000  # enough to tell a column of text


def oriented(table: Table, options: ReadOptions, labels: Listing | None, like: Layout | None) -> Table:
    """With a sample in each row, and with each entry of `beside` as a column of that length, or else an error."""
    if table.media:
        return table
    if table.lines and not table.samples:
        where = options.samples or _of_cells(table, options, labels, like)
        if where == "pixels":
            raise InputError(f"--samples pixels is for an array with three axes, not for {table.source}")
        table = _turned(table, options, like) if where == "columns" else table
    else:
        where = options.samples or _of_array(table, options, labels, like)
        table = _flattened(table, where)
    if where == "columns" and not options.samples and not table.samples:
        table = table.noting("samples in columns")
    return replace(_with_columns(table), reading=table.reading | {"samples": where})


def _column(value: Any, count: int) -> Array | InputError:
    try:
        return as_column(value, count)
    except InputError as error:
        return error


def _with_columns(table: Table) -> Table:
    beside, stated, names = dict(table.beside), dict(table.stated), table.names
    if listed := stated.pop("features", None):
        found = _column(beside.pop(listed), table.width)
        names = tuple(spelt(found)) if not isinstance(found, InputError) and len(found) == table.width else ()
    for name, value in beside.items():
        role = next((role for role, own in stated.items() if own == name), None)
        # Reading another matrix as a column takes a pass over it, so only what is small is tried.
        large = not role and len(shape := getattr(value, "shape", ())) > 1 and math.prod(shape) > 1000 * len(table)
        beside[name] = InputError(f"{name} in {table.source} is a matrix") if large else _column(value, len(table))
        if not isinstance(beside[name], InputError) and len(beside[name]) != len(table):
            what = f"{len(beside[name]):,} {role or 'values'} in {name}"
            beside[name] = InputError(f"{table.source} has {what} for {counted(len(table), 'sample')}; check --samples")
    return replace(table, beside=beside, stated=stated, names=names)


def _counter(table: Table, options: ReadOptions, labels: Listing | None) -> Callable[[int], bool] | None:
    """Tells whether the labels are those of so many samples."""
    if labels:
        return lambda count: labels.fitting(count) is not None
    wanted = key(options.labels if options.labels not in (None, "none") else table.stated.get("labels") or "?")
    value = next((value for name, value in table.beside.items() if key(name) == wanted), None)
    if isinstance(value, InputError) and options.labels != "none":
        raise value
    if value is None or isinstance(value, InputError):
        return None
    return lambda count: not isinstance(found := _column(value, count), InputError) and len(found) == count


def _ask(table: Table, why: str) -> InputError:
    return InputError(
        f"{why} whether the {' × '.join(map(str, table.values.shape))} matrix in {table.source} has its samples in "
        "rows or in columns; use --samples rows or --samples columns"
    )


def _of_array(table: Table, options: ReadOptions, labels: Listing | None, like: Layout | None) -> str:
    """Only MATLAB has no custom to fall back on."""
    shape, counts = table.values.shape, _counter(table, options, labels)
    first, last = (counts(shape[0]), counts(shape[-1])) if counts else (False, False)
    if len(shape) == 3 and not (first or last):
        spectra = like and like.features == shape[-1] and like.reading.get("samples") == "pixels"
        if spectra or options.shape == "none" or (counts and counts(shape[0] * shape[1])):
            return "pixels"
    if table.samples:
        return table.samples
    if first != last:
        return "rows" if first else "columns"
    if like:
        rows, columns = math.prod(shape[1:]) == like.features, math.prod(shape[:-1]) == like.features
        if rows and columns and (table.matlab or like.reading.get("samples") == "columns"):
            raise _ask(table, "the model's size does not tell")
        return "columns" if columns and not rows else "rows"
    if table.matlab and (first or not counts):
        raise _ask(table, "no label count tells")
    return "rows"


def _flattened(table: Table, where: str) -> Table:
    values = table.values
    if where == "pixels":
        if values.ndim != 3:
            raise InputError(f"--samples pixels is for an array with three axes, not for {table.source}")
        return replace(table, values=contiguous(values).reshape(-1, values.shape[-1]), matlab=False)
    if where == "columns":
        values = values.T.tocsr() if is_sparse(values) else np.moveaxis(values, -1, 0)
        table = replace(table, names=(), text={}, lines=None)
    if values.ndim == 4:
        channels = next((axis for axis in (3, 1) if values.shape[axis] in (1, 3)), None)
        if channels is None:
            raise InputError(f"{table.source} holds an array of shape {values.shape}, not grey or colour images")
        values = np.moveaxis(values, channels, 3)
        values = (
            values[..., 0] if values.shape[3] == 1 else by_blocks(lambda rows: rows @ GREY.astype(rows.dtype), values)
        )
    if values.ndim == 3:
        if table.samples is None and not table.beside:
            table = table.noting("for spectra along the last axis, use --samples pixels")
        table = replace(table, shape=values.shape[1:], matlab=False, only_features=True)
    return replace(table, values=values if is_sparse(values) else contiguous(values).reshape(len(values), -1))


def _text_columns(table: Table) -> list[int]:
    rows = slice(None, None, max(1, len(table) // COMMON_ROWS))
    wordy = {column: table.words(column, rows) for column in sorted(table.text)}
    return [c for c, words in wordy.items() if words.sum() > np.isfinite(table.numbers(c)[rows]).sum()]


def _loci(table: Table) -> list[int]:
    return [c for c, name in enumerate(table.names[:20]) if LOCUS.fullmatch(key(name))]


def _of_cells(table: Table, options: ReadOptions, labels: Listing | None, like: Layout | None) -> str:
    texts = _text_columns(table)
    if like:
        lists = [table.names, *(spelt(table.cells(c)) for c in (texts or [0])[:2])] if like.feature_names else []
        for where, names in zip(("rows", "columns", "columns"), lists, strict=False):
            if None not in places_of(like.feature_names, names):
                return where
        return "columns" if like.reading.get("samples") == "columns" else "rows"
    if labels:
        named = [set(own) for own in labels.others.values()]
        if any(2 * len(own.intersection(table.names)) > table.width for own in named):
            return "columns"
        if labels.fitting(len(table)) or any(own.intersection(table.cells(c).tolist()) for own in named for c in texts):
            return "rows"
        if any(
            labels.fitting(count) for count in (table.width - len(texts), table.width - len({*texts, *_loci(table)}))
        ):
            return "columns"
    labelled = any(rule.fullmatch(key(name)) for name in table.names for rule in (LABEL, LIKELY_LABEL))
    if not labelled and options.labels in (None, "none") and (why := _features_in_rows(table, texts, options)):
        drop = f" --drop {_numbers(table, _loci(table))}" if _loci(table) and not options.drop else ""
        raise InputError(
            f"{table.source} {why}. Use --samples columns{drop} if those are its features, or --samples rows if "
            "they are its samples."
        )
    return "rows"


def _features_in_rows(table: Table, texts: list[int], options: ReadOptions) -> str:
    """What in the first column suggests that the rows are measurements, if anything."""
    name = key(table.names[0]) if table.names else ""
    if FEATURE_ID.fullmatch(name):
        return f"has a row for each {table.names[0]!r}"
    if 0 in texts:
        cells = [*table.text[0][:20], *table.text[0][-1:]]
        telling = (cell for cell in cells if FEATURE_VALUE.fullmatch(cell) or LABEL.fullmatch(key(cell)))
        return next((f"has rows such as {cell!r}" for cell in telling), "")
    axis, plain = table.numbers(0), any(rule.fullmatch(name) for rule in (ID, POSSIBLE_ID, TIME)) and bool(table.names)
    if len(table) < 20 or texts or plain or options.names or options.drop or options.keep or axis[0] in (0, 1):
        return ""
    rising = monotone(table.values[:COMMON_ROWS, :20])
    return f"has rows that run from {axis[0]:g} to {axis[-1]:g}" if rising[0] and not rising[1:].all() else ""


def _numbers(table: Table, columns: Sequence[int]) -> str:
    numbers = [table.number(column) for column in columns]
    whole = len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1
    return f"{numbers[0]}-{numbers[-1]}" if whole else ",".join(map(str, numbers))


def file_columns(table: Table, text: str | None) -> tuple[list[int], list[str]]:
    """The columns that these names, numbers and ranges such as 2-6 or a-f give, and the items that give none."""
    keys = [key(name) for name in table.names]
    numbers = {str(table.number(column)): column for column in range(table.width)} if text else {}
    numbers |= {f"{table.axis}{number}": column for number, column in numbers.items()}

    def single(item: str) -> list[int]:
        exact = [c for c, name in enumerate(table.names) if name == item]
        named = exact or [c for c, name in enumerate(keys) if name == key(item)]
        return named or ([numbers[item]] if item in numbers else [])

    def span(item: str) -> list[int]:
        for dash in re.finditer("-", item):
            ends = item[: dash.start()].strip(), item[dash.end() :].strip()
            if all(end.isdigit() and end in numbers for end in ends) and not all(end in keys for end in ends):
                return list(range(numbers[ends[0]], numbers[ends[1]] + 1))
            if (first := single(ends[0])) and (last := single(ends[1])):
                return list(range(first[0], last[-1] + 1))
        return []

    found, strays, left = [], [], items(text)
    while left:
        # A name may hold commas itself, so the longest run of items that is a name wins.
        runs = (comma.join(left[:n]) for n in range(min(len(left), 4), 0, -1) for comma in (",", ", "))
        item = next((run for run in runs if key(run) in keys), left[0])
        columns, left = single(item) or span(item), left[item.count(",") + 1 :]
        found += columns
        strays += [] if columns else [item]
    return list(dict.fromkeys(found)), strays


def _turned(table: Table, options: ReadOptions, like: Layout | None) -> Table:
    """A table of cells with its samples in columns. Its columns of text name the features.

    Here --drop and --keep first count the file's own columns. What they name besides is left to `roles`.
    """
    assert table.lines
    (dropped, drop), (kept, keep) = file_columns(table, options.drop), file_columns(table, options.keep)
    ids = [c for c, name in enumerate(table.names[:3]) if FEATURE_ID.fullmatch(key(name)) or ID.fullmatch(key(name))]
    texts = sorted({*_text_columns(table), *ids} - {*kept})
    dropped += [c for c in _loci(table) if like and c not in (*texts, *dropped, *kept)]
    if loci := [c for c in _loci(table) if c not in (*texts, *dropped, *kept)]:
        listed = _numbers(table, loci)
        raise InputError(
            f"{table.source}: the columns {', '.join(table.names[c] for c in loci)} seem to describe genes. Use "
            f"--drop {listed}, or --keep {listed} if they are samples."
        )
    columns = sorted(set(range(table.width)) - {*texts, *dropped})
    if not columns:
        raise InputError(f"{table.source} has no numeric columns")
    turned = _transposed(table, columns)
    naming = [c for c in texts if c not in dropped] or ([0] if 0 in dropped and 0 in texts else [])
    if naming:
        corner = [table.names[naming[0]]] if table.names else []
        turned = replace(turned, names=(*corner, *_feature_names([spelt(table.cells(c)) for c in naming])))
    elif columns[0] == 0 and 0 not in kept:
        first = [*table.names[:1], *spelt(table.cells(0))]
        how = f"--drop {shlex.quote(table.reference(0))} if the first column is no sample, or else --keep with it"
        typed = [*drop, *keep, *filter(None, (options.labels, options.groups, options.names))]
        if has_header(turned, first, like.feature_names if like else (), typed, how):
            turned = under(turned, first)
    names = some([table.reference(column) for column in dropped], 8)
    notes = [f"left out {counted(len(dropped), 'column')}: {names}"] if dropped else []
    return replace(turned, reading=table.reading | {"drop": ",".join(drop), "keep": ",".join(keep)}).noting(*notes)


def _feature_names(lists: list[list[str]]) -> list[str]:
    """From as many columns as it takes to tell most features apart."""
    names = lists[0]
    for more in lists[1:]:
        if len(set(names)) < 0.9 * len(names):
            names = [
                f"{name} {other}".strip() if other != name else name for name, other in zip(names, more, strict=True)
            ]
    return names


def _transposed(table: Table, columns: list[int]) -> Table:
    """These columns as rows. The header becomes a first column of text."""
    assert table.lines
    headed = int(bool(table.names))
    values = np.full((len(columns), headed + len(table)), np.nan)
    for row in range(0, len(table), 512):
        values[:, headed + row : headed + row + 512] = table.values[row : row + 512, columns].T
    text = {0: np.array([table.names[c] for c in columns], object)} if headed else {}
    for sample, column in enumerate(columns):
        for row in np.flatnonzero(table.text[column] != "").tolist() if column in table.text else ():
            text.setdefault(headed + row, np.full(len(columns), "", object))[sample] = table.text[column][row]
    rows = np.concatenate([table.lines[0][:headed] - 1, table.lines[0]])
    return replace(table, values=values, names=(), text=text, lines=(table.lines[1][columns], rows), transposed=True)
