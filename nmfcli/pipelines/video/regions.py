"""Finds, from a clip's masks, a box around the action in each frame.

A box is a row of (centre x, centre y, width, height). A mask's profile is its count of pixels in each column or row.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nmfcli.core.arrays import Array

BOX_MARGIN = 1.15  # a box is this many times as high as what it holds
MIN_FIGURE_PIXELS = 8  # the least side of a figure's box
MOTION_BOX_ASPECT = 1.7  # width over height: wide enough for two people an arm's length apart
MIN_TRAVEL = 0.35  # a box follows the motion only if the motion's centre wanders by more than this share of its height


class _Span(NamedTuple):
    centre: float
    length: float


def _span(profile: Array, tail: float) -> _Span:
    """Return the stretch that holds the profile's mass, except for the share `tail` at each end."""
    cumulative_share = np.cumsum(profile) / profile.sum()
    low, high = np.interp([tail, 1 - tail], cumulative_share, np.arange(len(profile)))
    return _Span(centre=(low + high) / 2 + 0.5, length=high - low)


def _profiles(masks: Iterable[Array]) -> tuple[Array, Array]:
    """Return the masks' profiles as frames × width and as frames × height. If all masks are empty, they are flat."""
    column_counts = []
    row_counts = []
    for mask in masks:
        column_counts.append(mask.sum(axis=0))
        row_counts.append(mask.sum(axis=1))
    across = np.array(column_counts, np.float64)
    down = np.array(row_counts, np.float64)
    if not across.any():
        return across + 1, down + 1
    return across, down


def figure_boxes(silhouettes: Iterable[Array]) -> Array:
    """Return a square for each frame, centred on the figure whose whole silhouette is the mask. All have one size."""
    across, down = _profiles(silhouettes)
    # A trace of the mean profile gives a frame with an empty mask a place too.
    across = across + 1e-6 * across.mean(axis=0)
    down = down + 1e-6 * down.mean(axis=0)
    x = across @ np.arange(across.shape[1]) / across.sum(axis=1)
    spans = [_span(profile, tail=0.005) for profile in down]
    y = np.array([span.centre for span in spans])
    usual_height = np.quantile([span.length for span in spans], 0.75)
    sides = np.full(len(x), max(BOX_MARGIN * usual_height, MIN_FIGURE_PIXELS))
    return np.column_stack([x, y, sides, sides])


def motion_boxes(masks: Iterable[Array]) -> Array:
    """Return a box for each frame, from masks that show only what moves.

    The box is taken over the whole clip, so that it keeps a person who pauses. It moves sideways only if the action
    travels.
    """
    from scipy.ndimage import gaussian_filter1d

    across, down = _profiles(masks)
    vertical = _span(down.sum(axis=0), tail=0.02)
    frame_height = down.shape[1]
    height = max(BOX_MARGIN * vertical.length, frame_height / 4)

    smoothed = gaussian_filter1d(across, 3, axis=0) + 1e-3 * across.mean(axis=0)
    x = np.array([_span(profile, tail=0.1).centre for profile in smoothed])
    areas = across.sum(axis=1)
    mean_x = np.average(x, weights=areas)
    wander = np.sqrt(np.average((x - mean_x) ** 2, weights=areas))
    if wander <= MIN_TRAVEL * height:
        horizontal = _span(across.sum(axis=0), tail=0.1)
        x = np.full(len(x), horizontal.centre)
    return np.column_stack(np.broadcast_arrays(x, vertical.centre, MOTION_BOX_ASPECT * height, height))
