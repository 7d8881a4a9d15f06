"""Every limit on input, in one place. docs/limits.md lists them for users."""

import os

from nmfcli.core.errors import InputError

IMAGE_PIXELS = 150_000_000
ARCHIVE_BYTES = 64 * 2**30
ARCHIVE_RATIO = 200
ARCHIVE_FREE_BYTES = 256 * 2**20  # up to here, any ratio is allowed
ARCHIVE_MEMBERS = 2_000_000
YAML_BYTES = 2**20
YAML_NODES = 100_000
GRID_TASKS = 1_000_000
DENSE_SCATTER_FEATURES = 16_384
MEMORY_SHARE = 0.8


def require_memory(size: float, what: str) -> None:
    """Refuse `what`, which takes `size` bytes, if that is more than this machine could give it."""
    if not hasattr(os, "sysconf"):
        return
    allowed = MEMORY_SHARE * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > allowed:
        raise InputError(
            f"{what} needs {size / 2**30:,.1f} GiB; the limit is {allowed / 2**30:,.1f} GiB, "
            f"{MEMORY_SHARE:.0%} of this machine's memory"
        )
