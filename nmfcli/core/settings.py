"""What the environment decides: folders, network use and CPUs."""

import os
import sys
from pathlib import Path

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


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


def allowed_cpus() -> int:
    """The CPUs that this process may use, by its affinity mask and Slurm's allocation."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(1, min(count, int(allotted))) if allotted.isdigit() else count


def has_one_thread() -> bool:
    return all(os.environ.get(name) == "1" for name in THREAD_VARIABLES)


def use_one_thread() -> None:
    """For the numerical libraries that are loaded and those still to come, whatever the environment asked for."""
    if has_one_thread():
        return
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)
