"""From a folder's results to the report's content."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from nmfcli.core.text import counted
from nmfcli.evaluation.metrics import METRICS
from nmfcli.report import wording
from nmfcli.report.document import EVALUATIONS, Document, Picture, Section, Table, name_of
from nmfcli.report.gather import Results
from nmfcli.report.provenance import provenance_section
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables import published, verdict
from nmfcli.report.tables.effort import times_table, tuning_table
from nmfcli.report.tables.mean_ranks import Ranking, rankings
from nmfcli.report.tables.presentation import side_by_side, table_of
from nmfcli.report.tables.quoted import Quote, placed, read_quotes
from nmfcli.report.tables.score_tables import ScoreTable, score_tables
from nmfcli.runner.manifest import Manifest

# Of one kind, in one section.
MOST_FIGURES, MOST_CURVES = 6, 16


@dataclass(frozen=True)
class Part:
    """One experiment, or all the `nmf eval`s together."""

    title: str
    description: str
    rows: list[Row]
    tables: list[ScoreTable]
    rankings: list[Ranking]
    quotes: list[Quote]


def by_stage(rows: Iterable[Row]) -> dict[object, list[Row]]:
    """Return the rows in groups that share their data and protocol."""
    return grouped(rows, lambda row: row.stage)


def experiments(runs: list[Manifest]) -> dict[str, list[Manifest]]:
    """By title. Experiments that have one name get their files too."""
    found: dict[str, list[Manifest]] = {}
    for name, namesakes in grouped(runs, lambda run: run.name).items():
        first = [next((i for i, other in enumerate(namesakes) if other.is_of(run)), 0) for run in namesakes]
        for i, run in zip(first, namesakes, strict=True):
            title = f"{name} ({(namesakes[i].file or str(i + 1)).removeprefix('../')})" if any(first) else name
            found.setdefault(title or EVALUATIONS, []).append(run)
    return found


def parts_of(results: Results) -> list[Part]:
    """A part has its own number of repeats, also where another has more. Controls that any run measured on the
    same data and protocol join its methods."""
    by_identity = grouped(results.rows, lambda row: row.config.identity)
    controls = by_stage(row for row in results.rows if row.config.control and not row.config.tune)
    parts = []
    for title, runs in experiments(results.runs).items():
        listed = grouped((config for run in runs for config in run.configurations), lambda config: config.identity)
        repeats = {key: max(len(config.tasks) for config in same) for key, same in listed.items()}
        rows = [row.limited(count) for key, count in repeats.items() for row in by_identity.get(key, [])]
        ranks = {None, *(row.config.rank for row in rows)}
        for stage, stage_rows in by_stage(rows).items():
            if not any(row.config.control for row in stage_rows):
                plain = [row for row in controls.get(stage, []) if not wording.departures(row)]
                most = max(len(row.results) for row in stage_rows)
                rows += [row.limited(most) for row in plain if row.config.rank in ranks]
        if rows := wording.compared(rows):
            tables = score_tables(rows)
            quotes = read_quotes(runs[-1].quoted)
            parts.append(Part(title, runs[-1].description, rows, tables, list(rankings(tables)), quotes))
    return parts


def _commands(table: ScoreTable, runs: list[Manifest], made_by: dict[str, dict[int, int]]) -> list[str]:
    """Few runs that together make every row of the table. `made_by` has each run's repeats of a configuration."""

    def makers_of(row: Row) -> set[int]:
        enough = {i: count for i, count in made_by[row.config.identity].items() if count >= len(row.results)}
        return {i for i, count in enough.items() if count == min(enough.values())}

    wanted, chosen = [makers_of(row) for row in table.rows], []
    while wanted:
        best = max(set().union(*wanted), key=lambda i: (sum(i in makers for makers in wanted), i))
        chosen.append(best)
        wanted = [makers for makers in wanted if best not in makers]
    return [runs[i].command for i in sorted(chosen)]


