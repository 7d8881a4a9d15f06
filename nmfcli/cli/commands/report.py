"""The command `nmf report`."""

import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import DEFAULT_RESULTS, Force, Json
from nmfcli.core.errors import unknown_name_error
from nmfcli.core.text import printable

if TYPE_CHECKING:
    from nmfcli.report.gather import Results

FORMATS = ("html", "md", "csv", "tex", "json", "png", "pdf")
VERDICT_WIDTH = 110  # characters
COMMA_BEFORE_RENAMING = re.compile(r",(?=[^,]*=)")  # a comma that METHOD= follows. Any other is part of a new name


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds the results.")] = DEFAULT_RESULTS,
    formats: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="A,B",
            help=f"The formats to write: {', '.join(FORMATS)}, all or none. [default: html; none with --json]",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUTDIR", help="The folder to write the report into. [default: DIR/report]"
        ),
    ] = None,
    without_data: Annotated[
        bool,
        typer.Option(
            "--without-data", help="Leave out the pictures that reveal the data, such as basis images and video frames."
        ),
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Show only these methods, in this order.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METHOD=NAME", help="Show a method under another name. Without --only, renamed methods come first."
        ),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Summarize a folder of results, and write its tables as a web page or for a paper.

    \b
    Example:
      nmf report
      nmf report results --format md,csv,tex,pdf -o paper/ --only dsnmf,nmf,raw --rename dsnmf=Ours
    """
    if not formats:
        formats = "none" if as_json and not out else "html"
    chosen_formats = _parse_formats(formats)
    results = _selected_results(folder, only or [], rename or [])

    written_paths = []
    if chosen_formats:
        from nmfcli.report.write import write_report

        written_paths = write_report(results, chosen_formats, out or folder / "report", not without_data, force)
    _print_results(results, as_json)
    for path in written_paths:
        output.message(f"wrote {path}")


def _parse_formats(text: str) -> list[str]:
    """Return the formats that --format names, in the order of FORMATS."""
    allowed_names = (*FORMATS, "all", "none")
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in allowed_names:
            raise unknown_name_error("format", name, allowed_names)
    if "all" in names:
        return list(FORMATS)
    return [name for name in FORMATS if name in names]


def _selected_results(folder: Path, only: list[str], rename: list[str]) -> "Results":
    """Return the results in the folder, after applying the comma-separated lists of --only and --rename."""
    from nmfcli.report.filtering import filter_and_rename
    from nmfcli.report.gather import gather

    shown_methods = []
    for text in only:
        shown_methods += text.split(",")
    renamings = []
    for text in rename:
        renamings += COMMA_BEFORE_RENAMING.split(text)
    return filter_and_rename(gather(folder), shown_methods, renamings)


def _print_results(results: "Results", as_json: bool) -> None:
    """Print the verdict, the tables of scores and any notes."""
    from nmfcli.cli.score_tables import print_rows
    from nmfcli.report.parts import parts_of
    from nmfcli.report.tables.verdict import opening

    tables = []
    for part in parts_of(results):
        tables += part.tables
    verdict = opening(tables, results.controls)
    if as_json:
        output.document(results.as_json() | {"verdict": verdict})
    else:
        paragraphs = [textwrap.fill(printable(text), VERDICT_WIDTH) for text in verdict]
        output.result("".join(f"{paragraph}\n\n" for paragraph in paragraphs))
        print_rows(results.rows)
    for note in results.notes:
        output.message(note)
