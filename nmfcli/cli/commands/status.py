from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.commands.run import Out, Repeats, Skip, planned
from nmfcli.cli.flags import Json
from nmfcli.core.errors import InputError
from nmfcli.core.text import printable


def status(
    path: Annotated[Path, typer.Argument(metavar="[EXPERIMENT.yaml|DIR]")] = Path("results"),
    out: Out = None,
    repeats: Repeats = None,
    skip_unavailable: Skip = False,
    as_json: Json = False,
) -> None:
    """Count the done, failed and pending tasks of an experiment, or of a folder of results.

    \b
    Example:
      nmf status experiments/digits.yaml
      nmf status results
    """
    from nmfcli.report.gather import runs_in
    from nmfcli.report.wording import failure_notes
    from nmfcli.runner.plan import keys

    if path.is_dir() or not (path.suffix or path.exists()):
        if out or repeats or skip_unavailable:
            raise InputError("--out, --repeats and --skip-unavailable are for an experiment file, not for a folder")
        store, runs, _ = runs_in(path)
        counts, failures = store.status(key for run in runs for config in run.configurations for key in config.tasks)
    else:
        plan, store = planned(path, out, repeats, skip_unavailable)
        counts, failures = store.status(keys(plan.jobs()))
    if as_json:
        causes, traces = Counter(own.cause for own in failures), {own.cause: own.traceback for own in failures}
        listed = [{"cause": cause, "tasks": count, "traceback": traces[cause]} for cause, count in causes.items()]
        output.document(counts | {"failures": listed})
        return
    total = ", ".join(f"{count} {name}" for name, count in counts.items())
    output.result("\n".join([total, *map(printable, failure_notes(own.cause for own in failures))]))
