"""Charts that need only the stored results: score curves, convergence, training times and confusion matrices.

Each public function yields a caption and a figure for each chart that the rows allow, which may be none.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from nmfcli.core.arrays import Array
from nmfcli.evaluation import protocols
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.report.axes import Axis
from nmfcli.report.figures import style
from nmfcli.report.figures.captions import conditions_text, short_name, shortened_label
from nmfcli.report.figures.drawing import show_objective
from nmfcli.report.figures.plotting import MAX_PANELS, Chart, error_bars_text, panels, plot_scores
from nmfcli.report.figures.selection import by_importance, most_important, one_per_method
from nmfcli.report.figures.style import safe_label
from nmfcli.report.rows import Row
from nmfcli.report.tables.score_tables import ScoreTable

Curve = dict[float, Row]  # the row at each position on the x-axis

MAX_CURVES = 10  # in one chart. More can't be read, and the tables hold everything
MAX_TICKED_POSITIONS = 10  # up to so many positions on the x-axis each get a tick
MAX_CONFUSION_MATRICES = 3  # side by side
MAX_CONFUSION_CLASSES = 500  # with more, no confusion matrix is drawn
MAX_NAMED_CLASSES = 12  # up to so many classes each get a tick
MAX_POOLED_SPLITS = 100  # in a confusion matrix, since each split's predictions must be read from disk


def sweeps(table: ScoreTable) -> Iterator[Chart]:
    """Yield the score against the rank, or against an option of the protocol."""
    for x_label, positions in _x_axes(table).items():
        curves = _curves(table, positions)
        if len(positions) > 1 and curves:
            yield _sweep_chart(table, x_label, curves)


def _x_axes(table: ScoreTable) -> dict[str, dict[int, float]]:
    """Return each x-axis that the table's columns lie on: its label, and the position of each column index."""
    if isinstance(table.across, Axis):
        return table.across.curves(table.columns)
    if table.across == "rank":
        return {"rank": dict(enumerate(table.columns))}
    return {}


def _curves(table: ScoreTable, positions: dict[int, float]) -> dict[str, Curve]:
    """Return a named curve for each line of the table that has a finished row in these columns."""
    curves = {}
    for line in table.lines:
        curve = {}
        for column, x in positions.items():
            row = line[column]
            if row and row.is_complete:
                curve[x] = row
        if curve:
            curves[table.name(line)] = curve
    return curves


def _sweep_chart(table: ScoreTable, x_label: str, curves: dict[str, Curve]) -> Chart:
    positions = sorted(set().union(*curves.values()))
    rankings = [_ranking_at(x, curves) for x in positions]
    shown = _curves_to_show(curves, rankings)
    metric = table.rows[0].metric_title

    figure = style.canvas(3.2)
    axes = figure.subplots()
    handles = _plot_curves(axes, list(shown.values()), x_range=positions[-1] - positions[0])
    axes.set(xlabel=x_label, ylabel=f"{metric} (%)")
    if len(positions) <= MAX_TICKED_POSITIONS:
        axes.set_xticks(positions)
    labels = [shortened_label(name, _first_row(curve), 44) for name, curve in shown.items()]
    figure.legend(handles, labels, loc="outside right upper", handlelength=3)

    caption = f"{table.title}: {metric} against {x_label.removesuffix(' (%)')}."
    caption += error_bars_text(rankings[0][0])
    if len(curves) > len(shown):
        caption += f" The table has all {len(curves)} lines."
    caption += f" Protocol: {protocols.describe(table.protocol)}."
    return caption, figure


def _ranking_at(x: float, curves: dict[str, Curve]) -> list[Row]:
    """Return the most important rows at this position, the best first."""
    rows = [curve[x] for curve in curves.values() if x in curve]
    return by_importance(rows)[:MAX_CURVES]


def _curves_to_show(curves: dict[str, Curve], rankings: list[list[Row]]) -> dict[str, Curve]:
    """Return at most MAX_CURVES: those that win at some position, then those in the longest ranking, then any."""
    curve_names: dict[Row, str] = {}
    for name, curve in curves.items():
        curve_names |= dict.fromkeys(curve.values(), name)
    winners = [ranking[0] for ranking in rankings]
    longest_ranking = max(rankings, key=len)
    preferred = [curve_names[row] for row in winners + longest_ranking]
    chosen = list(dict.fromkeys([*preferred, *curves]))[:MAX_CURVES]
    return {name: curve for name, curve in curves.items() if name in chosen}


def _plot_curves(axes: Axes, curves: list[Curve], x_range: float) -> list[Line2D]:
    """Plot the curves, and return their lines for a legend. The curves of one method differ in their dashes."""
    looks = style.distinct_looks(_first_row(curve).config.method for curve in curves)
    drawn_of_method = Counter[str]()
    handles = []
    for number, (curve, look) in enumerate(zip(curves, looks, strict=True)):
        row = _first_row(curve)
        dash_index = drawn_of_method[row.config.method]
        drawn_of_method[row.config.method] += 1
        if row.config.control:
            dash_index += 1  # so that a control's first line is not solid
        linestyle = style.DASHES[dash_index % len(style.DASHES)]
        if row.is_user_method:
            look |= {"zorder": 3, "markersize": 7}

        is_one_row_throughout = len(curve) > 1 and len(set(curve.values())) == 1  # as for a method without a rank
        if is_one_row_throughout:
            level = [row.mean or 0] * len(curve)
            (handle,) = axes.plot(list(curve), level, linestyle=linestyle, **look)
        else:
            nudge = (number - (len(curves) - 1) / 2) * x_range / 250  # so that error bars don't hide each other
            handle = plot_scores(axes, [x + nudge for x in curve], list(curve.values()), linestyle, look)
        handles.append(handle)
    return handles


