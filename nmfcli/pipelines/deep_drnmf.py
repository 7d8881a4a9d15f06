"""Deep DRNMFN_SLC: layers of DRNMF_SLC.

The first layer has a model for each block of an image. Each later layer has one model, of the codes before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nmfcli.core.arrays import Array, Matrix, unit_rows
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param, parse_pair
from nmfcli.core.progress import track
from nmfcli.core.serialization import stored
from nmfcli.core.text import counted
from nmfcli.data.dataset import Dataset
from nmfcli.learners.encoders import Affine, Encoder
from nmfcli.learners.ridge import labelled_ridge
from nmfcli.learners.steps import STEP_PARAMS, Preprocessed
from nmfcli.methods import drnmf
from nmfcli.methods.fitting import Summary
from nmfcli.methods.method import widths, widths_param
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fitted, Pipeline, Seed, joint_summary
from nmfcli.pipelines.blocks import (
    WHOLE_IMAGE_SUFFIX,
    Familiarity,
    crop,
    fit_familiarity,
    known_classes,
    non_black_regions,
)
from nmfcli.pipelines.matrix import Classifying, train_classifier, training_of
from nmfcli.pipelines.representation import represent
from nmfcli.solvers.training import Training

MIN_BLOCK_PIXELS = 4  # the least height and width of a block of an image. A block of a map may be a single cell


@stored("stack")
@dataclass(frozen=True)
class StackModel(Classifying):
    """Layers of encoders, each of which takes the codes of the layer before it."""

    regions: tuple[Array, ...]  # the first layer's blocks; empty if that layer is one model of the whole sample
    layers: tuple[tuple[Encoder, ...], ...]
    weights: tuple[Familiarity, ...] = ()  # one for each region; empty if there are fewer than two

    def encode(self, data: Dataset) -> Matrix:
        blocks = _cut_into_blocks(data, self.regions)
        first_layer, *later_layers = self.layers
        codes = [encoder(block.samples) for block, encoder in zip(blocks, first_layer, strict=True)]
        if later_layers:
            codes = _weighted(codes, self.weights, blocks)
        for (encoder,) in later_layers:
            codes = [encoder(_joined(codes))]
        return np.hstack(codes)


def _cut_into_blocks(data: Dataset, regions: Sequence[Array]) -> list[Dataset]:
    """Return the data set of each region, or the whole data set if there are no regions."""
    if not regions:
        return [data]
    return [crop(data, region) for region in regions]


def _weighted(codes: list[Array], familiarities: tuple[Familiarity, ...], blocks: list[Dataset]) -> list[Array]:
    """Return the first layer's codes, each weighted by its block's familiarity, if the blocks have any.

    A code is first scaled to length 1, and squared so that a clear class stands out. So an occluded block counts for
    little in any later layer, however large its code.
    """
    if not familiarities:
        return codes
    weighted = []
    for block_codes, weight_of, block in zip(codes, familiarities, blocks, strict=True):
        sharpened = np.maximum(unit_rows(block_codes), 0) ** 2
        weighted.append(sharpened * weight_of(block.samples)[:, None])
    return weighted


def _joined(codes: list[Array]) -> Array:
    """Return the next layer's input: these codes side by side, rectified, with each row at length 1."""
    rectified = np.maximum(np.hstack(codes), 0)
    return np.asarray(unit_rows(rectified), np.float32)


