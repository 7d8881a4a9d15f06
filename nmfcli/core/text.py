"""Text in and out."""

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
from pathlib import Path
from typing import Any, BinaryIO

from nmfcli.core import limits
from nmfcli.core.errors import InputError

DEFAULT_CODE_PAGE = "cp1252"
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in COMPRESSIONS


def inner_name(path: Path) -> str:
    """Return the file's name in lower case, without the suffix of its compression."""
    return (path.stem if is_compressed(path) else path.name).lower()


def inner_suffix(path: Path) -> str:
    return Path(inner_name(path)).suffix


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """Return the content, or its first `most` bytes, decompressed if the suffix says so."""
    try:
        if not is_compressed(path):
            limits.require_memory(0 if most else 4 * path.stat().st_size, f"reading {path}")
            with path.open("rb") as file:
                return file.read(most)
        with COMPRESSIONS[path.suffix.lower()](path) as file:
            data = io.BytesIO(file.read(most or 0))
            while not most and data.write(file.read(2**24)):
                limits.require_expansion(path, data.tell())
                limits.require_memory(4 * data.tell(), f"reading {path}")
            return data.getvalue()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def opened(path: Path) -> BinaryIO:
    """Open the file for reading. A compressed one is expanded in memory."""
    if is_compressed(path):
        return io.BytesIO(read_bytes(path))
    return path.open("rb")


def read_text(path: Path, encoding: str | None = None) -> str:
    return read_decoded(path, encoding)[0]


def read_decoded(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return the file's text and the name of its encoding.

    That is Unicode if a byte order mark or the bytes say so, and otherwise `encoding`, by default Western Windows'.
    The few words in a table of numbers are too little to tell code pages apart.
    """
    from bs4 import UnicodeDammit

    content = _mapped(path)
    if content in (b"", codecs.BOM_UTF8):
        return "", "utf-8"
    code_page = encoding or DEFAULT_CODE_PAGE
    stated = [code_page] if code_page.endswith(("-le", "-be")) else []  # such bytes may pass for UTF-8
    # Any bytes are Latin-1, which so ends the library's list before it would start to guess.
    decoded = UnicodeDammit(content, stated, user_encodings=["utf-8", code_page, "latin-1"])
    text, used = decoded.unicode_markup or "", decoded.original_encoding or ""
    is_unmarked_utf_16 = "\0" in text[:2]
    if used == "latin-1" or is_unmarked_utf_16:
        raise InputError(
            f"{path} is not text in UTF-8 or {code_page}; save it as UTF-8, or name its --encoding, such as gbk or "
            "utf-16-le"
        )
    return text, used


def _mapped(path: Path) -> Any:
    """Return the file's bytes. A large file's are mapped, which spares a copy."""
    if is_compressed(path) or not path.is_file() or path.stat().st_size < limits.SMALL_BYTES:
        return read_bytes(path)
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def some(names: Sequence[object], most: int = 5) -> str:
    return ", ".join([*map(str, names[:most]), *(["…"] if len(names) > most else [])])


def printable(text: str) -> str:
    """With control characters spelt out, so that a name can't steer a terminal or start a new line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def spreadsheet_text(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe; numbers stay numbers."""
    if (
        isinstance(value, str)
        and re.match(r"\s*[=+\-@]|[\t\r]", value)
        and not re.fullmatch(r"[+-]?\d+(\.\d+)?", value)
    ):
        return f"'{value}"
    return value


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
    return text.getvalue()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
