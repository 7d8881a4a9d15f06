"""A folder's results, divided into parts: one for each experiment, and one for all `nmf eval` commands."""

from dataclasses import dataclass

from nmfcli.report import settings, wording
from nmfcli.report.document import EVALUATIONS
from nmfcli.report.gather import Results
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.mean_ranks import Ranking, rankings
from nmfcli.report.tables.quoted import Quote, read_quotes
from nmfcli.report.tables.score_tables import ScoreTable, score_tables
from nmfcli.runner.manifest import ListedConfiguration, Manifest


@dataclass(frozen=True)
class Part:
    """The results of one experiment, or of all `nmf eval` commands together. It becomes a section of the report."""

    title: str
    description: str
    rows: list[Row]
    tables: list[ScoreTable]
    rankings: list[Ranking]
    quotes: list[Quote]


def parts_of(results: Results) -> list[Part]:
    """Return a part for each experiment that has rows to show."""
    parts = []
    for title, runs in runs_by_experiment(results.runs).items():
        rows = _listed_rows(runs, results.rows)
        rows += _borrowed_controls(rows, results.rows)
        if not rows:
            continue
        rows = wording.with_differences(rows)
        tables = score_tables(rows)
        latest_run = runs[-1]
        quotes = read_quotes(latest_run.quoted)
        parts.append(Part(title, latest_run.description, rows, tables, rankings(tables), quotes))
    return parts


def runs_by_experiment(runs: list[Manifest]) -> dict[str, list[Manifest]]:
    """Return the runs by the title of their experiment.

    The title is the experiment's name. If different experiments have the same name, each title also has its file.
    """
    by_title: dict[str, list[Manifest]] = {}
    for name, namesakes in grouped(runs, lambda run: run.name).items():
        first_runs = [_first_run_of_experiment(run, namesakes) for run in namesakes]
        is_name_shared = any(index > 0 for index in first_runs)
        for run, index in zip(namesakes, first_runs, strict=True):
            if is_name_shared:
                file = namesakes[index].file or str(index + 1)
                title = f"{name} ({file.removeprefix('../')})"
            else:
                title = name or EVALUATIONS
            by_title.setdefault(title, []).append(run)
    return by_title


def _first_run_of_experiment(run: Manifest, runs: list[Manifest]) -> int:
    """Return the index of the first of `runs` that ran the same experiment as `run`. For an `nmf eval` it is 0."""
    for index, other in enumerate(runs):
        if other.is_same_experiment(run):
            return index
    return 0


def configurations_of(runs: list[Manifest]) -> list[ListedConfiguration]:
    """Return each configuration of these runs once, from the first of the runs that give it the most repeats."""
    configs = []
    for run in runs:
        configs += run.configurations
    by_identity = grouped(configs, lambda config: config.identity)
    return [max(listings, key=lambda config: len(config.tasks)) for listings in by_identity.values()]


def _listed_rows(runs: list[Manifest], all_rows: list[Row]) -> list[Row]:
    """Return the rows that these runs list, with the repeats that they list, even if another run made more."""
    by_identity = grouped(all_rows, lambda row: row.config.identity)
    rows = []
    for config in configurations_of(runs):
        for row in by_identity.get(config.identity, []):
            rows.append(row.first_splits(len(config.tasks)))
    return rows


def _borrowed_controls(rows: list[Row], all_rows: list[Row]) -> list[Row]:
    """Return controls from other runs, for each data set and protocol on which `rows` have no control.

    Only untuned controls at their default settings are borrowed, and only if they have no rank or a rank of `rows`.
    """
    untuned_controls = [row for row in all_rows if row.config.control and not row.config.tune]
    available = grouped(untuned_controls, lambda row: row.data_and_protocol)
    ranks = {row.config.rank for row in rows} | {None}
    borrowed = []
    for data_and_protocol, comparable_rows in grouped(rows, lambda row: row.data_and_protocol).items():
        if any(row.config.control for row in comparable_rows):
            continue
        repeats = max(len(row.results) for row in comparable_rows)
        for control in available.get(data_and_protocol, []):
            if not settings.departures(control) and control.config.rank in ranks:
                borrowed.append(control.first_splits(repeats))
    return borrowed
