"""Reading a folder of results: its current runs, their rows, and notes on what is missing."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.evaluation.results import Result
from nmfcli.report import wording
from nmfcli.report.notes import failure_notes, fit_notes
from nmfcli.report.rows import Row, rows_of
from nmfcli.runner.manifest import Manifest
from nmfcli.runner.store import Store
from nmfcli.runner.superseding import current_runs


@dataclass(frozen=True)
class Results:
    """All that a report is made from."""

    runs: list[Manifest]
    rows: list[Row]
    counts: dict[str, int]  # of the tasks that are done, failed, pending and superseded
    notes: list[str]
    hidden: list[Row] = field(default_factory=list)  # the rows that --only leaves out
    filter_arguments: list[str] = field(default_factory=list)  # --only and --rename, as words of a command

    @property
    def controls(self) -> list[Row]:
        """The rows of all controls in the folder, whether they are shown or hidden."""
        return [row for row in self.rows + self.hidden if row.config.control]

    def as_json(self) -> dict[str, Any]:
        tasks = {"computed": 0, "cached": self.counts["done"], **self.counts}
        return {"results": [row.as_json() for row in self.rows], "tasks": tasks, "notes": self.notes}


def runs_in(folder: Path) -> tuple[Store, list[Manifest], Iterable[str]]:
    """Return the folder's store, its current runs, and the keys of the tasks that those runs supersede."""
    store = Store(folder)
    runs, superseded = current_runs(store.manifests())
    if not runs:
        raise InputError(f"there are no results in {folder}; run nmf eval or nmf run first, or name their folder")
    return store, runs, superseded


def gather(folder: Path) -> Results:
    """Read the results of the folder's current runs."""
    store, runs, superseded = runs_in(folder)
    rows = rows_of(runs, store)

    results_by_task: dict[str, Result | None] = {}
    for row in rows:
        results_by_task |= dict(zip(row.config.tasks, row.results, strict=True))
    unfinished = [key for key, result in results_by_task.items() if result is None]
    counts, failures = store.status(unfinished)
    counts["done"] = len(results_by_task) - counts["failed"] - counts["pending"]
    counts["superseded"] = sum(store.get(key) is not None for key in superseded)

    notes = _missing_result_notes(counts, [failure.cause for failure in failures])
    notes += _run_notes(runs)
    notes += fit_notes(rows)
    notes += _skip_notes(runs)
    return Results(runs, rows, counts, notes)


def _missing_result_notes(counts: dict[str, int], failure_causes: list[str]) -> list[str]:
    """Return notes on the tasks that failed, are pending or were superseded."""
    notes = []
    if counts["failed"] or counts["pending"]:
        failed = counted(counts["failed"], "task")
        notes.append(
            f"Incomplete: {failed} failed, {counts['pending']} pending. The tables mark the unfinished scores."
        )
    for note in failure_notes(failure_causes):
        notes.append(f"{wording.capitalised(note)}.")
    if counts["superseded"]:
        superseded = counted(counts["superseded"], "result")
        notes.append(f"Left out: {superseded} superseded by a newer experiment, data set or method.")
    return notes


def _run_notes(runs: list[Manifest]) -> list[str]:
    """Return the notes that the runs recorded, each once."""
    notes = []
    for run in runs:
        if run.configurations:
            notes += [f"{note}." for note in run.notes]
    return list(dict.fromkeys(notes))


def _skip_notes(runs: list[Manifest]) -> list[str]:
    """Return a note for each reason to skip a configuration, with the experiments in which that happened."""
    experiments_by_reason: dict[str, list[str]] = {}
    for run in runs:
        for reason in run.skipped:
            experiments_by_reason.setdefault(reason, []).append(run.name or "eval")
    notes = []
    for reason, experiments in experiments_by_reason.items():
        names = ", ".join(dict.fromkeys(experiments))
        notes.append(f"Skipped in {names}: {reason}")
    return notes
