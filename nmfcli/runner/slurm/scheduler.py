"""Slurm's own commands, and the records by which a results folder finds its jobs again."""

import getpass
import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from nmfcli.core.errors import InputError, NmfError
from nmfcli.core.files import write_text
from nmfcli.runner.store import FORMAT, Store

DEFAULT_ARRAY_LIMIT = 1001  # Slurm's own default


def _call(*command: str) -> str:
    """Without the variables that would filter squeue's listing, or make sbatch wait."""
    env = {name: value for name, value in os.environ.items() if not re.fullmatch("SQUEUE_.*|SBATCH_WAIT", name)}
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, env=env)
    if done.returncode:
        raise NmfError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def require_commands() -> None:
    if absent := [program for program in ("sbatch", "squeue") if not shutil.which(program)]:
        raise InputError(f"{absent[0]} is not on the PATH; use --backend slurm on a login node, or add --dry-run")


def array_limit() -> int:
    """The most elements that the site allows an array whose indices start at 0."""
    config = _call("scontrol", "show", "config") if shutil.which("scontrol") else ""
    limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)
    if not (limit := min(map(int, limits), default=DEFAULT_ARRAY_LIMIT)):
        raise InputError("this Slurm allows no job arrays; submit nmf run --shard I/N as single jobs")
    return limit


def _listing(cluster: str) -> list[list[str]]:
    """The job id, the index and the name of each of the user's array elements."""
    where = [f"--clusters={cluster}"] if cluster else []
    text = _call("squeue", "--all", "--noheader", "--array", f"--user={getpass.getuser()}", "--format=%F %K %j", *where)
    return [words for line in text.splitlines() if len(words := line.strip().split(maxsplit=2)) == 3]


def queued(store: Store) -> set[str]:
    """The tasks of the array elements that were submitted from this store and are still in the queue."""
    paths = list(store.folder.glob("slurm/job-*.json")) if shutil.which("squeue") else []
    stored = [(path.stem.split("-", 2)[2], json.loads(path.read_text())) for path in paths]
    records, clusters = dict(stored), {record.get("cluster", "") for _, record in stored}
    elements = [(name, index) for cluster in clusters for _, index, name in _listing(cluster) if name in records]
    return {key for name, index in elements for key in records[name]["shards"].get(index, [])}


def sbatch(script: Path, options: Sequence[str], name: str, shards: dict[int, list[str]], store: Store) -> str:
    """Submit the array of this name, and give its id. `shards` has the tasks of each of its possible elements.

    The options are on the command line too, since SBATCH_* variables would win over the script's. The job is recorded
    before the answer comes, since Slurm may accept it and then time out.
    """

    def record(job: str, cluster: str) -> Path:
        path = store.folder / "slurm" / f"job-{job}-{name}.json"
        write_text(path, json.dumps({"format": FORMAT, "job": job, "cluster": cluster, "shards": shards}))
        return path

    def jobs() -> set[str]:
        return {job for job, _, own in _listing(cluster) if own == name}

    cluster = os.environ.get("SBATCH_CLUSTERS", "")
    earlier, sent = jobs(), record("sent", cluster)
    try:
        answer = _call("sbatch", "--parsable", *options, str(script.absolute()))
    except NmfError as error:
        if "timed out" not in str(error):
            raise
        if not (new := jobs() - earlier):
            raise NmfError(f"{error}. Run the command again: if the job did get through, it will be found.") from error
        answer = f"{new.pop()};{cluster}"
    if not (found := re.search(r"^(\d+)(?:;(\S*))?\s*\Z", answer, re.MULTILINE)):
        raise NmfError(f"sbatch gave no job id, but {answer.strip()!r}")
    record(found[1], found[2] or "")
    sent.unlink()
    return found[1]
