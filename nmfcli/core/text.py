"""Reading files that may be compressed, decoding them, and writing text for terminals and spreadsheets."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import mmap
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from nmfcli.core import limits
from nmfcli.core.errors import InputError

DEFAULT_CODE_PAGE = "cp1252"
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
CHUNK_BYTES = 2**24  # a compressed file is checked against the limits each time that it has expanded by this much
MEMORY_PER_FILE_BYTE = 4  # an estimate of what it takes to read a file whole and parse it


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in COMPRESSIONS


def uncompressed_name(path: Path) -> str:
    """Return the file's name in lower case, without the suffix of its compression."""
    name = path.stem if is_compressed(path) else path.name
    return name.lower()


def format_suffix(path: Path) -> str:
    """Return the suffix that tells the file's format: .csv for both data.CSV and data.csv.gz."""
    return Path(uncompressed_name(path)).suffix


def read_bytes(path: Path, max_bytes: int | None = None) -> bytes:
    """Return the content, or its first `max_bytes` bytes, decompressed if the suffix says so."""
    try:
        if is_compressed(path):
            return _decompress(path, max_bytes)
        if not max_bytes:
            limits.require_memory(MEMORY_PER_FILE_BYTE * path.stat().st_size, f"reading {path}")
        with path.open("rb") as file:
            return file.read(max_bytes)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from error


def _decompress(path: Path, max_bytes: int | None) -> bytes:
    """Return a compressed file's content, or its start. Raise as soon as the whole would pass a limit."""
    open_compressed = COMPRESSIONS[path.suffix.lower()]
    with open_compressed(path) as file:
        if max_bytes:
            return bytes(file.read(max_bytes))
        content = io.BytesIO()
        for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
            content.write(chunk)
            limits.require_expansion(path, content.tell())
            limits.require_memory(MEMORY_PER_FILE_BYTE * content.tell(), f"reading {path}")
        return content.getvalue()


def open_binary(path: Path) -> BinaryIO:
    """Open the file for reading. A compressed one is expanded in memory."""
    if is_compressed(path):
        return io.BytesIO(read_bytes(path))
    return path.open("rb")


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the file's text, decoded as `read_decoded` describes."""
    text, _ = read_decoded(path, encoding)
    return text


def read_decoded(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return the file's text and the name of its encoding.

    The file is read as Unicode if it has a byte order mark or is valid UTF-8. Otherwise it is read in `encoding`, by
    default cp1252. No code page is guessed, since a table of numbers has too few words to tell them apart.
    """
    from bs4 import UnicodeDammit

    content = _read_or_map(path)
    if content in (b"", codecs.BOM_UTF8):
        return "", "utf-8"
    code_page = encoding or DEFAULT_CODE_PAGE
    tried_first = []
    if code_page.endswith(("-le", "-be")):  # UTF-16 and UTF-32 may pass for UTF-8
        tried_first.append(code_page)
    # Any bytes are valid Latin-1. As the last choice, it keeps the library from guessing.
    decoded = UnicodeDammit(content, tried_first, user_encodings=["utf-8", code_page, "latin-1"])
    text = decoded.unicode_markup or ""
    used_encoding = decoded.original_encoding or ""
    is_unmarked_utf_16 = "\0" in text[:2]
    if used_encoding == "latin-1" or is_unmarked_utf_16:
        raise InputError(
            f"{path} is not text in UTF-8 or {code_page}; save it as UTF-8, or name its --encoding, such as gbk or "
            "utf-16-le"
        )
    return text, used_encoding


def _read_or_map(path: Path) -> Any:
    """Return the file's bytes. A large file's are mapped, which spares a copy."""
    if is_compressed(path) or not path.is_file() or path.stat().st_size < limits.SMALL_BYTES:
        return read_bytes(path)
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def abbreviated_list(names: Sequence[object], max_count: int = 5) -> str:
    """Return the first names, joined by commas. An ellipsis stands for any others."""
    shown = [str(name) for name in names[:max_count]]
    if len(names) > max_count:
        shown.append("…")
    return ", ".join(shown)


def printable(text: str) -> str:
    """Return the text with control characters escaped, so that a name can't steer a terminal or start a new line."""

    def escape(match: re.Match[str]) -> str:
        return ascii(match[0])[1:-1]  # without the quotes

    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\ud800-\udfff]", escape, text)


def _spreadsheet_cell(value: object) -> object:
    """Return the value, with a leading apostrophe if a spreadsheet would run it as a formula. Numbers stay numbers."""
    if not isinstance(value, str):
        return value
    if re.match(r"\s*[=+\-@]|[\t\r]", value):
        is_number = re.fullmatch(r"[+-]?\d+(\.\d+)?", value) is not None
        if not is_number:
            return f"'{value}"
    return value


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Return the rows as CSV that is safe to open in a spreadsheet."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow(map(_spreadsheet_cell, row))
    return text.getvalue()


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 class" or "2,000 classes"."""
    if count == 1:
        return f"{count:,} {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
