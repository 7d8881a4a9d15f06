"""How every figure looks. A method keeps its marker wherever it appears, and its colour where that is free."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from nmfcli.core.files import FIGURE
from nmfcli.core.text import printable

# Okabe and Ito's colours, then some of Paul Tol's; both sets stay distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"
INDIGO, WINE, OLIVE, TEAL = "#332288", "#882255", "#999933", "#44AA99"
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PINK, INDIGO, WINE, OLIVE, TEAL)
OWN = "#EE3377"  # of the user's method
LOOKS = {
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
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
WIDTH = 7.0  # inches: the text width of a page
METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": FIGURE},
    "pdf": {"Creator": FIGURE, "CreationDate": None},
    "svg": {"Creator": FIGURE},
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


def look(method: str) -> dict[str, Any]:
    colour, marker = LOOKS.get(method) or (OWN, "*")
    return {"color": colour, "marker": marker}


def looks(methods: Iterable[str]) -> list[dict[str, Any]]:
    """For the lines of one figure. Where two have one colour, the later takes a free one."""
    found = list(map(look, methods))
    taken: set[str] = set()
    free = [colour for colour in PALETTE if all(own["color"] != colour for own in found)]
    for own in found:
        own["color"] = free.pop(0) if own["color"] in taken and free else own["color"]
        taken.add(own["color"])
    return found


def literal(text: str, most: int = 60) -> str:
    """Shortened, and never read as mathematics."""
    text = printable(text)
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def canvas(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def rendered(figure: Figure, kind: str) -> bytes:
    """Return the figure as a file of this kind: png, pdf or svg."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a glyph that the font lacks
        figure.savefig(file, format=kind, dpi=150, metadata=METADATA[kind])
    return file.getvalue()
