"""The report's two CSV files: one with a line for each row, and one with a line for each score."""

import json

from nmfcli.core.text import csv_text
from nmfcli.report import wording
from nmfcli.report.gather import Results
from nmfcli.report.parts import Part
from nmfcli.report.rows import Row
from nmfcli.report.tables.significance import Standing

SCORES_HEADER = ("configuration", "dataset", "method", "rank", "label", "metric", "split", "score", "tested", "chosen")


def summary_csv(results: Results, parts: list[Part]) -> str:
    """Return the text of results.csv, which has a line for each configuration and metric."""
    standings = _first_standings(parts)
    lines: list[list[object]] = []
    for number, row in enumerate(results.rows, 1):
        standing = standings[_row_key(row)]
        record = {
            "configuration": number,
            **row.scalars(),
            "params": json.dumps(row.config.params),
            **vars(row.protocol),
            "best": standing.is_best,
            "p_holm": standing.p,
            "name": row.name,
            "data_title": row.data.title,
            "data_digest": row.data.digest,
            "command": row.config.command,
        }
        if not lines:
            lines.append(list(record))  # the header
        lines.append(list(record.values()))
    return csv_text(lines)


def _row_key(row: Row) -> tuple[str, str, int]:
    """Return what a row has in common with its copies in the parts' tables."""
    return row.config.identity, row.metric, len(row.results)


def _first_standings(parts: list[Part]) -> dict[tuple[str, str, int], Standing]:
    """Return each row's standing in the first table column that has the row."""
    columns = []
    for part in parts:
        for table in part.tables:
            columns += table.standings
    standings: dict[tuple[str, str, int], Standing] = {}
    for column in columns:
        for row, standing in column.items():
            standings.setdefault(_row_key(row), standing)
    return standings


def scores_csv(results: Results) -> str:
    """Return the text of scores.csv, which has a line for each configuration, metric and finished split."""
    lines: list[list[object]] = [list(SCORES_HEADER)]
    for number, row in enumerate(wording.with_differences(results.rows), 1):
        about_row = [number, row.config.dataset, row.config.method, row.config.rank, wording.label(row), row.metric]
        finished_splits = [split for split, result in enumerate(row.results) if result is not None]
        for split, score, result in zip(finished_splits, row.scores, row.done, strict=True):
            chosen = json.dumps(result.chosen) if result.chosen else ""
            lines.append([*about_row, split, score, result.tested, chosen])
    return csv_text(lines)
