"""Renews the tables and figures of docs/results.md from the folder that `make reproduce` filled.

A table stands under a comment that names it, as in `<!-- lighting-1 -->`, and may have a pattern for the rows to keep:
`<!-- occlusion-1: drnmf|raw -->`. A summary names tables, or some of their columns: `<!-- summary: occlusion-1:13 -->`.
"""

import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from nmfcli.report.document import Entry, Table
from nmfcli.report.formats.markdown import markdown_grid
from nmfcli.report.gather import gather
from nmfcli.report.parts import parts_of
from nmfcli.report.tables import published, verdict
from nmfcli.report.tables.presentation import table_of
from nmfcli.report.tables.score_tables import heading
from tests.conftest import ROOT

PAGE = ROOT / "docs/results.md"


def summary(tables, controls, names):
    lines = []
    for name, _, places in (text.partition(":") for text in names):
        for column in verdict.columns(table := tables[name], controls):
            if places and str(column.column_index + 1) not in places:
                continue
            where = dict.fromkeys((column.best_control.data.title, heading(table, table.columns[column.column_index])))
            where |= dict.fromkeys(["parts"] if "parts" in column.best_control.metric_title else [])
            rivals = [f"{column.name(row)}: {row.mean:.2f}" for row in (column.methods[0], column.best_control)]
            lead = column.lead
            ends = " ({:z.1f} to {:z.1f})".format(*lead.interval) if lead.interval else ""
            texts = [name.rpartition("-")[0], ", ".join(where), *rivals]
            lines.append(
                [*map(Entry, texts), Entry(f"{lead.points:+z.1f}{ends}".replace("-", "−"), lead.is_significant)]
            )
    return Table("", ["experiment", "data", "best factorization", "best control", "difference"], lines, text_columns=4)


def renewed(text, folder):
    results = gather(folder)
    scores = {f"{part.title}-{i}": table for part in parts_of(results) for i, table in enumerate(part.tables, 1)}
    studies = {table.caption: table for section in published.sections(results) for table in section.tables}

    def table(found):
        name, _, choice = found[1].partition(": ")
        if name == "summary":
            own = summary(scores, results.controls, choice.split())
        else:
            own = studies.get(name) or table_of([scores[name]])
            own = replace(own, rows=[row for row in own.rows if re.fullmatch(choice or ".*", row[0].text)])
        return f"<!-- {found[1]} -->\n{markdown_grid(own)}\n"

    for name in re.findall(r"\(figures/([\w-]+\.png)\)", text):
        shutil.copy(folder / "report/figures" / name, PAGE.parent / "figures")
    return re.sub(r"<!-- (.*) -->\n(?:\|.*\n)*", table, text)


if __name__ == "__main__":
    PAGE.write_text(renewed(PAGE.read_text(), Path(sys.argv[1])))
