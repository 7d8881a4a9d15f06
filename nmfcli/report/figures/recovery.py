"""The figure of --task recover: true components against found ones."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from nmfcli.core.arrays import Array, unit_rows
from nmfcli.evaluation.recovery import Match, components_of, matched
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.report.figures import style
from nmfcli.report.figures.charts import Chart, conditions, featured, one_each, short_name
from nmfcli.report.figures.of_models import model_of
from nmfcli.report.figures.of_samples import first_split
from nmfcli.report.rows import Row

MOST_METHODS = 4
MOST_COMPONENTS = 8
MIN_CURVE_CORRELATION = 0.8  # of neighbouring features. Above it the components are curves, as spectra are
PANEL_HEIGHT = 0.9  # inches
TRUE_COLOUR = "#BBBBBB"


def true_against_found(rows: list[Row]) -> Iterator[Chart]:
    """Yield a figure with a row for each true component and a column for each method, from the first repeat."""
    rows = [row for row in rows if row.protocol.task == "recover" and row.metric == "cosine"]
    rows = [row for row in rows if row.protocol == rows[0].protocol]
    shown = featured(one_each(rows), MOST_METHODS)
    first = first_split(shown[0]) if shown else None
    if not first:
        return
    data = first[1].data
    assert data.truth
    matches: dict[Row, Match] = {}
    for row in shown:
        model = model_of(row)
        if model and isinstance(model.predictor, MatrixModel):
            matches[row] = matched(data.truth, *components_of(model.predictor, data))
    if not matches:
        return

    true_rank = len(data.truth.basis)
    count = min(true_rank, MOST_COMPONENTS)
    as_curves = _are_curves(data.truth.basis)
    figure = style.canvas(0.6 + PANEL_HEIGHT * count)
    grid = figure.subplots(count, len(matches), sharex=as_curves, sharey="row", squeeze=False)
    for column, (row, match) in zip(grid.T, matches.items(), strict=True):
        column[0].set_title(short_name(row), pad=12)
        column[-1].set_xlabel("feature" if as_curves else "true")
        colour = "#000000" if row.config.control else style.look(row.config.method)["color"]
        pairs = zip(unit_rows(match.true_basis), unit_rows(match.found_basis), match.cosines, strict=True)
        for axes, (true, found, cosine) in zip(column, pairs, strict=False):
            (_draw_curves if as_curves else _draw_points)(axes, true, found, colour)
            axes.set_yticks([])
            axes.text(1, 1, f"{100 * cosine:.1f}", transform=axes.transAxes, ha="right", va="bottom", fontsize=7)
    for number, axes in enumerate(grid[:, 0], 1):
        axes.set_ylabel(str(number), rotation=0, labelpad=8)

    if as_curves:
        how = "in grey, and their partners as lines"
    else:
        how = "against their partners. A point is a feature, and lies on the line if it is right"
    caption = f"{data.title}: the first repeat's true components, at length 1, {how}. Each number is 100 × the cosine."
    if count < true_rank:
        caption += f" These are the first {count} of {true_rank}."
    yield caption + conditions(list(matches)), figure


def _are_curves(basis: Array) -> bool:
    centred = unit_rows(basis - basis.mean(axis=1, keepdims=True))
    return bool(np.vecdot(centred[:, 1:], centred[:, :-1]).mean() > MIN_CURVE_CORRELATION)


def _draw_curves(axes: Axes, true: Array, found: Array, colour: str) -> None:
    features = np.arange(1, len(true) + 1)
    axes.fill_between(features, true, color=TRUE_COLOUR, linewidth=0)
    axes.plot(features, found, color=colour, linewidth=0.6)


def _draw_points(axes: Axes, true: Array, found: Array, colour: str) -> None:
    ends = [true.min(), true.max()]
    axes.plot(ends, ends, color=TRUE_COLOUR)
    axes.plot(true, found, ".", color=colour, markersize=2, rasterized=True)
    axes.set_xticks([])
