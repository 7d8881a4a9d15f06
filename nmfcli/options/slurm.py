"""The options of the Slurm backend."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nmfcli.core.errors import InputError, unknown
from nmfcli.options.record import Record, Trait, option

WORD = r"[^\x00-\x1f]+"
DURATION = r"(?i)(\d+-)?\d+(:\d+){0,2}|unlimited|infinite"
# The runner finds its jobs again by these, or they keep sbatch from submitting a job and giving its id.
RESERVED = ("array", "job-name", "clusters", "wrap", "wait", "test-only", "quiet", "help", "usage", "version")
RESERVED_LETTERS = re.compile(r"-[HOsv]*[aJMWQhV]")  # after any letters that take no value


@dataclass(frozen=True)
class SlurmOptions(Record):
    partition: str | None = option(None, "NAME", "Slurm: the partition.", pattern=WORD)
    account: str | None = option(None, "NAME", "Slurm: the account.", pattern=WORD)
    time: str | None = option(None, "H:MM:SS", "Slurm: each shard's time limit.", pattern=DURATION, example="2:00:00")
    mem: str | None = option(
        None, "SIZE", "Slurm: each shard's memory.", pattern=r"(?i)\d+([KMGT]B?)?", example="4G", aliases=("memory",)
    )
    cpus: int = option(1, "N", "Slurm: each shard's CPUs, and so its workers.", low=1, high=4096)
    array: str = option(
        "32",
        "N[%M]",
        "Slurm: the most shards, and the most that run at once.",
        pattern=r"[1-9]\d{0,5}(%[1-9]\d{0,5})?",
        example="32 or 32%4",
    )
    grace: float = option(65.0, "SECONDS", "Slurm: how long NFS may hide the results of a job that has ended.")
    sbatch: tuple[str, ...] = option(
        (),
        "OPTION",
        "Slurm: any other option, as in --sbatch=--qos=short.",
        Trait.LIST,
        pattern=rf"--?[\w-]+([= ]{WORD})?",
        example="--qos=short",
    )
    setup: tuple[str, ...] = option(
        (), "LINE", "Slurm: a shell line to run first, such as 'module load x'.", Trait.LIST, pattern="(?s).+"
    )


def _is_reserved(text: str) -> bool:
    """sbatch takes any start of a long option for the whole, and short ones run together."""
    name = re.split("[= ]", text)[0]
    return any(f"--{own}".startswith(name) for own in RESERVED) or bool(RESERVED_LETTERS.match(name))


def slurm_options(in_file: Mapping[str, Any], typed: Mapping[str, Any]) -> SlurmOptions:
    """A typed value replaces the file's; typed `sbatch` options and `setup` lines come after the file's."""
    names = {alias: own.name for own in SlurmOptions.options().values() for alias in (own.name, *own.aliases)}
    if strays := [key for key in in_file if key not in names]:
        raise unknown("slurm key", strays[0], names)
    in_file = {names[key]: value for key, value in in_file.items() if value is not None}
    if isinstance(pairs := in_file.get("sbatch"), dict):
        in_file["sbatch"] = [f"--{k.lstrip('-')}" + ("" if v in (None, "true") else f"={v}") for k, v in pairs.items()]
    lists = {}
    for name, own in SlurmOptions.options(Trait.LIST).items():
        given = in_file.get(name, [])
        given = [*(given if isinstance(given, list) else [given]), *typed.get(name, [])]
        lists[name] = tuple(map(own.parse, filter(None, given)))
    if clash := list(filter(_is_reserved, lists["sbatch"])):
        raise InputError(
            f"the sbatch option {clash[0]} is the runner's own to set; see --array, --detach and --dry-run"
        )
    return SlurmOptions.of({name: value for name, value in {**in_file, **typed}.items() if name not in lists}, **lists)
