"""The critical-difference diagram (Demšar 2006)."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from nmfcli.core.arrays import Array
from nmfcli.evaluation.statistics import SIGNIFICANCE_LEVEL
from nmfcli.report.figures import style
from nmfcli.report.figures.captions import shortened_label
from nmfcli.report.figures.plotting import Chart
from nmfcli.report.tables.mean_ranks import Ranking

BAR_SPACING = 0.5  # in lines of text, which are the unit of the y-axis
NAME_COLOUR = "#333333"


def cliques(means: Array, critical: float) -> list[tuple[int, int]]:
    """Return the groups of methods that can't be told apart, each as its first and last index.

    `means` holds the mean ranks in rising order. A group is a longest run of them within the critical difference.
    """
    lasts = np.searchsorted(means, means + critical) - 1
    groups = []
    for first, last in enumerate(lasts):
        is_inside_previous = first > 0 and last <= lasts[first - 1]
        if last > first and not is_inside_previous:
            groups.append((first, int(last)))
    return groups


def diagram(ranking: Ranking) -> Iterator[Chart]:
    """Yield the diagram, unless there are too few data sets for Friedman's test."""
    if ranking.p is None:
        return
    mean_ranks = ranking.ranks.mean(axis=0)
    sorted_ranks = np.sort(mean_ranks)
    count = len(mean_ranks)
    # Unless Friedman's test finds a difference, one bar joins all the methods.
    critical = ranking.critical_difference if ranking.p < SIGNIFICANCE_LEVEL else math.inf
    bars = cliques(sorted_ranks, critical)
    first_name_y = 1 + BAR_SPACING * len(bars)
    height = first_name_y + math.ceil(count / 2)

    figure = style.canvas(0.8 + 0.19 * height)
    axes = figure.subplots()
    _draw_names(axes, ranking, first_name_y)
    for number, (first, last) in enumerate(bars, 1):
        y = BAR_SPACING * number
        axes.plot(sorted_ranks[[first, last]], [y, y], color=style.BLUE, linewidth=3, solid_capstyle="round")
    ticks = range(1, count + 1, math.ceil(count / 12))
    axes.set(xlim=(1, count), ylim=(height - 0.5, 0), yticks=[], xticks=ticks)
    axes.set_title("average rank")
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    yield f"Ranks by {ranking.title}. {ranking.verdict} A bar joins methods that can't be told apart.", figure


def _draw_names(axes: Axes, ranking: Ranking, first_y: float) -> None:
    """Write the better half of the methods on the left and the rest on the right, each with a line to its mean rank."""
    mean_ranks = ranking.ranks.mean(axis=0)
    methods = list(ranking.methods.items())
    count = len(mean_ranks)
    for place, index in enumerate(np.argsort(mean_ranks, kind="stable")):
        name, row = methods[index]
        mean = mean_ranks[index]
        if place < math.ceil(count / 2):
            x = 0.8
            y = first_y + place
            alignment = "right"
        else:
            x = count + 0.2
            y = first_y + (count - 1 - place)
            alignment = "left"
        colour = style.USER_METHOD_COLOUR if row.is_user_method else NAME_COLOUR
        axes.plot([mean, mean, x], [0, y, y], color=colour, linewidth=0.8, clip_on=False)
        text = f" {shortened_label(name, row, 34)} ({mean:.2f}) "
        axes.text(x, y, text, ha=alignment, va="center", color=colour)
