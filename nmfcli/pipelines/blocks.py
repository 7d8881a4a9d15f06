"""One model for each block of an image. Their votes are weighted so that an occluded block counts for little."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nmfcli.core.arrays import Array, Matrix, squared_row_norms, unit_rows
from nmfcli.core.errors import InputError
from nmfcli.core.params import parse_pair
from nmfcli.core.progress import track
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fit, Fitted, Predictor, Seed, joint_summary
from nmfcli.solvers.spectrum import top_singular

WHOLE_IMAGE_SUFFIX = "+whole"  # after a tiling such as 2x2, it adds the whole image as one more block
MAX_AXES = 8  # the number of leading directions by which a block's familiarity is judged
MIN_TYPICAL_RESIDUAL = 1e-4  # since a residual is divided by the typical one


def regions(layout: Layout, tiling: str) -> list[Array]:
    """Return each block of a tiling such as 2x2, as a height × width array of feature indices.

    The blocks' sizes differ by a pixel at most.
    """
    rows, columns = parse_pair(tiling.removesuffix(WHOLE_IMAGE_SUFFIX), "blocks")
    if layout.shape is None:
        raise InputError("--blocks needs images; give a matrix's image shape with --shape, such as --shape 42x30")
    height, width = layout.shape
    if rows > height or columns > width:
        kind = "maps" if layout.channels > 1 else "images"
        raise InputError(f"{rows}x{columns} blocks don't fit into {kind} of {height} × {width}")
    pixels = layout.pixels
    row_spans = np.array_split(np.arange(height), rows)
    column_spans = np.array_split(np.arange(width), columns)
    blocks = [pixels[np.ix_(row_span, column_span)] for row_span, column_span in product(row_spans, column_spans)]
    if tiling.endswith(WHOLE_IMAGE_SUFFIX) and len(blocks) > 1:
        blocks.append(pixels)
    return blocks


def crop(data: Dataset, region: Array) -> Dataset:
    """Return the data set of one block of each image. The copy is made once, and kept with the data."""

    def cropped() -> Dataset:
        layout = Layout(region.size, (region.shape[0], region.shape[1]), channels=data.layout.channels)
        return replace(data, samples=data.samples.take(region.ravel(), axis=1), layout=layout)

    first_feature = int(region.flat[0])
    return data.once(("crop", region.shape, first_feature), cropped)


def non_black_regions(train: Dataset, tiling: str) -> list[Array]:
    """Return the tiling's blocks, without those that are black in every training image and so have nothing to fit."""
    non_black = [region for region in regions(train.layout, tiling) if crop(train, region).samples.any()]
    if not non_black:
        raise InputError("every training image is black")
    return non_black


@stored("familiarity")
@dataclass(frozen=True)
class Familiarity:
    """Gives a block a weight, from how well a few leading directions of the training blocks explain it.

    A block's probabilities are flat when no class stands out, but an occluded block can also be sure and wrong. What
    gives it away is that it looks like no training block.
    """

    axes: Array  # the leading directions, as rows
    typical: float  # the training samples' mean squared residual

    def __call__(self, samples: Array) -> Array:
        """Return each sample's weight, from 0 to 1. It is 1/2 at twice the typical residual, and 0 if all is black."""
        relative_residuals = _squared_residuals(samples, self.axes) / (2 * self.typical)
        weights = 1 / (1 + relative_residuals**2)
        return np.asarray(weights * samples.any(axis=1))


def _squared_residuals(samples: Array, axes: Array) -> Array:
    """Return the share of each sample's squared length that lies outside the span of the axes."""
    samples = unit_rows(samples)
    return squared_row_norms(samples - samples @ axes.T @ axes)


def fit_familiarity(samples: Array) -> Familiarity:
    """Fit a block's `Familiarity` to its training samples."""
    axis_count = max(1, min(MAX_AXES, min(samples.shape) // 4))
    _, _, axes = top_singular(unit_rows(samples), axis_count)
    typical = float(_squared_residuals(samples, axes).mean())
    return Familiarity(axes, max(typical, MIN_TYPICAL_RESIDUAL))


@stored("blocks")
@dataclass(frozen=True)
class BlockModel:
    """A model for each block. Their codes lie side by side, and their probabilities are averaged with weights."""

    regions: tuple[Array, ...]
    parts: tuple[Predictor, ...]  # each region's model
    weights: tuple[Familiarity, ...]  # one for each region
    classes: Array

    def encode(self, data: Dataset) -> Matrix:
        codes = [model.encode(crop(data, region)) for region, model in zip(self.regions, self.parts, strict=True)]
        return np.hstack(codes)

    def predict_proba(self, data: Dataset) -> Array:
        votes = np.full((len(data), len(self.classes)), 1e-30)  # not 0, since every block may have the weight 0
        for region, model, weight_of in zip(self.regions, self.parts, self.weights, strict=True):
            block = crop(data, region)
            votes += model.predict_proba(block) * weight_of(block.samples)[:, None]
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def predict(self, data: Dataset) -> Array:
        return np.asarray(self.classes[self.predict_proba(data).argmax(axis=1)])


def fit_blocks(fit: Fit, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    """Fit one model with `fit` to each of the recipe's blocks."""
    assert recipe.blocks
    block_regions = tuple(non_black_regions(train, recipe.blocks))
    block_recipe = replace(recipe, blocks=None)
    fits = []
    with track("fitting blocks", len(block_regions)) as advance:
        for i, region in enumerate(block_regions):
            fits.append(fit(block_recipe, crop(train, region), (*seed, "block", i)))
            advance()
    classes = known_classes(train)
    weights = tuple(fit_familiarity(crop(train, region).samples) for region in block_regions)

    def predictor(scoring: ScoringOptions) -> BlockModel:
        models = tuple(fitted.predictor(scoring) for fitted in fits)
        return BlockModel(block_regions, models, weights, classes)

    def codes() -> Matrix:
        return np.hstack([fitted.codes() for fitted in fits])

    return Fitted(joint_summary([fitted.summary for fitted in fits]), predictor, codes)


def known_classes(train: Dataset) -> Array:
    """Return the classes that have a labelled sample, in rising order."""
    if train.labels is None:
        return np.zeros(0, int)
    return np.unique(train.labels[train.labels >= 0])
