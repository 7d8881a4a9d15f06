"""The command `nmf prepare`."""

from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Force, Json, TypedOptions, with_options
from nmfcli.core.text import printable
from nmfcli.options.reading import READING, ReadOptions


@with_options(READING)
def prepare(
    typed: TypedOptions,
    name: Annotated[
        str, typer.Argument(help="The name of a known data set (see nmf datasets), or a new name for your own data.")
    ],
    source: Annotated[
        Path | None,
        typer.Option("--from", help="The file, folder or archive to read, or the name of another data set."),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Read a data set once, and store it under a name that --data accepts.

    \b
    Example:
      nmf prepare orl --size 64x64
      nmf prepare mine --from photos/
    """
    from nmfcli.data import checks, sources

    if source:
        source = source.expanduser()
    data = sources.prepare(name, source, ReadOptions.of(typed), force)
    group_columns = checks.possible_group_columns(data)
    if group_columns:
        output.message(f"{group_columns[0]!r} repeats within classes, so nmf eval will ask for --groups")
    if as_json:
        output.message(data.describe())
        output.document(data.facts())
    else:
        output.result(printable(data.describe()))
