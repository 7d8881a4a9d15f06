"""Occluded copies of query images. What covers an image depends on the seed and on its index alone, so every
method meets the same occlusions, and their features are computed once."""

from dataclasses import replace

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import stream
from nmfcli.data.dataset import Dataset

DISGUISES = ("eyes", "mouth")


def occluded(data: Dataset, rows: Array, share: float, disguise: str, seed: int) -> Dataset:
    """The samples at `rows`, in their own units, before any normalising."""
    queries = data.take(rows)
    if not share and disguise == "none":
        return queries
    pixels, black, white = data.layout.pixels, min(data.extremes[0], 0), data.extremes[1]
    samples = queries.samples.copy()
    for sample, row in zip(samples, rows, strict=True):
        rng, image = stream("occlusion", seed, int(row)), (sample[pixels] - black) / (white - black)
        before = image.copy()
        if disguise != "none":
            (_dark_band if disguise == "eyes" else _cloth)(image, rng)
        if share:
            _noise_square(image, share, rng)
        covered = image != before
        sample[pixels[covered]] = black + (white - black) * image[covered]
    return replace(queries, samples=samples)


def _noise_square(image: Array, share: float, rng: np.random.Generator) -> None:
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
