"""Figures of the first split's samples. They need the data as it was, and are left out if it is gone or has changed."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from nmfcli.core.arrays import Array, Matrix, dense, max_abs
from nmfcli.core.errors import NmfError
from nmfcli.core.hashing import random_stream
from nmfcli.data import sources
from nmfcli.data.dataset import Dataset
from nmfcli.evaluation import corruptions
from nmfcli.evaluation.task_kinds import TASKS, SplitData
from nmfcli.evaluation.tasks import prepare_split
from nmfcli.learners.completion import MeanFill
from nmfcli.learners.steps import UnitLength
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.maps import map_steps_in
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.report import wording
from nmfcli.report.figures import style
from nmfcli.report.figures.captions import conditions_text, short_name
from nmfcli.report.figures.drawing import show_tiles
from nmfcli.report.figures.of_models import matrix_models
from nmfcli.report.figures.plotting import Chart, panels
from nmfcli.report.figures.selection import most_important, one_per_method
from nmfcli.report.rows import Row, grouped
from nmfcli.solvers.weights.gaps import feature_means

MAX_TSNE_POINTS = 300  # more are slow to embed
MIN_TSNE_POINTS = 10  # fewer show no neighbourhoods
MAX_TSNE_METHODS = 2  # with the raw samples they fill one row of panels
MAX_RESTORING_METHODS = 4  # each gets a strip of images
IMAGES_PER_STRIP = 10


class FirstSplit(NamedTuple):
    """A row's data, and what the first task made of it."""

    clean: Dataset
    stage: SplitData


def first_split(row: Row) -> FirstSplit | None:
    """Make the row's first split again. Return None if that fails, or gives other test samples than were scored."""
    if row.data.kind in ("video", "sequences") or not row.results[0]:
        return None
    data = unchanged_data(row.data.source, ReadOptions.of(row.data.reading), row.data.digest)
    if data is None:
        return None
    try:
        split = row.splitter.design(data, row.protocol, 1).splits()[0]
        stage = prepare_split(data, row.protocol, split)
    except NmfError:
        return None
    if stage.test.tolist() != row.details(1)[0].queries:
        return None
    return FirstSplit(data, stage)


@lru_cache(maxsize=1)
def unchanged_data(source: str, options: ReadOptions, digest: str) -> Dataset | None:
    """Return the data set if it can be read without a download and still has this digest, or else None."""
    try:
        if not source or not sources.is_ready(source, options):
            return None
        data = sources.find(source, options)
    except (NmfError, OSError):
        return None
    return data if data.digest == digest else None


def tsne(rows: list[Row]) -> Iterator[Chart]:
    """Yield t-SNE plots of the scored samples: as they are, and as two methods encode them.

    The methods are the best one, and the user's method or else the second best.
    """
    candidates = one_per_method([row for row in rows if TASKS[row.protocol.task].needs_labels])
    models = matrix_models([row for row in candidates if not row.config.control])
    shown = most_important(list(models), MAX_TSNE_METHODS)
    if not shown:
        return
    first = first_split(shown[0])
    if not first:
        return
    data, stage = first
    assert data.labels is not None
    test_labels = data.labels[stage.test]
    classes = np.unique(test_labels)[: len(style.PALETTE)]
    in_classes = stage.test[np.isin(test_labels, classes)]
    points = np.sort(random_stream("t-SNE").permutation(in_classes)[:MAX_TSNE_POINTS])
    if len(points) < MIN_TSNE_POINTS:
        return

    representations = _representations(stage, points, shown, models)
    members = [data.labels[points] == label for label in classes]
    figure = _tsne_figure(representations, members, [data.class_names[label] for label in classes])
    subject = f"{len(points)} scored samples of {len(classes)} classes from the first split"
    caption = f"{data.title}: t-SNE of {subject}. It shows which samples are neighbours, not their distances."
    yield caption + conditions_text(shown), figure


def _representations(
    stage: SplitData, points: Array, rows: list[Row], models: dict[Row, MatrixModel]
) -> dict[str, Matrix]:
    """Return, by panel title, the samples at the indices `points` and the codes that each row's model gives them."""
    queries = corruptions.corrupted_queries(stage.data, points, rows[0].protocol)
    raw = MeanFill(feature_means(queries.samples))(queries.samples)
    if rows[0].config.normalize == "l2":
        raw = UnitLength()(raw)
    representations = {"raw samples": raw}

    are_training_samples = np.isin(points, stage.train).all()
    for row in rows:
        training_codes = models[row].coefficients
        if are_training_samples and training_codes is not None:
            codes = training_codes[np.searchsorted(stage.train, points)]
        else:
            codes = models[row].encode(queries)
        representations[short_name(row)] = codes
    return representations


