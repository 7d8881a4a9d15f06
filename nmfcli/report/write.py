"""The report's files."""

import json
import stat
from pathlib import Path

from nmfcli.core.text import csv_text
from nmfcli.outputs import Outputs
from nmfcli.report import wording
from nmfcli.report.compose import Part, compose, parts_of
from nmfcli.report.document import Document, Picture
from nmfcli.report.gather import Results
from nmfcli.report.reproduce import FOLDER, SCRIPT, earlier_files, reproduction
from nmfcli.report.rows import Row
from nmfcli.report.tables.significance import Standing

TEXTS = ("results.json", "results.csv", "scores.csv", "report.html", "report.md", "report.tex")
SHOWN_BY = {"png": "md", "pdf": "tex"}  # a kind of figure, and the document that needs it


def _summary_csv(results: Results, parts: list[Part]) -> str:
    """A line for each configuration and metric. Its standing is that in the first table column that has it."""
    standing: dict[object, Standing] = {}

    def key(row: Row) -> object:
        return row.config.identity, row.metric, len(row.results)

    for column in (column for part in parts for table in part.tables for column in table.standings):
        standing |= {key(row): own for row, own in column.items()} | standing
    lines = []
    for number, row in enumerate(results.rows, 1):
        line = {"configuration": number, **row.flat(), "params": json.dumps(row.config.params), **vars(row.protocol)}
        line |= {
            "best": standing[key(row)].best,
            "p_holm": standing[key(row)].p,
            "name": row.name,
            "data_title": row.data.title,
        }
        lines.append(line | {"data_digest": row.data.digest, "command": row.config.command})
    return csv_text([list(line) for line in lines[:1]] + [list(line.values()) for line in lines])


def _scores_csv(results: Results) -> str:
    lines: list[list[object]] = [
        ["configuration", "dataset", "method", "rank", "label", "metric", "split", "score", "tested", "chosen"]
    ]
    for number, row in enumerate(wording.compared(results.rows), 1):
        about = [number, row.config.dataset, row.config.method, row.config.rank, wording.label(row), row.metric]
        splits = [split for split, result in enumerate(row.results) if result]
        for split, score, result in zip(splits, row.scores, row.done, strict=True):
            lines.append([*about, split, score, result.tested, json.dumps(result.chosen) if result.chosen else ""])
    return csv_text(lines)


def write_report(
    results: Results, kinds: list[str], folder: Path, with_data: bool = True, force: bool = False
) -> list[Path]:
    """Write the report's files, and return them or their folders. If one is refused, none is written."""
    outputs = Outputs("report", force)
    for name in TEXTS:
        if Path(name).suffix[1:] in kinds:
            outputs.add(folder / name)
    outputs.require()
    parts = parts_of(results)
    files: dict[str, str | bytes] = {}
    if "json" in kinds:
        files["results.json"] = json.dumps(results.as_json(), indent=1) + "\n"
    if "csv" in kinds:
        files["results.csv"] = _summary_csv(results, parts)
        files["scores.csv"] = _scores_csv(results)
    if set(kinds) - {"json", "csv"}:
        files = _documents(compose(results, parts, with_data), kinds) | files
    files |= reproduction(results, kinds)
    stale = set(earlier_files(folder)) - {folder / name for name in files}
    for name, content in list(files.items()):
        if name.startswith(FOLDER) and (folder / name).is_file() and (folder / name).read_bytes() == content:
            del files[name]  # a method's source has no seal, by which another machine would know it as ours
    for name in files.keys() - TEXTS:
        outputs.add(folder / name)
    outputs.require()
    for name, content in files.items():
        outputs.write(folder / name, content)
    outputs.remove(stale)
    script = folder / SCRIPT
    script.chmod(script.stat().st_mode | stat.S_IXUSR)
    return list(dict.fromkeys(folder / Path(name).parts[0] for name in files))


def _documents(document: Document, kinds: list[str]) -> dict[str, str | bytes]:
    """Return the files by their paths. Markdown brings its PNG figures, and LaTeX its PDF ones and its tables."""
    from nmfcli.report import formats
    from nmfcli.report.figures import style

    drawn: dict[str, bytes] = {}

    def image(picture: Picture, kind: str = "png") -> bytes:
        name = f"{picture.name}.{kind}"
        if name not in drawn:
            drawn[name] = style.rendered(picture.figure, kind)
        return drawn[name]

    files: dict[str, str | bytes] = {}
    for kind, shown_by in SHOWN_BY.items():
        if kind in kinds or shown_by in kinds:
            files |= {f"figures/{picture.name}.{kind}": image(picture, kind) for picture in document.pictures}
    if "tex" in kinds:
        for name, table in document.named_tables.items():
            files[f"tables/{name}.tex"] = formats.latex_table(name, table)
        files["report.tex"] = formats.latex(document)
    if "md" in kinds:
        files["report.md"] = formats.markdown(document)
    if "html" in kinds:
        files["report.html"] = formats.html(document, image)
    return files
