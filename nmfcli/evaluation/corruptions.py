"""Corrupted copies of test images, and of whole data sets. What covers a
test image depends on the seed and on its index alone, so every
method meets the same occlusions, and their features are computed once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nmfcli.core.arrays import Array, Matrix, is_sparse, stored_values
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.data.dataset import Dataset
from nmfcli.options.protocol import ProtocolOptions, percent
from nmfcli.solvers.weights.gaps import hidden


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


@dataclass(frozen=True)
class Damage:
    """For --corrupt. `apply` gets the data, the size, the darkest and the brightest value, and a random stream."""

    apply: Callable[[Dataset, float, tuple[float, float], np.random.Generator], Matrix]
    needs_images: bool = False
    makes_gaps: bool = False  # only such a one leaves sparse data sparse


def _salt_and_pepper(data: Dataset, share: float, ends: tuple[float, float], rng: np.random.Generator) -> Array:
    struck = np.isnan(hidden(np.zeros(data.samples.shape, np.float32), share, rng))
    return np.asarray(np.where(struck, rng.choice(ends, struck.shape), data.samples))


def _gaussian(data: Dataset, size: float, ends: tuple[float, float], rng: np.random.Generator) -> Array:
    """Non-negative data stays so."""
    noisy = data.samples + size * max(-ends[0], ends[1]) * rng.standard_normal(data.samples.shape)
    return np.asarray(noisy if ends[0] < 0 else np.maximum(noisy, 0))


def _block(data: Dataset, share: float, ends: tuple[float, float], rng: np.random.Generator) -> Array:
    samples, pixels = data.samples.copy(), data.layout.pixels
    for sample in samples:
        _noise_square(share, square := np.full(pixels.shape, -1.0), rng)
        sample[pixels[square >= 0]] = ends[0] + (ends[1] - ends[0]) * square[square >= 0]
    return np.asarray(samples)


DAMAGES = {
    "salt-pepper": Damage(_salt_and_pepper),
    "missing": Damage(lambda data, share, ends, rng: hidden(data.samples, share, rng), makes_gaps=True),
    "block": Damage(_block, needs_images=True),
    "gaussian": Damage(_gaussian),
}


def damage_of(protocol: ProtocolOptions) -> Damage | None:
    return DAMAGES.get(protocol.damage[0])


def require_applicable(data: Dataset, protocol: ProtocolOptions) -> None:
    damage = damage_of(protocol)
    if (of(protocol) or (damage and damage.needs_images)) and not data.layout.shape:
        raise InputError(f"occlusions and blocks need images, and {data.name} has none; a matrix's shape is --shape")
    if damage and (not data.layout.features or (is_sparse(data.samples) and not damage.makes_gaps)):
        raise InputError(f"--corrupt {protocol.corrupt} needs images or a dense matrix, and {data.name} is neither")


def damaged(data: Dataset, train: Array, protocol: ProtocolOptions, seed: tuple[object, ...]) -> Dataset:
    """All samples under --corrupt, alike for every method. The range of values is the training side's."""
    if not (damage := damage_of(protocol)):
        return data
    values, size = stored_values(data.samples[train]), protocol.damage[1]
    ends = float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0))
    samples = damage.apply(data, size, ends, stream("corrupt", *seed))
    return replace(data, samples=samples.astype(data.samples.dtype, copy=False))
