"""Calling Slurm's commands, and the records by which a folder of results finds its jobs again.

Each submission leaves a record, slurm/job-ID-NAME.json, with the tasks of each shard. The queue lists a job's name and
its array indices. Together they tell which tasks are still queued, so that none is submitted twice.
"""

import getpass
import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nmfcli.core.errors import InputError, NmfError
from nmfcli.core.files import write_text
from nmfcli.runner.store import FORMAT, Store

DEFAULT_ARRAY_LIMIT = 1001  # Slurm's default for MaxArraySize
UNKNOWN_JOB_ID = "sent"  # stands for the id in the record of a job until sbatch has answered
# Variables that would filter squeue's listing, or make sbatch wait for the job to end.
DROPPED_VARIABLES = re.compile("SQUEUE_.*|SBATCH_WAIT")
# The last line of what `sbatch --parsable` prints is ID or ID;CLUSTER. A site may print a greeting before it.
SBATCH_ANSWER = re.compile(r"^(?P<job_id>\d+)(?:;(?P<cluster>\S*))?\s*\Z", re.MULTILINE)


class ArrayElement(NamedTuple):
    """One shard of a job array, as squeue lists it."""

    job_id: str
    shard: str  # its index in the array
    job_name: str


def _call(*command: str) -> str:
    """Run one of Slurm's commands and return its output. Raise NmfError if it fails."""
    env = {name: value for name, value in os.environ.items() if not DROPPED_VARIABLES.fullmatch(name)}
    process = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, env=env)
    if process.returncode:
        raise NmfError(f"{command[0]} failed: {' '.join(process.stderr.split())}")
    return process.stdout


def require_commands() -> None:
    """Raise unless this machine can submit jobs."""
    for program in ("sbatch", "squeue"):
        if not shutil.which(program):
            raise InputError(f"{program} is not on the PATH; use --backend slurm on a login node, or add --dry-run")


def array_limit() -> int:
    """Return the most elements that the site allows in an array whose indices start at 0."""
    if not shutil.which("scontrol"):
        return DEFAULT_ARRAY_LIMIT
    config = _call("scontrol", "show", "config")
    limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)
    limit = min(map(int, limits), default=DEFAULT_ARRAY_LIMIT)
    if limit == 0:
        raise InputError("this Slurm allows no job arrays; submit nmf run --shard I/N as single jobs")
    return limit


def _list_queue(cluster: str) -> list[ArrayElement]:
    """Return the user's pending and running array elements, on this cluster or, if that is empty, on the local one."""
    command = ["squeue", "--all", "--noheader", "--array", f"--user={getpass.getuser()}", "--format=%F %K %j"]
    if cluster:
        command.append(f"--clusters={cluster}")
    elements = []
    for line in _call(*command).splitlines():
        words = line.strip().split(maxsplit=2)
        if len(words) == 3:  # this skips the heading "CLUSTER: name"
            elements.append(ArrayElement(*words))
    return elements


def queued(store: Store) -> set[str]:
    """Return the hashes of the tasks that were submitted from this store, and whose shards are still in the queue."""
    if not shutil.which("squeue"):
        return set()
    records_by_name = {}
    clusters = set()
    for path in store.folder.glob("slurm/job-*.json"):
        _, _, job_name = path.stem.split("-", 2)
        record = json.loads(path.read_text())
        records_by_name[job_name] = record
        clusters.add(record.get("cluster", ""))

    task_keys: set[str] = set()
    for cluster in clusters:
        for element in _list_queue(cluster):
            if element.job_name in records_by_name:
                shards = records_by_name[element.job_name]["shards"]
                task_keys.update(shards.get(element.shard, []))
    return task_keys


def sbatch(script: Path, options: Sequence[str], name: str, shards: dict[int, list[str]], store: Store) -> str:
    """Submit the job array of this name, and return its id. `shards` has the tasks of each possible array element.

    The script's options are repeated on the command line, since SBATCH_* variables would win over those in the script.

    Slurm may accept a job and then time out, so the job is recorded before it is sent. That first record is removed
    only once the one with the job's id is written.
    """

    def write_record(job_id: str, cluster: str) -> Path:
        path = store.folder / "slurm" / f"job-{job_id}-{name}.json"
        write_text(path, json.dumps({"format": FORMAT, "job": job_id, "cluster": cluster, "shards": shards}))
        return path

    cluster = os.environ.get("SBATCH_CLUSTERS", "")
    earlier_ids = _queued_job_ids(name, cluster)
    first_record = write_record(UNKNOWN_JOB_ID, cluster)
    try:
        answer = _call("sbatch", "--parsable", *options, str(script.absolute()))
    except NmfError as error:
        if "timed out" not in str(error):
            raise
        new_ids = _queued_job_ids(name, cluster) - earlier_ids
        if not new_ids:
            raise NmfError(f"{error}. Run the command again: if the job did get through, it will be found.") from error
        answer = f"{new_ids.pop()};{cluster}"

    match = SBATCH_ANSWER.search(answer)
    if not match:
        raise NmfError(f"sbatch gave no job id, but {answer.strip()!r}")
    write_record(match["job_id"], match["cluster"] or "")
    first_record.unlink()
    return match["job_id"]


def _queued_job_ids(name: str, cluster: str) -> set[str]:
    """Return the ids of the jobs in the queue that have this name."""
    return {element.job_id for element in _list_queue(cluster) if element.job_name == name}
