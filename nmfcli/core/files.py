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
from typing import Any, BinaryIO, Literal

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array
from nmfcli.core.blocks import contiguous
from nmfcli.core.errors import InputError, NmfError
from nmfcli.core.hashing import digest

# nmf's pictures name one of these as the software that made them. That keeps them from being read as samples.
FIGURE_SOFTWARE = "nmfcli figure"
MASK_SOFTWARE = "nmfcli mask"
RECONSTRUCTION_SOFTWARE = "nmfcli reconstruction"

# What reading a damaged or foreign `.npz` file may raise.
DAMAGED_FILE_ERRORS = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)

# In a zip file, a member has a header, a name, extra fields and then its content.
ZIP_HEADER_BYTES = 30
ZIP_LENGTHS = struct.Struct("<HH")  # ends the header: the lengths of the name and of the extra fields
ZIP_FIELD_HEADER = struct.Struct("<HH")  # begins an extra field: its identifier and its length
ZIP64_FIELD_BYTES = 20  # the extra field that holds a member's sizes
PADDING_FIELD_ID = 0xD935
ARRAY_ALIGNMENT = 64  # bytes. An array that starts at a multiple of this can be mapped into memory

MAX_NAME_LENGTH = 60  # of the readable part of a `safe_name`


class WriteError(NmfError):
    """A file could not be written; what stood at its path is untouched."""


class NewerFormat(InputError):
    """A stored file that a later release wrote."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` at the end. Readers see the whole file or none."""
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
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` once it is whole."""
    with atomic_path(path) as draft, draft.open("xb") as file:
        yield file


def require_folder(path: Path) -> None:
    """Raise if this folder can't be made or written to."""
    absolute = path.absolute()
    nearest = next(folder for folder in (absolute, *absolute.parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder to write into")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write into {path}: {nearest} is not a folder that you can write to")


def write_text(path: Path, text: str) -> None:
    """Write the text atomically, in UTF-8."""
    with atomic_file(path) as file:
        file.write(text.encode())


def write_arrays(path: Path, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write the `.npz` of `pack_arrays` atomically."""
    with atomic_file(path) as file:
        pack_arrays(file, kind, version, meta, arrays)


def pack_arrays(file: BinaryIO, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write an `.npz` whose `meta` entry is JSON text that names its kind and format version."""
    header = json.dumps({"kind": kind, "format": version, **meta})
    entries: dict[str, Any] = {"meta": np.array(header), **arrays}
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in entries.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            member.extra = _padding_field(file.tell(), member.filename)
            with archive.open(member, "w", force_zip64=True) as member_file:
                np.lib.format.write_array(member_file, np.asarray(array), allow_pickle=False)


def _padding_field(offset: int, name: str) -> bytes:
    """Return the extra field that aligns the content of a zip member whose header starts at `offset`."""
    unpadded_start = offset + ZIP_HEADER_BYTES + len(name.encode()) + ZIP64_FIELD_BYTES + ZIP_FIELD_HEADER.size
    padding = -unpadded_start % ARRAY_ALIGNMENT
    return ZIP_FIELD_HEADER.pack(PADDING_FIELD_ID, padding) + bytes(padding)


def read_npy_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Return an `.npy` file's shape, whether it is in Fortran order, and its dtype. Stop at the first value."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _read_member(archive: Any, name: str, file: BinaryIO) -> Array:
    """Return one array of the `.npz` archive that is open on `file`. A large uncompressed one is mapped, not read."""
    member = archive.zip.getinfo(f"{name}.npy")
    if member.compress_type != zipfile.ZIP_STORED or not limits.is_large(member.file_size):
        return np.asarray(archive[name])
    file.seek(member.header_offset + ZIP_HEADER_BYTES - ZIP_LENGTHS.size)
    name_length, extra_length = ZIP_LENGTHS.unpack(file.read(ZIP_LENGTHS.size))
    file.seek(name_length + extra_length, os.SEEK_CUR)
    shape, is_fortran_order, dtype = read_npy_header(file)
    if dtype.hasobject:
        raise ValueError("pickled")
    order: Literal["C", "F"] = "F" if is_fortran_order else "C"
    mapped = np.memmap(file, dtype, mode="r", offset=file.tell(), shape=shape, order=order)
    return contiguous(np.asarray(mapped))


def read_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the metadata and the arrays that `write_arrays` wrote, in format `version` or an older one."""
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: _read_member(archive, name, file) for name in archive.files}
        meta = json.loads(str(arrays.pop("meta")))
        file_kind = meta["kind"]
        file_version = int(meta["format"])
    except DAMAGED_FILE_ERRORS as error:
        raise InputError(f"{path} is not an nmfcli {kind}, or it is damaged") from error
    if file_kind != kind:
        raise InputError(f"{path} holds a {file_kind}, not a {kind}")
    require_format(path, file_version, version)
    return meta, arrays


def stored_kind(path: Path) -> str | None:
    """Return the kind of a file that `write_arrays` wrote, or None for any other file."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            meta = json.loads(str(archive["meta"]))
        return str(meta["kind"])
    except DAMAGED_FILE_ERRORS:
        return None


def require_format(path: Path, version: int, newest: int) -> None:
    """Raise if a file's format version is past the newest that this release can read."""
    if version > newest:
        raise NewerFormat(f"{path} has format {version}, from a newer nmfcli; upgrade to open it")


def safe_name(name: str) -> str:
    """Return a file name for any text. Different texts get different names, also where case is ignored."""
    readable = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:MAX_NAME_LENGTH]
    if name and readable == name:
        return name
    stem = readable or "name"
    return f"{stem}-{digest(name)[:8]}"


def walk_files(folder: Path) -> Iterator[Path]:
    """Yield every file below `folder`. Links are followed, except those that lead back up and would make a loop."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        ancestors = {os.path.realpath(path) for path in (Path(parent), *Path(parent).parents)}
        folders[:] = [name for name in folders if os.path.realpath(Path(parent, name)) not in ancestors]
        for name in files:
            yield Path(parent, name)


def timestamped_path(folder: Path, stem: str, suffix: str) -> Path:
    """Return a new path in `folder`. Its name has the time, and a random part for jobs that start in one second."""
    timestamp = time.strftime("%Y%m%d-%H%M%S")
    return folder / f"{safe_name(stem.lower())}-{timestamp}-{secrets.token_hex(3)}{suffix}"
