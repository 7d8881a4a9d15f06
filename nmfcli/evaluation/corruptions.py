"""Corrupted copies of test images. What covers an image depends on the seed and on its index alone, so every
method meets the same occlusions, and their features are computed once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import stream
from nmfcli.data.dataset import Dataset
from nmfcli.options.protocol import ProtocolOptions, percent


@dataclass(frozen=True)
class Corruption:
    wording: str
    apply: Callable[[Array, np.random.Generator], None]  # in place, to an upright image with values from 0 to 1


def of(protocol: ProtocolOptions) -> list[Corruption]:
    """In the order in which they are applied."""
    square = Corruption(f"{percent(protocol.occlude)} occluded", partial(_noise_square, protocol.occlude))
    return list(filter(None, [DISGUISES[protocol.disguise], square if protocol.occlude else None]))


def describe(protocol: ProtocolOptions) -> str:
    return ", ".join(corruption.wording for corruption in of(protocol)[::-1])


def queries(data: Dataset, rows: Array, protocol: ProtocolOptions) -> Dataset:
    """The samples at `rows`, corrupted in their own units, and without their labels."""
    clean = data.take(rows).unlabelled()
    if not (corruptions := of(protocol)):
        return clean
    pixels, black, white = data.layout.pixels, min(data.extremes[0], 0), data.extremes[1]
    samples = clean.samples.copy()
    for sample, row in zip(samples, rows, strict=True):
        rng, image = stream("occlusion", protocol.seed, int(row)), (sample[pixels] - black) / (white - black)
        before = image.copy()
        for corruption in corruptions:
            corruption.apply(image, rng)
        covered = image != before
        sample[pixels[covered]] = black + (white - black) * image[covered]
    return replace(clean, samples=samples)


def _noise_square(share: float, image: Array, rng: np.random.Generator) -> None:
    """Where a square of that area would not fit, a rectangle of that area."""
    height, width = image.shape
    area = share * height * width
    rows = int(np.clip(round(max(np.sqrt(area), area / width)), 1, height))
    columns = int(np.clip(round(area / rows), 1, width))
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    image[top : top + rows, left : left + columns] = rng.random((rows, columns))


def _dark_band(image: Array, rng: np.random.Generator) -> None:
    """Like sunglasses: nearly black, over 28% of the height, where the eyes are in loose and in tight crops."""
    top = rng.uniform(0.15, 0.25)
    band = image[round(top * len(image)) : round((top + 0.28) * len(image))]
    band[:] = 0.08 * band + 0.04 * rng.random(band.shape)


def _cloth(image: Array, rng: np.random.Generator) -> None:
    """Like a scarf: the lower half under broad folds and a fine weave, of any brightness."""
    half = image[len(image) // 2 :]
    y, x = np.indices(half.shape) / max(image.shape)
    cloth = np.full(half.shape, rng.uniform(0.15, 0.7))
    for cycles, depth in ((1.5, 0.3), (3, 0.2), (8, 0.15)):
        angle, phase = rng.uniform(0, 2 * np.pi, 2)
        cloth *= 1 + depth * np.sin(2 * np.pi * cycles * (x * np.cos(angle) + y * np.sin(angle)) + phase)
    half[:] = np.clip(cloth + 0.02 * rng.standard_normal(half.shape), 0, 1)


DISGUISES = {"none": None, "eyes": Corruption("eyes covered", _dark_band), "mouth": Corruption("mouth covered", _cloth)}
