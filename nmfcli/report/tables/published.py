"""The published scores that an experiment names, beside the measured ones.

The fields of `Study` and `Figure` are the keys of an experiment's file of published scores.
"""

from dataclasses import dataclass, field
from typing import Any

from nmfcli.core.text import counted
from nmfcli.core.validation import validated
from nmfcli.evaluation.metrics import METRICS
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.report import settings, wording
from nmfcli.report.document import PUBLISHED, Entry, Section, Table
from nmfcli.report.gather import Results
from nmfcli.report.rows import Row
from nmfcli.report.tables.significance import ROUNDING_ERROR
from nmfcli.report.targets import Where, matches

# Unless a study says otherwise, a row must be untuned and have the default protocol, except for these options.
FREE_OPTIONS = ("split", "train", "seed")
DEFAULT_WHERE: Where = {name: value for name, value in ProtocolOptions().values().items() if name not in FREE_OPTIONS}
DEFAULT_WHERE["tune"] = False


@dataclass(frozen=True)
class Figure:
    """One published score."""

    name: str
    value: float  # in percent
    where: Where = field(default_factory=dict)
    set: Where = field(default_factory=dict)  # changes to the method's defaults, besides those of the study's `runs`


@dataclass(frozen=True)
class Study:
    """A table of published scores.

    A row stands beside a figure only if it matches the `where` of both the study and the figure, and differs from its
    method's defaults in exactly the settings of one of the `runs` and the figure's `set`.
    """

    title: str
    source: str
    differences: list[str]  # sentences on how our protocol differs from the published one
    where: Where
    runs: dict[str, Where] = field(default_factory=lambda: {"measured": {}})  # settings, by their column's heading
    decimals: int = 2
    figures: list[Figure] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    by_method: dict[str, list[float]] = field(default_factory=dict)  # more figures: one for each of the `ranks`

    def all_figures(self) -> list[Figure]:
        figures = list(self.figures)
        for method, values in self.by_method.items():
            for rank, value in zip(self.ranks, values, strict=False):
                figures.append(Figure(f"{method}, rank {rank}", value, {"method": method, "rank": rank}))
        return figures


def read_studies(entries: Any) -> list[Study]:
    """Return the studies that an experiment names. Raise InputError if one is malformed."""
    if not entries:
        return []
    return validated(list[Study], entries, "published")


def sections(results: Results) -> list[Section]:
    """Return one section with a table for each study, or no section if the runs name no study."""
    studies = {}
    for run in results.runs:
        for study in read_studies(run.published):
            studies[study.title] = study
    if not studies:
        return []

    complete_rows = [row for row in results.rows if row.is_complete]
    tables = []
    unmatched_titles = []
    for study in studies.values():
        table = _study_table(study, complete_rows)
        if table is None:
            unmatched_titles.append(study.title)
        else:
            tables.append(table)
    paragraphs = []
    if unmatched_titles:
        titles = "; ".join(unmatched_titles)
        paragraphs.append(f"No result here has the data and protocol of these published scores: {titles}.")
    return [Section(PUBLISHED, paragraphs, tables)]


def _study_table(study: Study, rows: list[Row]) -> Table | None:
    """Return the study's figures beside the measured scores, or None if none of them was measured."""
    lines = []
    outcomes = []  # for each measured score, whether it reaches the published one
    for figure in study.all_figures():
        line = [Entry(figure.name), Entry(f"{figure.value:.{study.decimals}f}")]
        where = DEFAULT_WHERE | study.where | figure.where
        for run_settings in study.runs.values():
            row = _matching_row(rows, where, run_settings | figure.set)
            if row is None or row.mean is None:
                line += [Entry("not measured"), Entry("")]
                continue
            difference = round(row.mean, study.decimals) - figure.value
            is_reached = METRICS[row.metric].sign * difference > -ROUNDING_ERROR
            outcomes.append(is_reached)
            line.append(Entry(wording.score_text(row), aside=f"n = {len(row.done)}"))
            line.append(_difference_entry(difference, study.decimals, is_reached))
        lines.append(line)
    if not outcomes:
        return None

    header = ["figure", "published"]
    for run_name in study.runs:
        header += [run_name, "difference"]
    notes = [
        f"The measured score reaches the published one in {sum(outcomes)} of {counted(len(outcomes), 'case')}.",
        f"Source: {study.source}.",
        f"Differences from the source: {' '.join(study.differences)}",
    ]
    return Table(study.title, header, lines, notes=notes)


def _matching_row(rows: list[Row], where: Where, changes: Where) -> Row | None:
    """Return the row that matches `where` and differs from its method's defaults by exactly these `changes`.

    Among several seeds it takes the lowest, never the one that scored best.
    """
    with_these_changes = [row for row in rows if settings.departures(row).keys() == changes.keys()]
    matching = [row for row in with_these_changes if matches(row, where | changes)]
    return min(matching, key=lambda row: row.protocol.seed, default=None)


def _difference_entry(difference: float, decimals: int, is_reached: bool) -> Entry:
    text = wording.with_minus_signs(f"{difference:+z.{decimals}f}")
    if is_reached:
        return Entry(text)
    return Entry(f"{text} not reached", bold=True)
