"""Draws models and videos: basis images, objectives, saliency and timelines. Nothing here needs a result row."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nmfcli.core.arrays import Array
from nmfcli.models.model import Model
from nmfcli.models.predictions import Timeline
from nmfcli.pipelines.blocks import BlockModel
from nmfcli.pipelines.maps import basis_layout
from nmfcli.pipelines.video.mask_files import Still
from nmfcli.report.figures import style
from nmfcli.report.figures.style import safe_label

MIN_PEAK = 1e-30  # so that a component that is all zero is not divided by zero
NOT_SALIENT_COLOUR = "#CFE6F5"


def basis_images(model: Model) -> Array | None:
    """Return the basis as components × height × width, or None if the model has no basis of images.

    Each image is upright and scaled to its own peak. Blocks are put back in their places. For a map of features, each
    cell shows its length over the channels.
    """
    layout = basis_layout(model.predictor, model.about.layout)
    if not layout.shape:
        return None
    basis = _assembled_basis(model.predictor, layout.features)
    if basis is None:
        return None
    images = basis[:, layout.pixels]
    if layout.channels == 1:
        return images
    lengths = np.linalg.norm(images, axis=3)
    peaks = lengths.max(axis=(1, 2), keepdims=True)
    return np.asarray(lengths / np.maximum(peaks, MIN_PEAK))


def _assembled_basis(predictor: object, feature_count: int) -> Array | None:
    """Return components × features, with each block's components scaled to their peaks, or None without a basis."""
    blocks: list[tuple[Array, object]] = []
    if isinstance(predictor, BlockModel):
        for region, part in zip(predictor.regions, predictor.parts, strict=True):
            if region.size < feature_count:  # a block that is the whole image would hide the others
                blocks.append((region, part))
    if not blocks:
        blocks.append((np.arange(feature_count), predictor))

    bases: list[Any] = [getattr(part, "basis", None) for _, part in blocks]
    if any(basis is None for basis in bases):
        return None
    assembled = np.zeros((max(map(len, bases)), feature_count))
    for (region, _), basis in zip(blocks, bases, strict=True):
        peaks = np.abs(basis).max(axis=1, keepdims=True)
        assembled[: len(basis), region.ravel()] = basis / np.maximum(peaks, MIN_PEAK)
    return assembled


def show_tiles(axes: Axes, images: Array, columns: int) -> None:
    """Show images with values up to 1 in a grid. They are grey, or red and blue if any value is negative."""
    count, height, width = images.shape
    gap = max(1, width // 24)
    rows = math.ceil(count / columns)
    sheet = np.full((rows * (height + gap) - gap, columns * (width + gap) - gap), np.nan)
    for i, image in enumerate(images):
        row, column = divmod(i, columns)
        top = row * (height + gap)
        left = column * (width + gap)
        sheet[top : top + height, left : left + width] = image
    if images.min() < 0:
        axes.imshow(sheet, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    else:
        axes.imshow(sheet, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set_axis_off()


def show_objective(axes: Axes, objective: Sequence[float], method: str) -> None:
    """Plot the objective against the iteration, on a logarithmic x-axis and in the method's colour."""
    iterations = range(1, len(objective) + 1)
    marker = "o" if len(objective) == 1 else ""
    axes.plot(iterations, objective, color=style.look(method)["color"], marker=marker)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.tick_params(which="minor", labelbottom=False)
    axes.grid(True)


def saliency_figure(stills: Sequence[Still]) -> Figure:
    """Return a figure with a row for each still: its frame, its background and its salient region."""
    height, width = stills[0].frame.shape
    row_height = min(2.2 * height / width + 0.08, 2.2)
    figure = style.canvas(0.3 + len(stills) * row_height)
    grid = figure.subplots(len(stills), 3, squeeze=False)
    for row, still in zip(grid, stills, strict=True):
        images = {
            "frame": still.frame,
            "background": still.background,
            "salient region": np.where(still.mask, still.frame, np.nan),
        }
        for axes, (title, image) in zip(row, images.items(), strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=255)
            axes.set(xticks=[], yticks=[], facecolor=NOT_SALIENT_COLOUR)
            axes.spines[:].set_visible(False)
            if still is stills[0]:
                axes.set_title(title)
        row[0].set_ylabel(f"frame {still.number}")
    return figure


def timeline_figure(names: Sequence[str], timelines: Sequence[Timeline]) -> Figure:
    """Return a figure with a bar for each named clip, coloured by the action in each frame."""
    figure = style.canvas(1 + 0.28 * len(names))
    axes = figure.subplots()
    actions = sorted({action for _, _, action in chain.from_iterable(timelines)})
    handles = {}
    for y, timeline in enumerate(timelines):
        for first, last, action in timeline:
            palette_round, colour_index = divmod(actions.index(action), len(style.PALETTE))
            colour = style.PALETTE[colour_index]
            hatch = "///" if palette_round % 2 else ""
            length = last - first + 1
            bars = axes.barh(y, length, left=first - 1, color=colour, hatch=hatch, edgecolor="white", height=0.75)
            handles[action] = bars[0]
    axes.set_yticks(range(len(names)), [safe_label(name, 40) for name in names])
    axes.set(xlabel="frame", ylim=(len(names) - 0.5, -0.5))
    labels = [safe_label(action, 20) for action in actions]
    figure.legend([handles[action] for action in actions], labels, loc="outside right upper")
    return figure
