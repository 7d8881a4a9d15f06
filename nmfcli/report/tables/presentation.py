"""Tables of scores as a reader sees them, with their metrics side by side, their marks and their notes.

`metric_tables` always means score tables that differ only in their metric, which are printed as one.
"""

from itertools import chain

from nmfcli.evaluation import protocols
from nmfcli.options.record import settings_text
from nmfcli.report import settings, wording
from nmfcli.report.axes import Axis
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.quoted import QuotesByColumn
from nmfcli.report.tables.score_tables import Line, ScoreTable, TableColumn, heading
from nmfcli.report.tables.significance import Standing, score_difference

WORSE_MARK = "†"
GRID_CELL_MARK = "§"
QUOTE_MARK = "‡"
BLANK = Entry("")


def side_by_side(tables: list[ScoreTable]) -> list[list[ScoreTable]]:
    """Return the tables in groups that differ only in their metric."""
    return list(grouped(tables, _layout).values())


def _layout(table: ScoreTable) -> tuple[object, ...]:
    """Return what goes across the table, followed by the configuration in each of its cells."""
    layout: list[object] = [table.across]
    for row in chain.from_iterable(table.lines):
        identity = None if row is None else row.config.identity
        layout.append(identity)
    return tuple(layout)


def table_of(metric_tables: list[ScoreTable], quotes: QuotesByColumn | None = None) -> Table:
    """Return these tables as one. If there are several, the metrics go across, and each column becomes a block."""
    quotes = quotes or {}
    first = metric_tables[0]
    column_headings = [heading(first, column) for column in first.columns]
    name_headings = ["method"] if first.across == "rank" else ["method", "rank"]
    metric_headings = [table.metric_title for table in metric_tables]
    text_columns = 1
    if len(metric_tables) == 1:
        header = name_headings + column_headings
        lines = _lines([TableColumn(first, index) for index in range(len(first.columns))], quotes)
    elif len(first.columns) == 1:
        header = name_headings + metric_headings
        lines = _lines([TableColumn(table, 0) for table in metric_tables], quotes)
    else:
        header = ["", *name_headings, *metric_headings]
        lines = _blocks(metric_tables, column_headings, quotes)
        text_columns = 2
    notes = _method_notes(first) + _mark_notes(metric_tables) + _quote_notes(metric_tables, quotes)
    details = _differences_table(metric_tables)
    return Table(_caption(metric_tables), header, lines, text_columns=text_columns, notes=notes, details=details)


def _blocks(metric_tables: list[ScoreTable], headings: list[str], quotes: QuotesByColumn) -> list[list[Entry]]:
    """Return a block of lines for each column of the tables. The column's heading stands before its first line."""
    lines = []
    for index, text in enumerate(headings):
        first_line, *later_lines = _lines([TableColumn(table, index) for table in metric_tables], quotes)
        lines.append([Entry(text), *first_line])
        lines += [[BLANK, *line] for line in later_lines]
    return lines


def _lines(columns: list[TableColumn], quotes: QuotesByColumn) -> list[list[Entry]]:
    """Return the printed lines of these columns: the measured scores, and then the quoted ones."""
    has_rank_column = columns[0].table.across != "rank"
    return _measured_lines(columns, has_rank_column) + _quoted_lines(columns, quotes, has_rank_column)


def _measured_lines(columns: list[TableColumn], has_rank_column: bool) -> list[list[Entry]]:
    first_table = columns[0].table
    lines = []
    for line_index, line in enumerate(first_table.lines):
        cells = [table.lines[line_index][column_index] for table, column_index in columns]
        rows = [row for row in cells if row is not None]
        if not rows:
            continue
        is_grid_cell = any(row.is_grid_cell for row in rows)
        mark = GRID_CELL_MARK if is_grid_cell else ""
        entries = [Entry(first_table.name(line), mark=mark)]
        if has_rank_column:
            entries.append(_rank_entry(rows))
        entries += [_score_entry(row, column) for row, column in zip(cells, columns, strict=True)]
        lines.append(entries)
    return lines


def _rank_entry(rows: list[Row]) -> Entry:
    """Return the rank of a line's rows, or the rank of each if they differ."""
    ranks = [wording.rank_text(row) for row in rows]
    if len(set(ranks)) == 1:
        return Entry(ranks[0])
    return Entry(" / ".join(ranks))


def _score_entry(row: Row | None, column: TableColumn) -> Entry:
    if row is None:
        return BLANK
    standing = column.table.standings[column.column_index][row]
    mark = WORSE_MARK if standing.is_worse else ""
    return Entry(wording.score_text(row), bold=standing.is_best, mark=mark)


def _quoted_lines(columns: list[TableColumn], quotes: QuotesByColumn, has_rank_column: bool) -> list[list[Entry]]:
    scores_by_name: dict[str, list[Entry]] = {}
    for index, column in enumerate(columns):
        for quote in quotes.get(column, []):
            scores = scores_by_name.setdefault(quote.name, [BLANK] * len(columns))
            scores[index] = Entry(f"{quote.value:g}", mark=QUOTE_MARK)
    lines = []
    for name, scores in scores_by_name.items():
        entries = [Entry(name, mark=QUOTE_MARK)]
        if has_rank_column:
            entries.append(BLANK)
        lines.append(entries + scores)
    return lines


