"""The report's content, in no format yet. All text in it is plain, and each format escapes it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nmfcli.core.files import safe_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


EVALUATIONS = "Evaluations"


def name_of(title: str) -> str:
    """A section's, in file names."""
    return {EVALUATIONS: "eval", "Provenance": "provenance", "Published and measured": "published"}.get(
        title
    ) or safe_name(title)


@dataclass(frozen=True)
class Entry:
    text: str
    bold: bool = False
    aside: str = ""  # in small type
    mark: str = ""  # raised, and outside a column's alignment


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[Entry]]
    text_columns: int = 1  # these come first, and the rest are numbers
    notes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    verdict: list[str] = field(default_factory=list)
    details: "Table | None" = None  # for those who ask, where the format can fold it away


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

    @property
    def name(self) -> str:
        return name_of(self.title)


@dataclass(frozen=True)
class Document:
    title: str
    summary: str
    notes: list[str]
    sections: list[Section]
    verdict: list[str] = field(default_factory=list)

    @property
    def named_tables(self) -> dict[str, Table]:
        """By names that are safe for files."""
        return {f"{own.name}-{i}": table for own in self.sections for i, table in enumerate(own.tables, 1)}

    @property
    def pictures(self) -> list[Picture]:
        return [picture for section in self.sections for picture in section.pictures]
