"""Writing the report's files into a folder."""

import json
import stat
from pathlib import Path

from nmfcli.outputs import Outputs
from nmfcli.report import reproduce
from nmfcli.report.compose import compose
from nmfcli.report.csv_files import scores_csv, summary_csv
from nmfcli.report.document import Document, Picture
from nmfcli.report.gather import Results
from nmfcli.report.parts import parts_of

Files = dict[str, str | bytes]  # contents, by their paths within the report's folder

# These names are known in advance, so a clash with a file of the user's is found before any slow work.
FIXED_NAMES = ("results.json", "results.csv", "scores.csv", "report.html", "report.md", "report.tex")
DATA_FORMATS = {"json", "csv"}  # those that need no tables and no figures


def write_report(
    results: Results, kinds: list[str], folder: Path, with_data: bool = True, force: bool = False
) -> list[Path]:
    """Write the report in these kinds of format, and return the files and folders that were written in `folder`.

    If one file is refused, none is written.
    """
    outputs = Outputs("report", force)
    for name in FIXED_NAMES:
        if Path(name).suffix.removeprefix(".") in kinds:
            outputs.add(folder / name)
    outputs.require_harmless()

    files = _report_files(results, kinds, with_data)
    stale = set(reproduce.earlier_files(folder)) - {folder / name for name in files}
    files = {name: content for name, content in files.items() if not _is_already_copied(folder, name, content)}
    for name in files:
        if name not in FIXED_NAMES:
            outputs.add(folder / name)
    outputs.require_harmless()

    for name, content in files.items():
        outputs.write(folder / name, content)
    outputs.remove(stale)
    script = folder / reproduce.SCRIPT
    script.chmod(script.stat().st_mode | stat.S_IXUSR)
    return list(dict.fromkeys(folder / Path(name).parts[0] for name in files))


def _is_already_copied(folder: Path, name: str, content: str | bytes) -> bool:
    """Return whether this is a file of `reproduce` that lies there already, byte for byte.

    Such a file is left alone. A copy of a method's source carries no checksum of ours, so on another machine `Outputs`
    would take it for the user's file, and refuse to replace it.
    """
    path = folder / name
    return name.startswith(reproduce.FOLDER) and path.is_file() and path.read_bytes() == content


def _report_files(results: Results, kinds: list[str], with_data: bool) -> Files:
    """Return the content of each file of the report, by its name. `kinds` are the formats that were asked for."""
    parts = parts_of(results)
    files: Files = {}
    if set(kinds) - DATA_FORMATS:
        files |= _document_files(compose(results, parts, with_data), kinds)
    if "json" in kinds:
        files["results.json"] = json.dumps(results.as_json(), indent=1) + "\n"
    if "csv" in kinds:
        files["results.csv"] = summary_csv(results, parts)
        files["scores.csv"] = scores_csv(results)
    return files | reproduce.reproduction_files(results, kinds)


def _document_files(document: Document, kinds: list[str]) -> Files:
    """Return the document in each format. Markdown brings PNG figures, and LaTeX PDF figures and a file per table."""
    from nmfcli.report.figures import style
    from nmfcli.report.formats import html, latex, markdown

    pngs: dict[str, bytes] = {}  # Markdown and HTML share them

    def png_of(picture: Picture) -> bytes:
        if picture.name not in pngs:
            pngs[picture.name] = style.rendered(picture.figure, "png")
        return pngs[picture.name]

    files: Files = {}
    if "png" in kinds or "md" in kinds:
        for picture in document.pictures:
            files[f"figures/{picture.name}.png"] = png_of(picture)
    if "pdf" in kinds or "tex" in kinds:
        for picture in document.pictures:
            files[f"figures/{picture.name}.pdf"] = style.rendered(picture.figure, "pdf")
    if "tex" in kinds:
        for name, table in document.named_tables.items():
            files[f"tables/{name}.tex"] = latex.render_table(name, table)
        files["report.tex"] = latex.render(document)
    if "md" in kinds:
        files["report.md"] = markdown.render(document)
    if "html" in kinds:
        files["report.html"] = html.render(document, png_of)
    return files
