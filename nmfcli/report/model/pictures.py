"""Chooses and draws the pictures that suit a model's data: of its basis, its coefficients and its convergence."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from nmfcli.core.arrays import Array, is_monotone
from nmfcli.learners.amounts import shares
from nmfcli.models.model import Model
from nmfcli.report.figures import style
from nmfcli.report.figures.drawing import basis_images, show_objective, show_tiles
from nmfcli.report.figures.style import safe_label
from nmfcli.report.model.components import Components

MAX_IMAGES = 100
MAX_PANELS = 36
MAX_WIDE_PANELS = 12  # which each take the page's width
MAX_MAPS = 12
MAX_BARS = 10  # for a component's most specific features
MAX_DRAWN_FEATURES = 400  # up to so many named features, each gets a bar
MAX_FEATURE_LABELS = 100  # under a panel of the page's width
MAX_COMPONENT_LABELS = 40
MAX_SAMPLE_LABELS = 60
MAX_SHARP_SAMPLES = 900  # more samples outnumber a heat map's pixels, and are smoothed
MIN_CURVE_FEATURES = 10
MIN_CURVE_CORRELATION = 0.5  # of neighbouring features, from which merely numbered ones are drawn as a curve
CURVES_TITLE = "Basis vectors"

Canvas = Figure | SubFigure


@dataclass(frozen=True)
class View:
    """A picture that is yet to be drawn."""

    title: str
    caption: str
    height: float  # in inches
    draw: Callable[[Canvas], object]


def views(model: Model, components: Components | None, top: int = MAX_BARS) -> list[View]:
    """Return a model's pictures. `top` is the number of features to show for a component, where not all fit."""
    pictures = []
    basis_view = _basis_view(model, components, top)
    if basis_view:
        pictures.append(basis_view)

    scene = model.about.scene
    if components and scene is not None:
        pictures.append(_map_view(components, scene))
    elif components:
        keeps_order = pictures[0].title == CURVES_TITLE  # spectra often come in an order that means something
        pictures.append(_share_view(components, keeps_order))

    if model.about.summary.objective:
        pictures.append(_convergence_view(model))
    return pictures


def _basis_view(model: Model, components: Components | None, top: int) -> View | None:
    """Return the basis as images, as curves, as bars over all features, or as bars of the most specific features."""
    images = basis_images(model)
    if images is not None:
        return _image_view(images)
    if components is None:
        return None
    has_names = bool(model.about.layout.feature_names)
    positions = _curve_positions(components, has_names)
    if positions is not None:
        return _curve_view(components, positions)
    if has_names and len(components.features) <= MAX_DRAWN_FEATURES:
        return _all_features_view(components)
    return _specific_features_view(components, top)


def _image_view(images: Array) -> View:
    shown = images[:MAX_IMAGES]
    count, height, width = shown.shape
    columns = min(count, math.ceil(math.sqrt(1.8 * count * height / width)))  # a grid about 1.8 times as wide as high
    rows = math.ceil(count / columns)

    def draw(figure: Canvas) -> None:
        show_tiles(figure.subplots(), shown, columns)

    caption = "The basis vectors row by row, each scaled to its peak"
    if len(images) > count:
        caption += f"; the first {count} of {len(images)}"
    caption += "."
    if images.min() < 0:
        caption += " Red is positive and blue negative."
    inches = min(style.WIDTH * rows * height / (columns * width), 4.5)
    return View("Basis images", caption, inches + 0.3, draw)


def _curve_positions(components: Components, has_names: bool) -> Array | None:
    """Return the features' positions on an axis, or None unless they lie in order, as a spectrum's wavelengths do.

    Names that only count the features prove no order, so then the basis vectors must also be smooth.
    """
    try:
        positions = np.array([name.replace(",", ".") for name in components.features], float)
    except ValueError:
        return None
    if len(positions) < MIN_CURVE_FEATURES or not is_monotone(positions):
        return None
    names_only_count = positions[0] in (0, 1) and (np.diff(positions) == 1).all()
    if has_names and not names_only_count:
        return positions

    centred = components.basis - components.basis.mean(axis=1, keepdims=True)
    is_smooth = np.sum(centred[:, 1:] * centred[:, :-1]) >= MIN_CURVE_CORRELATION * np.sum(centred**2)
    return positions if is_smooth else None