def _tsne_figure(representations: dict[str, Matrix], members: list[Array], class_names: list[str]) -> Figure:
    """Return a figure with a panel for each representation. `members` holds a mask of the points for each class."""
    figure, all_axes = panels(len(representations), columns=3, height=2.0)
    for axes, (title, codes) in zip(all_axes, representations.items(), strict=True):
        embedding = _tsne_embedding(codes)
        handles = []
        for is_member, colour, marker in zip(members, style.PALETTE, cycle("o^s"), strict=False):
            x, y = embedding[is_member].T
            handles += axes.plot(x, y, marker, color=colour, markersize=2.5)
        axes.set(title=title, xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
    labels = [style.safe_label(name, 14) for name in class_names]
    figure.legend(handles, labels, loc="outside right upper", fontsize=7)
    return figure


def _tsne_embedding(codes: Matrix) -> Array:
    """Return samples × 2."""
    from sklearn.manifold import TSNE
    from sklearn.metrics import pairwise_distances
    from threadpoolctl import threadpool_limits

    scale = max_abs(codes) or 1
    distances = pairwise_distances(codes.astype(np.float64) / scale)
    perplexity = min(30, len(distances) / 4)
    embedder = TSNE(perplexity=perplexity, max_iter=400, metric="precomputed", init="random", random_state=0)
    with threadpool_limits(1):  # on a busy machine its threads wait for each other at every step
        return np.asarray(embedder.fit_transform(distances))


def restorations(rows: list[Row]) -> Iterator[Chart]:
    """Yield, for each kind of --corrupt, a figure of some clean, corrupted and reconstructed images."""
    corrupted = [row for row in rows if row.protocol.corrupt != "none" and row.data.kind == "images" and row.done]
    for rows_of_kind in grouped(corrupted, lambda row: row.protocol.damage[0]).values():
        candidates = _most_corrupted(rows_of_kind)
        on_pixels = [row for row in candidates if not map_steps_in(row.config.preprocess)]
        models = matrix_models([row for row in on_pixels if not row.config.control])
        shown = most_important(list(models), MAX_RESTORING_METHODS)
        if not shown:
            continue
        first = first_split(shown[0])
        if not first:
            continue
        data, stage = first
        evenly_spaced = np.linspace(0, len(stage.test) - 1, IMAGES_PER_STRIP).astype(int)
        picked = np.unique(stage.test[evenly_spaced])
        strips = {"clean": dense(data.samples[picked]), "corrupted": dense(stage.data.samples[picked])}
        for row in shown:
            strips[wording.label(row)] = models[row].reconstruct(stage.data.take(picked))
        caption = f"{data.title}: the first split's images, and each method's reconstruction."
        yield caption + conditions_text(shown), _strips_figure(strips, data)


def _most_corrupted(rows: list[Row]) -> list[Row]:
    """Return the rows of the protocol with the largest corruption, from the task `reconstruct` if that was run."""

    def preference(group: list[Row]) -> tuple[bool, float]:
        _, size = group[0].protocol.damage
        return group[0].metric == "error", size

    groups = grouped(rows, lambda row: (row.protocol, row.metric))
    return max(groups.values(), key=preference)


def _strips_figure(strips: dict[str, Array], data: Dataset) -> Figure:
    """Return a figure with a named row of images for each strip. Black and white are the extremes of `data`."""
    pixels = data.layout.pixels
    height, width = pixels.shape
    low, high = data.extremes
    image_count = len(strips["clean"])
    strip_height = min(5.2 * height / (width * image_count), 1)
    figure = style.canvas(0.2 + len(strips) * strip_height)
    for axes, (name, samples) in zip(figure.subplots(len(strips)), strips.items(), strict=True):
        scaled = np.clip((samples - low) / (high - low), 0, 1)
        show_tiles(axes, scaled[:, pixels], columns=image_count)
        label = style.safe_label(name, 60).replace(" ", "\n", 2)
        axes.text(-0.01, 0.5, label, transform=axes.transAxes, ha="right", va="center")
    return figure
