"""A document as Markdown. Its pictures are PNG files in the folder `figures` beside it."""

import re

from nmfcli.core.text import printable
from nmfcli.report.document import Document, Entry, Table

MARKUP_CHARACTER = re.compile(
    r"""
      [\\`*\[\]|#~$]    # these are markup anywhere
    | (?<![^\W_])_      # an underscore that does not follow a letter or a digit
    | _(?![^\W_])       # an underscore that does not precede one
    | ^[-+=]            # the start of a list item, or a heading's underline
    """,
    re.VERBOSE,
)
NUMBERED_LIST_START = re.compile(r"^(\d+)([.)] )")


def render(document: Document) -> str:
    blocks = [f"# {document.title}"]
    blocks += [_escape(paragraph) for paragraph in document.verdict]
    blocks.append(_escape(document.summary))
    blocks.append(_bullet_list(document.notes))
    for section in document.sections:
        blocks.append(f"## {_escape(section.title)}")
        blocks += [_escape(paragraph) for paragraph in section.paragraphs]
        for table in section.tables:
            blocks += _table_blocks(table)
        for picture in section.pictures:
            blocks.append(f"![{picture.name}](figures/{picture.name}.png)\n\n{_escape(picture.caption)}")
    return "\n\n".join(block for block in blocks if block) + "\n"


def markdown_grid(table: Table) -> str:
    """Return the table's header and rows, without its caption and notes."""
    header = [_escape(heading) for heading in table.header]
    alignments = ["---"] * len(header)
    for index in range(table.text_columns, len(header)):
        alignments[index] = "---:"  # numbers are aligned right
    lines = [header, alignments]
    for row in table.rows:
        lines.append([_cell(entry) for entry in row])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(entry: Entry) -> str:
    text = _escape(entry.text)
    if entry.bold:
        text = f"**{text}**"
    text += entry.mark
    if entry.aside:
        text += f" <sub>{_escape(entry.aside)}</sub>"
    return text


def _table_blocks(table: Table) -> list[str]:
    code_block = "\n".join(f"    {printable(command)}" for command in table.commands)
    return [
        f"### {_escape(table.caption)}",
        markdown_grid(table),
        _bullet_list(table.verdict),
        _escape(" ".join(table.notes)),
        code_block,
    ]


def _bullet_list(texts: list[str]) -> str:
    return "\n".join(f"- {_escape(text)}" for text in texts)


def _escape(text: str) -> str:
    """Return the text on one line, with nothing in it that Markdown would take for markup or for HTML."""
    text = printable(" ".join(text.split()))
    text = MARKUP_CHARACTER.sub(r"\\\g<0>", text)
    text = NUMBERED_LIST_START.sub(r"\1\\\2", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
