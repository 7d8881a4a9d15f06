"""What the environment decides: folders, network use, CPUs and memory."""

import math
import os
import sys
from contextlib import suppress
from itertools import product
from pathlib import Path

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def data_dir() -> Path:
    """Where prepared sets, downloads and cached features live."""
    if chosen := os.environ.get("NMF_DATA_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("nmfcli")


def raw_dir() -> Path | None:
    """The folder to search for a known set's files before any download."""
    chosen = os.environ.get("NMF_RAW_DIR")
    return Path(chosen).expanduser() if chosen else None


def offline() -> bool:
    return os.environ.get("NMF_OFFLINE", "").lower() not in ("", "0", "false", "no")


def cgroup_values(*names: str) -> list[list[str]]:
    """The words of each such file in this process's control groups and in those above them, in version 1 or 2."""
    found = []
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, own = line.split(":", 2)
        for folder, name in product((Path(own), *Path(own).parents), names):
            with suppress(OSError):
                found.append((CGROUPS / controllers / folder.relative_to("/") / name).read_text().split())
    return found


def allowed_cpus() -> int:
    """The CPUs that this process may use, by its affinity mask, its control group's quota and Slurm's allocation."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    quotas = [-(-int(quota) // int(period)) for quota, period in cgroup_values("cpu.max") if quota.isdigit()]
    return max(1, min([count, *quotas, *([int(allotted)] if allotted.isdigit() else [])]))


def allowed_memory() -> tuple[float, str]:
    """The bytes that this process may use, and what sets that."""
    if sys.platform == "win32":
        return math.inf, ""
    import resource

    caps = [(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), "this machine's memory")]
    groups = (value for value, *_ in cgroup_values("memory.max", "memory.limit_in_bytes"))
    caps += [(int(value), "the memory of this container or job") for value in groups if value.isdigit()]
    caps += [(resource.getrlimit(kind)[0], "what ulimit allows") for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    node, each, cpus = (os.environ.get(f"SLURM_{name}", "") for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"))
    megabytes = int(node) if node.isdigit() else int(each) * int(cpus) if each.isdigit() and cpus.isdigit() else 0
    return min(cap for cap in (*caps, (megabytes * 2**20, "this Slurm job's memory")) if cap[0] > 0)
