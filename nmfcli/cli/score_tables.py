"""Printing result rows, for `eval`, `run` and `report`."""

from nmfcli.cli import output
from nmfcli.core.text import printable
from nmfcli.evaluation import protocols
from nmfcli.report import wording
from nmfcli.report.rows import Row
from nmfcli.runner.local import Tally


def print_rows(rows: list[Row]) -> None:
    """A table for each data set and protocol."""
    groups: dict[object, list[Row]] = {}
    for row in wording.compared(rows):
        groups.setdefault((row.config.origin, row.protocol), []).append(row)
    for group in groups.values():
        protocol = group[0].protocol
        setting = protocols.describe(protocol, [group[0].config.shares])
        output.result(printable(f"{group[0].data.title}: {setting}"))
        output.result(
            printable(f"in percent, {group[0].splitter.spread_under(protocol)}; {wording.scaling_text(group)}")
        )
        lines: dict[int, dict[str, str]] = {}
        for row in group:
            config = row.config
            classifier = f"{config.knn}-NN {config.distance}" if config.knn else config.classifier
            line = lines.setdefault(
                id(config),
                {
                    "method": wording.label(row, without=dict.fromkeys(("encoder", "classifier", "knn", "distance"))),
                    "rank": wording.rank_text(row),
                    "encoder": (row.encodes and config.encoder) or "–",
                    "classifier": classifier or "–",
                    "n": str(len(row.done)),
                },
            )
            line[row.metric_title] = wording.score_text(row)
        header = [name for name in next(iter(lines.values())) if any(line[name] != "–" for line in lines.values())]
        numeric = [i for i, name in enumerate(header) if name not in ("method", "encoder", "classifier")]
        output.table(header, [[line[name] for name in header] for line in lines.values()], numeric)
        choices = {wording.with_rank(wording.label(row), row): wording.chosen_text(row) for row in group}
        for name, chosen in choices.items():
            if chosen:
                output.result(printable(f"{name} chose {chosen}"))
        if wording.EDGE in "".join(choices.values()):
            output.result(wording.EDGE_NOTE)
        output.result("")


def print_run(rows: list[Row], tally: Tally, as_json: bool, tables: bool = True) -> None:
    if as_json:
        output.document({"results": [row.as_json() for row in rows], "tasks": tally.counts})
    elif tables:
        print_rows(rows)
    for note in wording.fit_notes(rows):
        output.message(note)
    for note in wording.failure_notes(tally.causes):
        output.warning(note)
    output.message(f"tasks: {tally}")
