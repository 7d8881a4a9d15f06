"""Corrupted copies of test images, and damaged copies of whole data sets.

A `Corruption` (--occlude, --disguise) covers part of each test image. What covers an image depends only on the seed and
on the image's index. So every method meets the same occlusions, and the images' features are computed only once.

A `Damage` (--corrupt) changes all samples, training samples too, and is drawn anew for each split.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nmfcli.core.arrays import Array, Matrix, is_sparse, stored_values
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.data.dataset import Dataset
from nmfcli.options.protocol import ProtocolOptions, percent
from nmfcli.solvers.weights.gaps import hidden

BAND_HEIGHT = 0.28  # as a share of the image's height, which covers the eyes in both loose and tight crops
CLOTH_WAVES = ((1.5, 0.3), (3, 0.2), (8, 0.15))  # each wave's cycles across the image, and its amplitude


@dataclass(frozen=True)
class Corruption:
    """A way to cover a test image. `apply` changes an upright image, with values from 0 to 1, in place."""

    wording: str
    apply: Callable[[Array, np.random.Generator], None]


def _cover_with_noise_square(share: float, image: Array, rng: np.random.Generator) -> None:
    """Fill a square of this share of the image with noise, or a rectangle where no such square would fit."""
    height, width = image.shape
    area = share * height * width
    ideal_rows = max(np.sqrt(area), area / width)
    rows = int(np.clip(round(ideal_rows), 1, height))
    columns = int(np.clip(round(area / rows), 1, width))
    top = rng.integers(height - rows + 1)
    left = rng.integers(width - columns + 1)
    image[top : top + rows, left : left + columns] = rng.random((rows, columns))


def _cover_eyes(image: Array, rng: np.random.Generator) -> None:
    """Draw a nearly black band across the image, like sunglasses."""
    height = len(image)
    top = rng.uniform(0.15, 0.25)
    band = image[round(top * height) : round((top + BAND_HEIGHT) * height)]
    band[:] = 0.08 * band + 0.04 * rng.random(band.shape)


def _cover_mouth(image: Array, rng: np.random.Generator) -> None:
    """Cover the image's lower half as a scarf would, with broad folds and a fine weave of any brightness."""
    lower_half = image[len(image) // 2 :]
    y, x = np.indices(lower_half.shape) / max(image.shape)
    cloth = np.full(lower_half.shape, rng.uniform(0.15, 0.7))
    for cycles, amplitude in CLOTH_WAVES:
        angle, phase = rng.uniform(0, 2 * np.pi, 2)
        distance = x * np.cos(angle) + y * np.sin(angle)
        cloth *= 1 + amplitude * np.sin(2 * np.pi * cycles * distance + phase)
    lower_half[:] = np.clip(cloth + 0.02 * rng.standard_normal(lower_half.shape), 0, 1)


DISGUISES = {
    "none": None,
    "eyes": Corruption("eyes covered", _cover_eyes),
    "mouth": Corruption("mouth covered", _cover_mouth),
}


def corruptions_of(protocol: ProtocolOptions) -> list[Corruption]:
    """Return the protocol's corruptions of test images, in the order in which they are applied."""
    corruptions = []
    disguise = DISGUISES[protocol.disguise]
    if disguise:
        corruptions.append(disguise)
    if protocol.occlude:
        cover = partial(_cover_with_noise_square, protocol.occlude)
        corruptions.append(Corruption(f"{percent(protocol.occlude)} occluded", cover))
    return corruptions


def describe(protocol: ProtocolOptions) -> str:
    """Return the protocol's corruptions in words, such as "30% occluded, eyes covered"."""
    return ", ".join(corruption.wording for corruption in reversed(corruptions_of(protocol)))


def corrupted_queries(data: Dataset, rows: Array, protocol: ProtocolOptions) -> Dataset:
    """Return the samples at `rows` as a model is tested on them: corrupted, in the data's units, and with no labels."""
    clean = data.take(rows).unlabelled()
    corruptions = corruptions_of(protocol)
    if not corruptions:
        return clean
    pixels = data.layout.pixels
    lowest, white = data.extremes
    black = min(lowest, 0)
    samples = clean.samples.copy()
    for sample, row in zip(samples, rows, strict=True):
        rng = random_stream("occlusion", protocol.seed, int(row))
        image = (sample[pixels] - black) / (white - black)
        before = image.copy()
        for corruption in corruptions:
            corruption.apply(image, rng)
        is_covered = image != before
        sample[pixels[is_covered]] = black + (white - black) * image[is_covered]
    return replace(clean, samples=samples)


class ValueRange(NamedTuple):
    """The darkest and the brightest value of a training set. The range always includes 0."""

    low: float
    high: float


@dataclass(frozen=True)
class Damage:
    """A kind of --corrupt.

    `apply` gets the data, the SIZE of --corrupt KIND:SIZE, the range of values and a random stream. It returns the
    damaged samples.
    """

    apply: Callable[[Dataset, float, ValueRange, np.random.Generator], Matrix]
    needs_images: bool = False
    makes_gaps: bool = False  # only such damage leaves sparse data sparse


def _with_salt_and_pepper(data: Dataset, share: float, value_range: ValueRange, rng: np.random.Generator) -> Array:
    """Return the samples with this share of their entries set to either end of the range."""
    is_struck = np.isnan(hidden(np.zeros(data.samples.shape, np.float32), share, rng))
    extremes = rng.choice(value_range, is_struck.shape)
    return np.asarray(np.where(is_struck, extremes, data.samples))


def _with_gaps(data: Dataset, share: float, value_range: ValueRange, rng: np.random.Generator) -> Matrix:
    return hidden(data.samples, share, rng)


def _with_noise_blocks(data: Dataset, share: float, value_range: ValueRange, rng: np.random.Generator) -> Array:
    """Return the images with a square of noise over this share of each."""
    low, high = value_range
    pixels = data.layout.pixels
    samples = data.samples.copy()
    for sample in samples:
        noise = np.full(pixels.shape, -1.0)  # it stays negative outside the square
        _cover_with_noise_square(share, noise, rng)
        is_covered = noise >= 0
        sample[pixels[is_covered]] = low + (high - low) * noise[is_covered]
    return np.asarray(samples)


def _with_gaussian_noise(data: Dataset, size: float, value_range: ValueRange, rng: np.random.Generator) -> Array:
    """Return the samples with noise whose deviation is `size` times the peak. Non-negative data stays non-negative."""
    peak = max(-value_range.low, value_range.high)
    noisy = data.samples + size * peak * rng.standard_normal(data.samples.shape)
    if value_range.low < 0:
        return np.asarray(noisy)
    return np.asarray(np.maximum(noisy, 0))


DAMAGES = {
    "salt-pepper": Damage(_with_salt_and_pepper),
    "missing": Damage(_with_gaps, makes_gaps=True),
    "block": Damage(_with_noise_blocks, needs_images=True),
    "gaussian": Damage(_with_gaussian_noise),
}


def damage_of(protocol: ProtocolOptions) -> Damage | None:
    kind, _ = protocol.damage
    return DAMAGES.get(kind)


def damaged(data: Dataset, train: Array, protocol: ProtocolOptions, seed: tuple[object, ...]) -> Dataset:
    """Return all samples after --corrupt, which damages them alike for every method.

    The range of values is taken from the training samples alone, whose indices are `train`.
    """
    damage = damage_of(protocol)
    if damage is None:
        return data
    _, size = protocol.damage
    values = stored_values(data.samples[train])
    value_range = ValueRange(float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0)))
    samples = damage.apply(data, size, value_range, random_stream("corrupt", *seed))
    return replace(data, samples=samples.astype(data.samples.dtype, copy=False))


def require_applicable(data: Dataset, protocol: ProtocolOptions) -> None:
    """Raise if the protocol's corruptions or its damage can't be applied to this kind of data."""
    damage = damage_of(protocol)
    needs_images = bool(corruptions_of(protocol)) or (damage is not None and damage.needs_images)
    if needs_images and not data.layout.shape:
        raise InputError(
            f"occlusions and blocks need images, and {data.name} has none; if its samples are flattened images, give "
            "their size with --shape"
        )
    if damage is None:
        return
    if not data.layout.features or (is_sparse(data.samples) and not damage.makes_gaps):
        raise InputError(f"--corrupt {protocol.corrupt} needs images or a dense matrix, and {data.name} is neither")
