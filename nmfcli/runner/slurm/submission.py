"""Submitting an experiment as a job array, with one element for each shard, and waiting for its results."""

import math
import os
import time
from collections.abc import Callable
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
from nmfcli.runner.plan import Plan, divide_into_shards, task_keys
from nmfcli.runner.slurm.scheduler import DEFAULT_ARRAY_LIMIT, array_limit, queued, require_commands, sbatch
from nmfcli.runner.slurm.script import as_argument, sbatch_options, script_text
from nmfcli.runner.slurm.snapshot import freeze
from nmfcli.runner.store import Failure, Store

MAX_SQUEUE_FAILURES = 20  # in a row, before waiting is given up
# The pauses between two looks at the queue, in seconds. They grow, so that a long wait asks little of Slurm.
FIRST_PAUSE = 0.5
PAUSE_GROWTH = 1.2
MAX_PAUSE_WHILE_QUEUED = 30
MAX_PAUSE_AFTER_JOBS = 2


@dataclass(frozen=True)
class Submission:
    """A job array that is ready to be submitted."""

    name: str
    script: str
    options: list[str]  # for sbatch's command line
    tasks_by_shard: dict[int, list[str]]  # the task hashes of every shard
    needed_shards: list[int]  # the shards to submit
    unfinished_tasks: set[str]  # whether they are already queued or not

    @property
    def counts(self) -> dict[str, Any]:
        """The numbers of all tasks and of finished ones, and the shards to submit."""
        total = sum(len(tasks) for tasks in self.tasks_by_shard.values())
        return {"total": total, "done": total - len(self.unfinished_tasks), "shards": self.needed_shards}


def draft_submission(
    plan: Plan, store: Store, options: SlurmOptions, passed: dict[str, Any], dry_run: bool
) -> Submission:
    """Return the array of those shards that have a task which is neither done nor queued.

    `passed` holds the options of `nmf run` that each shard gets too.
    """
    # Look at the queue before the store. The other way round, a job that ended in between would seem to be in neither.
    queued_tasks, site_limit = _ask_scheduler(store, dry_run)
    jobs = plan.jobs()
    max_shards, _, _ = options.array.partition("%")
    shard_count = max(1, min(int(max_shards), site_limit, len(jobs)))

    tasks_by_shard = {}
    needed_shards = []
    unfinished_tasks: set[str] = set()
    for index, shard_jobs in divide_into_shards(jobs, shard_count).items():
        tasks_by_shard[index] = task_keys(shard_jobs)
        unfinished_in_shard = task_keys(unfinished(shard_jobs, store))
        unfinished_tasks.update(unfinished_in_shard)
        if not queued_tasks.issuperset(unfinished_in_shard):
            needed_shards.append(index)

    # A job is found again by its name, so the name depends on the tasks, on their shards and on the store.
    log_folder = store.folder.absolute() / "slurm"
    name_hash = digest(task_keys(jobs), shard_count, str(log_folder.resolve()))
    name = f"nmf-{safe_name(plan.experiment.name or 'run')[:40]}-{name_hash[:8]}"

    indices = needed_shards or list(tasks_by_shard)  # a dry run shows a valid script even if nothing is needed
    all_options = sbatch_options(name, log_folder, indices, options, needs_gpu=passed.get("device") == "cuda")
    script = script_text(all_options, options.setup, freeze(plan), _run_arguments(plan, store, passed), shard_count)
    arguments = [as_argument(option) for option in all_options]
    submission = Submission(name, script, arguments, tasks_by_shard, needed_shards, unfinished_tasks)

    total = counted(submission.counts["total"], "task")
    log.info("%s, %d done; %s to submit", total, submission.counts["done"], counted(len(needed_shards), "shard"))
    return submission


def _ask_scheduler(store: Store, dry_run: bool) -> tuple[set[str], int]:
    """Return the queued tasks, and the site's limit on an array's size. A dry run goes on if Slurm doesn't answer."""
    try:
        return queued(store), array_limit()
    except NmfError as error:
        if not dry_run or isinstance(error, InputError):
            raise
        log.warning("this script assumes an empty queue and Slurm's default array limit, since %s", error)
        return set(), DEFAULT_ARRAY_LIMIT


