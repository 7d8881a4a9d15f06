"""Figures that need the first split's model or a stored clip. A figure is left out if those are gone."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Clip
from nmfcli.models import predictions
from nmfcli.models.model import Model, load_model
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.pipelines.video.mask_files import stills_of
from nmfcli.pipelines.video.ptl_ltm import ActionModel
from nmfcli.pipelines.video.saliency import windows
from nmfcli.reading.media.videos import clip_set
from nmfcli.report.figures import drawing
from nmfcli.report.figures.captions import conditions_text, short_name
from nmfcli.report.figures.plotting import MAX_PANELS, Chart, panels
from nmfcli.report.figures.selection import most_important, one_per_method
from nmfcli.report.rows import Row

MAX_BASIS_IMAGES = 16  # for each method, in a grid of 4 × 4
MAX_TIMELINES = 12  # one for each class


def stored_model(row: Row) -> Model | None:
    """Return the model of the row's first split, or None if it is missing or can't be read."""
    try:
        return load_model(row.store.model_path(row.config.model))
    except InputError:
        return None


def matrix_models(rows: list[Row]) -> dict[Row, MatrixModel]:
    """Return the stored model of each row that has one and whose model is a plain matrix model."""
    models = {}
    for row in rows:
        model = stored_model(row)
        if model and isinstance(model.predictor, MatrixModel):
            models[row] = model.predictor
    return models


def bases(rows: list[Row]) -> Iterator[Chart]:
    """Yield a figure of each method's basis images."""
    images_of = _basis_images([row for row in one_per_method(rows) if not row.config.control])
    shown = most_important(list(images_of), MAX_PANELS)
    if not shown:
        return

    _, height, width = images_of[shown[0]].shape
    panel_height = 1.9 * height / width
    if len(shown) < 7:  # then the panels are wider
        panel_height *= 1.2
    figure, all_axes = panels(len(shown), columns=4, height=panel_height)
    for axes, row in zip(all_axes, shown, strict=True):
        drawing.show_tiles(axes, images_of[row][:MAX_BASIS_IMAGES], columns=4)
        axes.set_title(short_name(row))

    title = rows[0].data.title
    caption = f"{title}: the first split's basis images, {MAX_BASIS_IMAGES} at most, each scaled to its peak."
    if any(images_of[row].min() < 0 for row in shown):
        caption += " In a signed basis, red is positive and blue negative."
    yield caption + conditions_text(shown), figure


def _basis_images(rows: list[Row]) -> dict[Row, Array]:
    """Return the basis images of each row whose stored model has any."""
    images_of = {}
    for row in rows:
        model = stored_model(row)
        if not model:
            continue
        images = drawing.basis_images(model)
        if images is not None:
            images_of[row] = images
    return images_of


def saliency(rows: list[Row]) -> Iterator[Chart]:
    """Yield a figure of the salient region in the data set's first clip, unless its clips are masks."""
    data = rows[0].data
    if not data.clips:
        return
    name, digest, is_mask = data.clips[0]
    if is_mask:
        return
    try:
        first_window = next(windows(Clip(digest).frames()))
        stills = stills_of(first_window, 1)
    except InputError:
        return
    yield f"{data.title}: LWNMF_RC's saliency in clip {name}.", drawing.saliency_figure(stills[1:])


def timelines(rows: list[Row]) -> Iterator[Chart]:
    """Yield a figure of the simple actions that ptl-ltm finds in one test clip of each class."""
    candidates = [row for row in rows if row.config.method == "ptl-ltm" and row.results[0] and row.data.clips]
    if not candidates:
        return
    # A model that was given a set of simple actions is preferred.
    row = min(candidates, key=lambda row: row.config.params["simple"] == "none")
    model = stored_model(row)
    (result,) = row.details(1)
    if model is None or not isinstance(model.predictor, ActionModel):
        return

    _, first_of_each_class = np.unique(result.truth, return_index=True)
    clips = {}
    for query in first_of_each_class[:MAX_TIMELINES]:
        _, digest, is_mask = row.data.clips[result.queries[query]]
        clips[query] = Clip(digest, is_mask)
    try:
        clip_timelines = predictions.timelines(model.predictor, clip_set(clips, None), ()) or []
    except InputError:
        return
    class_names = [row.data.classes[int(result.truth[query])] for query in clips]
    figure = drawing.timeline_figure(class_names, clip_timelines)
    caption = f"{row.data.title}: ptl-ltm's simple actions in one test clip of each class, from the first split."
    yield caption + conditions_text([row]), figure