def _caption(metric_tables: list[ScoreTable]) -> str:
    """Return the metrics, the data sets, and the part of the protocol that no heading states."""
    first = metric_tables[0]
    varied_options = first.across.options if isinstance(first.across, Axis) else ()
    shares = []
    for row in first.rows:
        shares.append({name: share for name, share in row.config.shares.items() if name not in varied_options})
    protocol = first.protocol
    if varied_options and len(metric_tables) > 1 and len(first.columns) == 1:
        protocol = first.columns[0]  # the headings name the metrics, so they do not state this column
    metrics = wording.listing(table.metric_title for table in metric_tables)
    return f"{wording.capitalised(metrics)} on {first.title}: {protocols.describe(protocol, shares)}"


def _method_notes(table: ScoreTable) -> list[str]:
    """Return notes on what the numbers are, how the samples were scaled, and the settings that no label shows."""
    notes = [_spread_note(table.rows), f"{wording.capitalised(wording.scaling_text(table.rows))}."]
    if table.shared_settings:
        notes.append(f"All methods: {settings_text(table.shared_settings)}.")
    for line in table.lines:
        note = _differing_settings_note(table, line)
        if note:
            notes.append(note)
    return notes


def _spread_note(rows: list[Row]) -> str:
    split_counts = sorted({len(row.results) for row in rows})
    if split_counts == [1]:
        return "Scores are in percent, from one split, so there is no ±."
    spread = rows[0].splitter.spread_under(*(row.protocol for row in rows))
    counts = " or ".join(map(str, split_counts))
    return f"Scores are in percent: {spread} (n = {counts})."


def _differing_settings_note(table: ScoreTable, line: Line) -> str | None:
    """Return a note if a line's settings differ between its columns, as defaults do between kinds of data."""
    settings_by_heading = {}
    for column, row in zip(table.columns, line, strict=True):
        if row is not None:
            settings_by_heading[heading(table, column)] = settings.full_settings(row)
    names = settings.differing_names(list(settings_by_heading.values()))
    names -= {"normalize"}  # the note on scaling covers it
    if not names:
        return None
    headings_by_text: dict[str, list[str]] = {}
    for column_heading, values in settings_by_heading.items():
        text = settings_text({name: value for name, value in values.items() if name in names})
        headings_by_text.setdefault(text, []).append(column_heading)
    clauses = [f"{text} for {wording.listing(headings)}" for text, headings in headings_by_text.items()]
    return f"{table.name(line)} has {'; '.join(clauses)}."


def _mark_notes(metric_tables: list[ScoreTable]) -> list[str]:
    """Return notes that explain the bold type and the marks on measured scores."""
    test_names = set()
    for table in metric_tables:
        for standings in table.standings:
            test_names |= {standing.test.wording for standing in standings.values() if standing.test}
    notes = []
    if test_names:
        tests = " or ".join(sorted(test_names))
        notes.append(
            f"Bold: the best score of its column. {WORSE_MARK}: significantly worse than the best, at the 5% level, "
            f"by {tests}, with Holm's adjustment."
        )
    rows = metric_tables[0].rows
    if any(row.is_grid_cell for row in rows):
        notes.append(
            f"{GRID_CELL_MARK}: a cell of a parameter grid. Picking the best cell would use the test samples, so "
            "no cell counts as its method's score."
        )
    if any(row.is_unchecked for row in rows):
        notes.append("Unchecked for leaks: these codes were computed elsewhere, perhaps from the test samples too.")
    return notes


def _quote_notes(metric_tables: list[ScoreTable], quotes: QuotesByColumn) -> list[str]:
    """Return a note with the sources of the quoted scores in these tables, if there are any."""
    citations = []
    for column, column_quotes in quotes.items():
        if column.table in metric_tables:
            citations += [f"{quote.name} from {quote.source}" for quote in column_quotes]
    if not citations:
        return []
    sources = "; ".join(dict.fromkeys(citations))
    return [f"{QUOTE_MARK}: quoted from a paper, and neither measured nor tested here: {sources}."]


def _differences_table(metric_tables: list[ScoreTable]) -> Table | None:
    """Return the table of each row's difference from the best of its column, or None if no row was tested."""
    lines = []
    for table in metric_tables:
        for column, standings in zip(table.columns, table.standings, strict=True):
            title = heading(table, column)
            if len(metric_tables) > 1:
                title += f", {table.metric_title}"
            lines += [[Entry(title), *line] for line in _difference_lines(table, standings)]
    if not lines:
        return None
    header = ["column", "method", "difference from the best", "95% interval", "p-value, with Holm's adjustment"]
    return Table("Differences and p-values", header, lines, text_columns=2)


def _difference_lines(table: ScoreTable, standings: dict[Row, Standing]) -> list[list[Entry]]:
    """Return, for each tested row of one column, its name, its difference from the best, the interval and p."""
    # A row that ties with the best was tested against it, and so has a p-value.
    best = next((row for row, standing in standings.items() if standing.is_best and standing.p is None), None)
    if best is None:
        return []
    lines = []
    for row, standing in standings.items():
        if standing.p is None:
            continue
        difference = score_difference(row, best)
        if difference is None:
            continue
        if difference.interval:
            low, high = difference.interval
            interval = f"{low:z.2f} to {high:z.2f}"
        else:
            interval = "too few to tell"
        name = wording.with_rank(wording.label(row, table.shared_settings), row)
        numbers = [f"{difference.points:+z.2f}", interval, wording.p_text(standing.p)]
        lines.append([Entry(name), *(Entry(wording.with_minus_signs(text)) for text in numbers)])
    return lines
