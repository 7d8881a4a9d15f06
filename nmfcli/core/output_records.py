"""Which files nmf wrote, and whether they are unchanged since. A record or a seal tells.

The record lies in the data folder. It has an empty file for each command, path and content that was written, so
commands that run at once need no lock. Losing it only makes nmf take its own files for the user's.

A page or a script also ends in a seal, a comment with its checksum. So it is still known after a move to another
folder or machine, as a folder of results often is.
"""

import hashlib
import os
import zlib
from pathlib import Path

from nmfcli.core.environment import data_dir
from nmfcli.core.hashing import digest, digest_path
from nmfcli.core.progress import log

# The form of a comment, by the suffix of the file.
COMMENT_FORMATS = {".html": "<!-- {} -->", ".md": "<!-- {} -->", ".tex": "% {}", ".sh": "# {}", ".yaml": "# {}"}


def _entry(command: str, path: Path, content: Path) -> Path:
    """Return the record's empty file for this command, this path, and the bytes in the file `content`."""
    with content.open("rb") as file:
        content_hash = hashlib.file_digest(file, "sha256").hexdigest()
    name = digest(command, digest_path(path), content_hash)
    return data_dir() / "written" / name[:2] / name


def record(command: str, path: Path, content: Path) -> bool:
    """Record that `command` is about to move the file `content` to `path`. Return whether that could be recorded."""
    entry = _entry(command, path, content)
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        if not entry.exists():
            entry.touch()
    except OSError as error:
        log.warning(
            "cannot keep a record of written files in %s (%s), so replacing them later will need --force",
            data_dir(),
            error.strerror,
        )
        return False
    return True


def with_seal(content: bytes, suffix: str) -> bytes:
    """Return the text with a last line that shows later whether it was edited."""
    seal = COMMENT_FORMATS[suffix].format(f"Written by nmfcli, checksum {zlib.crc32(content):08x}")
    return content + f"\n{seal}\n".encode()


def _has_unbroken_seal(path: Path) -> bool:
    if path.suffix not in COMMENT_FORMATS:
        return False
    content = path.read_bytes()
    above_seal = content.rsplit(b"\n", 2)[0]
    return content == with_seal(above_seal, path.suffix)


def is_unchanged_output(command: str, path: Path) -> bool:
    """Return whether `command` wrote the file at `path`, and nothing has changed it since."""
    try:
        return _has_unbroken_seal(path) or os.path.exists(_entry(command, path, content=path))
    except OSError:
        return False
