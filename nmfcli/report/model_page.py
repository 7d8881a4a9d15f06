"""Pictures of a model that suit its data, for `nmf inspect`'s page and for `nmf fit --plot`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nmfcli.core.arrays import Array, monotone
from nmfcli.pipelines.model import Model
from nmfcli.report import style
from nmfcli.report.components import Components, facts_of
from nmfcli.report.document import Document, Entry, Picture, Section, Table
from nmfcli.report.pictures import basis_images, show_objective, show_tiles
from nmfcli.report.style import literal

MOST_PANELS = 36
MOST_BARS = 10
NAMED_SAMPLES = 60
SMOOTH = 0.5  # the correlation of neighbouring features from which unnamed ones are drawn as a curve


@dataclass(frozen=True)
class View:
    title: str
    caption: str
    height: float  # in inches
    draw: Callable[[Any], object]  # into a figure, or a part of one


def _axis(parts: Components, named: bool) -> Array | None:
    """The features' places, if they are in an order, as the wavelengths of a spectrum are."""
    try:
        places = np.array([name.replace(",", ".") for name in parts.features], float)
    except ValueError:
        return None
    if len(places) < 10 or not monotone(places):
        return None
    centred = parts.basis - parts.basis.mean(axis=1, keepdims=True)
    counted = not named or (places[0] in (0, 1) and bool((np.diff(places) == 1).all()))
    return None if counted and np.sum(centred[:, 1:] * centred[:, :-1]) < SMOOTH * np.sum(centred**2) else places


def _panels(parts: Components, columns: int, panel: Callable[[Any, int], None], figure: Any) -> None:
    shown = np.sort(np.argsort(-parts.shares)[:MOST_PANELS])
    for place, i in enumerate(shown, 1):
        axes = figure.add_subplot(math.ceil(len(shown) / columns), columns, place)
        axes.set_title(f"component {i + 1} ({parts.shares[i]:.0%})", loc="right")
        panel(axes, i)


def _basis_view(model: Model, parts: Components | None, top: int) -> View | None:
    if (images := basis_images(model)) is not None:
        count, height, width = images[:100].shape
        columns = min(count, math.ceil(math.sqrt(1.8 * count * height / width)))
        caption = "Row by row, each scaled to its peak" + f"; the first 100 of {len(images)}" * (len(images) > 100)
        caption += ". Red is positive and blue negative." if images.min() < 0 else "."
        inches = min(style.WIDTH * math.ceil(count / columns) * height / (columns * width), 4.5)
        return View("Basis images", caption, inches + 0.3, lambda f: show_tiles(f.subplots(), images[:100], columns))
    if parts is None:
        return None
    count, bars = min(len(parts.basis), MOST_PANELS), min(top, MOST_BARS)
    rest = f" These are the {count} largest of {len(parts.basis)} components." * (count < len(parts.basis))

    def curve(axes: Any, i: int) -> None:
        axes.plot(places, parts.basis[i], color=style.BLUE, linewidth=1)

    def bar(axes: Any, i: int) -> None:
        chosen = parts.top_features(i, bars)
        axes.barh(range(len(chosen)), parts.basis[i, chosen], color=style.BLUE)
        axes.set_yticks(range(len(chosen)), [literal(parts.features[j], 20) for j in chosen], fontsize=7)
        axes.set_ylim(min(bars, len(parts.features)) - 0.5, -0.6)
        axes.tick_params(axis="x", labelsize=6)

    places = _axis(parts, bool(model.about.layout.feature_names))
    columns = min(count, 2 if count == 4 else 3 if places is not None or count < 10 else 4)
    rows = math.ceil(count / columns)
    if places is not None:
        caption = f"Each component along the features, with its share of the fit.{rest}"
        return View("Basis vectors", caption, 0.3 + 1.3 * rows, partial(_panels, parts, columns, curve))
    caption = f"Each component's most specific features in that order, with their weights in it.{rest}"
    height = 0.3 + (0.55 + 0.125 * min(bars, len(parts.features))) * rows
    return View("Specific features", caption, height, partial(_panels, parts, columns, bar))


def _heat_map(parts: Components, in_order: bool, figure: Any) -> None:
    amounts = parts.coefficients * np.abs(parts.basis).sum(axis=1)
    shares = amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1e-300)
    order = np.arange(len(shares)) if in_order else np.lexsort((-shares.max(axis=1), shares.argmax(axis=1)))
    axes, (count, rank) = figure.subplots(), shares.shape
    image = axes.imshow(
        shares[order].T, aspect="auto", cmap="Blues", vmin=0, extent=(0.5, count + 0.5, rank + 0.5, 0.5)
    )
    image.set_interpolation("nearest" if count < 900 else "auto")
    if count <= NAMED_SAMPLES:
        axes.set_xticks(range(1, count + 1), [literal(parts.samples[i], 16) for i in order], rotation=90, fontsize=6)
    axes.set_yticks(range(1, rank + 1, math.ceil(rank / 12)))
    axes.set(xlabel="samples" + ("" if in_order else ", by their largest component"), ylabel="component")
    figure.colorbar(image, ax=axes, label="share of the sample")


def _convergence(model: Model, figure: Any) -> None:
    show_objective(axes := figure.subplots(), model.about.summary.objective, model.about.recipe.method)
    axes.set(xlabel="iteration", ylabel="objective")


def views(model: Model, top: int = MOST_BARS) -> list[View]:
    parts = Components.of(model)
    found = list(filter(None, [_basis_view(model, parts, top)]))
    if parts:
        draw = partial(_heat_map, parts, found[0].title == "Basis vectors")
        found.append(View("Coefficients", "What each component gives to each training sample.", 2.8, draw))
    if model.about.summary.objective:
        found.append(View("Convergence", "The objective, on the scaled data.", 1.9, partial(_convergence, model)))
    return found


def model_figure(model: Model) -> Figure:
    found = views(model)
    figure = style.canvas(0.4 + sum(view.height + 0.2 for view in found))
    figure.suptitle(literal(f"{model.about.recipe.method} on {model.about.dataset}"))
    if found:
        parts = figure.subfigures(len(found), squeeze=False, height_ratios=[view.height + 0.2 for view in found])
        for part, view in zip(parts[:, 0], found, strict=True):
            part.suptitle(view.title, fontweight="bold")
            view.draw(part)
    return figure


def component_table(parts: Components, top: int, images: bool) -> Table:
    """The pixels of images have no names to list."""
    header = ["component", "share", *([] if images else ["most specific features"]), "top samples"]
    rows = [
        [str(own["component"]), f"{own['share']:.1%}", *map(", ".join, [own["top"], own["samples"][:5]][images:])]
        for own in parts.listed(top)
    ]
    note = "A share is the component's part of the fit's total. Top samples have its largest coefficients."
    return Table("Components", header, [list(map(Entry, row)) for row in rows], len(header), [note])


def document(model: Model, top: int) -> Document:
    facts, parts, pictures = facts_of(model.about), Components.of(model), []
    for view in views(model, top):
        view.draw(figure := style.canvas(view.height))
        pictures.append(Picture(view.title, f"{view.title}. {view.caption}", figure))
    made = Table("How it was made", ["", ""], [list(map(Entry, pair)) for pair in facts.items()], text_columns=2)
    listed = [component_table(parts, top, bool(model.about.layout.shape))] if parts else []
    sections = [
        Section("The model", tables=[made]),
        Section("Pictures", pictures=pictures),
        Section("Components", tables=listed),
    ]
    summary = f"{facts['method']} on {model.about.dataset}."
    return Document("NMF model", summary, [], [own for own in sections if own.tables or own.pictures])
