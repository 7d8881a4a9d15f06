"""The options of the Slurm backend."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.options.record import Record, Trait, option

ONE_LINE = r"[^\x00-\x1f]+"  # any text without control characters
DURATION = r"(?i)(\d+-)?\d+(:\d+){0,2}|unlimited|infinite"
# Users may not pass these to sbatch. The runner needs some of them to find its jobs again, and the others would keep
# sbatch from submitting a job and printing its id.
RESERVED_NAMES = ("array", "job-name", "clusters", "wrap", "wait", "test-only", "quiet", "help", "usage", "version")
RESERVED_LETTERS = re.compile(r"-[HOsv]*[aJMWQhV]")  # their short forms, after any letters that take no value


@dataclass(frozen=True)
class SlurmOptions(Record):
    """What to ask of Slurm. A shard is the part of an experiment's tasks that one job of the array runs."""

    partition: str | None = option(None, "NAME", "The Slurm partition to submit the jobs to.", pattern=ONE_LINE)
    account: str | None = option(None, "NAME", "The Slurm account to charge the jobs to.", pattern=ONE_LINE)
    time: str | None = option(None, "H:MM:SS", "The time limit of each Slurm job.", pattern=DURATION, example="2:00:00")
    mem: str | None = option(
        None,
        "SIZE",
        "The memory for each Slurm job, such as 4G.",
        pattern=r"(?i)\d+([KMGT]B?)?",
        example="4G",
        aliases=("memory",),
    )
    cpus: int = option(
        1, "N", "The number of CPUs for each Slurm job, which runs that many tasks at once.", low=1, high=4096
    )
    array: str = option(
        "32",
        "N[%M]",
        "Divide the tasks among at most N Slurm jobs, of which at most M run at once.",
        pattern=r"[1-9]\d{0,5}(%[1-9]\d{0,5})?",
        example="32 or 32%4",
    )
    grace: float = option(
        65.0,
        "SECONDS",
        "How long to wait for a job's results after the job has ended, since a network file system can show "
        "new files late.",
    )
    sbatch: tuple[str, ...] = option(
        (),
        "OPTION",
        "Pass any other option to sbatch, as in --sbatch=--qos=short. Can be repeated.",
        Trait.LIST,
        pattern=rf"--?[\w-]+([= ]{ONE_LINE})?",
        example="--qos=short",
    )
    setup: tuple[str, ...] = option(
        (),
        "LINE",
        "A shell command that each Slurm job runs first, such as 'module load python'. Can be repeated.",
        Trait.LIST,
        pattern="(?s).+",
    )


def slurm_options(in_file: Mapping[str, Any], typed: Mapping[str, Any]) -> SlurmOptions:
    """Return the options of an experiment file's `slurm` section, combined with those typed on the command line.

    A typed value replaces the file's. Typed `sbatch` options and `setup` lines are added after the file's.
    """
    in_file = _by_option_name(in_file)
    if isinstance(in_file.get("sbatch"), dict):
        in_file["sbatch"] = [_sbatch_flag(name, value) for name, value in in_file["sbatch"].items()]

    lists = {}
    for name, declared in SlurmOptions.options(Trait.LIST).items():
        file_entries = in_file.get(name, [])
        if not isinstance(file_entries, list):
            file_entries = [file_entries]
        entries = [*file_entries, *typed.get(name, [])]
        lists[name] = tuple(declared.parse(entry) for entry in entries if entry)
    for text in lists["sbatch"]:
        if _is_reserved(text):
            raise InputError(
                f"the sbatch option {text} is reserved for nmf, so leave it out; see --array, --detach and --dry-run"
            )

    combined = {**in_file, **typed}
    single_values = {name: value for name, value in combined.items() if name not in lists}
    return SlurmOptions.of(single_values, **lists)


def _by_option_name(section: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that a `slurm` section sets, with each alias replaced by its option's name.

    Raise if a key is unknown.
    """
    option_names = {}
    for name, declared in SlurmOptions.options().items():
        for key in (name, *declared.aliases):
            option_names[key] = name
    for key in section:
        if key not in option_names:
            raise unknown_name_error("slurm key", key, option_names)
    return {option_names[key]: value for key, value in section.items() if value is not None}


def _sbatch_flag(name: str, value: object) -> str:
    """Return --NAME=VALUE for an entry of a YAML mapping, or --NAME alone for a switch."""
    long_flag = f"--{name.lstrip('-')}"
    if value in (None, "true"):
        return long_flag
    return f"{long_flag}={value}"


def _is_reserved(text: str) -> bool:
    """Return whether sbatch would read this text as a reserved option.

    sbatch accepts any prefix of a long option, and several short options behind one dash.
    """
    typed_flag = re.split("[= ]", text)[0]
    if RESERVED_LETTERS.match(typed_flag):
        return True
    return any(f"--{name}".startswith(typed_flag) for name in RESERVED_NAMES)
