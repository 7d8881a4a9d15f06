"""How every figure looks. A method keeps its marker wherever it appears, and its colour where that is free."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from nmfcli.core.files import FIGURE_SOFTWARE
from nmfcli.core.text import printable

Look = dict[str, Any]  # keyword arguments for a matplotlib line

# Okabe and Ito's colours, then some of Paul Tol's; both sets stay distinct under colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
SKY = "#56B4E9"
PINK = "#CC79A7"
INDIGO = "#332288"
WINE = "#882255"
OLIVE = "#999933"
TEAL = "#44AA99"
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PINK, INDIGO, WINE, OLIVE, TEAL)
USER_METHOD_COLOUR = "#EE3377"  # the colour of the user's method
# The colour and the marker of each built-in method.
METHOD_LOOKS = {
    "nmf": (BLUE, "o"),
    "gnmf": (GREEN, "s"),
    "dsnmf": (RED, "D"),
    "dsnmf-l1": (ORANGE, "d"),
    "ndmf": (PINK, "^"),
    "kl-nmf": (SKY, "o"),
    "minvol-nmf": (TEAL, "^"),
    "nedmf": (WINE, "s"),
    "dnmf": (OLIVE, "v"),
    "drnmf": (INDIGO, "P"),
    "deep-drnmf": (TEAL, "X"),
    "dnn-drnmf": (ORANGE, "*"),
    "l21-nmf": (BLUE, "<"),
    "cf": (OLIVE, "o"),
    "semi-nmf": (SKY, ">"),
    "deep-semi-nmf": (PINK, "p"),
    "lwnmf": (WINE, "h"),
    "dmnmf": (GREEN, "^"),
    "deep-dmnmf": (RED, "v"),
    "ptl-ltm": (INDIGO, "*"),
    "onmf": (ORANGE, "^"),
    "pnmf": (SKY, "v"),
    "lnmf": (OLIVE, "<"),
    "sparse-nmf": (WINE, ">"),
    "nsnmf": (TEAL, "p"),
    "lccf": (INDIGO, "h"),
    "constrained-nmf": (ORANGE, "P"),
    "symnmf": (RED, "X"),
    "spectral": ("#555555", "4"),
    "label-spreading": ("#AAAAAA", "3"),
    "kmeans": ("#000000", "x"),
    "purest": ("#555555", "1"),
    "ica": ("#888888", "+"),
    "raw": ("#000000", "x"),
    "pca": ("#888888", "+"),
    "lda": ("#555555", "1"),
    "ridge": ("#AAAAAA", "2"),
    "dnn-raw": ("#777777", "3"),
}
DASHES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
WIDTH = 7.0  # inches: the text width of a page
# Marks each kind of file as a figure that this program wrote.
METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": FIGURE_SOFTWARE},
    "pdf": {"Creator": FIGURE_SOFTWARE, "CreationDate": None},
    "svg": {"Creator": FIGURE_SOFTWARE},
}

matplotlib.rcParams.update(
    {
        "font.size": 8.5,
        "axes.titlesize": 8.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "#E4E4E4",
        "axes.axisbelow": True,
        "legend.frameon": False,
        "lines.linewidth": 1.3,
        "lines.markersize": 4.5,
        "pdf.fonttype": 42,
    }
)


def look(method: str) -> Look:
    """Return the method's colour and marker."""
    colour, marker = METHOD_LOOKS.get(method, (USER_METHOD_COLOUR, "*"))
    return {"color": colour, "marker": marker}


def distinct_looks(methods: Iterable[str]) -> list[Look]:
    """Return a look for each line of one figure. If two have the same colour, the later one gets a free colour."""
    looks = [look(method) for method in methods]
    usual_colours = {line_look["color"] for line_look in looks}
    free_colours = [colour for colour in PALETTE if colour not in usual_colours]
    taken_colours: set[str] = set()
    for line_look in looks:
        if line_look["color"] in taken_colours and free_colours:
            line_look["color"] = free_colours.pop(0)
        taken_colours.add(line_look["color"])
    return looks


def safe_label(text: str, max_length: int = 60) -> str:
    """Return the text cut to `max_length`, and escaped so that matplotlib never reads it as mathematics."""
    text = printable(text)
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    return text.replace("$", r"\$")


def canvas(height: float, width: float = WIDTH) -> Figure:
    """Return an empty figure of this size in inches."""
    return Figure(figsize=(width, height), layout="constrained")


def rendered(figure: Figure, kind: str) -> bytes:
    """Return the figure as a file of this kind: png, pdf or svg."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a glyph that the font lacks
        figure.savefig(file, format=kind, dpi=150, metadata=METADATA[kind])
    return file.getvalue()
