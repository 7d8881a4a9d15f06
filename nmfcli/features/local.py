"""Local features: which fine patterns lie where in an image, whatever its lighting. Nothing in them is learnt."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nmfcli.core.arrays import Array
from nmfcli.core.serialization import stored

VERSION = 1
# A patch's contrast is damped below this share of the image's mean, so that a flat region's noise stays small.
FLAT = 0.02
BLOCK_PIXELS = 2**14


def cosine_filters(side: int, count: int) -> Array:
    """`count` × side²: the lowest two-dimensional cosines but the constant one, each of length 1."""
    waves = np.cos(np.pi * np.arange(side)[:, None] * (np.arange(side) + 0.5) / side)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    order = sorted(np.ndindex(side, side), key=lambda pair: (sum(pair), max(pair)))[1 : count + 1]
    return np.array([np.outer(waves[down], waves[across]).ravel() for down, across in order], np.float32)


def pooling(pixels: int, cells: int) -> Array:
    """Cells × pixels: each pixel is shared between its two nearest cells, so a small shift changes little."""
    centres = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    return np.asarray(np.maximum(1 - np.abs(centres.clip(0, cells - 1) - np.arange(cells)[:, None]), 0), np.float32)


@stored("local")
@dataclass(frozen=True)
class Local:
    patch: int
    filters: int
    cell: int

    def _cells(self, shape: tuple[int, int]) -> tuple[int, int, int]:
        """Height, width and channels of the map of an image of this shape."""
        height, width = (max(1, round(side / self.cell)) for side in shape)
        return height, width, 2 * min(self.filters, self.patch**2 - 1)

    def __call__(self, images: Array) -> Array:
        """Images × height × width × channels."""
        count, height, width = images.shape
        filters, maps = cosine_filters(self.patch, self.filters), np.empty((count, *self._cells((height, width))), "f4")
        down, across = pooling(height, maps.shape[1]), pooling(width, maps.shape[2])
        for first in range(0, count, step := max(1, BLOCK_PIXELS // (height * width))):
            responses = self._responses(images[first : first + step], filters)
            signed, size = (
                down @ (own.reshape(-1, width) @ across.T).reshape(-1, height, len(across))
                for own in (responses, np.abs(responses))
            )
            pooled = np.maximum([size + signed, size - signed], 0).reshape(maps.shape[3], -1, *maps.shape[1:3])
            maps[first : first + step] = np.sqrt(pooled / np.maximum(pooled.sum(axis=0), 1e-2)).transpose(1, 2, 3, 0)
        return maps

    def _responses(self, images: Array, filters: Array) -> Array:
        """Filters × all pixels, of patches without their mean and over their deviation."""
        images = images / np.maximum(np.abs(images).mean(axis=(1, 2), keepdims=True, dtype=np.float64), 1e-300)
        edges = ((self.patch - 1) // 2, self.patch // 2)
        padded = np.pad(images.astype(np.float32), ((0, 0), edges, edges), "symmetric")
        windows = sliding_window_view(padded, images.shape[1:], axis=(1, 2))
        patches = windows.transpose(1, 2, 0, 3, 4).reshape(self.patch**2, -1)
        patches = patches - patches.mean(axis=0)
        return np.asarray(filters @ patches / np.sqrt(np.einsum("ij,ij->j", patches, patches) / len(patches) + FLAT**2))
