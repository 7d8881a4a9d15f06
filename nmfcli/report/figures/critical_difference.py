"""The critical-difference diagram (Demšar 2006)."""

import math
from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.evaluation.statistics import LEVEL
from nmfcli.report.figures import style
from nmfcli.report.figures.charts import Chart, fitted_name
from nmfcli.report.tables.mean_ranks import Ranking


def cliques(means: Array, critical: float) -> list[tuple[int, int]]:
    """The first and last index of each longest run of these rising ranks that lies within the critical difference."""
    ends = np.searchsorted(means, means + critical) - 1
    return [(i, int(end)) for i, end in enumerate(ends) if end > i and (i == 0 or end > ends[i - 1])]


def diagram(ranking: Ranking) -> Iterator[Chart]:
    if ranking.p is None:
        return
    order = np.argsort(ranking.ranks.mean(axis=0), kind="stable")
    means, named, count = ranking.ranks.mean(axis=0)[order], list(ranking.methods.items()), len(order)
    bars = cliques(means, ranking.critical if ranking.p < LEVEL else math.inf)
    top, half = 1 + 0.5 * len(bars), math.ceil(count / 2)
    axes = (figure := style.canvas(0.8 + 0.19 * (top + half))).subplots()
    for place, (mean, (name, row)) in enumerate(zip(means, (named[i] for i in order), strict=True)):
        left, colour = place < half, style.OWN if row.is_own else "#333333"
        depth, edge = top + (place if left else count - 1 - place), 0.8 if left else count + 0.2
        axes.plot([mean, mean, edge], [0, depth, depth], color=colour, linewidth=0.8, clip_on=False)
        text = f"{fitted_name(name, row, 34)} ({mean:.2f})"
        axes.text(edge, depth, f" {text} ", ha="right" if left else "left", va="center", color=colour)
    for number, ends in enumerate(bars, 1):
        axes.plot(means[list(ends)], [0.5 * number] * 2, color=style.BLUE, linewidth=3, solid_capstyle="round")
    axes.set(xlim=(1, count), ylim=(top + half - 0.5, 0), yticks=[], xticks=range(1, count + 1, math.ceil(count / 12)))
    axes.set_title("average rank")
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    yield f"Ranks by {ranking.title}. {ranking.verdict} A bar joins methods that can't be told apart.", figure
