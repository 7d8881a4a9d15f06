"""Atomic, versioned files that hold no pickle."""

import json
import os
import re
import secrets
import struct
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array
from nmfcli.core.blocks import contiguous
from nmfcli.core.errors import InputError, NmfError
from nmfcli.core.hashing import digest

# The software that nmf's pictures name as their maker. It keeps them from being read as samples.
FIGURE, MASK, PICTURE_PAIR = "nmfcli figure", "nmfcli mask", "nmfcli reconstruction"
DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)
LOCAL_HEADER = 30  # bytes before a zip member's name; the last four give the lengths of that and of its extra fields


class WriteError(NmfError):
    """A file could not be written; what stood at its path is untouched."""


class NewerFormat(InputError):
    """A stored file that a later release wrote."""


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yield a name beside `path` to write to, and rename it at the end, so readers see the whole file or none."""
    if os.path.islink(path):
        path = Path(os.path.realpath(path))  # a link stays a link
    draft = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` once it is whole."""
    with drafted(path) as draft, draft.open("xb") as file:
        yield file


def require_folder(path: Path) -> None:
    """Refuse a folder that can't be made or written to."""
    nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder to write into")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write into {path}: {nearest} is not a folder that you can write to")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def write_arrays(path: Path, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    with atomic(path) as file:
        pack_arrays(file, kind, version, meta, arrays)


def pack_arrays(file: BinaryIO, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write an `.npz` whose `meta` entry is JSON text that names its kind and format version."""
    header = json.dumps({"kind": kind, "format": version, **meta})
    entries: dict[str, Any] = {"meta": np.array(header), **arrays}
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in entries.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            # A field of padding aligns the array, so that it can be mapped. 20 bytes are zip64's own field.
            padding = -(file.tell() + LOCAL_HEADER + len(member.filename.encode()) + 20 + 4) % 64
            member.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as inside:
                np.lib.format.write_array(inside, np.asarray(array), allow_pickle=False)


def npy_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is in Fortran's order, and the type. The file is left at the first value."""
    old = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)


def _member(stored: Any, name: str, file: BinaryIO) -> Array:
    """A large one is mapped, not read."""
    member = stored.zip.getinfo(f"{name}.npy")
    if member.compress_type != zipfile.ZIP_STORED or not limits.is_large(member.file_size):
        return np.asarray(stored[name])
    file.seek(member.header_offset + LOCAL_HEADER - 4)
    file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR)
    shape, by_columns, kind = npy_header(file)
    if kind.hasobject:
        raise ValueError("pickled")
    return contiguous(np.asarray(np.memmap(file, kind, "r", file.tell(), shape, "F" if by_columns else "C")))


def read_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Array]]:
    """What `write_arrays` wrote, in format `version` or an older one."""
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            arrays = {name: _member(stored, name, file) for name in stored.files}
        meta = json.loads(str(arrays.pop("meta")))
        found = meta["kind"], int(meta["format"])
    except DAMAGE as error:
        raise InputError(f"{path} is not an nmfcli {kind}, or it is damaged") from error
    if found[0] != kind:
        raise InputError(f"{path} holds a {found[0]}, not a {kind}")
    require_format(path, found[1], version)
    return meta, arrays


def stored_kind(path: Path) -> str | None:
    """Return the kind of a file that `write_arrays` wrote, or None for any other file."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            return str(json.loads(str(stored["meta"]))["kind"])
    except DAMAGE:
        return None


def require_format(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise NewerFormat(f"{path} has format {found}, from a newer nmfcli; upgrade to open it")


def safe_name(name: str) -> str:
    """One path component for any text. Different names stay different, also where case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:60]
    return name if plain == name and name else f"{plain or 'name'}-{digest(name)[:8]}"


def walk(folder: Path) -> Iterator[Path]:
    """Every file below `folder`, through links, but never round a loop of them."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        above = {os.path.realpath(path) for path in (Path(parent), *Path(parent).parents)}
        folders[:] = [name for name in folders if os.path.realpath(Path(parent, name)) not in above]
        yield from (Path(parent, name) for name in files)


def unused_name(folder: Path, stem: str, suffix: str) -> Path:
    """With the time, and a random part for jobs that start in the same second."""
    return folder / f"{safe_name(stem.lower())}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}{suffix}"
