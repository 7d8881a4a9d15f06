"""Resamples clips to one rate of steps, whatever their frame rates.

Frames are never blended, or compared with copies of themselves. Motion is taken between the real frames around each
step, and scaled to the step's length.
"""

from dataclasses import dataclass

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array
from nmfcli.core.hashing import digest_arrays
from nmfcli.data.dataset import Clip

# A clip is taken frame by frame if its mean rate is this near the wanted one, as 29.97 is to 30,
RATE_TOLERANCE = 0.01
# and if no gap between two frames is off by this share of a step. Containers round times to milliseconds.
GAP_TOLERANCE = 0.1
LOOK_AHEAD = 0.25  # a step shows the last frame that begins at most this share of a step after it
BYTES_PER_STEP = 4096  # the memory that must be free for each step of a clip


@dataclass(frozen=True)
class Resampling:
    """Which frames of a clip make each step."""

    shown: Array  # the index of the frame at each step
    pairs: Array  # steps × 2: the indices of the frames between which a step's motion is taken
    gains: Array  # a step's length, divided by the time between those two frames


def resampling_key(clip: Clip, fps: float | None) -> tuple[object, ...]:
    """Return what the clip's resampling depends on, for hashes. It is empty if the clip needs none, or has no times."""
    if not fps or clip.times is None:
        return ()
    gaps = np.diff(clip.times) * fps
    if abs(gaps.mean() - 1) < RATE_TOLERANCE and np.abs(gaps - 1).max() < GAP_TOLERANCE:
        return ()
    return fps, digest_arrays(clip.times)


def resample(clip: Clip, fps: float | None) -> Resampling:
    """Return the frames of each step, at `fps` steps a second. There are at least two steps."""
    frame_count = len(clip.frames())
    times: Array  # of the frames, in steps
    if fps and clip.times is not None and resampling_key(clip, fps):
        times = (clip.times - clip.times[0]) * fps
    else:
        times = np.arange(frame_count)
    limits.require_memory(BYTES_PER_STEP * times[-1], f"a clip of {times[-1]:,.0f} steps")

    step_count = max(int(times[-1] + LOOK_AHEAD) + 1, 2)
    shown = np.searchsorted(times, np.arange(step_count) + LOOK_AHEAD, "right") - 1
    shown_next = np.append(shown[1:], frame_count)
    following = np.maximum(shown_next, shown + 1)
    pairs = np.column_stack([shown, following])
    is_past_end = following == frame_count
    if is_past_end.all():
        pairs[:] = (0, frame_count - 1)
    else:
        pairs[is_past_end] = pairs[~is_past_end][-1]
    durations = times[pairs[:, 1]] - times[pairs[:, 0]]
    return Resampling(shown, pairs, gains=1 / durations)
