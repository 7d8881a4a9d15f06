"""Turns a text or a sheet that has its samples in columns, so that they are its rows."""

import shlex
from dataclasses import replace

import numpy as np

from nmfcli.core.blocks import row_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.text import abbreviated_list, counted
from nmfcli.data.dataset import Layout
from nmfcli.data.labels import as_strings
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.layout.header import has_header, starts_with_second_header, typed_names, under_header
from nmfcli.reading.layout.side import Side, annotations, side_of_table, unnumbered
from nmfcli.reading.matching import as_typed, typed_columns
from nmfcli.reading.patterns import even, ordered
from nmfcli.reading.table import Table

# Feature names take a further column of text until they tell this share of the features apart.
DISTINCT_SHARE = 0.9


def turned(table: Table, options: ReadOptions, like: Layout | None) -> Table:
    """Return the table with its samples as rows. What named its rows now names the features.

    Here --drop and --keep first count the file's own columns. What they name besides is left to the roles.
    """
    dropped, drop_left = typed_columns(table, options.drop)
    kept, keep_left = typed_columns(table, options.keep)
    side = side_of_table(table)
    # A column in even steps is an axis. One that is only in order may be the sample that the table is sorted by.
    axis = [place for place in side.axis if even(table.numbers(place))]
    describing = {*side.row_numbers, *side.names, *axis} - set(kept)
    doubtful = {*annotations(table, side), *unnumbered(table, side)}
    answers = _answers(table, doubtful, dropped, kept)
    if like:
        kept += _as_answered(table, like, "sample_columns", dropped)
        describing -= set(kept)
        known = {*annotations(table, side), *_as_answered(table, like, "describing_columns", kept)}
        dropped += sorted(known - {*describing, *dropped, *kept})
    else:
        _refuse_annotations(table, sorted(doubtful - {*describing, *dropped, *kept}), dropped)
    samples = sorted(set(range(table.width)) - describing - set(dropped))
    if not samples:
        raise InputError(f"{table.source} has no numeric columns")
    transposed = _transposed(table, samples)
    naming = [place for place in (*side.names, *axis) if place in describing and place not in dropped]
    if not naming and 0 in side.names and 0 in describing:
        naming = [0]  # --drop 1 says only that the first column is no sample
    if not naming and samples[0] == len(side.row_numbers) and samples[0] not in kept:
        transposed = _with_first_sample_as_header(transposed, table, samples[0], options, like)
    if not transposed.names:
        transposed = _with_feature_names(transposed, table, naming or _row_numbers(side, describing, dropped))
    first_sample = samples[len(samples) - len(transposed)]
    if transposed.names and first_sample not in kept and starts_with_second_header(transposed):
        name = as_typed(table, [first_sample])
        raise InputError(
            f"{table.source}: column {table.reference(first_sample)!r} looks like a second axis, not like a sample. "
            f"Use --drop {name}, or --keep {name} if it is a sample."
        )
    if dropped:
        names = abbreviated_list([table.reference(place) for place in dropped])
        transposed = transposed.noting(f"left out {counted(len(dropped), 'column')}: {names}")
    options_left = {"drop": ",".join(drop_left), "keep": ",".join(keep_left)}
    return replace(transposed, options_left=options_left, reading=answers)


def _answers(table: Table, doubtful: set[int], dropped: list[int], kept: list[int]) -> dict[str, list[str]]:
    """Return what the user said of the columns, by their headings, for a model to remember.

    A dropped column that looked like any other sample is not among them: it may be one that is held out.
    """
    if not table.names:
        return {}
    describing = [place for place in dropped if place in doubtful or ordered(table.numbers(place))]
    answers = {"describing_columns": describing, "sample_columns": kept}
    return {name: [table.names[place] for place in places] for name, places in answers.items() if places}


def _as_answered(table: Table, like: Layout, answer: str, overruled: list[int]) -> list[int]:
    """Return the columns whose headings the model remembers under `answer`, but for those that are now overruled."""
    headings = set(like.reading.get(answer, ()))
    return [place for place, name in enumerate(table.names) if name in headings and place not in overruled]


def _refuse_annotations(table: Table, places: list[int], dropped: list[int]) -> None:
    if places:
        headings = abbreviated_list([table.reference(place) for place in places])
        raise InputError(
            f"{table.source}: the numbers under {headings} may describe the "
            f"features. Use --drop {as_typed(table, sorted(places + dropped))}, or --keep {as_typed(table, places)} "
            "if they are samples."
        )


def _row_numbers(side: Side, describing: set[int], dropped: list[int]) -> list[int]:
    """Return the first column of row numbers, if there is one that can name the features."""
    return [place for place in side.row_numbers[:1] if place in describing and place not in dropped]


def _with_first_sample_as_header(
    transposed: Table, table: Table, place: int, options: ReadOptions, like: Layout | None
) -> Table:
    """Take the table's first true column as the names of the features, if it is unlike the samples."""
    corner = [table.names[place]] if table.names else []
    candidate = replace(transposed, first_row=(*corner, *as_strings(table.cells(place))))
    name = shlex.quote(table.reference(place))
    remedy = f"--drop {name} if that column is no sample, or else --keep {name}"
    typed = [name for name in typed_names(options) if name not in table.names]
    model_features = like.feature_names if like else ()
    if len(transposed) > 1 and has_header(candidate, model_features, typed, remedy):
        return under_header(candidate)
    return transposed


def _with_feature_names(transposed: Table, table: Table, naming: list[int]) -> Table:
    """Name the features by as many of the table's `naming` columns as it takes to tell them apart."""
    if not naming:
        return transposed
    names = as_strings(table.cells(naming[0]))
    for place in naming[1:]:
        if len(set(names)) < DISTINCT_SHARE * len(names):
            for row, addition in enumerate(as_strings(table.cells(place))):
                if addition != names[row]:
                    names[row] = f"{names[row]} {addition}".strip()
    corner = [table.names[naming[0]]] if table.names else []
    return replace(transposed, names=(*corner, *names))


def _transposed(table: Table, columns: list[int]) -> Table:
    """Return these columns as rows. The header becomes a first column of text."""
    assert table.lines
    row_numbers, column_numbers = table.lines
    offset = 1 if table.names else 0
    values = np.full((len(columns), offset + len(table)), np.nan)
    for rows in row_blocks(*table.values.shape):
        values[:, offset:][:, rows] = table.values[rows, columns].T
    text = {}
    if table.names:
        text[0] = np.array([table.names[column] for column in columns], object)
        row_numbers = np.concatenate([row_numbers[:1] - 1, row_numbers])
    for sample, column in enumerate(columns):
        if column in table.text:
            for row in np.flatnonzero(table.text[column] != "").tolist():
                cells = text.setdefault(offset + row, np.full(len(columns), "", object))
                cells[sample] = table.text[column][row]
    lines = column_numbers[columns], row_numbers
    return replace(table, values=values, names=(), text=text, lines=lines, transposed=True)
