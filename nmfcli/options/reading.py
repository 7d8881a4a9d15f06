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
# These choose among a file's columns, and so can do that in a prepared set too.
COLUMN = Trait.ADJUSTS | Trait.WHOLE
LABELLING = Trait.ADJUSTS | Trait.TRAINING
COLUMNS = COLUMN | Trait.LIST
KEPT = Trait.REMEMBERED
COMPANION = Trait.WHOLE | Trait.PATH  # a file beside the data
TRUTH = COMPANION | Trait.TRAINING | Trait.SCORES


@dataclass(frozen=True)
class ReadOptions(Record):
    """None leaves a matter to the file. These reach a task's hash through the content of the data that they give."""

    size: str | None = option(None, "HxW|native", "Resize images to this size.", KEPT | Trait.TRAINING, usual="32x32")
    shape: str | None = option(None, "HxW|none", "The shape of the images in a matrix; none if it has none.", KEPT)
    scene: str | None = option(
        None,
        "HxW",
        "The shape of the picture whose pixels are a matrix's samples, for maps.",
        Trait.TRAINING | Trait.UNHASHED,
    )
    samples: str | None = option(
        None,
        "",
        "Where a matrix has its samples; pixels for a cube; files or folders for images.",
        choices=("rows", "columns", "pixels", "files", "folders"),
    )
    labels: str | None = option(
        None, "FILE|COLUMN", "The labels, or none. Also one-hot columns, or a pattern for names.", COLUMN | Trait.PATH
    )
    groups: str | None = option(
        None, "FILE|COLUMN", "Each sample's subject or scene; also a pattern: 'person(\\d+)'.", COLUMN | Trait.PATH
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
    names: str | None = option(None, "COLUMN|none", "The column of sample names.", COLUMN)
    drop: str | None = option(None, "COLUMNS", "Leave out names, numbers or ranges such as 2-6; or files.", COLUMNS)
    keep: str | None = option(None, "COLUMNS", "Take these as features, whatever they look like.", COLUMNS)
    variable: str | None = option(
        None,
        "NAME",
        "An array, such as X:2 in a .mat file; several as views; a sheet; or 10x's types of feature.",
        KEPT | Trait.WHOLE,
    )
    feature_names: str | None = option(
        None, "FILE", "A name on each line: genes, words, bands.", COLUMN | Trait.PATH | Trait.UNHASHED
    )
    missing: str | None = option(
        None,
        "",
        "Leave empty cells and NaN out of fits, or read them as 0.",
        KEPT,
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
        None, "FILE", "Each value's standard deviation, laid out as the data is. The fit weighs by 1/σ².", COMPANION
    )
    true_basis: str | None = option(None, "FILE", "The true components, for --task recover.", TRUTH)
    true_codes: str | None = option(None, "FILE", "Their true coefficients in each sample.", TRUTH)
    unlabelled: str | None = option(
        None, "A,B|none", "The labels that mean no label.", COLUMNS | LABELLING, usual="NA, NaN, null, ? and the like"
    )
    case: str | None = option(None, "", "Whether cat and Cat are one class.", LABELLING, choices=("ignore", "keep"))
    match: str | None = option(None, "", "How a label file finds its samples.", LABELLING, choices=("ids", "order"))
    duplicates: str | None = option(
        None, "", "Where copies go in a split.", LABELLING, choices=("together", "apart"), usual="together"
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
    encoding: str | None = option(None, "NAME", "Of text that is not Unicode, such as gbk.", KEPT, usual="cp1252")
    pages: str | None = option(None, "", "The pages of a TIFF to read.", KEPT, choices=("all", "first"), usual="all")
    white: float | None = option(
        None, "VALUE", "White, in images of more than 8 bits.", open_low=True, high=1e30, usual="from the set's peak"
    )

    def __post_init__(self) -> None:
        for name, word in (("size", "native"), ("shape", "none"), ("scene", None)):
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
        return {name: value for name, value in self.values().items() if value}

    def only(self, *names: str) -> "ReadOptions":
        return ReadOptions(**{name: getattr(self, name) for name in names})

    def image_size(self, default: str = DEFAULT_SIZE) -> tuple[int, int] | None:
        """None for native."""
        size = self.size or default
        return None if size == "native" else pair(size, "size")

    def row_range(self) -> tuple[int, int | None]:
        """Return the first and the last row of the file that may hold the table, counted from 1."""
        starts, _, last = (self.rows or "1-").partition("-")
        return int(items(starts)[0]), int(last) if last else None

    def skipped_rows(self) -> range:
        """Return the rows between the header and the rest, such as row 2 under --rows 1,3-."""
        starts = items((self.rows or "1-").partition("-")[0])
        return range(int(starts[0]) + 1, int(starts[-1]))


def items(text: str | None) -> list[str]:
    return [item for item in re.split(r"\s*,\s*", (text or "").strip()) if item]


READING = tuple(ReadOptions.options().values())
READING_TO_FIT = tuple(option for option in READING if Trait.SCORES not in option.traits)
