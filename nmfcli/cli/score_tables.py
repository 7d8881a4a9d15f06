"""Printing scores as tables, for `eval`, `run` and `report`. This imports NumPy, so import it inside a command."""

from nmfcli.cli import output
from nmfcli.core.text import printable
from nmfcli.evaluation import protocols
from nmfcli.report import wording
from nmfcli.report.notes import failure_notes, fit_notes
from nmfcli.report.rows import Row
from nmfcli.runner.local import Tally

BLANK = "–"  # in a cell that does not apply to its method
TEXT_COLUMNS = ("method", "encoder", "classifier")  # all others hold numbers
SETTINGS_WITH_COLUMNS = ("encoder", "classifier", "knn", "distance")  # so a method's label need not repeat them


def print_run(rows: list[Row], tally: Tally, as_json: bool, with_tables: bool = True) -> None:
    """Print the scores of a run, then notes on its fits and failures, and then the counts of its tasks."""
    if as_json:
        output.document({"results": [row.as_json() for row in rows], "tasks": tally.counts})
    elif with_tables:
        print_rows(rows)
    for note in fit_notes(rows):
        output.message(note)
    for note in failure_notes(tally.causes):
        output.warning(note)
    output.message(f"tasks: {tally}")


def print_rows(rows: list[Row]) -> None:
    """Print a table of scores for each data set and protocol."""
    groups: dict[object, list[Row]] = {}
    for row in wording.with_differences(rows):
        groups.setdefault((row.config.origin, row.protocol), []).append(row)
    for group in groups.values():
        _print_heading(group)
        _print_table(group)
        _print_tuned_settings(group)
        output.result("")


def _print_heading(rows: list[Row]) -> None:
    """Print the data set and the protocol that these rows share, and how to read their scores."""
    first = rows[0]
    protocol_text = protocols.describe(first.protocol, [first.config.shares])
    output.result(printable(f"{first.data.title}: {protocol_text}"))
    spread_text = first.splitter.spread_under(first.protocol)
    output.result(printable(f"in percent, {spread_text}; {wording.scaling_text(rows)}"))


def _print_table(rows: list[Row]) -> None:
    """Print a line for each configuration, with a column for each metric. Columns that are all blank are left out."""
    cells_by_config: dict[int, dict[str, str]] = {}
    for row in rows:  # a row holds one metric of one configuration
        cells = cells_by_config.setdefault(id(row.config), _setting_cells(row))
        cells[row.metric_title] = wording.score_text(row)
    lines = list(cells_by_config.values())

    header = []
    for name in lines[0]:
        if any(cells[name] != BLANK for cells in lines):
            header.append(name)
    body = []
    for cells in lines:
        body.append([cells[name] for name in header])
    number_columns = [column for column, name in enumerate(header) if name not in TEXT_COLUMNS]
    output.table(header, body, right_aligned=number_columns)


def _setting_cells(row: Row) -> dict[str, str]:
    """Return the cells that come before the scores, by the names of their columns."""
    config = row.config
    encoder = config.encoder if row.encodes_new_samples else None
    classifier = f"{config.knn}-NN {config.distance}" if config.knn else config.classifier
    return {
        "method": wording.label(row, without=dict.fromkeys(SETTINGS_WITH_COLUMNS)),
        "rank": wording.rank_text(row),
        "encoder": encoder or BLANK,
        "classifier": classifier or BLANK,
        "n": str(len(row.done)),
    }


def _print_tuned_settings(rows: list[Row]) -> None:
    """Print what tuning chose for each method, and a note if any choice lies at the edge of its grid."""
    choices = {}
    for row in rows:
        method = wording.with_rank(wording.label(row), row)
        choices[method] = wording.chosen_text(row)
    for method, choice in choices.items():
        if choice:
            output.result(printable(f"{method} chose {choice}"))
    if any(wording.EDGE_MARK in choice for choice in choices.values()):
        output.result(wording.EDGE_NOTE)
