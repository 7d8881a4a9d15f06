"""The score against one parameter, as a curve, or against two, as a heat map."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from nmfcli.evaluation import protocols
from nmfcli.evaluation.metrics import METRICS, main_metric
from nmfcli.options.record import as_text
from nmfcli.report import wording
from nmfcli.report.axes import OCCLUSION
from nmfcli.report.figures.charts import MOST, Chart, bars_text, featured, fitted_name, line, panels
from nmfcli.report.figures.style import literal
from nmfcli.report.rows import Row, grouped

Grid = tuple[tuple[str, ...], list[Row]]  # the parameters, and the rows that differ in nothing else
MOST_MAPS = 6


def _values(rows: list[Row], name: str) -> list[object]:
    return sorted({row.config.params[name] for row in rows})


def _grids(rows: list[Row], count: int) -> list[Grid]:
    """By each task's first metric."""
    found = grouped(
        (
            (names, row)
            for row in rows
            if row.complete and row.metric == main_metric(row.protocol.task) and not row.config.tune
            for names in combinations([name for name in row.config.params if name in row.varied], count)
        ),
        lambda own: (own[0], _title((own[0], [own[1]])), own[1].protocol),
    )
    return [(key[0], [row for _, row in own]) for key, own in found.items()]


def _title(grid: Grid) -> tuple[str, str]:
    names, (row, *_) = grid
    covered = OCCLUSION.heading(row.protocol) if OCCLUSION.rest(row.protocol) != row.protocol else ""
    return wording.with_rank(wording.label(row, dict.fromkeys(names)), row), ", ".join(
        filter(None, [row.data.title, covered])
    )


def _chosen(grids: list[Grid], most: int) -> list[Grid]:
    bests = [featured(rows, 1)[0] for _, rows in grids]
    shown = featured(bests, most)
    return [grid for grid, best in zip(grids, bests, strict=True) if best in shown][:most]


def _protocols(grids: list[Grid]) -> str:
    return f" Protocol: {'; '.join(dict.fromkeys(protocols.describe(rows[0].protocol) for _, rows in grids))}."


def _heat_maps(grids: list[Grid]) -> Chart:
    figure, every = panels(len(grids), 2, 2.7)
    for axes, (names, rows) in zip(every, grids, strict=True):
        down, across = (_values(rows, name) for name in names)
        scores, best = np.full((len(down), len(across)), np.nan), featured(rows, 1)[0]
        cells = {
            row: (down.index(row.config.params[names[0]]), across.index(row.config.params[names[1]])) for row in rows
        }
        for row, cell in cells.items():
            scores[cell] = row.mean
        colours = "viridis" if METRICS[best.metric].sign > 0 else "viridis_r"
        image = axes.imshow(scores, cmap=colours, aspect="auto", origin="lower")
        figure.colorbar(image, ax=axes, label=f"{best.metric_title} (%)")
        for row, (y, x) in cells.items() if max(scores.shape) <= 8 else [(best, cells[best])]:
            colour = "black" if image.to_rgba(scores[y, x])[1] > 0.55 else "white"
            weight = "bold" if row is best else "normal"
            axes.text(x, y, f"{row.mean:.1f}", ha="center", va="center", color=colour, fontsize=7, weight=weight)
        for axis, values in ((axes.xaxis, across), (axes.yaxis, down)):
            ticks = range(0, len(values), math.ceil(len(values) / 8))
            axis.set_ticks(ticks, [literal(as_text(values[i]), 12) for i in ticks])
        title = "\n".join(fitted_name(text, best, 44) for text in _title((names, rows)))
        axes.set(xlabel=literal(names[1]), ylabel=literal(names[0]), title=title)
    return (
        f"Parameter sensitivity. The bold cell was picked on test data, so it is no score.{_protocols(grids)}",
        figure,
    )


def sensitivity(rows: list[Row]) -> Iterator[Chart]:
    """A heat map where most of two parameters' values are crossed, and else a curve for each with three or more."""
    pairs = [
        (names, own)
        for names, own in _grids(rows, 2)
        if min(sizes := [len(_values(own, name)) for name in names]) > 1
        and len(own) > max(sum(sizes) - 1, math.prod(sizes) / 2)
    ]
    if pairs:
        yield _heat_maps(_chosen(pairs, MOST_MAPS))
    mapped = {(name, row) for names, own in pairs for name in names for row in own}
    lone = [
        (names, sorted(own, key=lambda row: row.config.params[names[0]]))
        for names, own in _grids(rows, 1)
        if len(own) > 2 and (names[0], own[0]) not in mapped and not isinstance(own[0].config.params[names[0]], str)
    ]
    if not (lone := _chosen(lone, MOST)):
        return
    figure, every = panels(len(lone), 3, 1.9)
    for axes, ((name,), own) in zip(every, lone, strict=True):
        line(axes, range(len(own)), own)
        step = math.ceil(len(own) / 7)
        axes.set_xticks(range(0, len(own), step), [f"{row.config.params[name]:g}" for row in own[::step]])
        title = "\n".join(fitted_name(text, own[0], 30) for text in _title(((name,), own)))
        axes.set(xlabel=literal(name), ylabel=f"{own[0].metric_title} (%)", title=title)
    yield f"Parameter sensitivity; values are spaced evenly.{bars_text(lone[0][1][0])}{_protocols(lone)}", figure
