"""Every limit on input, in one place. docs/own-data.md#limits lists them for users."""

from pathlib import Path

from nmfcli.core.environment import allowed_memory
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
HELD_SHARE = 0.125
SMALL_BYTES = 2**24  # less than the program itself takes


def fits(size: float) -> bool:
    return size < SMALL_BYTES or size <= MEMORY_SHARE * allowed_memory()[0]


def require_memory(size: float, what: str) -> None:
    """Refuse `what`, which takes `size` bytes, if that is more than this process could give it."""
    if not fits(size):
        cap, source = allowed_memory()
        raise InputError(
            f"{what} needs {size / 2**30:,.2f} GiB; the limit is {MEMORY_SHARE * cap / 2**30:,.2f} GiB, "
            f"{MEMORY_SHARE:.0%} of {source}"
        )


def is_large(size: float) -> bool:
    """Whether an array of `size` bytes is better mapped from a file than held."""
    return size > SMALL_BYTES and size > HELD_SHARE * allowed_memory()[0]


def require_expansion(path: Path, size: int) -> None:
    """Refuse an archive or a compressed file that expands to `size` bytes, if that is past its limit."""
    if size <= ARCHIVE_FREE_BYTES:
        return
    allowed = min(ARCHIVE_BYTES, max(ARCHIVE_FREE_BYTES, ARCHIVE_RATIO * path.stat().st_size))
    if size > allowed:
        raise InputError(
            f"{path} expands past its limit of {allowed / 2**20:,.0f} MiB ({ARCHIVE_RATIO} times its "
            f"size, {ARCHIVE_BYTES / 2**30:.0f} GiB at most); if it is sound, unpack it yourself"
        )
