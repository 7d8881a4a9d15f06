"""The figure of --task recover: true components against found ones."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nmfcli.core.arrays import Array, unit_rows
from nmfcli.evaluation.recovery import Match, components_of, match_components
from nmfcli.report.figures import style
from nmfcli.report.figures.captions import conditions_text, short_name
from nmfcli.report.figures.of_models import matrix_models
from nmfcli.report.figures.of_samples import first_split
from nmfcli.report.figures.plotting import Chart
from nmfcli.report.figures.selection import most_important, one_per_method
from nmfcli.report.rows import Row

MAX_METHODS = 4  # the figure's columns
MAX_COMPONENTS = 8  # the figure's rows
MIN_CURVE_CORRELATION = 0.8  # of neighbouring features. Above it the components are curves, as spectra are
PANEL_HEIGHT = 0.9  # inches
TRUE_COLOUR = "#BBBBBB"
CONTROL_COLOUR = "#000000"


def true_against_found(rows: list[Row]) -> Iterator[Chart]:
    """Yield a figure with a row for each true component and a column for each method, from the first repeat."""
    rows = [row for row in rows if row.protocol.task == "recover" and row.metric == "cosine"]
    rows = [row for row in rows if row.protocol == rows[0].protocol]
    shown = most_important(one_per_method(rows), MAX_METHODS)
    if not shown:
        return
    first = first_split(shown[0])
    if not first:
        return
    data = first.stage.data
    assert data.truth
    matches = {
        row: match_components(data.truth, *components_of(model, data)) for row, model in matrix_models(shown).items()
    }
    if not matches:
        return

    true_rank = len(data.truth.basis)
    count = min(true_rank, MAX_COMPONENTS)
    as_curves = _are_curves(data.truth.basis)
    figure = _matches_figure(matches, count, as_curves)
    if as_curves:
        how = "in grey, and the matching fitted components as lines"
    else:
        how = "against the matching fitted components. A point is a feature, and lies on the line if the two agree"
    caption = f"{data.title}: the first repeat's true components, at length 1, {how}. Each number is 100 × the cosine."
    if count < true_rank:
        caption += f" These are the first {count} of {true_rank}."
    yield caption + conditions_text(list(matches)), figure


def _matches_figure(matches: dict[Row, Match], count: int, as_curves: bool) -> Figure:
    """Return a figure of the first `count` true components, with the component that each method found for them."""
    draw = _draw_curves if as_curves else _draw_points
    x_label = "feature" if as_curves else "true"
    figure = style.canvas(0.6 + PANEL_HEIGHT * count)
    grid = figure.subplots(count, len(matches), sharex=as_curves, sharey="row", squeeze=False)
    for column, (row, match) in zip(grid.T, matches.items(), strict=True):
        column[0].set_title(short_name(row), pad=12)
        column[-1].set_xlabel(x_label)
        colour = CONTROL_COLOUR if row.config.control else style.look(row.config.method)["color"]
        pairs = zip(unit_rows(match.true_basis), unit_rows(match.found_basis), match.cosines, strict=True)
        for axes, (true, estimate, cosine) in zip(column, pairs, strict=False):
            draw(axes, true, estimate, colour)
            axes.set_yticks([])
            axes.text(1, 1, f"{100 * cosine:.1f}", transform=axes.transAxes, ha="right", va="bottom", fontsize=7)
    for number, axes in enumerate(grid[:, 0], 1):
        axes.set_ylabel(str(number), rotation=0, labelpad=8)
    return figure


def _are_curves(basis: Array) -> bool:
    """Tell whether neighbouring features have similar values, so that a line through them can be read."""
    centred = unit_rows(basis - basis.mean(axis=1, keepdims=True))
    return bool(np.vecdot(centred[:, 1:], centred[:, :-1]).mean() > MIN_CURVE_CORRELATION)


def _draw_curves(axes: Axes, true: Array, estimate: Array, colour: str) -> None:
    features = np.arange(1, len(true) + 1)
    axes.fill_between(features, true, color=TRUE_COLOUR, linewidth=0)
    axes.plot(features, estimate, color=colour, linewidth=0.6)


def _draw_points(axes: Axes, true: Array, estimate: Array, colour: str) -> None:
    ends = [true.min(), true.max()]
    axes.plot(ends, ends, color=TRUE_COLOUR)
    axes.plot(true, estimate, ".", color=colour, markersize=2, rasterized=True)
    axes.set_xticks([])
