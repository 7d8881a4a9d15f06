"""Charts of result rows. Each function gives a caption and a figure for each chart that the rows allow."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from nmfcli.evaluation import protocols, statistics
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.report import wording
from nmfcli.report.axes import OCCLUSION, Axis
from nmfcli.report.figures import style
from nmfcli.report.figures.drawing import show_objective
from nmfcli.report.figures.style import literal
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.score_tables import ScoreTable

Chart = tuple[str, Figure]
# More lines or panels than this can't be read; the tables hold everything.
MOST, MOST_LINES = 16, 10


def panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    columns = math.ceil(count / math.ceil(count / columns))
    rows = math.ceil(count / columns)
    figure = style.canvas(0.3 + height * rows, min(style.WIDTH, 3.2 * columns))
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _overlapping(row: Row) -> bool:
    return row.splitter.test is statistics.CORRECTED_T


def _interval(row: Row) -> float:
    if row.std is None:
        return 0.0
    return (
        statistics.corrected_interval(np.array(row.scores), statistics.size_ratio(row))
        if _overlapping(row)
        else row.std
    )


def bars_text(row: Row) -> str:
    if row.std is None:
        return ""
    return (
        " Bars: 95% intervals, corrected for overlapping splits."
        if _overlapping(row)
        else " Bars: one standard deviation."
    )


def line(axes: Axes, places: Sequence[float], rows: Sequence[Row], dashes: Any = "-", look: Any = None) -> Any:
    means, errors = np.array([row.mean for row in rows], float), np.array([_interval(row) for row in rows])
    reach = [np.minimum(errors, np.abs(means)), np.where(means > 100, errors, np.minimum(errors, 100 - means))]
    look = look or style.look(rows[0].config.method)
    axes.grid(True)
    return axes.errorbar(places, means, reach, linestyle=dashes, elinewidth=0.6, **look)[0]


def _by_interest(rows: list[Row]) -> list[Row]:
    """The best, then the best of each of the user's methods, the best control, and that of each other method."""
    ranked = sorted(rows, key=lambda row: (row.complete, row.merit), reverse=True)
    each = [own[0] for own in grouped(ranked, lambda row: row.config.method).values()]
    wanted = [*ranked[:1], *(r for r in each if r.is_own), *[r for r in each if r.config.control][:1], *each, *ranked]
    return list(dict.fromkeys(wanted))


def featured(rows: list[Row], most: int) -> list[Row]:
    """As many as a figure has room for, in their own order."""
    chosen = _by_interest(rows)[:most]
    return [row for row in rows if row in chosen]


def fitted_name(name: str, row: Row, most: int) -> str:
    """A name that is too long for a figure first loses the settings that have their defaults."""
    usual = tuple(f"{own}=" for own in row.varied - wording.departures(row).keys()) if len(name) > most else ()
    return literal(" ".join(word for word in name.split(" ") if not word.startswith(usual)), most)


def sweeps(table: ScoreTable) -> Iterator[Chart]:
    """The score against the rank, or against an option of the protocol."""
    if isinstance(table.across, Axis):
        curves = table.across.curves(table.columns)
    else:
        curves = {"rank": dict(enumerate(table.columns))} if table.across == "rank" else {}
    for what, places in curves.items():
        found = [{x: row for i, x in places.items() if (row := own[i]) and row.complete} for own in table.lines]
        lines = {table.name(own): points for own, points in zip(table.lines, found, strict=True) if points}
        if len(places) > 1 and lines:
            yield _curves(table, what, lines)


def _curves(table: ScoreTable, what: str, lines: dict[str, dict[float, Row]]) -> Chart:
    places = sorted({x for points in lines.values() for x in points})
    columns = [_by_interest([own[x] for own in lines.values() if x in own])[:MOST_LINES] for x in places]
    winners = [column[0] for column in columns]
    first = {row: name for name, points in lines.items() for row in points.values()}
    names = list(dict.fromkeys([*map(first.get, [*winners, *max(columns, key=len)]), *lines]))[:MOST_LINES]
    shown = {name: points for name, points in lines.items() if name in names}
    looks = style.looks(next(iter(points.values())).config.method for points in shown.values())
    figure, seen, handles = style.canvas(3.2), Counter[str](), []
    axes, span = figure.subplots(), places[-1] - places[0]
    for number, points in enumerate(shown.values()):
        row = next(iter(points.values()))
        dashes = style.DASHES[(seen[row.config.method] + row.config.control) % len(style.DASHES)]
        seen[row.config.method] += 1
        look: Any = looks[number] | ({"zorder": 3, "markersize": 7} if row.is_own else {})
        if len(points) > 1 and len(set(points.values())) == 1:
            handles.append(axes.plot(list(points), [row.mean or 0] * len(points), linestyle=dashes, **look)[0])
        else:
            nudge = (number - (len(shown) - 1) / 2) * span / 250  # so that bars don't hide each other
            handles.append(line(axes, [x + nudge for x in points], list(points.values()), dashes, look))
    metric = table.rows[0].metric_title
    axes.set(xlabel=what, ylabel=f"{metric} (%)", **({"xticks": places} if len(places) <= 10 else {}))
    figure.legend(
        handles,
        [fitted_name(name, next(iter(own.values())), 44) for name, own in shown.items()],
        loc="outside right upper",
        handlelength=3,
    )
    rest = f" The table has all {len(lines)} lines." * (len(lines) > len(shown))
    protocol = f" Protocol: {protocols.describe(table.protocol)}."
    return (
        f"{table.title}: {metric} against {what.removesuffix(' (%)')}.{bars_text(winners[0])}{rest}{protocol}",
        figure,
    )


