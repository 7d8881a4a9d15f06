"""An experiment as it was submitted, so that edits to its files don't reach the jobs that are still queued."""

import atexit
import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.core.hashing import digest
from nmfcli.methods import plugins
from nmfcli.runner.experiment import error_prefix, parse, with_repeats
from nmfcli.runner.plan import Plan, make_plan, task_keys


def freeze(plan: Plan) -> str:
    """Return a snapshot of the experiment and of its methods' files, as JSON.

    The data is too large to copy. In its place the snapshot holds a hash of all tasks, which shows any change to it.
    """
    method_files = {}
    for texts in plan.method_texts().values():
        for path, text in texts.items():
            method_files[str(path)] = text
    document = dict(plan.experiment.document)
    if "published" in document:  # it may name a file, whose content is wanted here
        document["published"] = plan.experiment.published
    snapshot = {
        "experiment": document,
        "methods": method_files,
        "named": plan.experiment.name is not None,
        "tasks": _tasks_digest(plan),
    }
    return json.dumps(snapshot, indent=1)


def plan_from_snapshot(text: str, path: Path, repeats: int | None, skip_unavailable: bool) -> Plan:
    """Return the plan in a snapshot of the experiment at `path`. Raise if its tasks have changed since then."""
    try:
        snapshot = json.loads(text)
    except ValueError as error:
        raise InputError("--frozen is for the script that --backend slurm writes") from error
    _restore_method_files(snapshot["methods"])  # before parsing, which loads the methods
    with error_prefix(path):
        experiment = with_repeats(parse(snapshot["experiment"], path), repeats)
    if not snapshot["named"]:  # it came from a command's options, and not from a file
        experiment = replace(experiment, name=None, path=None)
    plan = make_plan(experiment, skip_unavailable)
    if _tasks_digest(plan) != snapshot["tasks"]:
        raise InputError(f"the data or the code of {path} has changed since it was submitted; submit it again")
    return plan


def _tasks_digest(plan: Plan) -> str:
    return digest(task_keys(plan.jobs()))


def _restore_method_files(texts: dict[str, str]) -> None:
    """Write the methods' files to a temporary folder, from which this process and its workers will load them."""
    folder = tempfile.mkdtemp()
    os.environ[plugins.COPIES] = folder
    atexit.register(shutil.rmtree, folder)
    for path, text in texts.items():
        copy = plugins.stand_in(Path(path))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(text.encode("latin-1"))
