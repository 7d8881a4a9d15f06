"""What the charts have in common: a grid of panels, and scores with error bars."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nmfcli.evaluation import statistics
from nmfcli.report.figures import style
from nmfcli.report.rows import Row

Chart = tuple[str, Figure]  # a caption and its figure
MAX_PANELS = 16  # more can't be read, and the tables hold everything
MAX_PANEL_WIDTH = 3.2  # inches


def panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `count` panels, each `height` inches high, spread evenly over at most `columns`."""
    columns = math.ceil(count / math.ceil(count / columns))
    rows = math.ceil(count / columns)
    figure = style.canvas(0.3 + height * rows, min(style.WIDTH, MAX_PANEL_WIDTH * columns))
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def plot_scores(
    axes: Axes, positions: Sequence[float], rows: Sequence[Row], linestyle: Any = "-", look: style.Look | None = None
) -> Line2D:
    """Plot the rows' mean scores with error bars, and return the line for a legend.

    A bar ends at 0, and at 100 unless the score is above 100. The default look is that of the first row's method.
    """
    means = np.array([row.mean for row in rows], float)
    errors = np.array([_error_bar_length(row) for row in rows])
    below = np.minimum(errors, np.abs(means))
    above = np.where(means > 100, errors, np.minimum(errors, 100 - means))
    look = look or style.look(rows[0].config.method)
    axes.grid(True)
    return axes.errorbar(positions, means, [below, above], linestyle=linestyle, elinewidth=0.6, **look).lines[0]


def error_bars_text(row: Row) -> str:
    """Return the caption's sentence on what the error bars mean, or "" if there are none."""
    if row.std is None:
        return ""
    if _has_overlapping_splits(row):
        return " Bars: 95% intervals, corrected for overlapping splits."
    return " Bars: one standard deviation."


def _error_bar_length(row: Row) -> float:
    if row.std is None:
        return 0.0
    if _has_overlapping_splits(row):
        return statistics.corrected_half_width(np.array(row.scores), statistics.size_ratio(row))
    return row.std


def _has_overlapping_splits(row: Row) -> bool:
    return row.splitter.test is statistics.CORRECTED_T