def _curve_view(components: Components, positions: Array) -> View:
    panels = _Panels.of(components, MAX_PANELS, max_columns=3)

    def draw_curve(axes: Axes, component: int) -> None:
        axes.plot(positions, components.basis[component], color=style.BLUE, linewidth=1)

    caption = f"Each component along the features, with its share of the fit.{panels.note}"
    height = 0.3 + 1.3 * panels.rows
    return View(CURVES_TITLE, caption, height, partial(panels.draw, draw_curve))


def _all_features_view(components: Components) -> View:
    """Return a bar for each feature in each component. The features are sorted and coloured by their family."""
    panels = _Panels(components, _largest(components, MAX_WIDE_PANELS), columns=1)
    families = _family_numbers(components.features)
    order = np.argsort(families, kind="stable")
    colours = [style.PALETTE[families[feature]] for feature in order]
    label_step = math.ceil(len(order) / MAX_FEATURE_LABELS)
    labels = [safe_label(components.features[feature], 14) for feature in order[::label_step]]
    font_size = 7 if len(labels) < 60 else 4.5

    def draw_bars(axes: Axes, component: int) -> None:
        axes.bar(range(len(order)), components.basis[component, order], color=colours, linewidth=0)
        axes.set(xlim=(-0.8, len(order) - 0.2), xticks=[])
        axes.tick_params(axis="y", labelsize=6)
        if component == panels.shown[-1]:
            axes.set_xticks(range(0, len(order), label_step), labels, rotation=90, fontsize=font_size)

    caption = f"Each component over all the features, with its share of the fit.{panels.note}"
    height = 0.9 + 0.8 * panels.rows
    return View("Components", caption, height, partial(panels.draw, draw_bars))


def _family_numbers(features: list[str]) -> list[int]:
    """Return the number of each feature's family: the part of its name in square brackets, as in A[C>T]G.

    All features form one family if a name has no brackets, or if there would be more families than colours.
    """
    matches = [re.search(r"\[(.+)\]", name) for name in features]
    families = [match[1] for match in matches if match]
    distinct = list(dict.fromkeys(families))
    if len(families) < len(features) or len(distinct) > len(style.PALETTE):
        return [0] * len(features)
    return [distinct.index(family) for family in families]


def _specific_features_view(components: Components, top: int) -> View:
    shown = _largest(components, MAX_PANELS)
    max_columns = 3 if len(shown) < 10 else 4
    panels = _Panels(components, shown, _column_count(len(shown), max_columns))
    n_bars = min(top, MAX_BARS, len(components.features))

    def draw_bars(axes: Axes, component: int) -> None:
        features = components.top_features(component, n_bars)
        labels = [safe_label(components.features[feature], 20) for feature in features]
        axes.barh(range(len(features)), components.basis[component, features], color=style.BLUE)
        axes.set_yticks(range(len(features)), labels, fontsize=7)
        axes.set_ylim(n_bars - 0.5, -0.6)
        axes.tick_params(axis="x", labelsize=6)

    caption = f"Each component's most specific features, the most specific first, with their weights.{panels.note}"
    height = 0.3 + (0.55 + 0.125 * n_bars) * panels.rows
    return View("Specific features", caption, height, partial(panels.draw, draw_bars))


def _share_view(components: Components, keeps_order: bool) -> View:
    shown = _largest(components, len(components.basis))
    height = max(2.8, 1 + 0.11 * min(len(shown), MAX_COMPONENT_LABELS))
    caption = f"Each component's share of each training sample. {components.absent_note}".strip()
    return View("Shares", caption, height, partial(_draw_heat_map, components, shown, keeps_order))


