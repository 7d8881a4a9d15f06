"""The report's files."""

import io
import json
from pathlib import Path

from nmfcli.core.files import atomic, write_text
from nmfcli.core.outputs import FIGURE, Outputs, marked, own_page, sealed, starts_with, unedited
from nmfcli.core.text import csv_text
from nmfcli.report import wording
from nmfcli.report.comparison import Standing
from nmfcli.report.compose import Part, compose, parts_of
from nmfcli.report.document import Picture
from nmfcli.report.gather import Results
from nmfcli.report.rows import Row

# Each text of a report, and how to know an earlier one.
OWN_TEXTS = {
    "results.json": starts_with(r'\{\n "results": \[(\]|\n  \{\n   "dataset": )'),
    "results.csv": starts_with("configuration,dataset,method,rank,encoder,metric,"),
    "scores.csv": starts_with("configuration,dataset,method,rank,label,metric,"),
    "report.html": own_page("NMF results"),
    "report.md": unedited(r"# NMF results\n\n[\d,]+ results? of "),
    "report.tex": unedited(r"\\documentclass.{,400}\\section\*\{NMF results\}\n[\d,]+ results? of "),
}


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
    """Markdown brings the PNG figures that it shows, and LaTeX the PDF ones and a file for each table. If a file is
    refused, none is written."""
    parts, texts, outputs = parts_of(results), {}, Outputs(force)
    names = [name for name in OWN_TEXTS if name.rpartition(".")[2] in kinds]
    for name in names:
        outputs.add(folder / name, OWN_TEXTS[name])
    outputs.require()
    figures: dict[Path, bytes] = {}  # and tables
    if "json" in kinds:
        texts["results.json"] = json.dumps(results.as_json(), indent=1) + "\n"
    if "csv" in kinds:
        texts |= {"results.csv": _summary_csv(results, parts), "scores.csv": _scores_csv(results)}
    if set(kinds) - {"json", "csv"}:
        from nmfcli.report import formats, style

        document, drawn = compose(results, parts, with_data), {}

        def image(picture: Picture, kind: str = "png") -> bytes:
            if (picture.name, kind) not in drawn:
                style.render(picture.figure, buffer := io.BytesIO(), kind)
                drawn[picture.name, kind] = buffer.getvalue()
            return drawn[picture.name, kind]

        for kind, needed_by in (("png", "md"), ("pdf", "tex")):
            for picture in document.pictures if {kind, needed_by} & set(kinds) else []:
                outputs.add(path := folder / "figures" / f"{picture.name}.{kind}", marked(f"{FIGURE}|Matplotlib"))
                figures[path] = image(picture, kind)
        for name, table in document.named_tables.items() if "tex" in kinds else ():
            outputs.add(path := folder / "tables" / f"{name}.tex", unedited("(?!)"))
            figures[path] = sealed(formats.latex_table(name, table), "% {}").encode()
        outputs.require()
        if "html" in kinds:
            texts["report.html"] = sealed(formats.html(document, image), "<!-- {} -->")
        if "md" in kinds:
            texts["report.md"] = sealed(formats.markdown(document), "<!-- {} -->")
        if "tex" in kinds:
            texts["report.tex"] = sealed(formats.latex(document), "% {}")
    for path, content in figures.items():
        with atomic(path) as file:
            file.write(content)
    for name, text in texts.items():
        write_text(folder / name, text)
    return list(dict.fromkeys(path.parent for path in figures)) + [folder / name for name in texts]
