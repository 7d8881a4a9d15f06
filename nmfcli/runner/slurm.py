"""Submitting an experiment as a job array, and following it."""

import getpass
import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmfcli.core.errors import InputError, NmfError
from nmfcli.core.files import WriteError, safe_name, write_text
from nmfcli.core.hashing import digest
from nmfcli.core.outputs import Outputs, sealed, unedited
from nmfcli.core.progress import log, track
from nmfcli.options.record import flag
from nmfcli.options.slurm import SlurmOptions
from nmfcli.runner.local import Tally, unfinished
from nmfcli.runner.manifest import Manifest
from nmfcli.runner.plan import Plan, keys, shards
from nmfcli.runner.slurm_script import script
from nmfcli.runner.store import FORMAT, Failure, Store

DEFAULT_ARRAY_LIMIT = 1001  # Slurm's own default
PATIENCE = 20  # failures of squeue in a row, while waiting


def _call(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise NmfError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def array_limit() -> int:
    """The most elements that the site allows an array whose indices start at 0."""
    config = _call("scontrol", "show", "config") if shutil.which("scontrol") else ""
    limit = min(
        map(int, re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)), default=DEFAULT_ARRAY_LIMIT
    )
    if limit == 0:
        raise InputError("this Slurm allows no job arrays; submit nmf run --shard I/N as single jobs")
    return limit


def queued(store: Store) -> set[str]:
    """The tasks of the array elements that were submitted from this store and are still in the queue."""
    records = list(store.folder.glob("slurm/job-*.json"))
    if not records or not shutil.which("squeue"):
        return set()
    listing = _call("squeue", "--all", "--noheader", "--array", f"--user={getpass.getuser()}", "--format=%F %K %j")
    active: dict[Path, list[str]] = {}
    for job, index, name in (line.split(maxsplit=2) for line in listing.splitlines() if len(line.split()) > 2):
        active.setdefault(_record_path(store, job, name), []).append(index)
    found: set[str] = set()
    for path in set(records) & set(active):
        held = json.loads(path.read_text())["shards"]
        found.update(key for index in active[path] for key in held.get(index, []))
    return found


def _record_path(store: Store, job: str, name: str) -> Path:
    """By name too, since another cluster that shares the folder can give out the same id."""
    return store.folder / "slurm" / f"job-{job}-{name.strip()}.json"


@dataclass(frozen=True)
class Submission:
    name: str
    script: str
    shards: dict[int, list[str]]  # the unfinished tasks of each shard to submit
    waiting: set[str]  # all unfinished tasks, queued or not
    total: int

    @property
    def counts(self) -> dict[str, Any]:
        return {"total": self.total, "done": self.total - len(self.waiting), "shards": sorted(self.shards)}


def draft(plan: Plan, store: Store, options: SlurmOptions, passed: dict[str, Any], dry_run: bool) -> Submission:
    """The array of the shards that have tasks which are neither done nor queued.

    `passed` holds the options of `nmf run` that each shard gets too.
    """
    arguments = [os.path.abspath(plan.experiment.path or ""), "--out", os.path.abspath(store.folder)]
    arguments += [flag(name) + ("" if value is True else f"={value}") for name, value in passed.items() if value]
    try:
        in_queue, limit = queued(store), array_limit()  # the queue first, or a job could finish unseen in between
    except NmfError as error:
        if not dry_run or isinstance(error, InputError):
            raise
        log.warning("this script assumes an empty queue and Slurm's default array limit, since %s", error)
        in_queue, limit = set(), DEFAULT_ARRAY_LIMIT
    jobs = plan.jobs()
    count = max(1, min(options.array, limit, len(jobs)))
    left = {index: keys(unfinished(own, store)) for index, own in shards(jobs, count).items()}
    needed = {index: tasks for index, tasks in left.items() if not in_queue.issuperset(tasks)}
    name = f"nmf-{safe_name(plan.experiment.name or 'run')[:40]}-{digest(keys(jobs), count)[:8]}"
    text = script(name, arguments, store.folder.absolute() / "slurm", list(needed or left), count, options)
    waiting, total = {key for tasks in left.values() for key in tasks}, len(keys(jobs))
    log.info("%d tasks, %d done; %d shard(s) to submit", total, total - len(waiting), len(needed))
    return Submission(name, text, needed, waiting, total)


def submit(submission: Submission, manifest: Manifest, store: Store, force: bool = False) -> str | None:
    """The job's id, or None if there was nothing to submit."""
    for program in ("sbatch", "squeue"):
        if shutil.which(program) is None:
            raise InputError(
                f"{program} is not on the PATH; use --backend slurm on a cluster's login node, or add --dry-run"
            )
    store.put_manifest(manifest)
    if not submission.shards:
        log.info("nothing to submit: %d task(s) are queued, and the rest are done", len(submission.waiting))
        return None
    path = store.folder / "slurm" / f"{submission.name}.sh"
    outputs = Outputs(force)
    outputs.add(path, unedited("#!.*#SBATCH"))
    outputs.require()
    write_text(path, sealed(submission.script, "# {}"))
    answer = _call("sbatch", "--parsable", f"--job-name={submission.name}", str(path.absolute()))
    job = answer.strip().splitlines()[-1].split(";")[0]
    try:
        write_text(
            _record_path(store, job, submission.name),
            json.dumps({"format": FORMAT, "job": job, "shards": submission.shards}),
        )
    except WriteError as error:
        raise WriteError(f"job {job} was submitted, but not recorded: {error}") from error
    log.info(
        "submitted job %s with %d shard(s); its script and logs are in %s", job, len(submission.shards), path.parent
    )
    return job


def wait_for(submission: Submission, store: Store) -> Tally:
    """Until none of the tasks is in the queue. What is then not done has failed."""
    left, pause, failures = set(submission.waiting), 0.5, 0
    if left:
        log.info("waiting; if you stop this command, the jobs go on")
    with track("on Slurm", len(left)) as advance:
        while left:
            try:
                active, failures = bool(queued(store) & left), 0
            except NmfError:
                if (failures := failures + 1) >= PATIENCE:
                    raise
                active = True
            for key in [key for key in left if store.get(key)]:
                left.remove(key)
                advance()
            if not active or not left:
                break
            time.sleep(pause := min(1.2 * pause, 30))
    lost = f"its Slurm job ended without a result; see the logs in {store.folder / 'slurm'}"
    tally = Tally(computed=len(submission.waiting) - len(left), cached=submission.counts["done"])
    for key in left:
        if not (failure := store.failure(key)):
            store.put_failure(key, failure := Failure(lost))
        tally.causes[failure.cause] += 1
    return tally
