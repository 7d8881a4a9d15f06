"""The options that say how to read data, as users type them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    size: str | None = None  # HxW or native
    shape: str | None = None  # HxW of the images in a matrix file
    samples: str | None = None  # rows or columns
    labels: str | None = None  # a file or a column
    groups: str | None = None  # a file, a column or a name pattern
    negatives: str | None = None  # clip or shift
    skip_damaged: bool = False
