"""From a folder's results to the report's content."""

from collections.abc import Iterator
from dataclasses import dataclass

from nmfcli.core.files import safe_name
from nmfcli.report import published, wording
from nmfcli.report.document import Document, Entry, Picture, Section, Table
from nmfcli.report.gather import Results
from nmfcli.report.grids import Grid, average_ranks, choices_of, grids, grouped, table_of
from nmfcli.report.rows import Row
from nmfcli.runner.manifest import identity
from nmfcli.runner.store import Record

EVALUATIONS = "Evaluations"
# Of one kind, in one section.
MOST_FIGURES = 6


@dataclass(frozen=True)
class Part:
    """One experiment, or all the `nmf eval`s together."""

    title: str
    description: str
    rows: list[Row]
    grids: list[Grid]


def _stage(row: Row) -> tuple[object, ...]:
    return (row.cell["origin"], *row.protocol.values())


def parts_of(results: Results) -> list[Part]:
    """A part has its own number of repeats, also where another has more. Controls that any run measured on the
    same data and protocol join its methods."""
    by_identity = grouped(results.rows, lambda row: identity(row.cell))
    controls = grouped((row for row in results.rows if row.cell["control"] and not row.cell["tune"]), _stage)
    parts = []
    for name, runs in grouped(results.runs, lambda run: run["name"]).items():
        cells = grouped((cell for run in runs for cell in run["cells"]), identity)
        repeats = {key: max(len(cell["tasks"]) for cell in same) for key, same in cells.items()}
        rows = [row.limited(count) for key, count in repeats.items() for row in by_identity[key]]
        ranks = {None, *(row.cell["rank"] for row in rows)}
        for stage, own in grouped(rows, _stage).items():
            if not any(row.cell["control"] for row in own):
                plain = [row for row in controls.get(stage, []) if not wording.departures(row)]
                most = max(len(row.results) for row in own)
                rows += [row.limited(most) for row in plain if row.cell["rank"] in ranks]
        if rows:
            parts.append(Part(name or EVALUATIONS, runs[-1]["description"], rows, grids(rows)))
    return parts


def _commands(grid: Grid, runs: list[Record], made_by: dict[str, dict[int, int]]) -> list[str]:
    """Few runs that together make every row of the table. `made_by` has each run's repeats of a configuration."""

    def makers_of(row: Row) -> set[int]:
        enough = {i: count for i, count in made_by[identity(row.cell)].items() if count >= len(row.results)}
        return {i for i, count in enough.items() if count == min(enough.values())}

    wanted, chosen = [makers_of(row) for row in grid.rows], []
    while wanted:
        best = max(set().union(*wanted), key=lambda i: (sum(i in makers for makers in wanted), i))
        chosen.append(best)
        wanted = [makers for makers in wanted if best not in makers]
    return [runs[i]["command"] for i in sorted(chosen)]


def _tables(part: Part, runs: list[Record], made_by: dict[str, dict[int, int]]) -> Iterator[Table]:
    for grid in part.grids:
        yield table_of(grid, _commands(grid, runs, made_by))
        if (choices := choices_of(grid)).rows:
            yield choices
    yield from average_ranks(part.grids)


def _showcases(parts: list[Part]) -> dict[str, list[list[Row]]]:
    """For each part, the data sets whose models and errors it shows: those on which no other has more methods."""
    best: dict[str, tuple[int, str, list[Row]]] = {}
    for part in parts:
        for origin, rows in grouped((row for row in part.rows if row.done), lambda row: row.cell["origin"]).items():
            count = len({row.cell["method"] for row in rows})
            if origin not in best or count > best[origin][0]:
                best[origin] = count, part.title, rows
    return {part.title: [rows for _, title, rows in best.values() if title == part.title] for part in parts}


def _pictures(part: Part, sets: list[list[Row]], with_data: bool) -> Iterator[Picture]:
    from nmfcli.report import charts, exhibits

    shown = sets if with_data else []
    kinds = {
        "sweep": (chart for grid in part.grids for chart in charts.sweeps(grid)),
        "sensitivity": charts.sensitivity(part.rows),
        "time": (chart for rows in sets for chart in charts.times(rows)),
        "convergence": (chart for rows in sets for chart in charts.convergence(rows)),
        "confusion": (chart for rows in sets for chart in charts.confusion(rows)),
        "basis": (chart for rows in shown for chart in exhibits.bases(rows)),
        "saliency": (chart for rows in shown for chart in exhibits.saliency(rows)),
        "timeline": (chart for rows in sets for chart in exhibits.timelines(rows)),
    }
    for kind, found in kinds.items():
        for number, (caption, figure) in zip(range(1, MOST_FIGURES + 1), found, strict=False):
            yield Picture(
                f"{safe_name('eval' if part.title == EVALUATIONS else part.title)}-{kind}-{number}", caption, figure
            )


def _provenance(results: Results) -> Section:
    sets = {row.cell["origin"]: row.data for row in results.rows}.values()
    data = [[Entry(d["title"]), Entry(d["description"].split(": ", 1)[-1]), Entry(d["digest"])] for d in sets]
    used = {tuple(item) for row in results.rows for result in row.done for item in result["provenance"].items()}
    versions = [
        [Entry(name), Entry(", ".join(value for _, value in own))]
        for name, own in grouped(sorted(used), lambda item: item[0]).items()
    ]
    defaults: dict[tuple[str, str], None] = {}
    for row in results.rows:
        cell, usual = row.cell, row.cell["defaults"]
        values = {
            name: value
            for name, value in usual.items()
            if value is not None and (name != "distance" or cell["method"] != "ptl-ltm")
        }
        defaults[cell["method"], wording.settings_text(values)] = None
    common = wording.settings_text(
        {name: value for name, value in wording.USUAL.items() if name not in ("blocks", "saliency")}
    )
    tables = [
        Table("Data", ["data set", "content", "hash"], data, text_columns=3),
        Table(
            "Settings, where a row's name says nothing else",
            ["method", "settings"],
            [[Entry(text) for text in pair] for pair in defaults],
            text_columns=2,
            notes=[f"All methods: {common}. For video: {wording.settings_text(wording.FOR_VIDEO)}."],
        ),
        Table("Software and hardware", ["part", "version"], versions, text_columns=2),
    ]
    return Section("Provenance", tables=[table for table in tables if table.rows])


def compose(results: Results, parts: list[Part], with_data: bool) -> Document:
    """`with_data` allows the pictures that show the data: basis images and video frames."""
    made_by: dict[str, dict[int, int]] = {}
    for i, run in enumerate(results.runs):
        for cell in run["cells"]:
            made_by.setdefault(identity(cell), {})[i] = len(cell["tasks"])
    showcases = _showcases(parts)
    sections = [
        Section(
            part.title,
            [part.description] if part.description else [],
            list(_tables(part, results.runs, made_by)),
            list(_pictures(part, showcases[part.title], with_data)),
        )
        for part in parts
    ]
    sets, methods = ({row.cell[name] for row in results.rows} for name in ("origin", "method"))
    counts = map(wording.counted, (results.counts["done"], len(methods), len(sets)), ("result", "method", "data set"))
    summary = "{} of {} on {}.".format(*counts)
    return Document(
        "NMF results", summary, results.notes, [*sections, published.section(results.rows), _provenance(results)]
    )
