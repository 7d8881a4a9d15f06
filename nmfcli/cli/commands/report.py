import re
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Force, Json
from nmfcli.core.errors import unknown
from nmfcli.core.text import printable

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
    only: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Show these methods alone, in this order.")
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="METHOD=NAME", help="Show a method under another name, and first.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Print the verdict and the tables of a folder of results, and write them as a page or for a paper.

    \b
    Example:
      nmf report
      nmf report results --format md,csv,tex,pdf -o paper/ --only dsnmf,nmf,raw --rename dsnmf=Ours
    """
    names = [name.strip().lower() for name in (formats or ("none" if as_json and not out else "html")).split(",")]
    if strays := [name for name in names if name not in (*FORMATS, "all", "none")]:
        raise unknown("format", strays[0], (*FORMATS, "all", "none"))
    from nmfcli.cli.score_tables import print_rows
    from nmfcli.report.compose import parts_of
    from nmfcli.report.filtering import selected
    from nmfcli.report.gather import gather
    from nmfcli.report.tables.verdict import opening

    kept = [name for text in only or () for name in text.split(",")]
    results = selected(gather(folder), kept, [own for text in rename or () for own in re.split(r",(?=[^,]*=)", text)])
    written = []
    if wanted := [name for name in FORMATS if name in names or "all" in names]:
        from nmfcli.report.write import write_report

        written = write_report(results, wanted, out or folder / "report", not without_data, force)
    verdict = opening([table for part in parts_of(results) for table in part.tables], results.controls)
    if as_json:
        output.document(results.as_json() | {"verdict": verdict})
    else:
        output.result("".join(f"{textwrap.fill(printable(text), 110)}\n\n" for text in verdict))
        print_rows(results.rows)
    for note in results.notes:
        output.message(note)
    for path in written:
        output.message(f"wrote {path}")
