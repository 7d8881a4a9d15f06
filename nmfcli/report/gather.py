"""All that counts in a folder of results."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.report import wording
from nmfcli.report.rows import Row, rows_of
from nmfcli.runner.manifest import Manifest
from nmfcli.runner.store import Store
from nmfcli.runner.superseding import current


@dataclass(frozen=True)
class Results:
    runs: list[Manifest]
    rows: list[Row]
    counts: dict[str, int]
    notes: list[str]
    hidden: list[Row] = field(default_factory=list)  # by --only
    selection: list[str] = field(default_factory=list)  # --only and --rename, as a command has them

    @property
    def controls(self) -> list[Row]:
        """All in the folder, whether they are shown or not."""
        return [row for row in (*self.rows, *self.hidden) if row.config.control]

    def as_json(self) -> dict[str, Any]:
        done = {"computed": 0, "cached": self.counts["done"]}
        return {"results": [row.as_json() for row in self.rows], "tasks": done | self.counts, "notes": self.notes}


def runs_in(folder: Path) -> tuple[Store, list[Manifest], Iterable[str]]:
    """Its store, the runs that count, and the tasks that they supersede."""
    store = Store(folder)
    runs, superseded = current(store.manifests())
    if not runs:
        raise InputError(f"there are no results in {folder}; run nmf eval or nmf run first, or name their folder")
    return store, runs, superseded


def gather(folder: Path) -> Results:
    store, runs, superseded = runs_in(folder)
    rows = rows_of(runs, store)
    tasks = {key: result for row in rows for key, result in zip(row.config.tasks, row.results, strict=True)}
    counts, failures = store.status(key for key, result in tasks.items() if result is None)
    counts["done"] = len(tasks) - counts["failed"] - counts["pending"]
    counts["superseded"] = sum(store.get(key) is not None for key in superseded)
    notes = [f"{wording.capitalised(note)}." for note in wording.failure_notes(failure.cause for failure in failures)]
    if counts["failed"] or counts["pending"]:
        notes.insert(
            0, f"Incomplete: {counted(counts['failed'], 'task')} failed, {counts['pending']} pending; see the marks."
        )
    if counts["superseded"]:
        notes.append(
            f"Left out: {counted(counts['superseded'], 'result')} superseded by a newer experiment, data set or method."
        )
    notes += dict.fromkeys(f"{note}." for run in runs if run.configurations for note in run.notes)
    skipped: dict[str, dict[str, None]] = {}
    for run in runs:
        for reason in run.skipped:
            skipped.setdefault(reason, {})[run.name or "eval"] = None
    notes += wording.fit_notes(rows) + [f"Skipped in {', '.join(names)}: {reason}" for reason, names in skipped.items()]
    return Results(runs, rows, counts, notes)
