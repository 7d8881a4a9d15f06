"""From a folder's results to the report's content."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from nmfcli.core.text import counted
from nmfcli.data.dataset import KIND_DEFAULTS
from nmfcli.evaluation.metrics import METRICS
from nmfcli.options.record import settings_text
from nmfcli.report import published, verdict, wording
from nmfcli.report.document import EVALUATIONS, Document, Entry, Picture, Section, Table, name_of
from nmfcli.report.gather import Results
from nmfcli.report.rankings import Ranking, rankings
from nmfcli.report.rows import Row
from nmfcli.report.tables import ScoreTable, choices_of, grouped, score_tables, table_of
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


def _stage(row: Row) -> tuple[object, ...]:
    return (row.config.origin, row.protocol)


def _experiments(runs: list[Manifest]) -> dict[str, list[Manifest]]:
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
    controls = grouped((row for row in results.rows if row.config.control and not row.config.tune), _stage)
    parts = []
    for title, runs in _experiments(results.runs).items():
        listed = grouped((config for run in runs for config in run.configurations), lambda config: config.identity)
        repeats = {key: max(len(config.tasks) for config in same) for key, same in listed.items()}
        rows = [row.limited(count) for key, count in repeats.items() for row in by_identity.get(key, [])]
        ranks = {None, *(row.config.rank for row in rows)}
        for stage, own in grouped(rows, _stage).items():
            if not any(row.config.control for row in own):
                plain = [row for row in controls.get(stage, []) if not wording.departures(row)]
                most = max(len(row.results) for row in own)
                rows += [row.limited(most) for row in plain if row.config.rank in ranks]
        if rows := wording.compared(rows):
            tables = score_tables(rows)
            parts.append(Part(title, runs[-1].description, rows, tables, list(rankings(tables))))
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


def _tables(
    part: Part, runs: list[Manifest], made_by: dict[str, dict[int, int]], with_verdicts: bool
) -> Iterator[Table]:
    for table in part.tables:
        yield replace(table_of(table, _commands(table, runs, made_by)), verdict=verdict.of_table(table) * with_verdicts)
        if (choices := choices_of(table)).rows:
            yield choices
    yield from (ranking.table() for ranking in part.rankings)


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
    from nmfcli.report import charts, differences, exhibits, grids, recovered, samples

    shown, by_set = sets if with_data else [], grouped(part.rows, lambda row: row.config.origin)
    charted = [name for name, own in METRICS.items() if own.charted]
    kinds = {
        "sweep": (chart for table in part.tables if table.rows[0].metric in charted for chart in charts.sweeps(table)),
        "sensitivity": grids.sensitivity(part.rows),
        "ranks": (
            chart for ranking in part.rankings if ranking.metric in charted for chart in differences.diagram(ranking)
        ),
        "time": (chart for rows in sets for chart in charts.times(rows)),
        "convergence": (chart for rows in sets for chart in charts.convergence(rows)),
        "confusion": (chart for rows in sets for chart in charts.confusion(rows)),
        "tsne": (chart for rows in sets for chart in samples.tsne(rows)),
        "restored": (chart for rows in by_set.values() if with_data for chart in samples.restorations(rows)),
        "recovered": (chart for rows in by_set.values() if with_data for chart in recovered.true_against_found(rows)),
        "basis": (chart for rows in shown for chart in exhibits.bases(rows)),
        "saliency": (chart for rows in shown for chart in exhibits.saliency(rows)),
        "timeline": (chart for rows in sets for chart in exhibits.timelines(rows)),
    }
    for kind, found in kinds.items():
        for number, (caption, figure) in enumerate(islice(found, MOST_CURVES if kind == "sweep" else MOST_FIGURES), 1):
            yield Picture(f"{name_of(part.title)}-{kind}-{number}", caption, figure)


def _provenance(results: Results) -> Section:
    sets = {row.config.origin: row.data for row in results.rows}.values()
    data = [[Entry(d.title), Entry(d.description.split(": ", 1)[-1]), Entry(d.digest)] for d in sets]
    used = {tuple(item) for row in results.rows for result in row.done for item in result.provenance.items()}
    versions = [
        [Entry(name), Entry(", ".join(value for _, value in own))]
        for name, own in grouped(sorted(used), lambda item: item[0]).items()
    ]
    measuring = {row.config.method for row in results.rows if row.config.distance}
    defaults: dict[tuple[str, str], None] = {}
    for name, config in ((row.name, row.config) for row in results.rows):
        usual = config.defaults | ({} if config.method in measuring else {"distance": None})
        defaults[name, settings_text({key: own for key, own in usual.items() if own is not None})] = None
    used_options = {name for row in results.rows for name, own in row.config.flat.items() if own is not None}
    common = settings_text(
        {k: v for k, v in wording.USUAL.items() if v is not None and k in used_options - {"solver", "distance"}}
    )
    present = {data.kind for data in sets}
    kinds = [f"For {kind}: {settings_text(own)}." for kind, own in KIND_DEFAULTS.items() if own and kind in present]
    tables = [
        Table("Data", ["data set", "content", "hash"], data, text_columns=3),
        Table(
            "Settings",
            ["method", "settings"],
            [[Entry(text) for text in pair] for pair in defaults],
            text_columns=2,
            notes=[f"All methods: {common}.", *kinds, "A row's name states any other."],
        ),
        Table("Software and hardware", ["part", "version"], versions, text_columns=2),
    ]
    return Section("Provenance", tables=[table for table in tables if table.rows])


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
            list(_tables(part, results.runs, made_by, with_verdicts=not verdict.says_all(tables))),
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
        results.notes,
        [*sections, *published.sections(results), _provenance(results)],
        verdict.opening(tables),
    )
