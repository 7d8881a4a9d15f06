"""The options that say how to read data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param, pair

DEFAULT_SIZE = "32x32"
READING = (
    Param("size", None, kind=str),
    Param("shape", None, kind=str),
    Param("samples", None, choices=("rows", "columns", "files", "folders"), kind=str),
    Param("labels", None, kind=str),
    Param("groups", None, kind=str),
    Param("negatives", None, choices=("clip", "shift"), kind=str),
    Param("skip_damaged", False),
)


@dataclass(frozen=True)
class Reading:
    size: str | None = None
    shape: str | None = None
    samples: str | None = None
    labels: str | None = None
    groups: str | None = None
    negatives: str | None = None
    skip_damaged: bool = False

    def __post_init__(self) -> None:
        for name in ("size", "shape"):
            text = getattr(self, name)
            if name == "size" and text and text.lower() == "native":
                object.__setattr__(self, name, "native")
            elif text is not None:
                height, width = pair(text, name)
                if height * width > limits.IMAGE_PIXELS:
                    raise InputError(f"{name} {text} is past the limit of {limits.IMAGE_PIXELS:,} pixels")
                object.__setattr__(self, name, f"{height}x{width}")

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}

    def image_size(self, default: str = DEFAULT_SIZE) -> tuple[int, int] | None:
        """None for native."""
        size = self.size or default
        return None if size == "native" else pair(size, "size")


def parse_reading(typed: Mapping[str, object]) -> Reading:
    return Reading(**{param.name: param.parse(typed[param.name]) for param in READING if param.name in typed})
