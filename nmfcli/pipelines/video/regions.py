"""From a clip's masks to a box for each frame."""

from collections.abc import Iterable

import numpy as np

from nmfcli.core.arrays import Array

# Wide enough for two people an arm's length apart.
ASPECT = 1.7
# The box follows the motion only if its centre wanders by more than this share of the height.
TRAVEL = 0.35


def _span(profile: Array, tail: float) -> tuple[float, float]:
    """The centre and the length of the stretch that holds all but the tails of the profile's mass."""
    low, high = np.interp([tail, 1 - tail], np.cumsum(profile) / profile.sum(), np.arange(len(profile)))
    return (low + high) / 2 + 0.5, high - low


def boxes(masks: Iterable[Array], figure: bool) -> Array:
    """Frames × (centre x, centre y, width, height).

    A `figure`'s mask is its whole silhouette, and the box follows it. Otherwise the masks show only what
    moves, so the box is taken over the whole clip, and keeps whoever pauses, unless the action travels.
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
        side = np.full(len(x), max(1.15 * np.quantile(heights, 0.75), 8))
        return np.column_stack([x, y, side, side])
    y, height = _span(down.sum(axis=0), 0.02)
    height = max(1.15 * height, down.shape[1] / 4)
    path = np.array(
        [_span(profile, 0.1)[0] for profile in gaussian_filter1d(across, 3, axis=0) + 1e-3 * across.mean(axis=0)]
    )
    weights = across.sum(axis=1)
    wander = np.sqrt(np.average((path - np.average(path, weights=weights)) ** 2, weights=weights))
    x = path if wander > TRAVEL * height else np.full(len(path), _span(across.sum(axis=0), 0.1)[0])
    return np.column_stack(np.broadcast_arrays(x, y, ASPECT * height, height))
