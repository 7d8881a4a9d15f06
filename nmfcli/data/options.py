"""The options that say how to read data."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param, pair

DEFAULT_SIZE = "32x32"
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
READING = (
    Param("size", None, kind=str),
    Param("shape", None, kind=str),
    Param("samples", None, choices=("rows", "columns", "pixels", "files", "folders"), kind=str),
    Param("labels", None, kind=str),
    Param("groups", None, kind=str),
    Param("negatives", None, choices=("clip", "shift"), kind=str),
    Param("skip_damaged", False),
    Param("header", None, choices=("yes", "no", "true", "false"), kind=str),
    Param("names", None, kind=str),
    Param("drop", None, kind=str),
    Param("keep", None, kind=str),
    Param("variable", None, kind=str),
    Param("feature_names", None, kind=str),
    Param("missing", None, choices=("zero",), kind=str),
    Param("unlabelled", None, kind=str),
    Param("case", None, choices=("ignore", "keep"), kind=str),
    Param("match", None, choices=("ids", "order"), kind=str),
    Param("duplicates", None, choices=("together", "apart"), kind=str),
    Param("rows", None, pattern=r"[1-9]\d{0,9}-([1-9]\d{0,9})?", example="3-120 or 3-", kind=str),
    Param("delimiter", None, choices=tuple(DELIMITERS), kind=str),
    Param("decimal", None, choices=("point", "comma"), kind=str),
    Param("encoding", None, kind=str),
    Param("pages", None, choices=("all", "first"), kind=str),
    Param("white", None, open_low=True, high=1e30, kind=float),
)
# Each of these is one list, whose items commas divide.
LISTS = ("drop", "keep", "unlabelled")


@dataclass(frozen=True)
class ReadOptions:
    """What the user typed. None leaves a matter to the file."""

    size: str | None = None
    shape: str | None = None
    samples: str | None = None
    labels: str | None = None
    groups: str | None = None
    negatives: str | None = None
    skip_damaged: bool = False
    header: str | None = None
    names: str | None = None
    drop: str | None = None
    keep: str | None = None
    variable: str | None = None
    feature_names: str | None = None
    missing: str | None = None
    unlabelled: str | None = None
    case: str | None = None
    match: str | None = None
    duplicates: str | None = None
    rows: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    pages: str | None = None
    white: float | None = None

    def __post_init__(self) -> None:
        for name, word in (("size", "native"), ("shape", "none")):
            text = getattr(self, name)
            if text and text.lower() == word:
                object.__setattr__(self, name, word)
            elif text is not None:
                height, width = pair(text, name)
                if height * width > limits.IMAGE_PIXELS:
                    raise InputError(f"{name} {text} is past the limit of {limits.IMAGE_PIXELS:,} pixels")
                object.__setattr__(self, name, f"{height}x{width}")
        object.__setattr__(self, "header", {"true": "yes", "false": "no"}.get(self.header or "", self.header))
        try:
            object.__setattr__(self, "encoding", self.encoding and codecs.lookup(self.encoding).name)
        except LookupError:
            raise InputError(f"unknown encoding {self.encoding!r}; give one such as cp1251, gbk or shift_jis") from None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}

    def only(self, *names: str) -> "ReadOptions":
        return ReadOptions(**{name: getattr(self, name) for name in names})

    def image_size(self, default: str = DEFAULT_SIZE) -> tuple[int, int] | None:
        """None for native."""
        size = self.size or default
        return None if size == "native" else pair(size, "size")

    def row_range(self) -> tuple[int | None, int | None]:
        """The table's first and last row in the file, counted from 1."""
        first, _, last = (self.rows or "").partition("-")
        return int(first) if first else None, int(last) if last else None


def items(text: str | None) -> list[str]:
    return [item for item in re.split(r"\s*,\s*", (text or "").strip()) if item]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def read_options(typed: Mapping[str, object]) -> ReadOptions:
    return ReadOptions(**{param.name: param.parse(typed[param.name]) for param in READING if param.name in typed})