def _first_layer_regions(train: Dataset, grid: str) -> list[Array]:
    """Return the grid's blocks and the whole image. Small images get fewer blocks, and other samples get none."""
    if not train.layout.shape:
        return []
    rows, columns = parse_pair(grid, "grid")
    height, width = train.layout.shape
    min_side = 1 if train.layout.channels > 1 else MIN_BLOCK_PIXELS
    rows = max(1, min(rows, height // min_side))
    columns = max(1, min(columns, width // min_side))
    return non_black_regions(train, f"{rows}x{columns}{WHOLE_IMAGE_SUFFIX}")


def _layer_recipes(recipe: Recipe, train: Dataset) -> list[Recipe]:
    """Return each layer's recipe: its width as the rank, and the parameters of drnmf and of the steps."""
    layer_widths = widths(recipe.params["widths"])
    if not layer_widths:
        layer_widths = [len(known_classes(train))] * recipe.params["depth"]
    params = {param.name: recipe.params[param.name] for param in drnmf.METHOD.params}
    params |= {name: value for name, value in recipe.params.items() if name in STEP_PARAMS}
    return [replace(recipe, rank=width, params=params) for width in layer_widths]


class _LayerFit(NamedTuple):
    """One model of a layer."""

    encoder: Encoder
    held_out_codes: Array  # each training sample's code, from the encoder that leaves this sample out
    summary: Summary


def _fit_drnmf(recipe: Recipe, training: Training, seed: Seed, preprocess: bool) -> _LayerFit:
    """Fit drnmf, and then the regression encoder that gives its codes."""
    representation = represent(drnmf.METHOD, recipe, training, seed, preprocess)
    ridge = labelled_ridge(representation.training, representation.codes())
    encoder = Preprocessed(representation.steps, Affine(ridge.weights, ridge.offset))
    return _LayerFit(encoder, ridge.held_out, representation.summary)


def _fit_layers(recipe: Recipe, train: Dataset, seed: Seed) -> tuple[StackModel, Summary]:
    """Fit the layers one after another. The model has no classifier yet.

    Training codes are almost one-hot, and a layer fed with them would learn nothing. So each layer is fed what a new
    sample would give: the codes of the regression encoder that leaves that sample out.
    """
    depth = recipe.params["depth"]
    layer_recipes = _layer_recipes(recipe, train)
    regions = _first_layer_regions(train, recipe.params["grid"]) if depth > 1 else []
    blocks = _cut_into_blocks(train, regions)
    familiarities: tuple[Familiarity, ...] = ()
    if len(blocks) > 1:
        familiarities = tuple(fit_familiarity(block.samples) for block in blocks)

    inputs = [training_of(block) for block in blocks]
    layers = []
    summaries = []
    with track("fitting layers", len(blocks) + depth - 1) as advance:
        for level, layer_recipe in enumerate(layer_recipes):
            fits = []
            for i, training in enumerate(inputs):
                fit_seed = (*seed, level, i) if depth > 1 else seed
                fits.append(_fit_drnmf(layer_recipe, training, fit_seed, preprocess=level == 0))
                advance()
            layers.append(tuple(fit.encoder for fit in fits))
            summaries += [fit.summary for fit in fits]
            codes = [fit.held_out_codes for fit in fits]
            if level == 0:
                codes = _weighted(codes, familiarities, blocks)
            inputs = [Training(_joined(codes), train.labels)]
    return StackModel(None, tuple(regions), tuple(layers), familiarities), joint_summary(summaries)


def fit_stack(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    """Fit the layers. A classifier is trained on the last layer's codes."""
    assert train.labels is not None
    model, summary = _fit_layers(recipe, train, seed)
    training_codes = model.encode(train)

    def predictor(scoring: ScoringOptions) -> StackModel:
        return replace(model, classifier=train_classifier(training_codes, train.labels, scoring))

    return Fitted(summary, predictor, lambda: training_codes)


def check_widths(params: Mapping[str, Any], solver: str | None, features: int) -> None:
    """Raise if `widths` lists another number of layers than `depth`."""
    count = len(widths(params["widths"]))
    if count not in (0, params["depth"]):
        raise InputError(f"widths lists {counted(count, 'layer')}, but depth is {params['depth']}; set depth={count}")


PIPELINE = Pipeline(
    name="deep-drnmf",
    title="Layers of DRNMF_SLC, the first one on image blocks",
    objective="drnmf's, for each block of the first layer and for each later layer",
    source="The paper of drnmf stacks layers. Ours: the weighted blocks, and feeding a layer with leave-one-out codes.",
    params=(
        Param("depth", 2, "the number of layers", low=1, high=8),
        widths_param("the width of Z in each layer; auto is the number of classes"),
        *drnmf.METHOD.params,
        Param(
            "grid",
            "4x4",
            "the first layer's blocks, beside the whole image",
            pattern=r"[1-9]\d?x[1-9]\d?",
            example="4x4",
        ),
    ),
    version=2,
    supervised=True,
    rank="none",
    encoders=("regression",),
    distance="cosine",
    grid=({"grid": "2x2"}, {"depth": 1}),
    check=check_widths,
    layer=drnmf.METHOD,
    fit=fit_stack,
)
