"""Text in and out."""

import bz2
import csv
import gzip
import io
import lzma
import math
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError

UTF_8 = "utf_8"
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def inner_name(path: Path) -> str:
    """The file's name in lower case, without the suffix of its compression."""
    return (path.stem if path.suffix.lower() in COMPRESSIONS else path.name).lower()


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """The content, or its first `most` bytes, decompressed if the suffix says so."""
    try:
        if path.suffix.lower() not in COMPRESSIONS:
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


def decode(data: bytes, path: Path, code_page: str | None = None) -> tuple[str, str]:
    """The text and its encoding: Unicode where the bytes allow, or else the code page, by default Western Windows'.

    The few words in a table of numbers are too little to tell code pages apart, so only one is tried.
    """
    from charset_normalizer import from_bytes

    order = [UTF_8, "utf_16", "utf_32", code_page or "cp1252", "utf_16_le"]
    found = from_bytes(data, cp_isolation=order, threshold=math.inf, preemptive_behaviour=False)
    best = min(
        found,
        key=lambda match: ("\0" in str(match)[:4], UTF_8 not in match.could_be_from_charset, "_le" in match.encoding),
        default=None,
    )
    if best is None or ("_le" in best.encoding and b"\0" not in data[:4]):
        raise InputError(f"{path} is not text in Unicode or {order[3]}; save it as UTF-8, or name its --encoding")
    return str(best), UTF_8 if UTF_8 in best.could_be_from_charset else best.encoding


def read_text(path: Path, code_page: str | None = None) -> str:
    return decode(read_bytes(path), path, code_page)[0]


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
