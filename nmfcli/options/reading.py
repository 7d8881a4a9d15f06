"""The options that say how to read data."""

import codecs
import re
from dataclasses import dataclass
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.params import pair
from nmfcli.options.record import Record, Trait, option

DEFAULT_SIZE = "32x32"
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}

# Traits that several options share.
CHOOSES_COLUMN = Trait.ADJUSTS | Trait.WHOLE  # a prepared set keeps its file's columns, so the choice works there too
CHOOSES_COLUMNS = CHOOSES_COLUMN | Trait.LIST
TREATS_LABELS = Trait.ADJUSTS | Trait.TRAINING_ONLY
COMPANION_FILE = Trait.WHOLE | Trait.PATH  # a file that goes with the data
TRUTH_FILE = COMPANION_FILE | Trait.TRAINING_ONLY | Trait.SCORING_ONLY


@dataclass(frozen=True)
class ReadOptions(Record):
    """How to turn a file or a folder into a data set. Where an option is None, the file's content decides.

    These options are not hashed themselves. A task's hash covers the data that results from them.
    """

    size: str | None = option(
        None, "HxW|native", "Resize images to this size.", Trait.REMEMBERED | Trait.TRAINING_ONLY, usual="32x32"
    )
    shape: str | None = option(
        None, "HxW|none", "The shape of the images in a matrix; none if it has none.", Trait.REMEMBERED
    )
    scene: str | None = option(
        None,
        "HxW",
        "The shape of the picture whose pixels are a matrix's samples, for maps.",
        Trait.TRAINING_ONLY | Trait.UNHASHED,
    )
    samples: str | None = option(
        None,
        "",
        "Where a matrix has its samples; pixels for a cube; files or folders for images.",
        choices=("rows", "columns", "pixels", "files", "folders"),
    )
    labels: str | None = option(
        None,
        "FILE|COLUMN",
        "The labels, or none. Also one-hot columns, or a pattern for names.",
        CHOOSES_COLUMN | Trait.PATH,
    )
    groups: str | None = option(
        None,
        "FILE|COLUMN",
        "Each sample's subject or scene; also a pattern: 'person(\\d+)'.",
        CHOOSES_COLUMN | Trait.PATH,
    )
    sequences: str | None = option(
        None, "COLUMN|none", "Rows are steps in time, and this names their sequence.", Trait.WHOLE, usual="sequence"
    )
    parts: str | None = option(None, "COLUMN|none", "Each step's simple action.", Trait.WHOLE, usual="part")
    negatives: str | None = option(
        None,
        "",
        "Set negative values to 0, or add a constant that each fit takes from its training samples.",
        Trait.ADJUSTS,
        choices=("clip", "shift"),
    )
    skip_damaged: bool = option(False, "", "Leave out images and videos that can't be decoded.")
    header: str | None = option(
        None, "yes|no", "Whether a table's first row holds names.", choices=("yes", "no", "true", "false")
    )
    names: str | None = option(None, "COLUMN|none", "The column of sample names.", CHOOSES_COLUMN)
    drop: str | None = option(
        None, "COLUMNS", "Leave out names, numbers or ranges such as 2-6; or files.", CHOOSES_COLUMNS
    )
    keep: str | None = option(None, "COLUMNS", "Take these as features, whatever they look like.", CHOOSES_COLUMNS)
    variable: str | None = option(
        None,
        "NAME",
        "An array, such as X:2 in a .mat file; several as views; a sheet; or 10x's types of feature.",
        Trait.REMEMBERED | Trait.WHOLE,
    )
    feature_names: str | None = option(
        None, "FILE", "A name on each line: genes, words, bands.", CHOOSES_COLUMN | Trait.PATH | Trait.UNHASHED
    )
    missing: str | None = option(
        None,
        "",
        "Leave empty cells and NaN out of fits, or read them as 0.",
        Trait.REMEMBERED,
        choices=("ignore", "zero"),
        usual="refuse",
    )
    zeros: str | None = option(
        None,
        "",
        "Whether zeros, and the entries that a sparse file omits, are unknown.",
        choices=("missing", "keep"),
        usual="keep",
    )
    uncertainty: str | None = option(
        None,
        "FILE",
        "Each value's standard deviation, laid out as the data is. The fit weighs by 1/σ².",
        COMPANION_FILE,
    )
    true_basis: str | None = option(None, "FILE", "The true components, for --task recover.", TRUTH_FILE)
    true_codes: str | None = option(None, "FILE", "Their true coefficients in each sample.", TRUTH_FILE)
    unlabelled: str | None = option(
        None,
        "A,B|none",
        "The labels that mean no label.",
        CHOOSES_COLUMNS | TREATS_LABELS,
        usual="NA, NaN, null, ? and the like",
    )
    case: str | None = option(None, "", "Whether cat and Cat are one class.", TREATS_LABELS, choices=("ignore", "keep"))
    match: str | None = option(None, "", "How a label file finds its samples.", TREATS_LABELS, choices=("ids", "order"))
    duplicates: str | None = option(
        None, "", "Where copies go in a split.", TREATS_LABELS, choices=("together", "apart"), usual="together"
    )
    rows: str | None = option(
        None,
        "FIRST-LAST",
        "The file's rows that hold the table, header included; 1,3- skips row 2.",
        pattern=r"([1-9]\d{0,9},)?[1-9]\d{0,9}-([1-9]\d{0,9})?",
        example="3-120, 3- or 1,3-",
    )
    delimiter: str | None = option(None, "", "Between a table's cells.", choices=tuple(DELIMITERS))
    decimal: str | None = option(None, "", "A table's decimal mark.", choices=("point", "comma"))
    encoding: str | None = option(
        None, "NAME", "Of text that is not Unicode, such as gbk.", Trait.REMEMBERED, usual="cp1252"
    )
    pages: str | None = option(
        None, "", "The pages of a TIFF to read.", Trait.REMEMBERED, choices=("all", "first"), usual="all"
    )
    white: float | None = option(
        None, "VALUE", "White, in images of more than 8 bits.", open_low=True, high=1e30, usual="from the set's peak"
    )

    def __post_init__(self) -> None:
        """Check the values that no range or pattern describes, and give each its standard spelling."""
        standard_values = {
            "size": _parse_shape(self.size, "size", keyword="native"),
            "shape": _parse_shape(self.shape, "shape", keyword="none"),
            "scene": _parse_shape(self.scene, "scene"),
            "header": _as_yes_or_no(self.header),
            "encoding": _parse_encoding(self.encoding),
        }
        for name, value in standard_values.items():
            object.__setattr__(self, name, value)  # the dataclass is frozen

    @property
    def given(self) -> dict[str, Any]:
        """The options that are set, by name."""
        return {name: value for name, value in self.values().items() if value}

    def only(self, *names: str) -> "ReadOptions":
        """Return a copy that keeps these options, and has all others at their defaults."""
        return ReadOptions(**{name: getattr(self, name) for name in names})

    def image_size(self, default: str = DEFAULT_SIZE) -> tuple[int, int] | None:
        """Return the height and the width to resize images to, or None if images keep their size."""
        size = self.size or default
        return None if size == "native" else pair(size, "size")

    def row_range(self) -> tuple[int, int | None]:
        """Return the first and the last row of the file that may hold the table, counted from 1.

        The last is None if the table goes on to the end of the file.
        """
        starts, _, last_text = (self.rows or "1-").partition("-")
        first = int(items(starts)[0])
        last = int(last_text) if last_text else None
        return first, last

    def skipped_rows(self) -> range:
        """Return the rows between the header and the rest, such as row 2 under --rows 1,3-."""
        starts, _, _ = (self.rows or "1-").partition("-")
        start_rows = [int(row) for row in items(starts)]
        return range(start_rows[0] + 1, start_rows[-1])


def _parse_shape(text: str | None, name: str, keyword: str | None = None) -> str | None:
    """Return the standard spelling of HxW, or of the `keyword` that the option `name` takes instead."""
    if text is None:
        return None
    if text.lower() == keyword:
        return keyword
    height, width = pair(text, name)
    if height * width > limits.IMAGE_PIXELS:
        raise InputError(f"{name} {text} is past the limit of {limits.IMAGE_PIXELS:,} pixels")
    return f"{height}x{width}"


def _as_yes_or_no(text: str | None) -> str | None:
    if text == "true":
        return "yes"
    if text == "false":
        return "no"
    return text


def _parse_encoding(text: str | None) -> str | None:
    """Return Python's standard name for a text encoding. Raise if Python does not know it."""
    if not text:
        return text
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise InputError(f"unknown encoding {text!r}; give one such as cp1251, gbk or shift_jis") from None


def items(text: str | None) -> list[str]:
    """Return the items of a comma-separated list, without the spaces around them and without empty ones."""
    if not text:
        return []
    return [item for item in re.split(r"\s*,\s*", text.strip()) if item]


READING = tuple(ReadOptions.options().values())
READING_TO_FIT = tuple(option for option in READING if Trait.SCORING_ONLY not in option.traits)
