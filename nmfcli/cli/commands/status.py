"""The command `nmf status`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import DEFAULT_RESULTS, Json
from nmfcli.cli.running import Repeats, ResultsFolder, SkipUnavailable, plan_experiment_file
from nmfcli.core.errors import InputError
from nmfcli.core.text import printable

if TYPE_CHECKING:
    from nmfcli.runner.manifest import Manifest
    from nmfcli.runner.store import Failure


def status(
    path: Annotated[
        Path, typer.Argument(metavar="EXPERIMENT.yaml|DIR", help="An experiment file, or a folder of results.")
    ] = DEFAULT_RESULTS,
    out: ResultsFolder = None,
    repeats: Repeats = None,
    skip_unavailable: SkipUnavailable = False,
    as_json: Json = False,
) -> None:
    """Count the done, failed and pending tasks of an experiment, or of a folder of results.

    \b
    Example:
      nmf status experiments/digits.yaml
      nmf status results
    """
    from nmfcli.report.gather import runs_in
    from nmfcli.report.notes import failure_notes
    from nmfcli.runner.plan import task_keys

    if _names_folder(path):
        if out or repeats or skip_unavailable:
            raise InputError("--out, --repeats and --skip-unavailable are for an experiment file, not for a folder")
        store, runs, _ = runs_in(path)
        keys = _task_keys(runs)
    else:
        plan, store = plan_experiment_file(path, out, repeats, skip_unavailable)
        keys = task_keys(plan.jobs())
    counts, failures = store.status(keys)

    if as_json:
        output.document(counts | {"failures": _failures_by_cause(failures)})
        return
    output.result(", ".join(f"{count} {state}" for state, count in counts.items()))
    for note in failure_notes(failure.cause for failure in failures):
        output.result(printable(note))


def _names_folder(path: Path) -> bool:
    """Return whether the path is meant as a folder. One that does not exist is, if it has no suffix."""
    if path.exists():
        return path.is_dir()
    return not path.suffix


def _task_keys(runs: list["Manifest"]) -> list[str]:
    keys: list[str] = []
    for run in runs:
        for config in run.configurations:
            keys.extend(config.tasks)
    return keys


def _failures_by_cause(failures: list["Failure"]) -> list[dict[str, Any]]:
    """Return an entry for each cause of failure, with the number of its tasks and the traceback of one."""
    task_counts = Counter(failure.cause for failure in failures)
    tracebacks = {failure.cause: failure.traceback for failure in failures}
    return [{"cause": cause, "tasks": count, "traceback": tracebacks[cause]} for cause, count in task_counts.items()]
