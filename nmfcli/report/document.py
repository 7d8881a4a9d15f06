"""The report's content, in no format yet. All text in it is plain, and each format escapes it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nmfcli.core.files import safe_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The titles of the sections that no experiment names.
EVALUATIONS = "Evaluations"  # the results of all `nmf eval` commands
PUBLISHED = "Published and measured"
PROVENANCE = "Provenance"
SHORT_STEMS = {EVALUATIONS: "eval", PUBLISHED: "published", PROVENANCE: "provenance"}


def file_stem(section_title: str) -> str:
    """Return the text that stands for a section in the names of its files."""
    if section_title in SHORT_STEMS:
        return SHORT_STEMS[section_title]
    return safe_name(section_title)


@dataclass(frozen=True)
class Entry:
    """One cell of a table."""

    text: str
    bold: bool = False
    aside: str = ""  # a remark in small type
    mark: str = ""  # a superscript, such as †, which does not disturb the alignment of the column


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[Entry]]
    text_columns: int = 1  # how many columns hold text. They come first, and the rest hold numbers
    notes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)  # the commands that made its results
    verdict: list[str] = field(default_factory=list)  # paragraphs that say what it shows
    details: "Table | None" = None  # a second table, shown only by a format that can fold it away


@dataclass(frozen=True)
class Picture:
    name: str  # safe as a file name
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)


@dataclass(frozen=True)
class Document:
    title: str
    summary: str
    notes: list[str]
    sections: list[Section]
    verdict: list[str] = field(default_factory=list)  # the paragraphs that open the document

    @property
    def named_tables(self) -> dict[str, Table]:
        """All tables, by names that are safe as file names."""
        tables = {}
        for section in self.sections:
            for number, table in enumerate(section.tables, 1):
                tables[f"{file_stem(section.title)}-{number}"] = table
        return tables

    @property
    def pictures(self) -> list[Picture]:
        pictures = []
        for section in self.sections:
            pictures += section.pictures
        return pictures
