"""The published figures that an experiment names, beside the measured ones."""

from dataclasses import dataclass, field
from typing import Any

from nmfcli.core.validation import validated
from nmfcli.evaluation.metrics import METRICS
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.report import wording
from nmfcli.report.document import Entry, Section, Table
from nmfcli.report.gather import Results
from nmfcli.report.rows import Row
from nmfcli.report.targets import Where, matches

UNDISTURBED = {
    name: value for name, value in ProtocolOptions().values().items() if name not in ("split", "train", "seed")
}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float  # in percent
    where: Where = field(default_factory=dict)
    set: Where = field(default_factory=dict)  # departures from the method's defaults, besides a run's


@dataclass(frozen=True)
class Study:
    """A row stands beside a figure only if it matches both their `where`, and departs from its method's defaults by
    exactly the settings of one of the `runs`."""

    title: str
    source: str
    differences: list[str]
    where: Where
    runs: dict[str, Where] = field(default_factory=lambda: {"measured": {}})
    decimals: int = 2
    figures: list[Figure] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    by_method: dict[str, list[float]] = field(default_factory=dict)  # more figures: one for each of the `ranks`

    def all_figures(self) -> list[Figure]:
        return self.figures + [
            Figure(f"{method}, rank {rank}", value, {"method": method, "rank": rank})
            for method, values in self.by_method.items()
            for rank, value in zip(self.ranks, values, strict=False)
        ]


def read_studies(entries: Any) -> list[Study]:
    return validated(list[Study], entries, "published") if entries else []


def _measured(rows: list[Row], where: Where, settings: Where) -> Row | None:
    """Among several seeds, the lowest: never the one that scored best."""
    found = [
        row for row in rows if wording.departures(row).keys() == settings.keys() and matches(row, where | settings)
    ]
    return min(found, key=lambda row: row.protocol.seed, default=None)


def _table(study: Study, rows: list[Row]) -> Table | None:
    where, decimals, lines, verdicts = UNDISTURBED | {"tune": False} | study.where, study.decimals, [], []
    for figure in study.all_figures():
        line = [Entry(figure.name), Entry(f"{figure.value:.{decimals}f}")]
        for settings in study.runs.values():
            row = _measured(rows, where | figure.where, settings | figure.set)
            if row is None or row.mean is None:
                line += [Entry("not measured"), Entry("")]
                continue
            gap = round(row.mean, decimals) - figure.value
            verdicts.append(reached := METRICS[row.metric].sign * gap > -1e-9)
            text = f"{gap:+z.{decimals}f}".replace("-", "−") + ("" if reached else " not reached")
            line += [Entry(wording.score_text(row), aside=f"n = {len(row.done)}"), Entry(text, bold=not reached)]
        lines.append(line)
    if not verdicts:
        return None
    notes = [
        f"{sum(verdicts)} of {len(verdicts)} measured figures reach the published one.",
        f"Source: {study.source}.",
    ]
    header = ["figure", "published", *(name for run in study.runs for name in (run, "difference"))]
    return Table(study.title, header, lines, notes=[*notes, f"Differences: {' '.join(study.differences)}"])


def sections(results: Results) -> list[Section]:
    studies = {study.title: study for run in results.runs for study in read_studies(run.published)}
    tables = {title: _table(study, [row for row in results.rows if row.complete]) for title, study in studies.items()}
    absent = [title for title, table in tables.items() if table is None]
    note = f"Published figures whose data and protocol nothing here matches: {'; '.join(absent)}."
    found = Section("Published and measured", [note] if absent else [], list(filter(None, tables.values())))
    return [found] if studies else []
