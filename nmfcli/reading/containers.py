"""The files in a folder, a zip or a tar archive. Archives are read in place, never unpacked."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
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
        """Tell whether this is a file that an operating system or an editor left behind."""
        return any(part.startswith(".") or part == "__MACOSX" for part in self.name.parts)


class _TarMemberFile(tarfile.ExFileObject):
    """A tar member that says that it has no file descriptor in the way that other file objects do.

    The class in tarfile raises AttributeError instead, which stops Pillow.
    """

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
    """Yield a container's files in numeric order, or a lone file. `zipped` is for a zip with another suffix."""
    zipped = zipped or path.suffix.lower() == ".zip"
    if path.is_dir():
        yield _in_numeric_order(_file(file, file.relative_to(path).as_posix()) for file in walk_files(path))
    elif not (zipped or is_container(path)):
        yield [lone_file(path)]
    else:
        try:
            with _open_archive(path, zipped) as archive:
                yield _in_numeric_order(_checked(path, _entries(archive)))
        except ARCHIVE_ERRORS as error:
            raise InputError(f"{path} is damaged or is not an archive: {str(error).splitlines()[0]}") from error


def _in_numeric_order(files: Iterable[Member]) -> list[Member]:
    """Sort the files so that 2.png comes before 10.png. The plain order breaks ties, such as 2.png and 02.png."""
    by_name = sorted(files, key=lambda member: member.name)
    return natsorted(by_name, key=lambda member: member.name.parts)


def _open_archive(path: Path, zipped: bool) -> zipfile.ZipFile | tarfile.TarFile:
    if not zipped:
        return _TarFile.open(path)
    source = open_binary(path) if is_compressed(path) else path
    return zipfile.ZipFile(source)


def _entries(archive: Any) -> Iterator[tuple[str, int, Callable[[], IO[bytes]]]]:
    """Yield the name, the size and an opening function for each file in a zip or a tar archive."""
    if isinstance(archive, zipfile.ZipFile):
        if any(info.flag_bits & 1 for info in archive.infolist()):
            raise InputError(f"{archive.filename} is encrypted; unpack it first")
        for info in archive.infolist():
            if not info.is_dir():
                yield info.filename, info.file_size, partial(archive.open, info)
    else:
        for info in archive:
            if info.isfile() or info.islnk():
                yield info.name, info.size, partial(archive.extractfile, info)


def _checked(path: Path, entries: Iterator[tuple[str, int, Callable[[], IO[bytes]]]]) -> Iterator[Member]:
    """Yield the entries as members. Raise if one points outside the archive, or if they pass a limit."""
    total_size = 0
    for position, (text, size, opener) in enumerate(entries):
        name = PurePosixPath(text.replace("\\", "/"))
        total_size += size
        if name.is_absolute() or ".." in name.parts:
            raise InputError(f"{path} has a member that points outside the archive: {text!r}")
        limits.require_expansion(path, total_size)
        if position >= limits.MAX_ARCHIVE_MEMBERS:
            raise InputError(f"{path} has more than the limit of {limits.MAX_ARCHIVE_MEMBERS:,} members")
        yield Member(name, opener, position=position, size=size)


def below_common_folder(names: list[PurePosixPath]) -> list[tuple[str, ...]]:
    """Return each name's parts after the top folders that all names share."""
    levels = zip(*(name.parent.parts for name in names), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return [name.parts[shared:] for name in names]
