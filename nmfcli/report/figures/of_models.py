"""Figures that need a first split's model or the data itself. What is not at hand any more is left out."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Clip
from nmfcli.models import predictions
from nmfcli.models.model import Model, load_model
from nmfcli.pipelines.video.mask_files import stills_of
from nmfcli.pipelines.video.ptl_ltm import ActionModel
from nmfcli.pipelines.video.saliency import windows
from nmfcli.reading.media.videos import clip_set
from nmfcli.report.figures import drawing
from nmfcli.report.figures.charts import MOST, Chart, conditions, featured, one_each, panels, short_name
from nmfcli.report.rows import Row


def model_of(row: Row) -> Model | None:
    try:
        return load_model(row.store.model_path(row.config.model))
    except InputError:
        return None


def bases(rows: list[Row]) -> Iterator[Chart]:
    models = [(row, model_of(row)) for row in one_each(rows) if not row.config.control]
    drawn = {row: images for row, model in models if model and (images := drawing.basis_images(model)) is not None}
    found = [(row, drawn[row]) for row in featured(list(drawn), MOST)]
    if not found:
        return
    figure, every = panels(
        len(found), 4, 1.9 * found[0][1].shape[1] / found[0][1].shape[2] * (1.2 if len(found) < 7 else 1)
    )
    for axes, (row, images) in zip(every, found, strict=True):
        drawing.show_tiles(axes, images[:16], 4)
        axes.set_title(short_name(row))
    caption = f"{rows[0].data.title}: the first split's basis images, 16 at most, each scaled to its peak."
    if any(images.min() < 0 for _, images in found):
        caption += " In a signed basis, red is positive and blue negative."
    yield caption + conditions([row for row, _ in found]), figure


def saliency(rows: list[Row]) -> Iterator[Chart]:
    clips = rows[0].data.clips
    if clips and not clips[0][2]:
        with suppress(InputError):
            stills = stills_of(next(windows(Clip(clips[0][1]).frames())), 1)
            yield (
                f"{rows[0].data.title}: LWNMF_RC's saliency in clip {clips[0][0]}.",
                drawing.saliency_figure(stills[1:]),
            )


def timelines(rows: list[Row]) -> Iterator[Chart]:
    candidates = [row for row in rows if row.config.method == "ptl-ltm" and row.results[0] and row.data.clips]
    for row in sorted(candidates, key=lambda row: row.config.params["simple"] == "none")[:1]:
        model, (task,) = model_of(row), row.details(1)
        if model is None or not isinstance(model.predictor, ActionModel):
            return
        places = np.unique(task.truth, return_index=True)[1][:12]
        clips = {i: Clip(*row.data.clips[task.queries[i]][1:]) for i in places}
        with suppress(InputError):
            found = predictions.timelines(model.predictor, clip_set(clips, None), ()) or []
            figure = drawing.timeline_figure([row.data.classes[int(task.truth[i])] for i in places], found)
            caption = f"{row.data.title}: ptl-ltm's simple actions in a first-split test clip of each class."
            yield caption + conditions([row]), figure
