"""The report's content, in no format yet. All text in it is plain, and each format escapes it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Entry:
    text: str
    bold: bool = False
    aside: str = ""  # in small type


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[Entry]]
    text_columns: int = 1  # these come first, and the rest are numbers
    notes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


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

    @property
    def pictures(self) -> list[Picture]:
        return [picture for section in self.sections for picture in section.pictures]
