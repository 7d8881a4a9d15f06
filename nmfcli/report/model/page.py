"""Pictures of a model that suit its data, for `nmf inspect`'s page and for `nmf fit --plot`."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nmfcli.core.arrays import Array, monotone
from nmfcli.learners.amounts import shares
from nmfcli.models.model import Model
from nmfcli.report.document import Document, Entry, Picture, Section, Table
from nmfcli.report.figures import style
from nmfcli.report.figures.drawing import basis_images, show_objective, show_tiles
from nmfcli.report.figures.style import literal
from nmfcli.report.model.components import Components, facts_of

MOST_IMAGES = 100
MOST_PANELS = 36
MOST_BARS = 10  # of a component's most specific features
MOST_WHOLE_FEATURES = 400  # named ones, of which all are drawn
MOST_FEATURE_LABELS = 100  # under a panel of the page's width
MOST_WIDE_PANELS = 12
MOST_MAPS = 12
MOST_COMPONENT_LABELS = 40
MOST_SAMPLE_LABELS = 60
MOST_SHARP_SAMPLES = 900  # more than a heat map has pixels
LISTED_SAMPLES = 5
MIN_CURVE_FEATURES = 10
MIN_CURVE_CORRELATION = 0.5  # of neighbouring features, from which numbered ones are drawn as a curve
CURVES = "Basis vectors"


@dataclass(frozen=True)
class View:
    title: str
    caption: str
    height: float  # in inches
    draw: Callable[[Any], object]  # into a figure, or a part of one


def _largest(parts: Components, most: int) -> Array:
    """Return the places of the largest components that any sample has, in their own order."""
    order = np.argsort(-parts.shares, kind="stable")[:most]
    return np.sort(order[parts.shares[order] > 0])


def _selection_note(parts: Components, shown: Array) -> str:
    if len(shown) == len(parts.basis):
        return ""
    return f" These are the {len(shown)} largest of {len(parts.basis)} components."


def _title(parts: Components, component: int) -> str:
    label = parts.label(component)
    name = f"component {label}" if label.isdigit() else label
    if parts.nearest:
        name += f", nearest {parts.nearest.names[component]}"
    return f"{literal(name, 40)} ({parts.shares[component]:.0%})"


def _panels(parts: Components, shown: Array, columns: int, draw: Callable[[Axes, int], None], figure: Any) -> None:
    for place, component in enumerate(shown, 1):
        axes = figure.add_subplot(math.ceil(len(shown) / columns), columns, place)
        axes.set_title(_title(parts, component), loc="right")
        draw(axes, component)


def _image_view(images: Array) -> View:
    shown = images[:MOST_IMAGES]
    count, height, width = shown.shape
    columns = min(count, math.ceil(math.sqrt(1.8 * count * height / width)))
    caption = "Row by row, each scaled to its peak"
    if len(images) > count:
        caption += f"; the first {count} of {len(images)}"
    caption += ". Red is positive and blue negative." if images.min() < 0 else "."
    inches = min(style.WIDTH * math.ceil(count / columns) * height / (columns * width), 4.5)
    return View("Basis images", caption, inches + 0.3, lambda figure: show_tiles(figure.subplots(), shown, columns))


def _axis(parts: Components, is_named: bool) -> Array | None:
    """Return the features' places, if they are in an order, as the wavelengths of a spectrum are."""
    try:
        places = np.array([name.replace(",", ".") for name in parts.features], float)
    except ValueError:
        return None
    if len(places) < MIN_CURVE_FEATURES or not monotone(places):
        return None
    centred = parts.basis - parts.basis.mean(axis=1, keepdims=True)
    is_smooth = np.sum(centred[:, 1:] * centred[:, :-1]) >= MIN_CURVE_CORRELATION * np.sum(centred**2)
    is_counted = not is_named or (places[0] in (0, 1) and bool((np.diff(places) == 1).all()))
    return places if is_smooth or not is_counted else None


def _columns(count: int, most: int) -> int:
    return 2 if count == 4 else min(count, most)