def _run_arguments(plan: Plan, store: Store, passed: dict[str, Any]) -> list[str]:
    """Return the arguments of the `nmf run` that each shard starts."""
    arguments = [os.path.abspath(plan.experiment.path or "experiment"), "--out", os.path.abspath(store.folder)]
    for name, value in passed.items():
        if value is True:
            arguments.append(flag(name))
        elif value:
            arguments.append(f"{flag(name)}={value}")
    return arguments


def submit(submission: Submission, manifest: Manifest, store: Store, force: bool = False) -> str | None:
    """Store the manifest and submit the job. Return the job's id, or None if there was nothing to submit."""
    require_commands()
    store.put_manifest_and_warn(manifest)
    if not submission.needed_shards:
        log.info("nothing to submit: %s queued, and the rest done", counted(len(submission.unfinished_tasks), "task"))
        return None

    script_path = store.folder / "slurm" / f"{submission.name}.sh"
    outputs = Outputs("run", force)
    outputs.add(script_path)
    outputs.write(script_path, submission.script)

    # Old failures are removed before the job can start, so any failure that `wait_for` finds is from this attempt.
    for index in submission.needed_shards:
        for key in submission.tasks_by_shard[index]:
            store.forget_failure(key)
    job_id = sbatch(script_path, submission.options, submission.name, submission.tasks_by_shard, store)
    shard_count = counted(len(submission.needed_shards), "shard")
    log.info("submitted job %s with %s; its script and logs are in %s", job_id, shard_count, script_path.parent)
    return job_id


def wait_for(submission: Submission, store: Store, grace: float) -> Tally:
    """Wait until the submitted tasks are done or have left the queue, and return what became of them.

    NFS may show a result only some time after its job has ended. So a task that has neither a result nor a failure gets
    `grace` seconds more, and only then is recorded as failed.
    """
    if submission.unfinished_tasks:
        log.info("waiting; if you stop this command, the jobs go on")
    remaining = set(submission.unfinished_tasks)
    with track("on Slurm", len(remaining)) as advance:
        _poll(remaining, store, grace, advance)

    tally = Tally(computed=len(submission.unfinished_tasks) - len(remaining), cached=submission.counts["done"])
    for key in remaining:
        failure = store.failure(key)
        if failure is None:
            failure = Failure(f"its Slurm job ended without a result; see the logs in {store.folder / 'slurm'}")
            store.put_failure(key, failure)
        tally.causes[failure.cause] += 1
    return tally


def _poll(remaining: set[str], store: Store, grace: float, advance: Callable[[], object]) -> None:
    """Take each task out of `remaining` when its result shows, until no more results can be expected."""
    squeue_failures = 0
    pause = FIRST_PAUSE
    deadline = math.inf  # it is set once the jobs have ended
    while remaining:
        # Look at the queue before the store, so that a job that has left the queue has already written its results.
        try:
            is_queued = bool(queued(store) & remaining)
            squeue_failures = 0
        except NmfError:
            squeue_failures += 1
            if squeue_failures >= MAX_SQUEUE_FAILURES:
                raise
            is_queued = True

        finished = [key for key in remaining if store.get(key)]
        for key in finished:
            remaining.remove(key)
            advance()
        if not remaining or time.monotonic() > deadline:
            return
        if not is_queued and all(store.failure(key) for key in remaining):
            return
        if not is_queued and deadline == math.inf:
            log.info("the jobs have ended; waiting up to %g s for their results to show", grace)
            deadline = time.monotonic() + grace
            pause = FIRST_PAUSE

        max_pause = MAX_PAUSE_WHILE_QUEUED if is_queued else MAX_PAUSE_AFTER_JOBS
        pause = min(PAUSE_GROWTH * pause, max_pause)
        time.sleep(pause)
