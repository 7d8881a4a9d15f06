"""Text in and out."""

import csv
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path

from nmfcli.core.errors import InputError


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that Windows writes."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}, is not UTF-8 text; save it as UTF-8 (in Excel: CSV UTF-8)") from error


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
