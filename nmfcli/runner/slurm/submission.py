"""Submitting an experiment as a job array, and following it."""

import math
import os
import time
from dataclasses import dataclass
from typing import Any

from nmfcli.core.errors import InputError, NmfError
from nmfcli.core.files import safe_name
from nmfcli.core.hashing import digest
from nmfcli.core.progress import log, track
from nmfcli.core.text import counted
from nmfcli.options.record import flag
from nmfcli.options.slurm import SlurmOptions
from nmfcli.outputs import Outputs
from nmfcli.runner.local import Tally, unfinished
from nmfcli.runner.manifest import Manifest
from nmfcli.runner.plan import Plan, keys, shards
from nmfcli.runner.slurm.scheduler import DEFAULT_ARRAY_LIMIT, array_limit, queued, require_commands, sbatch
from nmfcli.runner.slurm.script import as_arguments, sbatch_options, script
from nmfcli.runner.slurm.snapshot import freeze
from nmfcli.runner.store import Failure, Store

PATIENCE = 20  # failures of squeue in a row, while waiting


@dataclass(frozen=True)
class Submission:
    name: str
    script: str
    options: list[str]  # sbatch's
    shards: dict[int, list[str]]  # the tasks of every shard
    needed: list[int]  # the shards to submit
    waiting: set[str]  # all unfinished tasks, queued or not

    @property
    def counts(self) -> dict[str, Any]:
        total = sum(map(len, self.shards.values()))
        return {"total": total, "done": total - len(self.waiting), "shards": self.needed}


def draft(plan: Plan, store: Store, options: SlurmOptions, passed: dict[str, Any], dry_run: bool) -> Submission:
    """The array of the shards that have tasks which are neither done nor queued.

    `passed` holds the options of `nmf run` that each shard gets too.
    """
    arguments = [os.path.abspath(plan.experiment.path or "experiment"), "--out", os.path.abspath(store.folder)]
    arguments += [flag(name) + ("" if value is True else f"={value}") for name, value in passed.items() if value]
    try:
        in_queue, limit = queued(store), array_limit()  # the queue first, or a job could finish unseen in between
    except NmfError as error:
        if not dry_run or isinstance(error, InputError):
            raise
        log.warning("this script assumes an empty queue and Slurm's default array limit, since %s", error)
        in_queue, limit = set(), DEFAULT_ARRAY_LIMIT
    jobs = plan.jobs()
    count = max(1, min(int(options.array.partition("%")[0]), limit, len(jobs)))
    parts, logs = shards(jobs, count), store.folder.absolute() / "slurm"
    left = {index: keys(unfinished(own, store)) for index, own in parts.items()}
    needed = [index for index, tasks in left.items() if not in_queue.issuperset(tasks)]
    name = f"nmf-{safe_name(plan.experiment.name or 'run')[:40]}-{digest(keys(jobs), count, str(logs.resolve()))[:8]}"
    asked = sbatch_options(name, logs, needed or list(left), options, gpu=passed.get("device") == "cuda")
    text = script(asked, options.setup, freeze(plan), arguments, count)
    tasks, waiting = {index: keys(own) for index, own in parts.items()}, {key for own in left.values() for key in own}
    total = len(keys(jobs))
    log.info("%s, %d done; %s to submit", counted(total, "task"), total - len(waiting), counted(len(needed), "shard"))
    return Submission(name, text, as_arguments(asked), tasks, needed, waiting)


def submit(submission: Submission, manifest: Manifest, store: Store, force: bool = False) -> str | None:
    """The job's id, or None if there was nothing to submit."""
    require_commands()
    store.announce(manifest)
    if not submission.needed:
        log.info("nothing to submit: %s queued, and the rest done", counted(len(submission.waiting), "task"))
        return None
    path = store.folder / "slurm" / f"{submission.name}.sh"
    outputs = Outputs("run", force)
    outputs.add(path)
    outputs.write(path, submission.script)
    for key in (key for index in submission.needed for key in submission.shards[index]):
        store.forget_failure(key)
    job = sbatch(path, submission.options, submission.name, submission.shards, store)
    shards = counted(len(submission.needed), "shard")
    log.info("submitted job %s with %s; its script and logs are in %s", job, shards, path.parent)
    return job


def wait_for(submission: Submission, store: Store, grace: float) -> Tally:
    """Until no task is in the queue, and `grace` seconds more while one has neither a result nor a failure."""
    left, pause, errors, deadline = set(submission.waiting), 0.5, 0, math.inf
    if left:
        log.info("waiting; if you stop this command, the jobs go on")
    with track("on Slurm", len(left)) as advance:
        while left:
            try:
                active, errors = bool(queued(store) & left), 0
            except NmfError:
                if (errors := errors + 1) >= PATIENCE:
                    raise
                active = True
            for key in [key for key in left if store.get(key)]:
                left.remove(key)
                advance()
            if not left or time.monotonic() > deadline or (not active and all(map(store.failure, left))):
                break
            if not active and deadline == math.inf:
                log.info("the jobs have ended; waiting up to %g s for their results to show", grace)
                deadline, pause = time.monotonic() + grace, 0.5
            time.sleep(pause := min(1.2 * pause, 30 if active else 2))
    lost = f"its Slurm job ended without a result; see the logs in {store.folder / 'slurm'}"
    tally = Tally(computed=len(submission.waiting) - len(left), cached=submission.counts["done"])
    for key in left:
        if not (failure := store.failure(key)):
            store.put_failure(key, failure := Failure(lost))
        tally.causes[failure.cause] += 1
    return tally
