from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.options import READING, Json, Options, with_options
from nmfcli.core.text import printable


@with_options(READING)
def prepare(
    typed: Options,
    name: Annotated[str, typer.Argument(help="A known set (see nmf datasets), or a name for your own.")],
    source: Annotated[Path | None, typer.Option("--from", help="The file, folder or archive to read.")] = None,
    as_json: Json = False,
) -> None:
    """Read a data set once, and keep it under a name.

    \b
    Example:
      nmf prepare orl --size 64x64
      nmf prepare mine --from photos/
    """
    from nmfcli.data import sources
    from nmfcli.data.reading import parse_reading

    data = sources.prepare(name, source and source.expanduser(), parse_reading(typed))
    if as_json:
        output.message(data.describe())
        output.document(data.facts())
    else:
        output.result(printable(data.describe()))
