"""One model for each block of an image, fused so that an occluded block has little say."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError
from nmfcli.core.params import pair
from nmfcli.core.progress import track
from nmfcli.core.trees import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.pipelines.parts import Fit, Fitted, Predictor, Recipe, Scoring, Seed, joint_summary

WHOLE = "+whole"


def regions(layout: Layout, grid: str) -> list[Array]:
    """Each block as a height × width array of feature indices. Sizes differ by a pixel at most."""
    rows, columns = pair(grid.removesuffix(WHOLE), "blocks")
    if layout.shape is None:
        raise InputError(
            "--blocks needs images; give a matrix's image shape with --shape, such as --shape 42x30"
        )
    height, width = layout.shape
    if rows > height or columns > width:
        raise InputError(f"{rows}x{columns} blocks don't fit into images of {height} × {width}")
    pixels = layout.pixels
    spans = product(np.array_split(np.arange(height), rows), np.array_split(np.arange(width), columns))
    return [pixels[np.ix_(*span)] for span in spans] + [pixels] * (
        grid.endswith(WHOLE) and rows * columns > 1
    )


def crop(data: Dataset, region: Array) -> Dataset:
    if (key := ("crop", region.shape, int(region[0, 0]))) not in data.memo:
        layout = Layout(region.size, (region.shape[0], region.shape[1]))
        data.memo[key] = replace(data, samples=data.samples.take(region.ravel(), axis=1), layout=layout)
    part: Dataset = data.memo[key]
    return part


def lit_regions(train: Dataset, grid: str) -> list[Array]:
    """Without the blocks that are black in every training image, which have nothing to fit."""
    found = [region for region in regions(train.layout, grid) if crop(train, region).samples.any()]
    if not found:
        raise InputError("every training image is black")
    return found


def confidence(evidence: Array) -> Array:
    """A block's weight: how far its evidence is from flat, as 1 − entropy over the largest entropy."""
    entropy = -np.sum(evidence * np.log(np.maximum(evidence, 1e-300)), axis=1, keepdims=True)
    return np.asarray(np.maximum(1 - entropy / np.log(max(evidence.shape[1], 2)), 0))


@stored("blocks")
@dataclass(frozen=True)
class BlockModel:
    regions: tuple[Array, ...]
    parts: tuple[Predictor, ...]
    classes: Array

    def encode(self, data: Dataset) -> Matrix:
        return np.hstack(
            [part.encode(crop(data, region)) for region, part in zip(self.regions, self.parts, strict=True)]
        )

    def evidence(self, data: Dataset) -> Array:
        total = np.full((len(data), len(self.classes)), 1e-12)
        for region, part in zip(self.regions, self.parts, strict=True):
            block = crop(data, region)
            evidence = part.evidence(block)
            total += evidence * confidence(evidence) * block.samples.any(axis=1, keepdims=True)
        return np.asarray(total / total.sum(axis=1, keepdims=True))

    def predict(self, data: Dataset) -> Array:
        return np.asarray(self.classes[self.evidence(data).argmax(axis=1)])


def fit_blocks(fit: Fit, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    assert recipe.blocks
    found, fits = lit_regions(train, recipe.blocks), []
    with track("fitting blocks", len(found)) as advance:
        for i, region in enumerate(found):
            fits.append(fit(replace(recipe, blocks=None), crop(train, region), (*seed, "block", i)))
            advance()
    classes = np.zeros(0, int) if train.labels is None else np.unique(train.labels[train.labels >= 0])

    def predictor(scoring: Scoring) -> BlockModel:
        return BlockModel(tuple(found), tuple(part.predictor(scoring) for part in fits), classes)

    return Fitted(
        joint_summary([part.summary for part in fits]),
        predictor,
        lambda: np.hstack([part.codes() for part in fits]),
    )