def _curve_view(parts: Components, places: Array) -> View:
    shown = _largest(parts, MOST_PANELS)
    columns = _columns(len(shown), 3)

    def curve(axes: Axes, component: int) -> None:
        axes.plot(places, parts.basis[component], color=style.BLUE, linewidth=1)

    caption = f"Each component along the features, with its share of the fit.{_selection_note(parts, shown)}"
    height = 0.3 + 1.3 * math.ceil(len(shown) / columns)
    return View(CURVES, caption, height, partial(_panels, parts, shown, columns, curve))


def _families(features: list[str]) -> list[str]:
    """Return what each name has in square brackets, as the mutation type A[C>T]G has, if all have that."""
    found = [re.search(r"\[(.+)\]", name) for name in features]
    families = [match[1] for match in found if match]
    if len(families) < len(features) or len(set(families)) > len(style.PALETTE):
        return [""] * len(features)
    return families


def _whole_view(parts: Components) -> View:
    shown = _largest(parts, MOST_WIDE_PANELS)
    families = _families(parts.features)
    distinct = list(dict.fromkeys(families))
    order = np.argsort([distinct.index(family) for family in families], kind="stable")
    colours = [style.PALETTE[distinct.index(families[feature])] for feature in order]
    step = math.ceil(len(order) / MOST_FEATURE_LABELS)
    labels = [literal(parts.features[feature], 14) for feature in order[::step]]

    def bars(axes: Axes, component: int) -> None:
        axes.bar(range(len(order)), parts.basis[component, order], color=colours, linewidth=0)
        axes.set(xlim=(-0.8, len(order) - 0.2), xticks=[])
        axes.tick_params(axis="y", labelsize=6)
        if component == shown[-1]:
            axes.set_xticks(range(0, len(order), step), labels, rotation=90, fontsize=7 if len(labels) < 60 else 4.5)

    caption = f"Each component over all the features, with its share of the fit.{_selection_note(parts, shown)}"
    return View("Components", caption, 0.9 + 0.8 * len(shown), partial(_panels, parts, shown, 1, bars))


def _specific_view(parts: Components, top: int) -> View:
    shown = _largest(parts, MOST_PANELS)
    columns = _columns(len(shown), 3 if len(shown) < 10 else 4)
    count = min(top, MOST_BARS, len(parts.features))

    def bars(axes: Axes, component: int) -> None:
        chosen = parts.top_features(component, count)
        axes.barh(range(len(chosen)), parts.basis[component, chosen], color=style.BLUE)
        axes.set_yticks(range(len(chosen)), [literal(parts.features[j], 20) for j in chosen], fontsize=7)
        axes.set_ylim(count - 0.5, -0.6)
        axes.tick_params(axis="x", labelsize=6)

    caption = "Each component's most specific features in that order, with their weights in it."
    height = 0.3 + (0.55 + 0.125 * count) * math.ceil(len(shown) / columns)
    draw = partial(_panels, parts, shown, columns, bars)
    return View("Specific features", caption + _selection_note(parts, shown), height, draw)


def _basis_view(model: Model, parts: Components | None, top: int) -> View | None:
    images = basis_images(model)
    if images is not None:
        return _image_view(images)
    if parts is None:
        return None
    is_named = bool(model.about.layout.feature_names)
    places = _axis(parts, is_named)
    if places is not None:
        return _curve_view(parts, places)
    if is_named and len(parts.features) <= MOST_WHOLE_FEATURES:
        return _whole_view(parts)
    return _specific_view(parts, top)


def _heat_map(parts: Components, shown: Array, is_in_order: bool, figure: Any) -> None:
    values = shares(parts.sizes)[:, shown]
    count, rank = values.shape
    order = np.arange(count) if is_in_order else np.lexsort((-values.max(axis=1), values.argmax(axis=1)))
    axes = figure.subplots()
    extent = (0.5, count + 0.5, rank + 0.5, 0.5)
    image = axes.imshow(values[order].T, aspect="auto", cmap="Blues", vmin=0, extent=extent)
    image.set_interpolation("nearest" if count < MOST_SHARP_SAMPLES else "auto")
    if count <= MOST_SAMPLE_LABELS:
        axes.set_xticks(range(1, count + 1), [literal(parts.samples[i], 16) for i in order], rotation=90, fontsize=6)
    step = math.ceil(rank / MOST_COMPONENT_LABELS)
    labels = [literal(parts.label(component), 16) for component in shown[::step]]
    axes.set_yticks(range(1, rank + 1, step), labels, fontsize=7)
    axes.set(xlabel="samples" if is_in_order else "samples, by their largest component", ylabel="component")
    figure.colorbar(image, ax=axes, label="share of the sample")


