"""Every limit on input, in one place. docs/own-data.md#limits lists them for users."""

from pathlib import Path

from nmfcli.core.environment import allowed_memory
from nmfcli.core.errors import InputError

MAX_IMAGE_PIXELS = 150_000_000  # the most in one image
MAX_ARCHIVE_BYTES = 64 * 2**30  # the most that an archive or a compressed file may expand to
MAX_ARCHIVE_RATIO = 200  # the most times its own size that it may expand to
SMALL_ARCHIVE_BYTES = 256 * 2**20  # up to this expanded size, any ratio is allowed
MAX_ARCHIVE_MEMBERS = 2_000_000  # the most in one archive
MAX_YAML_BYTES = 2**20  # the largest experiment file
MAX_YAML_NODES = 100_000  # the most values in an experiment file, once its aliases are expanded
MAX_GRID_TASKS = 1_000_000  # the most in one grid
MAX_DENSE_SCATTER_FEATURES = 16_384  # the most for a method that stores features × features scatter matrices
MAX_MEMORY_SHARE = 0.8  # of the allowed memory: the most that one array or step may need
MAX_IN_MEMORY_SHARE = 0.125  # of the allowed memory: a larger array is mapped from a file
SMALL_BYTES = 2**24  # less than the program itself takes, so it needs no check


def fits_in_memory(size: float) -> bool:
    """Return whether this process can give `size` bytes to one array or step."""
    return size < SMALL_BYTES or size <= MAX_MEMORY_SHARE * allowed_memory().size


def require_memory(size: float, what: str) -> None:
    """Raise if `size` bytes are more than this process can give. `what` names the work that needs them."""
    if not fits_in_memory(size):
        memory = allowed_memory()
        raise InputError(
            f"{what} needs {size / 2**30:,.2f} GiB; the limit is {MAX_MEMORY_SHARE * memory.size / 2**30:,.2f} GiB, "
            f"{MAX_MEMORY_SHARE:.0%} of {memory.source}"
        )


def is_large(size: float) -> bool:
    """Return whether an array of `size` bytes is better mapped from a file than held in memory."""
    return size > SMALL_BYTES and size > MAX_IN_MEMORY_SHARE * allowed_memory().size


def require_expansion(path: Path, size: int) -> None:
    """Raise if `size` bytes are more than this archive or compressed file may expand to."""
    if size <= SMALL_ARCHIVE_BYTES:
        return
    allowed = min(MAX_ARCHIVE_BYTES, max(SMALL_ARCHIVE_BYTES, MAX_ARCHIVE_RATIO * path.stat().st_size))
    if size > allowed:
        raise InputError(
            f"{path} expands past its limit of {allowed / 2**20:,.0f} MiB ({MAX_ARCHIVE_RATIO} times its "
            f"size, {MAX_ARCHIVE_BYTES / 2**30:.0f} GiB at most); if you trust it, unpack it yourself"
        )
