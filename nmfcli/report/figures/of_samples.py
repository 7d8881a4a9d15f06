"""Figures of the first split's samples. They need the data as it was, and are left out where it is not at hand."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, peak
from nmfcli.core.errors import NmfError
from nmfcli.core.hashing import stream
from nmfcli.data import sources
from nmfcli.data.dataset import Dataset
from nmfcli.evaluation import corruptions
from nmfcli.evaluation.task_kinds import TASKS, Staged
from nmfcli.evaluation.tasks import staged
from nmfcli.learners.completion import MeanFill
from nmfcli.learners.steps import UnitLength
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.maps import steps_in
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.report import wording
from nmfcli.report.figures import style
from nmfcli.report.figures.charts import Chart, conditions, featured, one_each, panels, short_name
from nmfcli.report.figures.drawing import show_tiles
from nmfcli.report.figures.of_models import model_of
from nmfcli.report.rows import Row, grouped
from nmfcli.solvers.weights.gaps import feature_means

MOST_POINTS, FEWEST_POINTS = 300, 10
IMAGES = 10


@lru_cache(maxsize=1)
def _data(source: str, options: ReadOptions, digest: str) -> Dataset | None:
    try:
        data = sources.find(source, options) if source and sources.at_hand(source, options) else None
    except (NmfError, OSError):
        return None
    return data if data is not None and data.digest == digest else None


def first_split(row: Row) -> tuple[Dataset, Staged] | None:
    """The clean data, and what the first task made of it."""
    if row.data.kind in ("video", "sequences") or not row.results[0]:
        return None
    if (data := _data(row.data.source, ReadOptions.of(row.data.reading), row.data.digest)) is None:
        return None
    try:
        stage = staged(data, row.protocol, row.splitter.design(data, row.protocol, 1).splits()[0])
    except NmfError:
        return None
    return (data, stage) if stage.test.tolist() == row.details(1)[0].queries else None


def _models(rows: list[Row]) -> dict[Row, MatrixModel]:
    found = {row: model_of(row) for row in rows if not row.config.control}
    return {row: own.predictor for row, own in found.items() if own and isinstance(own.predictor, MatrixModel)}


def _plane(codes: Matrix) -> Array:
    from sklearn.manifold import TSNE
    from sklearn.metrics import pairwise_distances
    from threadpoolctl import threadpool_limits

    distances = pairwise_distances(codes.astype(np.float64) / (peak(codes) or 1))
    tsne = TSNE(
        perplexity=min(30, len(distances) / 4), max_iter=400, metric="precomputed", init="random", random_state=0
    )
    with threadpool_limits(1):  # on a busy machine its threads wait for each other at every step
        return np.asarray(tsne.fit_transform(distances))


def tsne(rows: list[Row]) -> Iterator[Chart]:
    """Of the scored samples: as they are, and coded by the best method and by the user's own or the runner-up."""
    models = _models(one_each([row for row in rows if TASKS[row.protocol.task].needs_labels]))
    shown = featured(list(models), 2)
    if not shown:
        return
    first = first_split(shown[0])
    if not first:
        return
    (data, stage), protocol = first, shown[0].protocol
    assert data.labels is not None
    classes = np.unique(data.labels[stage.test])[: len(style.PALETTE)]
    picked = np.sort(stream("t-SNE").permutation(stage.test[np.isin(data.labels[stage.test], classes)])[:MOST_POINTS])
    if len(picked) < FEWEST_POINTS:
        return
    queries, fitted = corruptions.queries(stage.data, picked, protocol), np.isin(picked, stage.train).all()
    raw = MeanFill(feature_means(queries.samples))(queries.samples)
    views = {"raw samples": UnitLength()(raw) if shown[0].config.normalize == "l2" else raw}
    for row in shown:
        own = models[row].coefficients
        codes = own[np.searchsorted(stage.train, picked)] if fitted and own is not None else models[row].encode(queries)
        views[short_name(row)] = codes
    figure, every = panels(len(views), 3, 2.0)
    for axes, (title, codes) in zip(every, views.items(), strict=True):
        plane = _plane(codes)
        dots = [
            axes.plot(*plane[data.labels[picked] == own].T, "o^s"[i % 3], color=colour, markersize=2.5)[0]
            for i, (own, colour) in enumerate(zip(classes, style.PALETTE, strict=False))
        ]
        axes.set(title=title, xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
    figure.legend(
        dots, [style.literal(data.class_names[own], 14) for own in classes], loc="outside right upper", fontsize=7
    )
    what = f"{len(picked)} scored samples of {len(classes)} classes from the first split"
    yield f"{data.title}: t-SNE of {what}. Only neighbourhoods mean something in it.{conditions(shown)}", figure


def restorations(rows: list[Row]) -> Iterator[Chart]:
    """For each kind of --corrupt, at its largest size; by the task `reconstruct`, if that was run."""
    damaged = [row for row in rows if row.protocol.corrupt != "none" and row.data.kind == "images" and row.done]
    for alike in grouped(damaged, lambda row: row.protocol.damage[0]).values():
        own = max(
            grouped(alike, lambda row: (row.protocol, row.metric)).values(),
            key=lambda own: (own[0].metric == "error", own[0].protocol.damage[1]),
        )
        models = _models([row for row in own if not steps_in(row.config.preprocess)])
        shown = featured(list(models), 4)
        if not shown:
            continue
        first = first_split(shown[0])
        if not first:
            continue
        data, stage = first
        picked = np.unique(stage.test[np.linspace(0, len(stage.test) - 1, IMAGES).astype(int)])
        strips = {"clean": dense(data.samples[picked]), "corrupted": dense(stage.data.samples[picked])}
        strips |= {wording.label(row): models[row].reconstruct(stage.data.take(picked)) for row in shown}
        (height, width), (low, high) = data.layout.pixels.shape, data.extremes
        figure = style.canvas(0.2 + len(strips) * min(5.2 * height / (width * len(picked)), 1))
        for axes, (name, images) in zip(figure.subplots(len(strips)), strips.items(), strict=True):
            show_tiles(axes, np.clip((images - low) / (high - low), 0, 1)[:, data.layout.pixels], len(picked))
            axes.text(
                -0.01,
                0.5,
                style.literal(name, 60).replace(" ", "\n", 2),
                transform=axes.transAxes,
                ha="right",
                va="center",
            )
        yield f"{data.title}: the first split's images, and each method's reconstruction.{conditions(shown)}", figure
