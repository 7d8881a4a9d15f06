"""The files in a folder, a zip or a tar archive. Archives are read in place, never unpacked."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO, Any

from natsort import natsorted

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.files import walk_files
from nmfcli.core.text import is_compressed, open_binary

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, LZMAError, EOFError, NotImplementedError)


@dataclass(frozen=True)
class Member:
    name: PurePosixPath  # inside its container
    open: Callable[[], IO[bytes]]
    path: Path | None = None  # where it is a file of its own
    position: int = 0  # a compressed tar is quick to read only in this order
    size: int = 0  # in bytes, where it is in an archive

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    @property
    def hidden(self) -> bool:
        """What operating systems and editors leave behind."""
        return any(part.startswith(".") or part == "__MACOSX" for part in self.name.parts)


class _TarMemberFile(tarfile.ExFileObject):
    """Says that it has no descriptor as other files do. tarfile's own raises AttributeError, which stops Pillow."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


class _TarFile(tarfile.TarFile):
    fileobject = _TarMemberFile


def is_container(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith(ARCHIVES)


def _file(path: Path, name: str) -> Member:
    return Member(PurePosixPath(name), lambda: path.open("rb"), path)


def lone_file(path: Path) -> Member:
    return _file(path, path.name)


@contextmanager
def members(path: Path, zipped: bool = False) -> Iterator[list[Member]]:
    """A container's files in numeric order, or a lone file. `zipped` is for a zip with another suffix."""
    zipped = zipped or path.suffix.lower() == ".zip"

    def ordered(found: Any) -> list[Member]:
        return natsorted(sorted(found, key=lambda member: member.name), key=lambda member: member.name.parts)

    if path.is_dir():
        yield ordered(_file(file, file.relative_to(path).as_posix()) for file in walk_files(path))
    elif not (zipped or is_container(path)):
        yield [lone_file(path)]
    else:
        try:
            with zipfile.ZipFile(_expanded(path)) if zipped else _TarFile.open(path) as archive:
                yield ordered(_checked(path, _entries(archive)))
        except ARCHIVE_ERRORS as error:
            raise InputError(f"{path} is damaged or is not an archive: {str(error).splitlines()[0]}") from error


def _expanded(path: Path) -> Path | IO[bytes]:
    return open_binary(path) if is_compressed(path) else path


def _entries(archive: Any) -> Iterator[tuple[str, int, Callable[[], IO[bytes]]]]:
    if isinstance(archive, zipfile.ZipFile):
        if any(info.flag_bits & 1 for info in archive.infolist()):
            raise InputError(f"{archive.filename} is encrypted; unpack it first")
        yield from ((i.filename, i.file_size, partial(archive.open, i)) for i in archive.infolist() if not i.is_dir())
    else:
        yield from ((i.name, i.size, partial(archive.extractfile, i)) for i in archive if i.isfile() or i.islnk())


def _checked(path: Path, entries: Iterator[tuple[str, int, Callable[[], IO[bytes]]]]) -> Iterator[Member]:
    total = 0
    for position, (text, size, opener) in enumerate(entries):
        name, total = PurePosixPath(text.replace("\\", "/")), total + size
        if name.is_absolute() or ".." in name.parts:
            raise InputError(f"{path} has a member that points outside the archive: {text!r}")
        limits.require_expansion(path, total)
        if position >= limits.MAX_ARCHIVE_MEMBERS:
            raise InputError(f"{path} has more than the limit of {limits.MAX_ARCHIVE_MEMBERS:,} members")
        yield Member(name, opener, position=position, size=size)


def below_common_folder(names: list[PurePosixPath]) -> list[tuple[str, ...]]:
    """Each name's parts after the top folders that all share."""
    levels = zip(*(name.parent.parts for name in names), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return [name.parts[shared:] for name in names]
