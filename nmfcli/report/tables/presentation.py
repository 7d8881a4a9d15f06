"""Tables of scores as a reader sees them, with their metrics side by side, their marks and their notes."""

from nmfcli.evaluation import protocols
from nmfcli.options.record import settings_text
from nmfcli.report import wording
from nmfcli.report.axes import Axis
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables import quoted
from nmfcli.report.tables.quoted import Places
from nmfcli.report.tables.score_tables import ScoreTable, heading
from nmfcli.report.tables.significance import gap

WORSE = "†"
CELL = "§"
Source = tuple[ScoreTable, int]  # of a printed column: a table, and the place of one of its columns


def side_by_side(tables: list[ScoreTable]) -> list[list[ScoreTable]]:
    """Return the tables in groups that differ only in their metric."""

    def layout(table: ScoreTable) -> tuple[object, ...]:
        return table.across, *(row and row.config.identity for line in table.lines for row in line)

    return list(grouped(tables, layout).values())


def table_of(by_metric: list[ScoreTable], quotes: Places | None = None) -> Table:
    """Return one table. With several metrics, those go across, and each former column becomes a block of rows."""
    quotes = quotes or {}
    first = by_metric[0]
    headings = [heading(first, column) for column in first.columns]
    header = ["method"] if first.across == "rank" else ["method", "rank"]
    has_blocks = len(by_metric) > 1 and len(headings) > 1
    if len(by_metric) == 1:
        header += headings
        lines = _lines([(first, place) for place in range(len(headings))], quotes)
    else:
        header += [table.rows[0].metric_title for table in by_metric]
        lines = []
        for place, text in enumerate(headings):
            block = _lines([(table, place) for table in by_metric], quotes)
            if has_blocks:
                block = [[Entry("" if number else text), *line] for number, line in enumerate(block)]
            lines += block
    if has_blocks:
        header.insert(0, "")
    notes = _notes(by_metric) + _quote_notes(by_metric, quotes)
    caption = _caption(by_metric)
    return Table(caption, header, lines, text_columns=1 + has_blocks, notes=notes, details=_details(by_metric))


def _lines(sources: list[Source], quotes: Places) -> list[list[Entry]]:
    first = sources[0][0]
    has_ranks = first.across != "rank"
    lines = []
    for number, line in enumerate(first.lines):
        rows = [row for table, place in sources if (row := table.lines[number][place])]
        if not rows:
            continue
        entries = [Entry(first.name(line), mark=CELL if any(row.is_cell for row in rows) else "")]
        if has_ranks:
            ranks = [wording.rank_text(row) for row in rows]
            entries.append(Entry(" / ".join(ranks) if len(set(ranks)) > 1 else ranks[0]))
        lines.append(entries + [_score(source, number) for source in sources])
    by_name = [{quote.name: quote for quote in quotes.get(source, [])} for source in sources]
    for name in dict.fromkeys(name for column in by_name for name in column):
        figures = [
            Entry(f"{column[name].value:g}", mark=quoted.MARK) if name in column else Entry("") for column in by_name
        ]
        lines.append([Entry(name, mark=quoted.MARK), *[Entry("")] * has_ranks, *figures])
    return lines


def _score(source: Source, number: int) -> Entry:
    table, place = source
    row = table.lines[number][place]
    if row is None:
        return Entry("")
    standing = table.standings[place][row]
    return Entry(wording.score_text(row), standing.best, mark=WORSE if standing.worse else "")


def _caption(by_metric: list[ScoreTable]) -> str:
    first = by_metric[0]
    metrics = wording.listing(table.rows[0].metric_title for table in by_metric)
    varied = first.across.options if isinstance(first.across, Axis) else ()
    shares = [{name: share for name, share in row.config.shares.items() if name not in varied} for row in first.rows]
    is_alone = len(by_metric) > 1 and len(first.columns) == 1 and varied  # then no heading states its column
    protocol = protocols.describe(first.columns[0] if is_alone else first.protocol, shares)
    return f"{wording.capitalised(metrics)} on {first.title}: {protocol}"


def _notes(by_metric: list[ScoreTable]) -> list[str]:
    first = by_metric[0]
    rows = first.rows
    counts = " or ".join(map(str, sorted({len(row.results) for row in rows})))
    if counts == "1":
        notes = ["In percent, from one split, so there is no ±."]
    else:
        spread = rows[0].splitter.spread_under(*(row.protocol for row in rows))
        notes = [f"In percent: {spread} (n = {counts})."]
    notes.append(f"{wording.capitalised(wording.scaling_text(rows))}.")
    if first.shared:
        notes.append(f"All methods: {settings_text(first.shared)}.")
    notes += [note for line in first.lines for note in _setup_notes(first, line)]
    standings = [standing for table in by_metric for column in table.standings for standing in column.values()]
    tests = " or ".join(sorted({standing.test.wording for standing in standings if standing.test}))
    if tests:
        notes.append(f"Bold: the best. {WORSE}: worse than it at the 5% level, by {tests}, with Holm's adjustment.")
    if any(row.is_cell for row in rows):
        notes.append(f"{CELL}: a cell of a parameter grid. To pick one uses the test samples, so it is no score.")
    if any(row.is_unchecked for row in rows):
        notes.append("Unchecked for leaks: these codes were computed elsewhere, perhaps from the test samples too.")
    return notes


def _setup_notes(table: ScoreTable, line: list[Row | None]) -> list[str]:
    """Return a note if one name stands for different settings in different columns, as defaults can make it."""
    rows = {heading(table, column): row for column, row in zip(table.columns, line, strict=True) if row}
    names = wording.differing([wording.setup(row) for row in rows.values()]) - {"normalize"}  # which has its own note
    if not names:
        return []
    texts = {column: wording.setup_text(row, names) for column, row in rows.items()}
    columns_by_text = grouped(texts, texts.get)
    parts = [f"{text} for {wording.listing(columns)}" for text, columns in columns_by_text.items()]
    return [f"{table.name(line)} has {'; '.join(parts)}."]


def _quote_notes(by_metric: list[ScoreTable], quotes: Places) -> list[str]:
    shown = [quote for (table, _), some in quotes.items() if table in by_metric for quote in some]
    sources = "; ".join(dict.fromkeys(f"{quote.name} from {quote.source}" for quote in shown))
    return [f"{quoted.MARK}: quoted, not measured here, and in no test: {sources}."] if shown else []


def _details(by_metric: list[ScoreTable]) -> Table | None:
    lines = []
    for table in by_metric:
        for column, standings in zip(table.columns, table.standings, strict=True):
            title = heading(table, column)
            if len(by_metric) > 1:
                title += f", {table.rows[0].metric_title}"
            best = next((row for row, standing in standings.items() if standing.best and standing.p is None), None)
            for row, standing in standings.items():
                difference = gap(row, best) if best and standing.p is not None else None
                if difference is None or standing.p is None:
                    continue
                ends = difference.interval
                interval = "{:z.2f} to {:z.2f}".format(*ends) if ends else "too few to tell"
                numbers = [f"{difference.points:+z.2f}", interval, wording.p_text(standing.p)]
                name = wording.with_rank(wording.label(row, table.shared), row)
                lines.append([Entry(title), Entry(name), *(Entry(text.replace("-", "−")) for text in numbers)])
    header = ["column", "method", "against the best", "95% interval", "with Holm's adjustment"]
    return Table("Differences and p-values", header, lines, text_columns=2) if lines else None