def one_each(rows: list[Row]) -> list[Row]:
    """Of a data set's rows, one for each method: the nearest to its defaults, at its highest rank. The best of all
    stands for its own method. All are of one metric and one protocol: that with most methods, and least damage."""
    alike = min(
        grouped((row for row in rows if row.done), lambda row: (row.protocol, row.metric)).values(),
        key=lambda own: (
            -len({row.config.method for row in own}),
            own[0].protocol.corrupt != "none",
            OCCLUSION.order(own[0].protocol),
        ),
        default=[],
    )
    best = featured(alike, 1)
    return [
        min(own, key=lambda row: (row not in best, len(wording.departures(row)), -(row.config.rank or 0)))
        for own in grouped(alike, lambda row: row.config.method).values()
    ]


def conditions(rows: list[Row]) -> str:
    """For a caption: the protocol of these rows, and what their short names leave out."""
    protocol = f" Protocol: {protocols.describe(rows[0].protocol, [rows[0].config.shares])}."
    changed = [row for row in rows if wording.label(row) != row.name]
    settings = {wording.label(row).removeprefix(f"{row.name} ") for row in changed}
    methods = sum(not row.config.control for row in rows)
    if len(settings) == 1 and methods > 1 and len(changed) == methods:
        return f"{protocol} All methods: {settings.pop()}."
    return f"{protocol} Settings: {'; '.join(map(wording.label, changed))}." if changed else protocol


def short_name(row: Row) -> str:
    return wording.with_rank(literal(row.name, 20), row)


def convergence(rows: list[Row]) -> Iterator[Chart]:
    shown = featured([row for row in one_each(rows) if row.config.solving], MOST)
    traces = [(row, task.objective) for row in shown for task in row.details(1) if task.objective]
    if not traces:
        return
    figure, every = panels(len(traces), 4, 1.55)
    for axes, (row, objective) in zip(every, traces, strict=True):
        show_objective(axes, objective, row.config.method)
        axes.set_title(short_name(row))
    figure.supxlabel("iteration", fontsize="medium")
    figure.supylabel("objective", fontsize="medium")
    caption = f"{rows[0].data.title}: convergence on the first split. Each method has an objective of its own."
    yield caption + conditions([row for row, _ in traces]), figure


def times(rows: list[Row]) -> Iterator[Chart]:
    """The best control stands as a level."""
    whole = [row for row in one_each(rows) if row.complete]
    timed = featured([row for row in whole if row.config.solving], MOST_LINES)
    if len(timed) < 2:
        return
    figure = style.canvas(max(2.4, 0.6 + 0.19 * len(timed)))
    axes = figure.subplots()
    looks = style.looks(row.config.method for row in timed)
    handles = [
        line(axes, [row.measures["seconds"] or 0], [row], "", own) for row, own in zip(timed, looks, strict=True)
    ]
    axes.set(xlabel="seconds of training, on one thread", ylabel=f"{timed[0].metric_title} (%)")
    seconds = [row.measures["seconds"] or 0 for row in timed]
    if max(seconds) > 10 * min(seconds) > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(seconds) < 1000 * min(seconds) else (1,)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
    else:
        axes.set_xlim(0, 1.1 * max(seconds))
    names = list(map(short_name, timed))
    controls = sorted((row for row in whole if row.config.control), key=lambda row: row.merit)[-1:]
    for row in controls:
        handles.append(axes.axhline(row.mean or 0, color=style.look(row.config.method)["color"], linestyle="--"))
        names.append(f"best control: {short_name(row)}")
    figure.legend(handles, names, loc="outside right upper")
    caption = f"{rows[0].data.title}: time against {timed[0].metric_title}.{bars_text(timed[0])}"
    yield caption + conditions(timed + controls), figure


def confusion(rows: list[Row]) -> Iterator[Chart]:
    """Of the three rows that matter most."""
    picked = [row for row in one_each(rows) if row.complete and TASKS[row.protocol.task].needs_labels]
    picked = featured(picked, 3)
    names = rows[0].data.classes
    if not picked or len(names) > 500:
        return
    named = len(names) <= 12
    figure = style.canvas(3.3 if named and max(map(len, names)) > 6 else 2.6, min(style.WIDTH, 1.6 + 2.2 * len(picked)))
    every = figure.subplots(1, len(picked), squeeze=False, sharey=True)[0]
    for axes, row in zip(every, picked, strict=True):
        counts = np.zeros((len(names), len(names)))
        for task in row.details(100):
            np.add.at(counts, (np.array(task.truth, int), np.array(task.predictions, int)), 1)
        shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100), interpolation="nearest")
        ticks = range(0, len(names), math.ceil(len(names) / (12 if named else 8)))
        labels = [literal(names[i], 18) for i in ticks]
        axes.set_xticks(ticks, labels, rotation=90 if max(map(len, labels)) > 2 else 0, fontsize=7)
        axes.set_yticks(ticks, labels, fontsize=7)
        axes.set(title=short_name(row), xlabel="predicted", ylabel="true" if row is picked[0] else "")
    figure.colorbar(image, ax=every, label="% of the true class", shrink=0.7, ticks=[0, 5, 25, 50, 100])
    yield (
        f"{rows[0].data.title}: confusion matrices, pooled over the splits (100 at most).{conditions(picked)}",
        figure,
    )