def _draw_heat_map(components: Components, shown: Array, keeps_order: bool, figure: Canvas) -> None:
    """Draw the shown components' shares of each sample."""
    values = shares(components.sizes)[:, shown]
    n_samples, n_shown = values.shape
    if keeps_order:
        order = np.arange(n_samples)
        x_label = "samples"
    else:
        order = np.lexsort((-values.max(axis=1), values.argmax(axis=1)))
        x_label = "samples, by their largest component"

    axes = figure.subplots()
    extent = (0.5, n_samples + 0.5, n_shown + 0.5, 0.5)
    interpolation = "nearest" if n_samples < MAX_SHARP_SAMPLES else "auto"
    image = axes.imshow(values[order].T, aspect="auto", cmap="Blues", vmin=0, extent=extent)
    image.set_interpolation(interpolation)

    if n_samples <= MAX_SAMPLE_LABELS:
        sample_labels = [safe_label(components.samples[sample], 16) for sample in order]
        axes.set_xticks(range(1, n_samples + 1), sample_labels, rotation=90, fontsize=6)
    label_step = math.ceil(n_shown / MAX_COMPONENT_LABELS)
    component_labels = [safe_label(components.label(component), 16) for component in shown[::label_step]]
    axes.set_yticks(range(1, n_shown + 1, label_step), component_labels, fontsize=7)
    axes.set(xlabel=x_label, ylabel="component")
    figure.colorbar(image, ax=axes, label="share of the sample")


def _map_view(components: Components, scene: Array) -> View:
    """Return a map of each component, for samples that are the pixels of one scene."""
    panels = _Panels.of(components, MAX_MAPS, max_columns=3)
    if components.model.completion.sums_to_one:
        values = components.coefficients
        meaning = "coefficient in each pixel; they sum to 1"
    else:
        values = shares(components.sizes)
        meaning = "share of each pixel's fitted total"

    def draw_map(axes: Axes, component: int) -> None:
        axes.imshow(values[scene, component], cmap="viridis", vmin=0, vmax=1)
        axes.set_axis_off()

    def draw(figure: Canvas) -> None:
        panels.draw(draw_map, figure)
        figure.colorbar(figure.axes[0].images[0], ax=figure.axes, shrink=0.8)

    panel_height = min(0.85 * style.WIDTH / panels.columns * scene.shape[0] / scene.shape[1], 3.0)
    height = 0.2 + (panel_height + 0.25) * panels.rows
    return View("Abundance maps", f"Each component's {meaning}.{panels.note}", height, draw)


def _convergence_view(model: Model) -> View:
    def draw(figure: Canvas) -> None:
        axes = figure.subplots()
        show_objective(axes, model.about.summary.objective, model.about.recipe.method)
        axes.set(xlabel="iteration", ylabel="objective")

    return View("Convergence", "The objective, on the scaled data.", 1.9, draw)


@dataclass(frozen=True, eq=False)
class _Panels:
    """A grid with a titled panel for each shown component."""

    components: Components
    shown: Array  # their indices
    columns: int

    @classmethod
    def of(cls, components: Components, max_panels: int, max_columns: int) -> "_Panels":
        """Return the grid of the largest components."""
        shown = _largest(components, max_panels)
        return cls(components, shown, _column_count(len(shown), max_columns))

    @property
    def rows(self) -> int:
        return math.ceil(len(self.shown) / self.columns)

    @property
    def note(self) -> str:
        """The sentence to append to the caption if some components are not shown."""
        rank = len(self.components.basis)
        if len(self.shown) == rank:
            return ""
        return f" These are the {len(self.shown)} largest of {rank} components."

    def draw(self, draw_panel: Callable[[Axes, int], None], figure: Canvas) -> None:
        """Add the panels to the figure, and call `draw_panel` with each one's axes and component."""
        for position, component in enumerate(self.shown, 1):
            axes = figure.add_subplot(self.rows, self.columns, position)
            axes.set_title(self._title(component), loc="right")
            draw_panel(axes, component)

    def _title(self, component: int) -> str:
        label = self.components.label(component)
        name = f"component {label}" if label.isdigit() else label
        if self.components.nearest:
            name += f", nearest {self.components.nearest.names[component]}"
        return f"{safe_label(name, 40)} ({self.components.shares[component]:.0%})"


def _largest(components: Components, limit: int) -> Array:
    """Return the indices, in rising order, of up to `limit` largest components that occur in any sample."""
    order = np.argsort(-components.shares, kind="stable")[:limit]
    return np.sort(order[components.shares[order] > 0])


def _column_count(n_panels: int, max_columns: int) -> int:
    if n_panels == 4:  # a square, rather than one panel alone in the second row
        return 2
    return min(n_panels, max_columns)
