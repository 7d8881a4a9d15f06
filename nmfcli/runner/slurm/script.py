"""The job-array script: plain text that a user can read, edit and submit by hand."""

import os
import re
import shlex
import sys
from pathlib import Path

from nmfcli.core import environment
from nmfcli.core.errors import InputError
from nmfcli.options.slurm import SlurmOptions

GPU_REQUEST = re.compile(r"-G|--gpus|--(gres|tres-per-task)[= ].*gpu")  # sbatch's ways to ask for a GPU
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")
PLAIN_VALUE = re.compile(r"[\w%/.,:+@=-]+")  # a value that needs no quotes in an #SBATCH line


def ranges(indices: list[int]) -> str:
    """Return the indices as --array takes them, such as 0-3,7."""
    runs: list[list[int]] = []  # of consecutive indices
    for index in sorted(indices):
        if runs and index == runs[-1][-1] + 1:
            runs[-1].append(index)
        else:
            runs.append([index])

    texts = []
    for run in runs:
        if len(run) > 1:
            texts.append(f"{run[0]}-{run[-1]}")
        else:
            texts.append(str(run[0]))
    return ",".join(texts)


def sbatch_options(name: str, logs: Path, indices: list[int], options: SlurmOptions, needs_gpu: bool) -> list[str]:
    """Return all of sbatch's options for the shards with these indices.

    With `needs_gpu`, each shard gets one GPU, unless the user's --sbatch options already ask for GPUs.
    """
    array = ranges(indices)
    _, _, max_running = options.array.partition("%")
    if max_running:
        array += f"%{max_running}"
    log_folder = str(logs).replace("%", "%%")  # in this option, % starts a placeholder
    values = {
        "job-name": name,
        "array": array,
        "output": f"{log_folder}/%A_%a.log",
        "ntasks": 1,
        "cpus-per-task": options.cpus,
        "partition": options.partition,
        "account": options.account,
        "time": options.time,
        "mem": options.mem,
    }
    has_gpu_request = any(GPU_REQUEST.match(option) for option in options.sbatch)
    if needs_gpu and not has_gpu_request:
        values["gres"] = "gpu:1"
    runner_options = [f"--{key}={value}" for key, value in values.items() if value is not None]
    return [*runner_options, *options.sbatch]


def as_argument(option: str) -> str:
    """Return an option as one word for the command line: "--qos short" as --qos=short, and "-q short" as -qshort."""
    if option.startswith("--"):
        return re.sub(r"^(--[\w-]+) ", r"\1=", option)
    return re.sub(r"^(-\w+)[= ]", r"\1", option)


def _as_directive(option: str) -> str:
    """Return an option as an #SBATCH line. sbatch splits that line itself, by its rules for quotes and backslashes."""
    parts = re.split("[= ]", option, maxsplit=1)
    if len(parts) == 1:
        return f"#SBATCH {option}"
    name, value = parts
    if CONTROL_CHARACTER.search(value):
        raise InputError(f"{value!r} has a control character, which a Slurm script can't hold")
    if not PLAIN_VALUE.fullmatch(value):
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        value = f'"{escaped}"'
    separator = "=" if name.startswith("--") else " "
    return f"#SBATCH {name}{separator}{value}"


def script_text(
    options: list[str], setup: tuple[str, ...], snapshot: str, run_arguments: list[str], shard_count: int
) -> str:
    """Return the script that each shard runs.

    `options` are sbatch's, `setup` holds the user's shell lines, and `snapshot` is the experiment as `freeze` gives it.
    `run_arguments` are those of `nmf run`, without --shard.
    """
    command = shlex.join([sys.executable, "-m", "nmfcli", "run", "--frozen", *run_arguments])
    data_folder = shlex.quote(os.path.abspath(environment.data_dir()))
    lines = [
        "#!/bin/bash",
        *map(_as_directive, options),
        "set -e",
        *setup,
        "# Data and weights were fetched before submission.",
        f"export NMF_OFFLINE=1 NMF_DATA_DIR={data_folder}",
        "# The experiment as it was submitted, which --frozen reads instead of the file.",
        "exec <<'SUBMITTED'",
        snapshot,
        "SUBMITTED",
        f'exec {command} --shard "$SLURM_ARRAY_TASK_ID/{shard_count}"',
    ]
    return "\n".join(lines) + "\n"
