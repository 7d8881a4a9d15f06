"""The job-array script: plain text that a user can read, edit and submit by hand."""

import os
import re
import shlex
import sys
from itertools import groupby
from pathlib import Path

from nmfcli.core import environment
from nmfcli.core.errors import InputError
from nmfcli.options.slurm import SlurmOptions

GPU_REQUEST = re.compile(r"-G|--gpus|--(gres|tres-per-task)[= ].*gpu")


def _directive(option: str) -> str:
    """sbatch splits these lines itself, by its own rules for quotes and backslashes."""
    name, *value = re.split("[= ]", option, maxsplit=1)
    if not value:
        return f"#SBATCH {name}"
    text = value[0]
    if re.search(r"[\x00-\x1f]", text):
        raise InputError(f"{text!r} has a control character, which a Slurm script can't hold")
    if not re.fullmatch(r"[\w%/.,:+@=-]+", text):
        text = '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
    return f"#SBATCH {name}{'=' if name.startswith('--') else ' '}{text}"


def ranges(indices: list[int]) -> str:
    """Such as 0-3,7."""
    runs = [
        [index for _, index in run] for _, run in groupby(enumerate(sorted(indices)), lambda pair: pair[1] - pair[0])
    ]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def sbatch_options(name: str, logs: Path, indices: list[int], options: SlurmOptions, gpu: bool) -> list[str]:
    """Return all of sbatch's options. With `gpu`, each shard gets one, unless the user's own options ask for some."""
    asked = {
        "job-name": name,
        "array": ranges(indices) + "".join(options.array.partition("%")[1:]),
        "output": f"{str(logs).replace('%', '%%')}/%A_%a.log",
        "ntasks": 1,
        "cpus-per-task": options.cpus,
        "partition": options.partition,
        "account": options.account,
        "time": options.time,
        "mem": options.mem,
        "gres": "gpu:1" if gpu and not any(map(GPU_REQUEST.match, options.sbatch)) else None,
    }
    return [f"--{key}={value}" for key, value in asked.items() if value is not None] + list(options.sbatch)


def as_arguments(options: list[str]) -> list[str]:
    """For sbatch's command line, where a short option is joined to its value without a mark."""
    return [re.sub(r"^(--[\w-]+) |^(-\w+)[= ]", lambda m: f"{m[1]}=" if m[1] else m[2], own) for own in options]


def script(directives: list[str], setup: tuple[str, ...], frozen: str, arguments: list[str], count: int) -> str:
    """`arguments` are those of `nmf run`, without the shard."""
    command = shlex.join([sys.executable, "-m", "nmfcli", "run", "--frozen", *arguments])
    lines = [
        "#!/bin/bash",
        *map(_directive, directives),
        "set -e",
        *setup,
        "# Data and weights were fetched before submission.",
        f"export NMF_OFFLINE=1 NMF_DATA_DIR={shlex.quote(os.path.abspath(environment.data_dir()))}",
        "# The experiment as it was submitted, which --frozen reads instead of the file.",
        f"exec <<'SUBMITTED'\n{frozen}\nSUBMITTED",
        f'exec {command} --shard "$SLURM_ARRAY_TASK_ID/{count}"',
    ]
    return "\n".join(lines) + "\n"
