"""One model for each block of an image, fused so that an occluded block has little say."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nmfcli.core.arrays import Array, Matrix, squared_row_norms, unit_rows
from nmfcli.core.errors import InputError
from nmfcli.core.params import pair
from nmfcli.core.progress import track
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fit, Fitted, Predictor, Seed, joint_summary
from nmfcli.solvers.spectrum import top_singular

WHOLE = "+whole"
AXES = 8


def regions(layout: Layout, tiling: str) -> list[Array]:
    """Each block as a height × width array of feature indices. Sizes differ by a pixel at most."""
    rows, columns = pair(tiling.removesuffix(WHOLE), "blocks")
    if layout.shape is None:
        raise InputError("--blocks needs images; give a matrix's image shape with --shape, such as --shape 42x30")
    height, width = layout.shape
    if rows > height or columns > width:
        what = "maps" if layout.channels > 1 else "images"
        raise InputError(f"{rows}x{columns} blocks don't fit into {what} of {height} × {width}")
    pixels = layout.pixels
    spans = product(np.array_split(np.arange(height), rows), np.array_split(np.arange(width), columns))
    blocks = [pixels[np.ix_(*span)] for span in spans]
    return [*blocks, pixels] if tiling.endswith(WHOLE) and len(blocks) > 1 else blocks


def crop(data: Dataset, region: Array) -> Dataset:
    def cropped() -> Dataset:
        layout = Layout(region.size, (region.shape[0], region.shape[1]), channels=data.layout.channels)
        return replace(data, samples=data.samples.take(region.ravel(), axis=1), layout=layout)

    return data.once(("crop", region.shape, int(region.flat[0])), cropped)


def lit_regions(train: Dataset, tiling: str) -> list[Array]:
    """Without the blocks that are black in every training image, which have nothing to fit."""
    found = [region for region in regions(train.layout, tiling) if crop(train, region).samples.any()]
    if not found:
        raise InputError("every training image is black")
    return found


@stored("familiarity")
@dataclass(frozen=True)
class Familiarity:
    """A block's weight, from how well a few leading directions of its training samples explain it.

    The softmax in a block's probabilities is flat when no class stands out, but an occluded block can also be sure
    and wrong. What gives it away is that it looks like no training block.
    """

    axes: Array
    typical: float  # the training samples' mean squared residual

    def __call__(self, samples: Array) -> Array:
        weights = 1 / (1 + (_unexplained(samples, self.axes) / (2 * self.typical)) ** 2)
        return np.asarray(weights * samples.any(axis=1))


def _unexplained(samples: Array, axes: Array) -> Array:
    samples = unit_rows(samples)
    return squared_row_norms(samples - samples @ axes.T @ axes)


def familiarity(samples: Array) -> Familiarity:
    axes = top_singular(unit_rows(samples), max(1, min(AXES, min(samples.shape) // 4)))[2]
    return Familiarity(axes, max(float(_unexplained(samples, axes).mean()), 1e-4))


@stored("blocks")
@dataclass(frozen=True)
class BlockModel:
    regions: tuple[Array, ...]
    parts: tuple[Predictor, ...]
    weights: tuple[Familiarity, ...]
    classes: Array

    def encode(self, data: Dataset) -> Matrix:
        return np.hstack(
            [part.encode(crop(data, region)) for region, part in zip(self.regions, self.parts, strict=True)]
        )

    def predict_proba(self, data: Dataset) -> Array:
        total = np.full((len(data), len(self.classes)), 1e-30)
        for region, part, weight in zip(self.regions, self.parts, self.weights, strict=True):
            block = crop(data, region)
            total += part.predict_proba(block) * weight(block.samples)[:, None]
        return np.asarray(total / total.sum(axis=1, keepdims=True))

    def predict(self, data: Dataset) -> Array:
        return np.asarray(self.classes[self.predict_proba(data).argmax(axis=1)])


def fit_blocks(fit: Fit, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    assert recipe.blocks
    found, fits = lit_regions(train, recipe.blocks), []
    with track("fitting blocks", len(found)) as advance:
        for i, region in enumerate(found):
            fits.append(fit(replace(recipe, blocks=None), crop(train, region), (*seed, "block", i)))
            advance()
    classes = np.zeros(0, int) if train.labels is None else np.unique(train.labels[train.labels >= 0])
    weights = tuple(familiarity(crop(train, region).samples) for region in found)

    def predictor(scoring: ScoringOptions) -> BlockModel:
        return BlockModel(tuple(found), tuple(part.predictor(scoring) for part in fits), weights, classes)

    return Fitted(
        joint_summary([part.summary for part in fits]), predictor, lambda: np.hstack([part.codes() for part in fits])
    )
