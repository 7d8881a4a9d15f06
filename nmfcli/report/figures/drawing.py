"""Pictures of models and of videos."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nmfcli.core.arrays import Array
from nmfcli.models.model import Model
from nmfcli.models.predictions import Timeline
from nmfcli.pipelines.blocks import BlockModel
from nmfcli.pipelines.maps import fitted_layout
from nmfcli.pipelines.video.mask_files import Still
from nmfcli.report.figures import style
from nmfcli.report.figures.style import literal


def basis_images(model: Model) -> Array | None:
    """Components × height × width, upright, each scaled to its own peak. Blocks are put back in their places, and
    a map shows each cell's length over its channels."""
    layout, predictor = fitted_layout(model.predictor, model.about.layout), model.predictor
    parts = list(zip(predictor.regions, predictor.parts, strict=True)) if isinstance(predictor, BlockModel) else []
    if not layout.shape:
        return None
    parts = [part for part in parts if part[0].size < layout.features] or [(np.arange(layout.features), predictor)]
    bases: list[Any] = [getattr(part, "basis", None) for _, part in parts]
    if any(basis is None for basis in bases):
        return None
    whole = np.zeros((max(map(len, bases)), layout.features))
    for (region, _), basis in zip(parts, bases, strict=True):
        whole[: len(basis), region.ravel()] = basis / np.maximum(np.abs(basis).max(axis=1, keepdims=True), 1e-30)
    if layout.channels == 1:
        return whole[:, layout.pixels]
    lengths = np.linalg.norm(whole[:, layout.pixels], axis=3)
    return np.asarray(lengths / np.maximum(lengths.max(axis=(1, 2), keepdims=True), 1e-30))


def show_tiles(axes: Axes, images: Array, columns: int) -> None:
    count, height, width = images.shape
    gap = max(1, width // 24)
    sheet = np.full((math.ceil(count / columns) * (height + gap) - gap, columns * (width + gap) - gap), np.nan)
    for i, image in enumerate(images):
        top, left = i // columns * (height + gap), i % columns * (width + gap)
        sheet[top : top + height, left : left + width] = image
    signed = images.min() < 0
    axes.imshow(sheet, cmap="RdBu_r" if signed else "gray", vmin=-1 if signed else 0, vmax=1, interpolation="nearest")
    axes.set_axis_off()


def show_objective(axes: Axes, objective: Sequence[float], method: str) -> None:
    axes.plot(
        range(1, len(objective) + 1),
        objective,
        color=style.look(method)["color"],
        marker="o" if len(objective) == 1 else "",
    )
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.tick_params(which="minor", labelbottom=False)
    axes.grid(True)


def saliency_figure(stills: Sequence[Still]) -> Figure:
    height, width = stills[0].frame.shape
    figure = style.canvas(0.3 + len(stills) * min(2.2 * height / width + 0.08, 2.2))
    for row, still in zip(figure.subplots(len(stills), 3, squeeze=False), stills, strict=True):
        views = {
            "frame": still.frame,
            "background": still.background,
            "salient region": np.where(still.mask, still.frame, np.nan),
        }
        for axes, (title, image) in zip(row, views.items(), strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=255)
            axes.set(xticks=[], yticks=[], facecolor="#CFE6F5", title=title if still is stills[0] else "")
            axes.spines[:].set_visible(False)
        row[0].set_ylabel(f"frame {still.number}")
    return figure


def timeline_figure(names: Sequence[str], timelines: Sequence[Timeline]) -> Figure:
    figure = style.canvas(1 + 0.28 * len(names))
    axes, bars = figure.subplots(), {}
    actions = sorted({action for timeline in timelines for _, _, action in timeline})
    for y, timeline in enumerate(timelines):
        for first, last, action in timeline:
            i = actions.index(action)
            colour, hatch = style.PALETTE[i % len(style.PALETTE)], "///" if i // len(style.PALETTE) % 2 else ""
            bars[action] = axes.barh(
                y, last - first + 1, left=first - 1, color=colour, hatch=hatch, edgecolor="white", height=0.75
            )
    axes.set_yticks(range(len(names)), [literal(name, 40) for name in names])
    axes.set(xlabel="frame", ylim=(len(names) - 0.5, -0.5))
    figure.legend(
        [bars[action][0] for action in actions], [literal(action, 20) for action in actions], loc="outside right upper"
    )
    return figure
