"""Local features: which fine patterns lie where in an image, whatever its lighting. Nothing in them is learnt."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nmfcli.core.arrays import Array
from nmfcli.core.serialization import stored

VERSION = 1  # raise it when the features change, so that stored results are not reused
# A patch's contrast is damped below this share of the image's mean, so that a flat region's noise stays small.
FLAT_CONTRAST = 0.02
MIN_CELL_TOTAL = 1e-2  # a cell's channels are divided by their sum, but by no less than this
BATCH_PIXELS = 2**14  # images are worked on in batches of about this size, to bound the memory of their patches


def cosine_filters(side: int, count: int) -> Array:
    """Return the `count` lowest two-dimensional cosines but the constant one, as rows of length 1 and side² entries."""
    waves = np.cos(np.pi * np.arange(side)[:, None] * (np.arange(side) + 0.5) / side)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    frequencies = sorted(np.ndindex(side, side), key=lambda pair: (sum(pair), max(pair)))
    filters = [np.outer(waves[down], waves[across]).ravel() for down, across in frequencies[1 : count + 1]]
    return np.array(filters, np.float32)


def pooling_weights(pixels: int, cells: int) -> Array:
    """Return the cells × pixels matrix that pools a line of pixels into cells.

    Each pixel is shared between its two nearest cells, so a small shift changes little.
    """
    pixel_centres = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    distances = np.abs(pixel_centres.clip(0, cells - 1) - np.arange(cells)[:, None])
    return np.asarray(np.maximum(1 - distances, 0), np.float32)


def _pool(responses: Array, down: Array, across: Array) -> Array:
    """Return (filters · images) × rows × columns: the responses, pooled by the weights of the two directions."""
    height = down.shape[1]
    columns, width = across.shape
    pooled_across = responses.reshape(-1, width) @ across.T
    return np.asarray(down @ pooled_across.reshape(-1, height, columns))


@stored("local")
@dataclass(frozen=True)
class Local:
    """Turns images into maps. Each filter gives two channels: its positive and its negative responses in a cell."""

    patch: int  # the side of the patch around each pixel
    filters: int  # the number of cosine filters
    cell: int  # the side of a cell, in pixels

    def __call__(self, images: Array) -> Array:
        """Return the maps, as images × rows × columns × channels."""
        count, height, width = images.shape
        filters = cosine_filters(self.patch, self.filters)
        rows = max(1, round(height / self.cell))
        columns = max(1, round(width / self.cell))
        channels = 2 * len(filters)
        down = pooling_weights(height, rows)
        across = pooling_weights(width, columns)

        maps = np.empty((count, rows, columns, channels), np.float32)
        batch_size = max(1, BATCH_PIXELS // (height * width))
        for first in range(0, count, batch_size):
            batch = slice(first, first + batch_size)
            responses = self._responses(images[batch], filters)
            signed = _pool(responses, down, across)
            magnitude = _pool(np.abs(responses), down, across)
            pooled = np.maximum([magnitude + signed, magnitude - signed], 0).reshape(channels, -1, rows, columns)
            shares = pooled / np.maximum(pooled.sum(axis=0), MIN_CELL_TOTAL)
            maps[batch] = np.sqrt(shares).transpose(1, 2, 3, 0)
        return maps

    def _responses(self, images: Array, filters: Array) -> Array:
        """Return filters × pixels of all images: the responses to each pixel's patch, after it is standardised."""
        brightness = np.abs(images).mean(axis=(1, 2), keepdims=True, dtype=np.float64)
        images = images / np.maximum(brightness, 1e-300)
        margins = ((self.patch - 1) // 2, self.patch // 2)
        padded = np.pad(images.astype(np.float32), ((0, 0), margins, margins), "symmetric")
        windows = sliding_window_view(padded, images.shape[1:], axis=(1, 2))
        patches = windows.transpose(1, 2, 0, 3, 4).reshape(self.patch**2, -1)
        patches = patches - patches.mean(axis=0)
        variances = np.einsum("ij,ij->j", patches, patches) / len(patches)
        return np.asarray(filters @ patches / np.sqrt(variances + FLAT_CONTRAST**2))
