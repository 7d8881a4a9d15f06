"""The job-array script: plain text that a user can read, edit and submit by hand."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from nmfcli.core import settings
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.params import Param

WORD = r"[^\x00-\x1f]+"
SINGLE = (
    Param("partition", None, kind=str, pattern=WORD),
    Param("account", None, kind=str, pattern=WORD),
    Param("time", None, kind=str, pattern=r"(?i)(\d+-)?\d+(:\d+){0,2}|unlimited|infinite", example="2:00:00"),
    Param("mem", None, kind=str, pattern=r"(?i)\d+([KMGT]B?)?", example="4G"),
    Param("cpus", 1, low=1, high=4096),
    Param("array", 32, low=1, high=1e6),
)
SBATCH = Param("sbatch", None, kind=str, pattern=r"--?[\w-]+([= ][^\x00-\x1f]+)?", example="--qos=short")
SETUP = Param("setup", None, kind=str, pattern="(?s).+")
# The runner finds its jobs again by these.
RESERVED = ("--array", "-a", "--job-name", "-J", "--wrap", "--wait", "-W", "--clusters", "-M")


@dataclass(frozen=True)
class SlurmOptions:
    partition: str | None
    account: str | None
    time: str | None
    mem: str | None
    cpus: int
    array: int  # the most shards
    sbatch: tuple[str, ...]
    setup: tuple[str, ...]


def slurm_options(in_file: Mapping[str, Any], typed: Mapping[str, Any]) -> SlurmOptions:
    """A typed value replaces the file's; typed `sbatch` options and `setup` lines come after the file's."""
    names = [param.name for param in (*SINGLE, SBATCH, SETUP)]
    in_file = {"mem" if key == "memory" else key: value for key, value in in_file.items()}
    if strays := [key for key in in_file if key not in names]:
        raise unknown("slurm key", strays[0], names)
    values = {
        p.name: p.parse(next((v for v in (typed.get(p.name), in_file.get(p.name)) if v is not None), p.default))
        for p in SINGLE
    }
    for param in (SBATCH, SETUP):
        given = in_file.get(param.name) or []
        if isinstance(given, dict) and param is SBATCH:
            given = [
                f"--{key.lstrip('-')}" + ("" if value in (None, "true") else f"={value}")
                for key, value in given.items()
            ]
        values[param.name] = tuple(
            filter(
                None,
                map(param.parse, [*(given if isinstance(given, list) else [given]), *(typed.get(param.name) or [])]),
            )
        )
    if clash := [option for option in values["sbatch"] if re.split("[= ]", option)[0] in RESERVED]:
        raise InputError(f"the sbatch option {clash[0]} is the runner's own to set; the number of shards is --array N")
    return SlurmOptions(**values)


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


def script(name: str, arguments: list[str], logs: Path, indices: list[int], count: int, options: SlurmOptions) -> str:
    """`arguments` are those of `nmf run`, without the shard."""
    asked = {
        "job-name": name,
        "array": ranges(indices),
        "output": f"{str(logs).replace('%', '%%')}/%A_%a.log",
        "ntasks": 1,
        "cpus-per-task": options.cpus,
        "partition": options.partition,
        "account": options.account,
        "time": options.time,
        "mem": options.mem,
    }
    directives = [f"--{key}={value}" for key, value in asked.items() if value is not None] + list(options.sbatch)
    command = shlex.join([sys.executable, "-m", "nmfcli", "run", *arguments])
    lines = [
        "#!/bin/bash",
        *map(_directive, directives),
        "set -e",
        *options.setup,
        "# Data and weights were fetched before submission.",
        f"export NMF_OFFLINE=1 NMF_DATA_DIR={shlex.quote(os.path.abspath(settings.data_dir()))}",
        f'exec {command} --shard "$SLURM_ARRAY_TASK_ID/{count}"',
    ]
    return "\n".join(lines) + "\n"
