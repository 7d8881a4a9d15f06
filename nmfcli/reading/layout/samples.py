"""Runs the layout stage on one table."""

from dataclasses import replace

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.layout import axes, orientation
from nmfcli.reading.layout.header import starts_with_second_header, with_header
from nmfcli.reading.layout.turning import turned
from nmfcli.reading.lists import Listing
from nmfcli.reading.table import Table


def with_samples_in_rows(table: Table, options: ReadOptions, labels: Listing | None, like: Layout | None) -> Table:
    """Return the table under its header, with a row for each sample.

    Args:
        table: As a reader gave it.
        options: What the user typed.
        labels: The samples' labels, if they come in a file of their own.
        like: The layout of the model that the samples are for, if any.
    """
    table = with_header(table, options, like)
    if options.samples == "pixels" and table.values.ndim != 3:
        raise InputError(f"--samples pixels is for an array with three axes, not for {table.source}")
    if table.lines and not table.samples:
        where = options.samples or orientation.where_samples_are(table, options, labels, like)
        if where == "columns":
            table = turned(table, options, like)
        elif table.headed and not options.rows:
            _refuse_second_header(table)
    else:
        where = options.samples or axes.where_samples_are(table, options, labels, like)
        if where == "columns" and table.lines and (table.text or table.stated):
            raise InputError(f"--samples columns does not fit {table.source}, whose lines have classes or text")
        table = axes.flattened(table, where)
    if where == "columns" and not options.samples and not table.samples:
        table = table.noting("samples in columns")
    return replace(axes.with_columns_beside(table), reading=table.reading | {"samples": where})


def _refuse_second_header(table: Table) -> None:
    """Raise if the first sample is rather a row of units or a second axis. The last such row can be the header."""
    count = 0
    remaining = table
    while starts_with_second_header(remaining):
        count += 1
        remaining = table.rows(slice(count, None))
    if count:
        header = table.row_number(0) - 1
        as_sample = "" if np.isnan(table.values[0]).all() else f" If it is a sample, use --rows {header}-."
        raise InputError(
            f"{table.source}: row {table.row_number(0)} looks like a second header, not like a sample. Use --rows "
            f"{header},{table.row_number(count)}- --header yes to skip it, or --rows {table.row_number(count - 1)}- "
            f"--header yes to start the table there.{as_sample}"
        )