def _share_view(parts: Components, is_in_order: bool) -> View:
    shown = _largest(parts, len(parts.basis))
    height = max(2.8, 1 + 0.11 * min(len(shown), MOST_COMPONENT_LABELS))
    caption = f"Each component's share of each training sample. {parts.absent_note}".strip()
    return View("Shares", caption, height, partial(_heat_map, parts, shown, is_in_order))


def _map_view(parts: Components, scene: Array) -> View:
    shown = _largest(parts, MOST_MAPS)
    columns = _columns(len(shown), 3)
    sums_to_one = parts.model.completion.sums_to_one
    values = parts.coefficients if sums_to_one else shares(parts.sizes)

    def picture(axes: Axes, component: int) -> None:
        axes.imshow(values[scene, component], cmap="viridis", vmin=0, vmax=1)
        axes.set_axis_off()

    def draw(figure: Any) -> None:
        _panels(parts, shown, columns, picture, figure)
        figure.colorbar(figure.axes[0].images[0], ax=figure.axes, shrink=0.8)

    what = "coefficient in each pixel; they sum to 1" if sums_to_one else "share of each pixel's fitted total"
    panel_height = min(0.85 * style.WIDTH / columns * scene.shape[0] / scene.shape[1], 3.0)
    height = 0.2 + (panel_height + 0.25) * math.ceil(len(shown) / columns)
    return View("Abundance maps", f"Each component's {what}.{_selection_note(parts, shown)}", height, draw)


def _convergence(model: Model, figure: Any) -> None:
    axes = figure.subplots()
    show_objective(axes, model.about.summary.objective, model.about.recipe.method)
    axes.set(xlabel="iteration", ylabel="objective")


def views(model: Model, parts: Components | None, top: int = MOST_BARS) -> list[View]:
    basis_view = _basis_view(model, parts, top)
    found = [basis_view] if basis_view else []
    scene = model.about.scene
    if parts and scene is not None:
        found.append(_map_view(parts, scene))
    elif parts:
        found.append(_share_view(parts, is_in_order=found[0].title == CURVES))
    if model.about.summary.objective:
        found.append(View("Convergence", "The objective, on the scaled data.", 1.9, partial(_convergence, model)))
    return found


def model_figure(model: Model) -> Figure:
    found = views(model, Components.of(model))
    heights = [view.height + 0.2 for view in found]
    figure = style.canvas(0.4 + sum(heights))
    figure.suptitle(literal(f"{model.about.recipe.method} on {model.about.dataset}"))
    if found:
        subfigures = figure.subfigures(len(found), squeeze=False, height_ratios=heights)
        for subfigure, view in zip(subfigures[:, 0], found, strict=True):
            subfigure.suptitle(view.title, fontweight="bold")
            view.draw(subfigure)
    return figure


def component_table(parts: Components, top_features: int) -> Table:
    header, *rows = parts.text_rows(top_features, LISTED_SAMPLES)
    notes = ["A share is the component's part of the fit's total. Top samples have its largest coefficients."]
    if "stability" in header:
        notes.append("Stability is the mean cosine between what any two starts found for the component.")
    if parts.absent_note:
        notes.append(parts.absent_note)
    return Table("Components", header, [list(map(Entry, row)) for row in rows], len(header), notes)


def document(model: Model, parts: Components | None, top: int) -> Document:
    facts = facts_of(model.about)
    made = Table("How it was made", ["", ""], [list(map(Entry, pair)) for pair in facts.items()], text_columns=2)
    sections = [Section("The model", tables=[made])]
    pictures = []
    for view in views(model, parts, top):
        figure = style.canvas(view.height)
        view.draw(figure)
        pictures.append(Picture(view.title, f"{view.title}. {view.caption}", figure))
    if pictures:
        sections.append(Section("Pictures", pictures=pictures))
    if parts:  # the pixels of images have no names to list
        sections.append(Section("Components", tables=[component_table(parts, 0 if model.about.layout.shape else top)]))
    return Document("NMF model", f"{facts['method']} on {model.about.dataset}.", [], sections)
