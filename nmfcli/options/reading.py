"""The options that say how to read data."""

import codecs
import re
from dataclasses import dataclass
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.params import parse_pair
from nmfcli.options.record import Record, Trait, option

DEFAULT_SIZE = "32x32"
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}

# Traits that several options share.
CHOOSES_COLUMN = (
    Trait.ADJUSTS_PREPARED | Trait.KEEPS_COMMAS
)  # a prepared set keeps its file's columns, so the choice works there too
CHOOSES_COLUMNS = CHOOSES_COLUMN | Trait.LIST
TREATS_LABELS = Trait.ADJUSTS_PREPARED | Trait.TRAINING_ONLY
COMPANION_FILE = Trait.KEEPS_COMMAS | Trait.PATH  # a file that goes with the data
TRUTH_FILE = COMPANION_FILE | Trait.TRAINING_ONLY | Trait.SCORING_ONLY


@dataclass(frozen=True)
class ReadOptions(Record):
    """How to turn a file or a folder into a data set. Where an option is None, the file's content decides.

    These options are not hashed themselves. A task's hash covers the data that results from them.
    """

    size: str | None = option(
        None,
        "HxW|native",
        "Resize images to this height and width. native keeps their size.",
        Trait.REMEMBERED | Trait.TRAINING_ONLY,
        usual="32x32",
    )
    shape: str | None = option(
        None,
        "HxW|none",
        "Treat each sample of a matrix as an image of this height and width. none says that the samples are "
        "not images.",
        Trait.REMEMBERED,
    )
    scene: str | None = option(
        None,
        "HxW",
        "If the samples are the pixels of one picture, as in a hyperspectral scene: its height and width, "
        "so that each component can be drawn as a map.",
        Trait.TRAINING_ONLY | Trait.UNHASHED,
    )
    samples: str | None = option(
        None,
        "",
        "What one sample is: a row or a column of a matrix, a pixel of a data cube, an image file, or a "
        "folder of video frames.",
        choices=("rows", "columns", "pixels", "files", "folders"),
    )
    labels: str | None = option(
        None,
        "FILE|COLUMN",
        "Where the class labels are: a file, a column, a range of one-hot columns, or a regular expression "
        "that picks them out of the sample names. none reads no labels.",
        CHOOSES_COLUMN | Trait.PATH,
    )
    groups: str | None = option(
        None,
        "FILE|COLUMN",
        "Where each sample's group, such as its subject or scene, is: a file, a column, or a regular "
        "expression for the sample names, such as 'person(\\d+)'.",
        CHOOSES_COLUMN | Trait.PATH,
    )
    sequences: str | None = option(
        None,
        "COLUMN|none",
        "If the rows are steps in time: the column that says which sequence each row belongs to.",
        Trait.KEEPS_COMMAS,
        usual="sequence",
    )
    parts: str | None = option(
        None,
        "COLUMN|none",
        "In sequences, the column that names the simple action at each step.",
        Trait.KEEPS_COMMAS,
        usual="part",
    )
    negatives: str | None = option(
        None,
        "",
        "What to do with negative values: clip sets them to 0, and shift adds the constant that lifts the "
        "smallest training value to 0.",
        Trait.ADJUSTS_PREPARED,
        choices=("clip", "shift"),
    )
    skip_damaged: bool = option(False, "", "Leave out images and videos that cannot be decoded.")
    header: str | None = option(
        None,
        "yes|no",
        "Whether the first row of a table holds the column names.",
        choices=("yes", "no", "true", "false"),
    )
    names: str | None = option(None, "COLUMN|none", "The column that holds the sample names.", CHOOSES_COLUMN)
    drop: str | None = option(
        None,
        "COLUMNS",
        "Columns to leave out, by name, by number or as a range such as 2-6. For a folder, patterns of "
        "files to leave out.",
        CHOOSES_COLUMNS,
    )
    keep: str | None = option(
        None,
        "COLUMNS",
        "Columns to take as features even if they look like ids or labels. For a folder, patterns of files to take.",
        CHOOSES_COLUMNS,
    )
    variable: str | None = option(
        None,
        "NAME",
        "Which part of a file to read: an array, such as X or the cell X:2 of a .mat file; several arrays, "
        "as views of the same samples; a sheet of a workbook; or the feature types of a 10x matrix.",
        Trait.REMEMBERED | Trait.KEEPS_COMMAS,
    )
    feature_names: str | None = option(
        None,
        "FILE",
        "A file with the name of one feature, such as a gene, a word or a band, on each line.",
        CHOOSES_COLUMN | Trait.PATH | Trait.UNHASHED,
    )
    missing: str | None = option(
        None,
        "",
        "What to do with empty cells and NaN: ignore leaves them out of the fit, and zero reads them as 0.",
        Trait.REMEMBERED,
        choices=("ignore", "zero"),
        usual="stop with an error",
    )
    zeros: str | None = option(
        None,
        "",
        "Whether zeros, and the entries that a sparse file omits, are missing values or real zeros.",
        choices=("missing", "keep"),
        usual="keep",
    )
    uncertainty: str | None = option(
        None,
        "FILE",
        "A file with the standard deviation σ of each value, laid out like the data. The fit weighs each "
        "value by 1/σ².",
        COMPANION_FILE,
    )
    true_basis: str | None = option(None, "FILE", "A file with the true components, for --task recover.", TRUTH_FILE)
    true_codes: str | None = option(
        None, "FILE", "A file with each sample's true coefficients, for --task recover.", TRUTH_FILE
    )
    unlabelled: str | None = option(
        None,
        "A,B|none",
        "The label values that mark a sample as unlabelled.",
        CHOOSES_COLUMNS | TREATS_LABELS,
        usual="NA, NaN, null, ? and the like",
    )
    case: str | None = option(
        None,
        "",
        "Whether labels such as cat and Cat are one class (ignore) or two (keep).",
        TREATS_LABELS,
        choices=("ignore", "keep"),
    )
    match: str | None = option(
        None,
        "",
        "How to match the lines of a label file to the samples: by their ids, or by their order.",
        TREATS_LABELS,
        choices=("ids", "order"),
    )
    duplicates: str | None = option(
        None,
        "",
        "Whether identical samples stay together, all in the training set or all in the test set, or may be "
        "split apart.",
        TREATS_LABELS,
        choices=("together", "apart"),
        usual="together",
    )
    rows: str | None = option(
        None,
        "FIRST-LAST",
        "The rows of the file that hold the table, including its header. 3- runs from row 3 to the end, and "
        "1,3- skips row 2.",
        pattern=r"([1-9]\d{0,9},)?[1-9]\d{0,9}-([1-9]\d{0,9})?",
        example="3-120, 3- or 1,3-",
    )
    delimiter: str | None = option(None, "", "The character between the cells of a table.", choices=tuple(DELIMITERS))
    decimal: str | None = option(None, "", "The decimal mark in a table's numbers.", choices=("point", "comma"))
    encoding: str | None = option(
        None, "NAME", "The encoding of a text file that is not Unicode, such as gbk.", Trait.REMEMBERED, usual="cp1252"
    )
    pages: str | None = option(
        None,
        "",
        "Which pages of a multi-page TIFF file to read.",
        Trait.REMEMBERED,
        choices=("all", "first"),
        usual="all",
    )
    white: float | None = option(
        None,
        "VALUE",
        "The pixel value that means white, in images of more than 8 bits.",
        open_low=True,
        high=1e30,
        usual="chosen from the largest value in the data",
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
    def specified(self) -> dict[str, Any]:
        """The options that are set, by name."""
        return {name: value for name, value in self.values().items() if value}

    def only(self, *names: str) -> "ReadOptions":
        """Return a copy that keeps these options, and has all others at their defaults."""
        return ReadOptions(**{name: getattr(self, name) for name in names})

    def image_size(self, default: str = DEFAULT_SIZE) -> tuple[int, int] | None:
        """Return the height and the width to resize images to, or None if images keep their size."""
        size = self.size or default
        return None if size == "native" else parse_pair(size, "size")

    def row_range(self) -> tuple[int, int | None]:
        """Return the first and the last row of the file that may hold the table, counted from 1.

        The last is None if the table goes on to the end of the file.
        """
        starts, _, last_text = (self.rows or "1-").partition("-")
        first = int(comma_items(starts)[0])
        last = int(last_text) if last_text else None
        return first, last

    def skipped_rows(self) -> range:
        """Return the rows between the header and the rest, such as row 2 under --rows 1,3-."""
        starts, _, _ = (self.rows or "1-").partition("-")
        start_rows = [int(row) for row in comma_items(starts)]
        return range(start_rows[0] + 1, start_rows[-1])


def _parse_shape(text: str | None, name: str, keyword: str | None = None) -> str | None:
    """Return the standard spelling of HxW, or of the `keyword` that the option `name` takes instead."""
    if text is None:
        return None
    if text.lower() == keyword:
        return keyword
    height, width = parse_pair(text, name)
    if height * width > limits.MAX_IMAGE_PIXELS:
        raise InputError(f"{name} {text} is past the limit of {limits.MAX_IMAGE_PIXELS:,} pixels")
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


def comma_items(text: str | None) -> list[str]:
    """Return the items of a comma-separated list, without the spaces around them and without empty ones."""
    if not text:
        return []
    return [item for item in re.split(r"\s*,\s*", text.strip()) if item]


READING = tuple(ReadOptions.options().values())
READING_TO_FIT = tuple(option for option in READING if Trait.SCORING_ONLY not in option.traits)
