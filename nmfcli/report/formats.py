"""A document as HTML, Markdown or LaTeX. Each escapes all text, so a name stays text."""

import base64
import re
from collections.abc import Callable
from dataclasses import replace

import jinja2

from nmfcli.core.text import printable
from nmfcli.report.document import Document, Entry, Picture, Table
from nmfcli.report.figures import style


def html(document: Document, png: Callable[[Picture], bytes]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nmfcli.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    text = environment.get_template("report.html.j2").render(
        document=document, image=lambda picture: base64.b64encode(png(picture)).decode()
    )
    return text.encode(errors="backslashreplace").decode()


def page(document: Document) -> str:
    """Return the document as HTML, with its pictures inside."""
    return html(document, lambda picture: style.rendered(picture.figure, "png"))


def _md(text: str) -> str:
    text = re.sub(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]", r"\\\g<0>", printable(" ".join(text.split())))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown_grid(table: Table) -> str:
    def cell(entry: Entry) -> str:
        text = f"**{_md(entry.text)}**" if entry.bold else _md(entry.text)
        text += entry.mark
        return f"{text} <sub>{_md(entry.aside)}</sub>" if entry.aside else text

    rule = ["---" if i < table.text_columns else "---:" for i in range(len(table.header))]
    rows = [[*map(_md, table.header)], rule, *([*map(cell, row)] for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _md_table(table: Table) -> list[str]:
    blocks = [
        f"### {_md(table.caption)}",
        markdown_grid(table),
        "\n".join(f"- {_md(text)}" for text in table.verdict),
        _md(" ".join(table.notes)),
    ]
    return [*blocks, "\n".join(f"    {printable(command)}" for command in table.commands)]


def markdown(document: Document) -> str:
    blocks = [f"# {document.title}", *map(_md, document.verdict), _md(document.summary)]
    blocks.append("\n".join(f"- {_md(note)}" for note in document.notes))
    for section in document.sections:
        blocks += [f"## {_md(section.title)}", *map(_md, section.paragraphs)]
        blocks += [block for table in section.tables for block in _md_table(table)]
        blocks += [
            f"![{picture.name}](figures/{picture.name}.png)\n\n{_md(picture.caption)}" for picture in section.pictures
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


TEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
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
PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\begin{document}
\raggedright"""
# A table of more rows than this is cut into several, which each fit on a page.
TEX_ROWS = 28


def _tex(text: str) -> str:
    """pdflatex has no glyphs beyond the Latin alphabets, so those are given by their code points."""
    text = re.sub(
        r"[^\x00-\xff±×†‡−–…ŁłŚśŠšŽžČčĆćŐőŰűŘřĞğŞşİıŒœ]",
        lambda found: f"[U+{ord(found[0]):04X}]",
        printable(" ".join(text.split())),
    )
    return "".join(TEX.get(character, character) for character in text.replace("--", "-\0-")).replace("\0", "{}")


def _tex_table(table: Table, label: str = "") -> list[str]:
    def cell(entry: Entry) -> str:
        text = rf"\textbf{{{_tex(entry.text)}}}" if entry.bold else _tex(entry.text)
        return rf"{text}\rlap{{\textsuperscript{{{_tex(entry.mark)}}}}}" if entry.mark else text

    def line(row: list[Entry]) -> str:
        """Asides go beneath, so that a column's numbers stay aligned."""
        main = " & ".join(map(cell, row))
        asides = " & ".join(rf"{{\tiny {_tex(entry.aside)}}}" for entry in row)
        return rf"{main} \\[-0.9ex] {asides} \\[-0.2ex]" if any(entry.aside for entry in row) else rf"{main} \\"

    count = len(table.header)
    columns = ["l" if i < table.text_columns else "r" for i in range(count)]
    if table.text_columns == count and any(len(row[1].text) > 50 for row in table.rows):
        columns[1] = rf"p{{{0.75 if count == 2 else 0.4}\linewidth}}"
    lines = []
    for first in range(0, len(table.rows), TEX_ROWS):
        body = map(line, table.rows[first : first + TEX_ROWS])
        lines += [
            r"\begin{table}[!htbp]",
            rf"\caption{{{_tex(table.caption)}{' (continued)' if first else ''}}}"
            + rf"\label{{tab:{label}}}" * bool(label and not first),
            r"\smallskip\centering\small",
            rf"\sbox0{{\begin{{tabular}}{{{''.join(columns)}}}",
            r"\toprule",
            " & ".join(map(_tex, table.header)) + r" \\",
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
            r"\par\smallskip\raggedright\footnotesize",
            _tex(" ".join([*table.verdict, *table.notes])),
            *(r"\par\texttt{" + _tex(command).replace("'", r"\textquotesingle{}") + "}" for command in table.commands),
            r"\end{table}",
        ]
    return lines


def latex_table(name: str, table: Table) -> str:
    """For a paper's \\input. It needs the packages booktabs and graphicx."""
    return "\n".join([*_tex_table(replace(table, commands=[], verdict=[]), name), ""])


def latex(document: Document) -> str:
    lines = [
        PREAMBLE,
        rf"\section*{{{document.title}}}",
        *(f"{_tex(text)}\n" for text in document.verdict),
        _tex(document.summary),
        *(f"\n{_tex(note)}" for note in document.notes),
    ]
    for section in document.sections:
        lines += [rf"\section{{{_tex(section.title)}}}", *(f"{_tex(paragraph)}\n" for paragraph in section.paragraphs)]
        floats = [_tex_table(table) for table in section.tables] + [
            [
                r"\begin{figure}[!htbp]\centering",
                rf"\includegraphics[scale=0.9]{{figures/{picture.name}.pdf}}",
                rf"\caption{{{_tex(picture.caption)}}}",
                r"\end{figure}",
            ]
            for picture in section.pictures
        ]
        for number, block in enumerate(floats, 1):
            lines += block
            if number % 12 == 0 or number == len(floats):  # LaTeX can hold back only so many floats
                lines.append(r"\clearpage")
    return "\n".join([*lines, r"\end{document}", ""])
