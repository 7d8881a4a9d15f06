"""From a clip's masks to a box for each frame."""

from collections.abc import Iterable

import numpy as np

from nmfcli.core.arrays import Array

SMOOTHING = 15.0
MARGIN = 1.15
ASPECT = 1.3
TAIL = 0.02


def _span(profile: Array, tail: float) -> tuple[float, float]:
    """The centre and the length of the stretch that holds all but the tails of the profile's mass."""
    low, high = np.interp([tail, 1 - tail], np.cumsum(profile) / profile.sum(), np.arange(len(profile)))
    return (low + high) / 2 + 0.5, high - low


def boxes(masks: Iterable[Array], figure: bool) -> Array:
    """Frames × (centre x, centre y, width, height).

    A `figure`'s mask is its whole silhouette, and the box follows it. Otherwise the masks show only what
    moves, so the box is taken over many frames and keeps whoever pauses in between.
    """
    from scipy.ndimage import gaussian_filter1d

    profiles = [(mask.sum(axis=0), mask.sum(axis=1)) for mask in masks]
    across, down = (np.array(part, np.float64) for part in zip(*profiles, strict=True))
    if not across.any():
        across, down = across + 1, down + 1
    if figure:
        across, down = (part + 1e-6 * part.mean(axis=0) for part in (across, down))
        x = across @ np.arange(across.shape[1]) / across.sum(axis=1)
        y, heights = np.transpose([_span(profile, 0.005) for profile in down])
        height = np.full(len(x), max(1.35 * np.quantile(heights, 0.75), 8))
        return np.column_stack([x, y, height, height])
    across = gaussian_filter1d(across, SMOOTHING, axis=0) + 1e-3 * across.mean(axis=0)
    x = [_span(profile, 0.1)[0] for profile in across]
    y, height = _span(down.sum(axis=0), TAIL)
    height = max(MARGIN * height, down.shape[1] / 4)
    return np.column_stack(np.broadcast_arrays(x, y, ASPECT * height, height))
