"""Putting the report's content together: a section of tables and pictures for each part, and the verdict."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from nmfcli.core.text import counted
from nmfcli.evaluation.metrics import METRICS
from nmfcli.report.document import Document, Picture, Section, Table, file_stem
from nmfcli.report.gather import Results
from nmfcli.report.parts import Part
from nmfcli.report.provenance import provenance_section
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables import published, verdict
from nmfcli.report.tables.effort import times_table, tuning_table
from nmfcli.report.tables.presentation import side_by_side, table_of
from nmfcli.report.tables.quoted import place_quotes
from nmfcli.runner.manifest import Manifest

if TYPE_CHECKING:
    from nmfcli.report.figures.plotting import Chart

T = TypeVar("T")

# Limits for one section, which keep the page short enough to read.
MAX_SWEEPS = 16  # curves of the score against the rank or an option of the protocol
MAX_FIGURES_PER_KIND = 6  # of every other kind


def compose(results: Results, parts: list[Part], with_data: bool) -> Document:
    """Return the whole report. `with_data` allows pictures that show the data: basis images, samples and frames."""
    score_tables = list(chain.from_iterable(part.tables for part in parts))
    has_verdicts_under_tables = not verdict.opening_has_every_verdict(score_tables)
    showcases = _showcases(parts)
    notes = list(results.notes)
    sections = []
    for part in parts:
        paragraphs = [part.description] if part.description else []
        tables = _tables(part, results, has_verdicts_under_tables)
        pictures = _pictures(part, showcases[part.title], with_data)
        sections.append(Section(part.title, paragraphs, tables, pictures))
        notes += place_quotes(part.quotes, part.tables).notes
    sections += published.sections(results)
    sections.append(provenance_section(results))
    opening = verdict.opening(score_tables, results.controls)
    return Document("NMF results", _summary(results.rows), notes, sections, opening)


def _summary(rows: list[Row]) -> str:
    finished_tasks = set()
    for row in rows:
        finished_tasks |= {result.task for result in row.done}
    results = counted(len(finished_tasks), "result")
    methods = counted(len({row.config.method for row in rows}), "method")
    datasets = counted(len({row.config.origin for row in rows}), "data set")
    return f"{results} of {methods} on {datasets}."


def _tables(part: Part, results: Results, with_verdicts: bool) -> list[Table]:
    """Return the part's tables: its scores, its average ranks, its tuning and its running times."""
    quotes = place_quotes(part.quotes, part.tables).by_column
    tables = []
    for metric_tables in side_by_side(part.tables):
        paragraphs = []
        if with_verdicts:
            for score_table in verdict.main_tables(metric_tables):
                paragraphs += verdict.table_verdict(score_table, results.controls)
        commands = _commands_that_make(metric_tables[0].rows, results.runs)
        tables.append(replace(table_of(metric_tables, quotes), commands=commands, verdict=paragraphs))
    tables += [ranking.table() for ranking in part.rankings]
    tables += [table for table in (tuning_table(part.rows), times_table(part.rows)) if table.rows]
    return tables


def _commands_that_make(rows: list[Row], runs: list[Manifest]) -> list[str]:
    """Return the commands of a few runs that together make all these rows.

    This is a greedy set cover: it keeps taking the run that makes the most remaining rows, the latest in a tie.
    """
    repeats_by_run = []
    for run in runs:
        repeats_by_run.append({config.identity: len(config.tasks) for config in run.configurations})
    remaining = [_runs_that_make(row, repeats_by_run) for row in rows]
    taken = []
    while remaining:
        rows_made = Counter(chain.from_iterable(remaining))
        _, best_run = max((count, index) for index, count in rows_made.items())
        taken.append(best_run)
        remaining = [makers for makers in remaining if best_run not in makers]
    return [runs[index].command for index in sorted(taken)]


def _runs_that_make(row: Row, repeats_by_run: list[dict[str, int]]) -> set[int]:
    """Return the indices of the runs that make all the row's repeats, with the fewest to spare.

    `repeats_by_run` has, for each run, the number of repeats of each configuration by its identity.
    """
    repeats = [run_repeats.get(row.config.identity, 0) for run_repeats in repeats_by_run]
    fewest = min(count for count in repeats if count >= len(row.results))
    return {index for index, count in enumerate(repeats) if count == fewest}


def _showcases(parts: list[Part]) -> dict[str, list[list[Row]]]:
    """Return, by each part's title, the rows of each data set whose models and errors that part shows.

    A data set is shown only once: in the first of the parts that have results of the most methods on it.
    """
    max_methods: dict[str, int] = {}
    best_part_and_rows: dict[str, tuple[Part, list[Row]]] = {}
    for part in parts:
        rows_with_results = [row for row in part.rows if row.done]
        for origin, rows in grouped(rows_with_results, lambda row: row.config.origin).items():
            n_methods = len({row.config.method for row in rows})
            if n_methods > max_methods.get(origin, 0):
                max_methods[origin] = n_methods
                best_part_and_rows[origin] = part, rows
    showcases: dict[str, list[list[Row]]] = {part.title: [] for part in parts}
    for part, rows in best_part_and_rows.values():
        showcases[part.title].append(rows)
    return showcases


def _pictures(part: Part, showcases: list[list[Row]], with_data: bool) -> list[Picture]:
    """Draw the part's pictures. `showcases` has the rows of each data set whose models and errors it shows."""
    from nmfcli.report.figures import charts, critical_difference, of_models, of_samples, recovery, sensitivity

    charted_tables = [table for table in part.tables if METRICS[table.metric].has_charts]
    charted_rankings = [ranking for ranking in part.rankings if METRICS[ranking.metric].has_charts]
    rows_by_dataset = grouped(part.rows, lambda row: row.config.origin).values()
    # These are generators, so a chart past the limit is never drawn.
    charts_by_kind = {
        "sweep": _charts_of_each(charted_tables, charts.sweeps),
        "sensitivity": sensitivity.sensitivity(part.rows),
        "ranks": _charts_of_each(charted_rankings, critical_difference.diagram),
        "time": _charts_of_each(showcases, charts.times),
        "convergence": _charts_of_each(showcases, charts.convergence),
        "confusion": _charts_of_each(showcases, charts.confusion),
        "tsne": _charts_of_each(showcases, of_samples.tsne),
    }
    if with_data:
        charts_by_kind["restored"] = _charts_of_each(rows_by_dataset, of_samples.restorations)
        charts_by_kind["recovered"] = _charts_of_each(rows_by_dataset, recovery.true_against_found)
        charts_by_kind["basis"] = _charts_of_each(showcases, of_models.bases)
        charts_by_kind["saliency"] = _charts_of_each(showcases, of_models.saliency)
    charts_by_kind["timeline"] = _charts_of_each(showcases, of_models.timelines)

    pictures = []
    for kind, charts_of_kind in charts_by_kind.items():
        limit = MAX_SWEEPS if kind == "sweep" else MAX_FIGURES_PER_KIND
        for number, (caption, figure) in enumerate(islice(charts_of_kind, limit), 1):
            pictures.append(Picture(f"{file_stem(part.title)}-{kind}-{number}", caption, figure))
    return pictures


def _charts_of_each(subjects: Iterable[T], draw: Callable[[T], Iterable["Chart"]]) -> Iterator["Chart"]:
    for subject in subjects:
        yield from draw(subject)
