"""Deep DRNMFN_SLC: layers of DRNMF_SLC."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, unit_rows
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param, pair
from nmfcli.core.progress import track
from nmfcli.core.serialization import stored
from nmfcli.core.text import counted
from nmfcli.data.dataset import Dataset
from nmfcli.learners.encoders import Affine, Encoder
from nmfcli.learners.ridge import labelled_ridge
from nmfcli.learners.steps import STEP_PARAMS, Preprocessed
from nmfcli.methods import drnmf
from nmfcli.methods.method import widths, widths_param
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fitted, Pipeline, Seed, joint_summary
from nmfcli.pipelines.blocks import WHOLE, Familiarity, crop, familiarity, lit_regions
from nmfcli.pipelines.matrix import Classifying, classifier_for, represent, training_of
from nmfcli.solvers.training import Training

# Blocks are at least this many pixels high and wide.
SMALLEST_BLOCK = 4


def _joined(codes: list[Array], weights: list[Array] | None = None) -> Array:
    """What a layer hands on: its models' codes, rectified, side by side, at length 1.

    With `weights`, each model's code is first scaled to length 1, squared so that a clear class stands out, and
    weighted. So an occluded block has little say in any later layer, however large its code.
    """
    if weights:
        codes = [
            np.maximum(unit_rows(own), 0) ** 2 * weight[:, None] for own, weight in zip(codes, weights, strict=True)
        ]
    return np.asarray(unit_rows(np.maximum(np.hstack(codes), 0)), np.float32)


def _weights(familiarities: tuple[Familiarity, ...], parts: list[Dataset]) -> list[Array]:
    return [weight(part.samples) for weight, part in zip(familiarities, parts, strict=False)]


@stored("stack")
@dataclass(frozen=True)
class StackModel(Classifying):
    regions: tuple[Array, ...]  # of the first layer; none where it is one model of the whole sample
    layers: tuple[tuple[Encoder, ...], ...]
    weights: tuple[Familiarity, ...] = ()  # of the regions

    def encode(self, data: Dataset) -> Matrix:
        parts = [crop(data, region) for region in self.regions] or [data]
        codes = [encoder(part.samples) for part, encoder in zip(parts, self.layers[0], strict=True)]
        for level, (encoder,) in enumerate(self.layers[1:]):
            codes = [encoder(_joined(codes, None if level else _weights(self.weights, parts)))]
        return np.hstack(codes)


def _first_regions(train: Dataset, blocks: str) -> list[Array]:
    if not train.layout.shape:
        return []
    rows, columns = (
        max(1, min(count, side // (1 if train.layout.channels > 1 else SMALLEST_BLOCK)))
        for count, side in zip(pair(blocks, "grid"), train.layout.shape, strict=True)
    )
    return lit_regions(train, f"{rows}x{columns}{WHOLE}")


def fit_stack(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    """Training codes are almost one-hot, and a layer fed with them would learn nothing. So each layer is fed
    what a new sample would give: the codes of the regression encoder that leaves that sample out."""
    assert train.labels is not None
    params = recipe.params
    depth = params["depth"]
    sizes = widths(params["widths"]) or [len(np.unique(train.labels[train.labels >= 0]))] * depth
    own = {param.name: params[param.name] for param in drnmf.METHOD.params}
    of_steps = {name: value for name, value in params.items() if name in STEP_PARAMS}
    regions = _first_regions(train, params["grid"]) if depth > 1 else []
    parts = [crop(train, region) for region in regions] or [train]
    weights = tuple(familiarity(part.samples) for part in parts) if regions[1:] else ()
    inputs = [training_of(part) for part in parts]
    layers, summaries = [], []
    with track("fitting layers", len(inputs) + depth - 1) as advance:
        for level, size in enumerate(sizes):
            layer, held_out = [], []
            for i, training in enumerate(inputs):
                own_seed = (*seed, level, i) if depth > 1 else seed
                found = represent(
                    drnmf.METHOD, replace(recipe, rank=size, params=own | of_steps), training, own_seed, not level
                )
                fit = labelled_ridge(found.training, found.codes())
                layer.append(Preprocessed(found.steps, Affine(fit.weights, fit.offset)))
                held_out.append(fit.held_out)
                summaries.append(found.summary)
                advance()
            layers.append(tuple(layer))
            inputs = [Training(_joined(held_out, None if level else _weights(weights, parts)), train.labels)]
    model = StackModel(None, tuple(regions), tuple(layers), weights)
    gallery = model.encode(train)

    def predictor(scoring: ScoringOptions) -> StackModel:
        return replace(model, classifier=classifier_for(gallery, train.labels, scoring))

    return Fitted(joint_summary(summaries), predictor, lambda: gallery)


def check(params: Mapping[str, Any], solver: str | None, features: int) -> None:
    if (count := len(widths(params["widths"]))) not in (0, params["depth"]):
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
    check=check,
    layer=drnmf.METHOD,
    fit=fit_stack,
)
