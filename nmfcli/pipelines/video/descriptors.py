"""A non-negative descriptor for each frame: where in the salient region things move, and which edges do."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.environment import allowed_cpus
from nmfcli.core.hashing import digest
from nmfcli.core.progress import track
from nmfcli.data.dataset import Clip
from nmfcli.features import cache
from nmfcli.features.local import pooling
from nmfcli.pipelines.video.frame_rate import pace, resampled
from nmfcli.pipelines.video.regions import boxes
from nmfcli.pipelines.video.saliency import windows
from nmfcli.reading.media.opencv import opencv

VERSION = 2
SIDE, CELLS, BINS = 64, 4, 8
LENGTH = 2 * CELLS * CELLS * BINS
# Flow of this many pixels a step counts as full motion; less than a fifth of it is noise.
MOVING = 0.5

_POOL = pooling(SIDE, CELLS)


def _histogram(x: Array, y: Array, weight: Array, turn: float) -> Array:
    """Cells × cells × bins of the vectors (x, y), whose direction repeats after the angle `turn`."""
    place = np.arctan2(y, x) * np.float32(BINS / turn)
    lower = np.floor(place)
    upper_part = (place - lower) * weight
    index = lower.astype(np.intp).ravel() % BINS
    planes, pixel = np.zeros((BINS, SIDE * SIDE), np.float32), np.arange(SIDE * SIDE)
    planes[index, pixel] = (weight - upper_part).ravel()
    planes[(index + 1) % BINS, pixel] = upper_part.ravel()
    return np.asarray(np.moveaxis(_POOL @ planes.reshape(BINS, SIDE, SIDE) @ _POOL.T, 0, -1) * (CELLS / SIDE) ** 2)


def mirrored(descriptors: Array) -> Array:
    """The descriptors of the same frames flipped left to right."""
    flow, edges = np.arange(LENGTH).reshape(2, CELLS, CELLS, BINS)[:, :, ::-1]
    bins = np.arange(BINS)
    return descriptors[:, np.ravel([flow[..., (BINS // 2 - bins) % BINS], edges[..., -bins % BINS]])]


def _view(frame: Array, box: Array, mask: bool) -> Array:
    """The box (centre x, centre y, width, height) at a fixed size, so that the frame's size reaches nothing."""
    cv2 = opencv()
    x, y, width, height = box
    step = np.array([width, height]) / SIDE
    blur = np.maximum(0.4 * step, 1.0 if mask else 0.6)
    frame = cv2.GaussianBlur(frame, (0, 0), blur[0], sigmaY=blur[1])
    shift = np.array([x, y]) - step * (SIDE - 1) / 2
    border = cv2.BORDER_CONSTANT if mask else cv2.BORDER_REPLICATE
    matrix = np.column_stack([np.diag(step), shift])
    return np.asarray(
        cv2.warpAffine(frame, matrix, (SIDE, SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)
    )


def compute(clip: Clip, salient: bool, fps: float | None = None, zoom: float = 1) -> Array:
    """Steps × LENGTH, with `fps` steps a second. Without `salient`, the region is the whole frame. With it, the
    box is `zoom` times as wide and high as the motion needs."""
    cv2, frames, steps = opencv(), clip.frames(), resampled(clip, fps)
    count, (_, height, width), shown = len(steps.shown), frames.shape, (frames[i] for i in steps.shown)
    if clip.mask:
        found = boxes((frame > 0 for frame in shown), figure=True)
    elif salient:
        found = boxes((mask for window in windows(shown) for mask in window.masks), figure=False) * [1, 1, zoom, zoom]
    else:
        found = np.tile([(width - 1) / 2, (height - 1) / 2, width, height], (count, 1))
    white = np.full((height, width), 255, np.uint8)
    rows = np.empty((count, 2, CELLS, CELLS, BINS), np.float32)
    for t, box in enumerate(found):
        now, then = (_view(frames[i], box, clip.mask) for i in steps.pairs[t])
        flow = cv2.calcOpticalFlowFarneback(now, then, None, 0.5, 2, 7, 2, 5, 1.1, 0) * float(steps.gains[t])
        x, y = np.moveaxis(flow, -1, 0)
        if not clip.mask:  # most of the region is background, so the median is the camera's shake
            x, y = x - np.median(x), y - np.median(y)
        speed = np.maximum(np.hypot(x, y) - MOVING / 5, 0)
        if not clip.mask:  # nothing moves where the box reaches past the frame
            speed *= _view(white, box, mask=True) > 200
        dx, dy = (cv2.Sobel(now, cv2.CV_32F, *order, scale=1 / 64) for order in ((1, 0), (0, 1)))
        rows[t, 0] = _histogram(x, y, speed, 2 * np.pi)
        rows[t, 1] = _histogram(dx, dy, np.hypot(dx, dy) * (1 if clip.mask else np.minimum(speed / MOVING, 1)), np.pi)
    return np.sqrt(np.maximum(rows, 0)).reshape(count, LENGTH)


def descriptors(clips: tuple[Clip, ...], salient: bool, fps: float | None = None, zoom: float = 1) -> list[Array]:
    """Computed once for a clip, since they involve no label and no other clip."""
    own = (VERSION,) if zoom == 1 else (VERSION, zoom)
    keys = {clip: digest("descriptors", *own, clip.digest, salient or clip.mask, *pace(clip, fps)) for clip in clips}
    found = {clip: rows for clip, key in keys.items() if (rows := cache.get(key)) is not None}
    if todo := [clip for clip in keys if clip not in found]:
        from threadpoolctl import threadpool_limits

        opencv()  # before the threads: one of them would find it half imported by another
        pool = ThreadPoolExecutor(allowed_cpus())
        try:
            with threadpool_limits(1), track("describing clips", len(todo)) as advance:
                for clip, rows in zip(
                    todo, pool.map(lambda clip: compute(clip, salient, fps, zoom), todo), strict=True
                ):
                    found[clip] = cache.put(keys[clip], rows)
                    advance()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return [found[clip] for clip in clips]
