"""Clips at one rate, whatever their own. Frames are never blended or compared with their own copies: motion is taken
between the real frames around each step, and scaled to the step's length."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array
from nmfcli.core.hashing import digest_arrays
from nmfcli.data.dataset import Clip

# A clip that is this near the rate, as 29.97 is to 30, is taken frame by frame.
TOLERANCE = 0.01


@dataclass(frozen=True)
class Steps:
    shown: Array  # the frame at each step
    pairs: Array  # steps × 2: the frames between which its motion is taken
    gains: Array  # a step's length over the time between those


def pace(clip: Clip, fps: float | None) -> tuple[object, ...]:
    """What resampling depends on, for hashes. It is empty for a clip that needs none, or that has no times."""
    if not fps or clip.times is None:
        return ()
    gaps = np.diff(clip.times) * fps
    steady = abs(gaps.mean() - 1) < TOLERANCE and np.abs(gaps - 1).max() < 0.1  # containers round to milliseconds
    return () if steady else (fps, digest_arrays(clip.times))


def resampled(clip: Clip, fps: float | None) -> Steps:
    count = len(clip.frames())
    times = (
        (clip.times - clip.times[0]) * fps if fps and clip.times is not None and pace(clip, fps) else np.arange(count)
    )
    limits.require_memory(4096 * times[-1], f"a clip of {times[-1]:,.0f} steps")
    shown = np.searchsorted(times, np.arange(max(int(times[-1] + 0.25) + 1, 2)) + 0.25, "right") - 1
    following = np.maximum(np.append(shown[1:], count), shown + 1)
    pairs = np.column_stack([shown, following])
    pairs[following == count] = pairs[following < count][-1] if (following < count).any() else (0, count - 1)
    return Steps(shown, pairs, 1 / (times[pairs[:, 1]] - times[pairs[:, 0]]))