def _tables(part: Part, results: Results, made_by: dict[str, dict[int, int]], with_verdicts: bool) -> Iterator[Table]:
    quotes, _ = placed(part.quotes, part.tables)
    for by_metric in side_by_side(part.tables):
        verdicts = [
            text for table in verdict.main_tables(by_metric) for text in verdict.of_table(table, results.controls)
        ]
        commands = _commands(by_metric[0], results.runs, made_by)
        yield replace(table_of(by_metric, quotes), commands=commands, verdict=verdicts if with_verdicts else [])
    yield from (ranking.table() for ranking in part.rankings)
    yield from (table for table in (tuning_table(part.rows), times_table(part.rows)) if table.rows)


def _showcases(parts: list[Part]) -> dict[str, list[list[Row]]]:
    """For each part, the data sets whose models and errors it shows: those on which no other has more methods."""
    best: dict[str, tuple[int, str, list[Row]]] = {}
    for part in parts:
        for origin, rows in grouped((row for row in part.rows if row.done), lambda row: row.config.origin).items():
            count = len({row.config.method for row in rows})
            if origin not in best or count > best[origin][0]:
                best[origin] = count, part.title, rows
    return {part.title: [rows for _, title, rows in best.values() if title == part.title] for part in parts}


def _pictures(part: Part, sets: list[list[Row]], with_data: bool) -> Iterator[Picture]:
    from nmfcli.report.figures import charts, critical_difference, of_models, of_samples, recovery, sensitivity

    shown, by_set = sets if with_data else [], grouped(part.rows, lambda row: row.config.origin)
    charted = [name for name, own in METRICS.items() if own.charted]
    kinds = {
        "sweep": (chart for table in part.tables if table.rows[0].metric in charted for chart in charts.sweeps(table)),
        "sensitivity": sensitivity.sensitivity(part.rows),
        "ranks": (
            chart
            for ranking in part.rankings
            if ranking.metric in charted
            for chart in critical_difference.diagram(ranking)
        ),
        "time": (chart for rows in sets for chart in charts.times(rows)),
        "convergence": (chart for rows in sets for chart in charts.convergence(rows)),
        "confusion": (chart for rows in sets for chart in charts.confusion(rows)),
        "tsne": (chart for rows in sets for chart in of_samples.tsne(rows)),
        "restored": (chart for rows in by_set.values() if with_data for chart in of_samples.restorations(rows)),
        "recovered": (chart for rows in by_set.values() if with_data for chart in recovery.true_against_found(rows)),
        "basis": (chart for rows in shown for chart in of_models.bases(rows)),
        "saliency": (chart for rows in shown for chart in of_models.saliency(rows)),
        "timeline": (chart for rows in sets for chart in of_models.timelines(rows)),
    }
    for kind, found in kinds.items():
        for number, (caption, figure) in enumerate(islice(found, MOST_CURVES if kind == "sweep" else MOST_FIGURES), 1):
            yield Picture(f"{name_of(part.title)}-{kind}-{number}", caption, figure)


def compose(results: Results, parts: list[Part], with_data: bool) -> Document:
    """`with_data` allows the pictures that show the data: basis images, samples and video frames."""
    made_by: dict[str, dict[int, int]] = {}
    for i, run in enumerate(results.runs):
        for config in run.configurations:
            made_by.setdefault(config.identity, {})[i] = len(config.tasks)
    showcases, tables = _showcases(parts), [table for part in parts for table in part.tables]
    sections = [
        Section(
            part.title,
            [part.description] if part.description else [],
            list(_tables(part, results, made_by, with_verdicts=not verdict.says_all(tables))),
            list(_pictures(part, showcases[part.title], with_data)),
        )
        for part in parts
    ]
    sets, methods = ({getattr(row.config, name) for row in results.rows} for name in ("origin", "method"))
    counts = map(
        counted,
        (len({own.task for row in results.rows for own in row.done}), len(methods), len(sets)),
        ("result", "method", "data set"),
    )
    summary = "{} of {} on {}.".format(*counts)
    return Document(
        "NMF results",
        summary,
        results.notes + [note for part in parts for note in placed(part.quotes, part.tables)[1]],
        [*sections, *published.sections(results), provenance_section(results)],
        verdict.opening(tables, results.controls),
    )
