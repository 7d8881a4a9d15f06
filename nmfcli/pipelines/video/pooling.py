"""Pools the codes of a clip's steps over time: over its thirds, or over short overlapping segments."""

import numpy as np

from nmfcli.core.arrays import Array


def pool_thirds(clips: list[Array]) -> Array:
    """Return a row for each clip: the mean code of each third, and then the codes' standard deviation.

    The deviation tells how far a motion swings, as a gait does.
    """
    rows = []
    for codes in clips:
        repeats = 3 if len(codes) < 3 else 1  # so that no third is empty
        thirds = np.array_split(np.repeat(codes, repeats, axis=0), 3)
        means = [third.mean(axis=0) for third in thirds]
        rows.append(np.concatenate([*means, codes.std(axis=0)]))
    return np.array(rows)


def segment_starts(steps: int, length: int) -> range:
    """Return the first step of each segment of this length. Segments overlap by two thirds, and there is always one."""
    last_start = max(steps - length, 0)
    stride = max(1, length // 3)
    return range(0, last_start + 1, stride)


def pool_segments(codes: Array, length: int) -> Array:
    """Return a row for each segment of one clip: the mean and the standard deviation of its codes."""
    rows = []
    for first in segment_starts(len(codes), length):
        segment = codes[first : first + length]
        rows.append(np.concatenate([segment.mean(axis=0), segment.std(axis=0)]))
    return np.array(rows)
