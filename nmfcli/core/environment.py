"""What the environment decides: folders, network use, CPUs and memory."""

import math
import os
import sys
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

# Linux limits a container or a job through control groups.
OWN_CGROUPS = Path("/proc/self/cgroup")  # lists the groups of this process
CGROUPS = Path("/sys/fs/cgroup")  # has a folder of settings for each group


class MemoryLimit(NamedTuple):
    size: float  # in bytes
    source: str  # what sets the limit, in words for an error message


def data_dir() -> Path:
    """Return the folder for prepared data sets, downloads and cached features."""
    folder = os.environ.get("NMF_DATA_DIR")
    if folder:
        return Path(folder).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("nmfcli")


def raw_dir() -> Path | None:
    """Return the folder to search for a known data set's files before any download, if one is set."""
    folder = os.environ.get("NMF_RAW_DIR")
    return Path(folder).expanduser() if folder else None


def is_offline() -> bool:
    """Return whether NMF_OFFLINE forbids downloads."""
    return os.environ.get("NMF_OFFLINE", "").lower() not in ("", "0", "false", "no")


def allowed_cpus() -> int:
    """Return how many CPUs this process may use, by its affinity mask, its control groups and Slurm's allocation."""
    counts = [_affinity_cpus()]
    for quota, period in _cgroup_settings("cpu.max"):
        if quota.isdigit():
            counts.append(math.ceil(int(quota) / int(period)))
    slurm_cpus = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    if slurm_cpus.isdigit():
        counts.append(int(slurm_cpus))
    return max(1, min(counts))


def _affinity_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def allowed_memory() -> MemoryLimit:
    """Return the tightest limit on this process's memory."""
    if sys.platform == "win32":
        return MemoryLimit(math.inf, "")
    import resource

    physical_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = [MemoryLimit(physical_bytes, "this machine's memory")]
    for size, *_ in _cgroup_settings("memory.max", "memory.limit_in_bytes"):
        if size.isdigit():
            limits.append(MemoryLimit(int(size), "the memory of this container or job"))
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        soft_limit, _hard_limit = resource.getrlimit(kind)
        limits.append(MemoryLimit(soft_limit, "what ulimit allows"))
    limits.append(MemoryLimit(_slurm_megabytes() * 2**20, "this Slurm job's memory"))
    return min(limit for limit in limits if limit.size > 0)  # 0 or less means that none is set


def _slurm_megabytes() -> int:
    """Return the memory that Slurm gave this job on this node, or 0 if it does not say."""
    per_node = os.environ.get("SLURM_MEM_PER_NODE", "")
    if per_node.isdigit():
        return int(per_node)
    per_cpu = os.environ.get("SLURM_MEM_PER_CPU", "")
    cpus = os.environ.get("SLURM_CPUS_ON_NODE", "")
    if per_cpu.isdigit() and cpus.isdigit():
        return int(per_cpu) * int(cpus)
    return 0


def _cgroup_settings(*file_names: str) -> list[list[str]]:
    """Return the words in each file of these names, in this process's control groups and in the groups above them.

    It reads both version 1 and version 2 of control groups.
    """
    if not OWN_CGROUPS.exists():
        return []
    settings = []
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, group_path = line.split(":", 2)
        group = Path(group_path)
        for folder, file_name in product((group, *group.parents), file_names):
            path = CGROUPS / controllers / folder.relative_to("/") / file_name
            with suppress(OSError):
                settings.append(path.read_text().split())
    return settings
