from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.options import Force, Json
from nmfcli.core.errors import unknown

FORMATS = ("html", "md", "csv", "tex", "json", "png", "pdf")


def report(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The folder of results.")] = Path("results"),
    formats: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="A,B", help=f"{', '.join(FORMATS)}, all or none. [default: html; none with --json]"
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option("--output", "-o", metavar="OUTDIR", help="[default: DIR/report]")] = None,
    without_data: Annotated[
        bool, typer.Option("--without-data", help="Leave out the pictures that show the data: bases and frames.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Print the tables of a folder of results, and write them as a page or for a paper.

    \b
    Example:
      nmf report
      nmf report results --format md,csv,tex,pdf -o paper/
    """
    names = [name.strip().lower() for name in (formats or ("none" if as_json and not out else "html")).split(",")]
    if strays := [name for name in names if name not in (*FORMATS, "all", "none")]:
        raise unknown("format", strays[0], (*FORMATS, "all", "none"))
    from nmfcli.cli.scores import print_rows
    from nmfcli.report.gather import gather

    results = gather(folder)
    written = []
    if wanted := [name for name in FORMATS if name in names or "all" in names]:
        from nmfcli.report.write import write_report

        written = write_report(results, wanted, out or folder / "report", not without_data, force)
    if as_json:
        output.document(results.as_json())
    else:
        print_rows(results.rows)
    for note in results.notes:
        output.message(note)
    for path in written:
        output.message(f"wrote {path}")
