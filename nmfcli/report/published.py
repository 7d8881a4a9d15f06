"""Published figures beside ours."""

from importlib import resources
from typing import Any

import yaml

from nmfcli.report import wording
from nmfcli.report.document import Entry, Section, Table
from nmfcli.report.rows import Row
from nmfcli.report.targets import matches

UNDISTURBED = {"occlude": 0, "disguise": "none", "labelled": 1, "tune": False}


def studies() -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = yaml.safe_load(
        resources.files(__package__).joinpath("published.yaml").read_text("utf-8")
    )
    for study in found:
        study.setdefault(
            "figures",
            [
                {"name": f"{method}, rank {rank}", "value": value, "where": {"method": method, "rank": rank}}
                for method, values in study.get("by_method", {}).items()
                for rank, value in zip(study["ranks"], values, strict=True)
            ],
        )
    return found


def _measured(rows: list[Row], where: dict[str, Any], settings: dict[str, Any]) -> Row | None:
    """Among several seeds, the lowest: never the one that scored best."""
    found = [row for row in rows if wording.departures(row) == settings and matches(row, where)]
    return min(found, key=lambda row: row.protocol["seed"], default=None)


def _table(study: dict[str, Any], rows: list[Row]) -> Table | None:
    where, decimals = UNDISTURBED | study["where"], study.get("decimals", 2)
    rows = [
        row
        for row in rows
        if row.complete and row.cell["method"] in {(where | f["where"])["method"] for f in study["figures"]}
    ]
    lines, verdicts = [], []
    for figure in study["figures"]:
        line = [Entry(figure["name"]), Entry(f"{figure['value']:.{decimals}f}")]
        for settings in study["runs"].values():
            row = _measured(rows, where | figure["where"], settings | figure.get("set", {}))
            if row is None or row.mean is None:
                line += [Entry("not measured"), Entry("")]
                continue
            gap = round(row.mean, decimals) - figure["value"]
            verdicts.append(gap > -1e-9)
            line += [
                Entry(wording.score_text(row), aside=f"n = {len(row.done)}"),
                Entry(
                    f"{gap:+z.{decimals}f}".replace("-", "−") + ("" if verdicts[-1] else " not reached"),
                    bold=not verdicts[-1],
                ),
            ]
        lines.append(line)
    if not verdicts:
        return None
    notes = [
        f"{sum(verdicts)} of {len(verdicts)} measured figures reach the published one.",
        f"Source: {study['source']}.",
    ]
    header = ["figure", "published", *(name for run in study["runs"] for name in (run, "difference"))]
    return Table(study["title"], header, lines, notes=[*notes, f"Differences: {' '.join(study['differences'])}"])


def section(rows: list[Row]) -> Section:
    tables = {study["title"]: _table(study, rows) for study in studies()}
    absent = [title for title, table in tables.items() if table is None]
    note = f"Published figures whose data and protocol nothing here matches: {'; '.join(absent)}."
    return Section("Published and measured", [note] if absent else [], [table for table in tables.values() if table])