def _first_row(curve: Curve) -> Row:
    return next(iter(curve.values()))


def convergence(rows: list[Row]) -> Iterator[Chart]:
    """Yield each method's objective against the iteration, on the first split."""
    iterative = [row for row in one_per_method(rows) if row.config.solving]
    objectives = {}
    for row in most_important(iterative, MAX_PANELS):
        first_results = row.details(1)
        if first_results and first_results[0].objective:
            objectives[row] = first_results[0].objective
    if not objectives:
        return

    figure, all_axes = panels(len(objectives), columns=4, height=1.55)
    for axes, (row, objective) in zip(all_axes, objectives.items(), strict=True):
        show_objective(axes, objective, row.config.method)
        axes.set_title(short_name(row))
    figure.supxlabel("iteration", fontsize="medium")
    figure.supylabel("objective", fontsize="medium")
    caption = f"{rows[0].data.title}: convergence on the first split. The methods minimize different objectives."
    yield caption + conditions_text(list(objectives)), figure


def times(rows: list[Row]) -> Iterator[Chart]:
    """Yield each method's score against its training time, with the best control's score as a horizontal line."""
    finished = [row for row in one_per_method(rows) if row.is_complete]
    timed = most_important([row for row in finished if row.config.solving], MAX_CURVES)
    if len(timed) < 2:
        return
    seconds = [row.measures["seconds"] or 0 for row in timed]
    metric = timed[0].metric_title

    figure = style.canvas(max(2.4, 0.6 + 0.19 * len(timed)))
    axes = figure.subplots()
    looks = style.distinct_looks(row.config.method for row in timed)
    handles = []
    for row, duration, look in zip(timed, seconds, looks, strict=True):
        handles.append(plot_scores(axes, [duration], [row], linestyle="", look=look))
    axes.set(xlabel="seconds of training, on one thread", ylabel=f"{metric} (%)")
    _scale_time_axis(axes, min(seconds), max(seconds))

    labels = [short_name(row) for row in timed]
    shown = list(timed)
    controls = [row for row in finished if row.config.control]
    if controls:
        best_control = sorted(controls, key=lambda row: row.merit)[-1]
        colour = style.look(best_control.config.method)["color"]
        handles.append(axes.axhline(best_control.mean or 0, color=colour, linestyle="--"))
        labels.append(f"best control: {short_name(best_control)}")
        shown.append(best_control)
    figure.legend(handles, labels, loc="outside right upper")
    caption = f"{rows[0].data.title}: time against {metric}."
    yield caption + error_bars_text(timed[0]) + conditions_text(shown), figure


def _scale_time_axis(axes: Axes, shortest: float, longest: float) -> None:
    """Make the x-axis logarithmic if the times differ by more than a factor of 10, or else start it at 0."""
    if shortest > 0 and longest > 10 * shortest:
        ticks_in_decade = (1, 2, 5) if longest < 1000 * shortest else (1,)
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=ticks_in_decade))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
    else:
        axes.set_xlim(0, 1.1 * longest)


def confusion(rows: list[Row]) -> Iterator[Chart]:
    """Yield the confusion matrices of the most important methods."""
    candidates = [row for row in one_per_method(rows) if row.is_complete and TASKS[row.protocol.task].needs_labels]
    shown = most_important(candidates, MAX_CONFUSION_MATRICES)
    class_names = rows[0].data.classes
    if not shown or len(class_names) > MAX_CONFUSION_CLASSES:
        return

    has_long_ticks = len(class_names) <= MAX_NAMED_CLASSES and max(map(len, class_names)) > 6
    height = 3.3 if has_long_ticks else 2.6
    figure = style.canvas(height, min(style.WIDTH, 1.6 + 2.2 * len(shown)))
    all_axes = figure.subplots(1, len(shown), squeeze=False, sharey=True)[0]
    for axes, row in zip(all_axes, shown, strict=True):
        percentages = _confusion_percentages(row, len(class_names))
        image = axes.imshow(percentages, cmap="Blues", norm=PowerNorm(0.5, 0, 100), interpolation="nearest")
        _set_class_ticks(axes, class_names)
        axes.set(title=short_name(row), xlabel="predicted")
    all_axes[0].set_ylabel("true")
    figure.colorbar(image, ax=all_axes, label="% of the true class", shrink=0.7, ticks=[0, 5, 25, 50, 100])
    caption = f"{rows[0].data.title}: confusion matrices, pooled over the splits ({MAX_POOLED_SPLITS} at most)."
    yield caption + conditions_text(shown), figure


def _confusion_percentages(row: Row, class_count: int) -> Array:
    """Return true × predicted classes, as percentages of each true class."""
    counts = np.zeros((class_count, class_count))
    for result in row.details(MAX_POOLED_SPLITS):
        cells = np.array(result.truth, int), np.array(result.predictions, int)
        np.add.at(counts, cells, 1)
    class_sizes = counts.sum(axis=1, keepdims=True)
    return np.asarray(100 * counts / np.maximum(class_sizes, 1))


def _set_class_ticks(axes: Axes, class_names: tuple[str, ...]) -> None:
    """Name every class on both axes, or about 8 of them if there are many."""
    count = len(class_names)
    step = 1 if count <= MAX_NAMED_CLASSES else math.ceil(count / 8)
    ticks = range(0, count, step)
    labels = [safe_label(class_names[i], 18) for i in ticks]
    rotation = 90 if max(map(len, labels)) > 2 else 0
    axes.set_xticks(ticks, labels, rotation=rotation, fontsize=7)
    axes.set_yticks(ticks, labels, fontsize=7)
