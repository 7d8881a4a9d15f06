"""A document, or one table, as LaTeX for pdflatex. Its pictures are PDF files in the folder `figures` beside it."""

import re
from dataclasses import replace

from nmfcli.core.text import printable
from nmfcli.report.document import Document, Entry, Picture, Section, Table

PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\begin{document}
\raggedright"""

ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "…": r"\ldots{}",
}
ESCAPE_TABLE = str.maketrans(ESCAPES)
# pdflatex has no glyphs beyond the Latin alphabets and the symbols above.
BETWEEN_HYPHENS = re.compile(r"(?<=-)(?=-)")
UNSUPPORTED_CHARACTER = re.compile(r"[^\x00-\xff±×†‡−–…ŁłŚśŠšŽžČčĆćŐőŰűŘřĞğŞşİıŒœ]")

MAX_ROWS_PER_PAGE = 28  # a longer table is cut into several
MAX_PENDING_FLOATS = 12  # LaTeX can hold back only so many tables and figures, so a page break then flushes them
MAX_UNWRAPPED_LENGTH = 50  # in characters. A table of text wraps its second column if an entry there is longer


def render(document: Document) -> str:
    lines = [PREAMBLE, rf"\section*{{{document.title}}}"]
    lines += [f"{_escape(paragraph)}\n" for paragraph in document.verdict]
    lines.append(_escape(document.summary))
    lines += [f"\n{_escape(note)}" for note in document.notes]
    for section in document.sections:
        lines += _section_lines(section)
    lines.append(r"\end{document}")
    return "\n".join(lines) + "\n"


def render_table(name: str, table: Table) -> str:
    r"""Return the table for a paper's \input, labelled `tab:NAME`, without its verdict and commands.

    The paper needs the packages booktabs and graphicx.
    """
    bare_table = replace(table, commands=[], verdict=[])
    return "".join(f"{line}\n" for line in _table_lines(bare_table, label=name))


def _section_lines(section: Section) -> list[str]:
    lines = [rf"\section{{{_escape(section.title)}}}"]
    lines += [f"{_escape(paragraph)}\n" for paragraph in section.paragraphs]
    floats = [_table_lines(table) for table in section.tables]
    floats += [_figure_lines(picture) for picture in section.pictures]
    for number, float_lines in enumerate(floats, 1):
        lines += float_lines
        if number % MAX_PENDING_FLOATS == 0 or number == len(floats):
            lines.append(r"\clearpage")
    return lines


def _figure_lines(picture: Picture) -> list[str]:
    return [
        r"\begin{figure}[!htbp]\centering",
        rf"\includegraphics[scale=0.9]{{figures/{picture.name}.pdf}}",
        rf"\caption{{{_escape(picture.caption)}}}",
        r"\end{figure}",
    ]


def _table_lines(table: Table, label: str = "") -> list[str]:
    """Return a `table` environment for each page that the table's rows need."""
    lines = []
    for start in range(0, len(table.rows), MAX_ROWS_PER_PAGE):
        if start > 0:
            caption = rf"\caption{{{_escape(table.caption)} (continued)}}"
        else:
            caption = rf"\caption{{{_escape(table.caption)}}}"
            if label:
                caption += rf"\label{{tab:{label}}}"
        lines += [r"\begin{table}[!htbp]", caption, r"\smallskip\centering\small"]
        lines += _tabular_lines(table, table.rows[start : start + MAX_ROWS_PER_PAGE])
        lines += _footnote_lines(table)
        lines.append(r"\end{table}")
    return lines


def _tabular_lines(table: Table, rows: list[list[Entry]]) -> list[str]:
    """Return the table's header and these rows. They are set in a box, which is shrunk if it is wider than the page."""
    header = " & ".join(_escape(heading) for heading in table.header)
    return [
        rf"\sbox0{{\begin{{tabular}}{{{_column_specification(table)}}}",
        r"\toprule",
        rf"{header} \\",
        r"\midrule",
        *(_row_line(row) for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
    ]


def _column_specification(table: Table) -> str:
    """Return the argument of `tabular`, such as `lrr`: text is aligned left, and numbers right."""
    n_columns = len(table.header)
    columns = ["l"] * n_columns
    for index in range(table.text_columns, n_columns):
        columns[index] = "r"
    is_all_text = table.text_columns == n_columns
    if is_all_text and any(len(row[1].text) > MAX_UNWRAPPED_LENGTH for row in table.rows):
        width = 0.75 if n_columns == 2 else 0.4
        columns[1] = rf"p{{{width}\linewidth}}"
    return "".join(columns)


def _row_line(row: list[Entry]) -> str:
    """Return one row. Its asides go in a small row beneath it, so that a column's numbers stay aligned."""
    cells = " & ".join(_cell(entry) for entry in row)
    if not any(entry.aside for entry in row):
        return rf"{cells} \\"
    asides = " & ".join(rf"{{\tiny {_escape(entry.aside)}}}" for entry in row)
    return rf"{cells} \\[-0.9ex] {asides} \\[-0.2ex]"


def _cell(entry: Entry) -> str:
    text = _escape(entry.text)
    if entry.bold:
        text = rf"\textbf{{{text}}}"
    if entry.mark:
        text += rf"\rlap{{\textsuperscript{{{_escape(entry.mark)}}}}}"
    return text


def _footnote_lines(table: Table) -> list[str]:
    """Return what stands beneath a table: its verdict, its notes and its commands."""
    lines = [r"\par\smallskip\raggedright\footnotesize", _escape(" ".join(table.verdict + table.notes))]
    for command in table.commands:
        with_straight_quotes = _escape(command).replace("'", r"\textquotesingle{}")
        lines.append(rf"\par\texttt{{{with_straight_quotes}}}")
    return lines


def _escape(text: str) -> str:
    """Return the text on one line, as LaTeX that prints it literally. A character with no glyph becomes [U+XXXX]."""
    text = printable(" ".join(text.split()))
    text = UNSUPPORTED_CHARACTER.sub(lambda match: f"[U+{ord(match[0]):04X}]", text)
    # LaTeX would join the two hyphens of an option such as --rank into a dash.
    pieces = [piece.translate(ESCAPE_TABLE) for piece in BETWEEN_HYPHENS.split(text)]
    return "{}".join(pieces)
