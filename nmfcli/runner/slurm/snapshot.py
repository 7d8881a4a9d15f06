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
from nmfcli.runner.experiment import blaming, parse, with_repeats
from nmfcli.runner.plan import Plan, keys, make_plan


def freeze(plan: Plan) -> str:
    """As JSON. Data is too large to copy, so the tasks' hash stands in for it."""
    sources = {str(path): text for texts in plan.method_texts().values() for path, text in texts.items()}
    document = dict(plan.experiment.document)
    document |= {"published": plan.experiment.published} if "published" in document else {}
    named, tasks = plan.experiment.name is not None, digest(keys(plan.jobs()))
    return json.dumps({"experiment": document, "methods": sources, "named": named, "tasks": tasks}, indent=1)


def thawed(text: str, path: Path, repeats: int | None, skip_unavailable: bool) -> Plan:
    """The plan of what `freeze` gave for the file at `path`."""
    try:
        frozen = json.loads(text)
    except ValueError as error:
        raise InputError("--frozen is for the script that --backend slurm writes") from error
    os.environ[plugins.COPIES] = folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    for name, source in frozen["methods"].items():
        (copy := plugins.stand_in(Path(name))).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(source.encode("latin-1"))
    with blaming(path):
        experiment = with_repeats(parse(frozen["experiment"], path), repeats)
    experiment = experiment if frozen["named"] else replace(experiment, name=None, path=None)
    if digest(keys((plan := make_plan(experiment, skip_unavailable)).jobs())) != frozen["tasks"]:
        raise InputError(f"the data or the code of {path} has changed since it was submitted; submit it again")
    return plan
