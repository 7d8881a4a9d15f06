"""The score against one parameter, as a curve, or against two, as a heat map."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from nmfcli.evaluation import protocols
from nmfcli.evaluation.metrics import METRICS, main_metric
from nmfcli.options.record import as_text
from nmfcli.report import wording
from nmfcli.report.axes import OCCLUSION
from nmfcli.report.figures.captions import shortened_label
from nmfcli.report.figures.plotting import MAX_PANELS, Chart, error_bars_text, panels, plot_scores
from nmfcli.report.figures.selection import most_important
from nmfcli.report.figures.style import safe_label
from nmfcli.report.rows import Row

MAX_HEAT_MAPS = 6  # in one figure
MAX_LABELLED_VALUES = 8  # of a parameter. With more, a heat map has room for only some ticks and the best cell's score
MAX_CURVE_TICKS = 7
MIN_CURVE_POINTS = 3


class Grid(NamedTuple):
    """Rows that differ only in one or two parameters."""

    params: tuple[str, ...]
    rows: list[Row]

    @property
    def best(self) -> Row:
        return most_important(self.rows, 1)[0]

    def values(self, param: str) -> list[Any]:
        """Return the distinct values of a parameter, in rising order."""
        return sorted({row.config.params[param] for row in self.rows})


def sensitivity(rows: list[Row]) -> Iterator[Chart]:
    """Yield heat maps for the pairs of parameters whose values are crossed, and curves for the other parameters."""
    crossed = [grid for grid in _grids(rows, 2) if _is_crossed(grid)]
    if crossed:
        yield _heat_maps(_most_important_grids(crossed, MAX_HEAT_MAPS))
    curves = _curve_grids(rows, crossed)
    if curves:
        yield _curves(_most_important_grids(curves, MAX_PANELS))


def _grids(rows: list[Row], param_count: int) -> list[Grid]:
    """Return every grid over so many parameters, of the finished and untuned rows for each task's main metric."""
    grids: dict[object, Grid] = {}
    for row in rows:
        if not row.is_complete or row.metric != main_metric(row.protocol.task) or row.config.tune:
            continue
        varied = [name for name in row.config.params if name in row.varied_settings]
        for params in combinations(varied, param_count):
            key = (params, _title_lines(row, params), row.protocol)
            grids.setdefault(key, Grid(params, [])).rows.append(row)
    return list(grids.values())


def _is_crossed(grid: Grid) -> bool:
    """Tell whether the rows fill most of a grid of two parameters, and do more than vary one at a time."""
    height, width = (len(grid.values(param)) for param in grid.params)
    if min(height, width) <= 1:
        return False
    one_at_a_time = height + width - 1
    return len(grid.rows) > max(one_at_a_time, height * width / 2)


def _curve_grids(rows: list[Row], crossed: list[Grid]) -> list[Grid]:
    """Return the grids of one numeric parameter that are not part of a crossed grid, with their rows in order."""
    curves = []
    for grid in _grids(rows, 1):
        (param,) = grid.params
        first_row = grid.rows[0]
        is_crossed = any(param in pair.params and first_row in pair.rows for pair in crossed)
        is_text = isinstance(first_row.config.params[param], str)
        if len(grid.rows) >= MIN_CURVE_POINTS and not is_crossed and not is_text:
            in_order = sorted(grid.rows, key=lambda row: row.config.params[param])
            curves.append(Grid(grid.params, in_order))
    return curves


def _most_important_grids(grids: list[Grid], count: int) -> list[Grid]:
    """Return at most `count` grids, chosen by their best rows."""
    shown = most_important([grid.best for grid in grids], count)
    return [grid for grid in grids if grid.best in shown][:count]


def _heat_maps(grids: list[Grid]) -> Chart:
    figure, all_axes = panels(len(grids), columns=2, height=2.7)
    for axes, grid in zip(all_axes, grids, strict=True):
        _draw_heat_map(figure, axes, grid)
    caption = "Parameter sensitivity. The bold cell is the best on the test data, so its score is too optimistic."
    return caption + _protocols_text(grids), figure


def _draw_heat_map(figure: Figure, axes: Axes, grid: Grid) -> None:
    y_param, x_param = grid.params
    y_values = grid.values(y_param)
    x_values = grid.values(x_param)
    scores = np.full((len(y_values), len(x_values)), np.nan)
    cells = {}
    for row in grid.rows:
        y = y_values.index(row.config.params[y_param])
        x = x_values.index(row.config.params[x_param])
        cells[row] = (y, x)
        scores[y, x] = row.mean

    best = grid.best
    colour_map = "viridis" if METRICS[best.metric].sign > 0 else "viridis_r"
    image = axes.imshow(scores, cmap=colour_map, aspect="auto", origin="lower")
    figure.colorbar(image, ax=axes, label=f"{best.metric_title} (%)")
    labelled = grid.rows if max(scores.shape) <= MAX_LABELLED_VALUES else [best]
    for row in labelled:
        y, x = cells[row]
        green = image.to_rgba(scores[y, x])[1]  # in viridis it rises with the lightness
        colour = "black" if green > 0.55 else "white"
        weight = "bold" if row is best else "normal"
        axes.text(x, y, f"{row.mean:.1f}", ha="center", va="center", color=colour, fontsize=7, weight=weight)
    _set_value_ticks(axes.xaxis, x_values)
    _set_value_ticks(axes.yaxis, y_values)
    axes.set(xlabel=safe_label(x_param), ylabel=safe_label(y_param), title=_title(grid, best, 44))


def _set_value_ticks(axis: Axis, values: list[Any]) -> None:
    step = math.ceil(len(values) / MAX_LABELLED_VALUES)
    labels = [safe_label(as_text(value), 12) for value in values[::step]]
    axis.set_ticks(range(0, len(values), step), labels)


def _curves(grids: list[Grid]) -> Chart:
    figure, all_axes = panels(len(grids), columns=3, height=1.9)
    for axes, grid in zip(all_axes, grids, strict=True):
        (param,) = grid.params
        rows = grid.rows
        plot_scores(axes, range(len(rows)), rows)
        step = math.ceil(len(rows) / MAX_CURVE_TICKS)
        labels = [f"{row.config.params[param]:g}" for row in rows[::step]]
        axes.set_xticks(range(0, len(rows), step), labels)
        axes.set(xlabel=safe_label(param), ylabel=f"{rows[0].metric_title} (%)", title=_title(grid, rows[0], 30))
    caption = "Parameter sensitivity; values are spaced evenly."
    return caption + error_bars_text(grids[0].rows[0]) + _protocols_text(grids), figure


def _title(grid: Grid, row: Row, max_length: int) -> str:
    """Return a panel's title. A line that is too long first loses the settings that `row` has at their defaults."""
    lines = _title_lines(grid.rows[0], grid.params)
    return "\n".join(shortened_label(line, row, max_length) for line in lines)


def _title_lines(row: Row, params: tuple[str, ...]) -> tuple[str, str]:
    """Return a line for the method and all its settings but `params`, and a line for the data and its occlusion."""
    label = wording.label(row, dict.fromkeys(params))
    data_parts = [row.data.title]
    if OCCLUSION.with_default_options(row.protocol) != row.protocol:
        data_parts.append(OCCLUSION.heading(row.protocol))
    return wording.with_rank(label, row), ", ".join(filter(None, data_parts))


def _protocols_text(grids: list[Grid]) -> str:
    descriptions = dict.fromkeys(protocols.describe(grid.rows[0].protocol) for grid in grids)
    return f" Protocol: {'; '.join(descriptions)}."
