"""A non-negative descriptor for each step of a video: where in the salient region things move, and which edges do.

It has two histograms of directions for each cell of a grid: one of the optical flow, and one of the moving edges.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.environment import allowed_cpus
from nmfcli.core.hashing import digest
from nmfcli.core.progress import track
from nmfcli.data.dataset import Clip
from nmfcli.features import cache
from nmfcli.features.local import pooling_weights
from nmfcli.pipelines.video.frame_rate import resample, resampling_key
from nmfcli.pipelines.video.regions import figure_boxes, motion_boxes
from nmfcli.pipelines.video.saliency import windows
from nmfcli.reading.media.opencv import opencv

VERSION = 2  # raise it when the descriptors change, so that cached ones and stored results are not reused
VIEW_SIDE = 64  # a box is resampled to this many pixels each way
CELLS = 4  # the grid has this many cells each way
BINS = 8  # the directions in a histogram
LENGTH = 2 * CELLS * CELLS * BINS  # of a descriptor
FULL_SPEED = 0.5  # flow of this many pixels a step counts as full motion
NOISE_SPEED = FULL_SPEED / 5  # slower flow is noise

_POOLING = pooling_weights(VIEW_SIDE, CELLS)


def descriptors(clips: tuple[Clip, ...], salient: bool, fps: float | None = None, zoom: float = 1) -> list[Array]:
    """Return what `compute_descriptors` gives for each clip, from the cache if it is there.

    A clip's descriptors serve every split, since they depend on no label and no other clip.
    """
    keys = {clip: _cache_key(clip, salient, fps, zoom) for clip in clips}
    by_clip = {}
    uncached = []
    for clip, key in keys.items():
        rows = cache.get(key)
        if rows is None:
            uncached.append(clip)
        else:
            by_clip[clip] = rows
    if uncached:
        from threadpoolctl import threadpool_limits

        opencv()  # before the threads: one of them would find it half imported by another
        pool = ThreadPoolExecutor(allowed_cpus())
        try:
            with threadpool_limits(1), track("describing clips", len(uncached)) as advance:
                results = pool.map(lambda clip: compute_descriptors(clip, salient, fps, zoom), uncached)
                for clip, rows in zip(uncached, results, strict=True):
                    cache.put(keys[clip], rows)
                    by_clip[clip] = rows
                    advance()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return [by_clip[clip] for clip in clips]


def _cache_key(clip: Clip, salient: bool, fps: float | None, zoom: float) -> str:
    variant = (VERSION,) if zoom == 1 else (VERSION, zoom)
    has_box = salient or clip.mask
    return digest("descriptors", *variant, clip.digest, has_box, *resampling_key(clip, fps))


def compute_descriptors(clip: Clip, salient: bool, fps: float | None = None, zoom: float = 1) -> Array:
    """Return the clip's descriptors as steps × LENGTH, with `fps` steps a second.

    With `salient`, they describe a box that is `zoom` times as wide and high as the motion needs. Without it, they
    describe the whole frame. A clip of silhouettes always has a box around its figure.
    """
    opencv()  # a missing extra is refused before any work
    frames = clip.frames()
    steps = resample(clip, fps)
    step_count = len(steps.shown)
    shown_frames = (frames[i] for i in steps.shown)
    if clip.mask:
        boxes = figure_boxes(frame > 0 for frame in shown_frames)
    elif salient:
        boxes = motion_boxes(_motion_masks(shown_frames)) * [1, 1, zoom, zoom]
    else:
        _, height, width = frames.shape
        whole_frame = [(width - 1) / 2, (height - 1) / 2, width, height]
        boxes = np.tile(whole_frame, (step_count, 1))

    histograms = np.empty((step_count, 2, CELLS, CELLS, BINS), np.float32)
    for t, box in enumerate(boxes):
        first, second = steps.pairs[t]
        histograms[t] = _step_histograms(frames[first], frames[second], box, float(steps.gains[t]), clip.mask)
    return np.sqrt(np.maximum(histograms, 0)).reshape(step_count, LENGTH)


def _motion_masks(frames: Iterator[Array]) -> Iterator[Array]:
    for window in windows(frames):
        yield from window.masks


def _step_histograms(frame: Array, next_frame: Array, box: Array, gain: float, is_mask: bool) -> tuple[Array, Array]:
    """Return the histograms of the flow and of the edges in the box. `gain` scales the flow to one step's length.

    In camera frames an edge counts as far as it moves. All edges of a silhouette count.
    """
    cv2 = opencv()
    view = _view(frame, box, is_mask)
    next_view = _view(next_frame, box, is_mask)
    flow = cv2.calcOpticalFlowFarneback(
        view, next_view, None, pyr_scale=0.5, levels=2, winsize=7, iterations=2, poly_n=5, poly_sigma=1.1, flags=0
    )
    flow_x, flow_y = np.moveaxis(flow * gain, -1, 0)
    if not is_mask:  # most of the box is background, so the median is the camera's shake
        flow_x = flow_x - np.median(flow_x)
        flow_y = flow_y - np.median(flow_y)
    speed = np.maximum(np.hypot(flow_x, flow_y) - NOISE_SPEED, 0)

    gradient_x = cv2.Sobel(view, cv2.CV_32F, 1, 0, scale=1 / 64)
    gradient_y = cv2.Sobel(view, cv2.CV_32F, 0, 1, scale=1 / 64)
    edge_strength = np.hypot(gradient_x, gradient_y)
    if not is_mask:
        speed *= _is_inside_frame(box, frame.shape)  # nothing moves where the box reaches past the frame
        edge_strength = edge_strength * np.minimum(speed / FULL_SPEED, 1)
    flow_histogram = _histogram(flow_x, flow_y, speed, period=2 * np.pi)
    edge_histogram = _histogram(gradient_x, gradient_y, edge_strength, period=np.pi)
    return flow_histogram, edge_histogram


def _view(frame: Array, box: Array, is_mask: bool) -> Array:
    """Return the frame's content in the box, at a fixed size, so that the size of the frame is no feature."""
    cv2 = opencv()
    x, y, width, height = box
    spacing = np.array([width, height]) / VIEW_SIDE  # of the view's pixels, in the frame's
    min_blur = 1.0 if is_mask else 0.6
    blur_x, blur_y = np.maximum(0.4 * spacing, min_blur)
    blurred = cv2.GaussianBlur(frame, (0, 0), blur_x, sigmaY=blur_y)
    corner = np.array([x, y]) - spacing * (VIEW_SIDE - 1) / 2
    view_to_frame = np.column_stack([np.diag(spacing), corner])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    border = cv2.BORDER_CONSTANT if is_mask else cv2.BORDER_REPLICATE
    return np.asarray(cv2.warpAffine(blurred, view_to_frame, (VIEW_SIDE, VIEW_SIDE), flags=flags, borderMode=border))


def _is_inside_frame(box: Array, frame_shape: tuple[int, ...]) -> Array:
    """Return, for each pixel of the box's view, whether it lies in the frame."""
    white = np.full(frame_shape, 255, np.uint8)
    return _view(white, box, is_mask=True) > 200


def _histogram(x: Array, y: Array, weight: Array, period: float) -> Array:
    """Return cells × cells × bins: the weighted histogram of the directions of the vectors (x, y) in each cell.

    Directions that differ by the angle `period` count as one. A vector's weight is shared by its two nearest bins.
    """
    position = np.arctan2(y, x) * np.float32(BINS / period)  # in bins
    floor = np.floor(position)
    upper_weight = (position - floor) * weight
    lower_bin = floor.astype(np.intp).ravel() % BINS
    upper_bin = (lower_bin + 1) % BINS
    pixels = np.arange(VIEW_SIDE * VIEW_SIDE)
    planes = np.zeros((BINS, len(pixels)), np.float32)
    planes[lower_bin, pixels] = (weight - upper_weight).ravel()
    planes[upper_bin, pixels] = upper_weight.ravel()
    cell_sums = _POOLING @ planes.reshape(BINS, VIEW_SIDE, VIEW_SIDE) @ _POOLING.T
    return np.asarray(np.moveaxis(cell_sums, 0, -1) * (CELLS / VIEW_SIDE) ** 2)


def mirrored(descriptors: Array) -> Array:
    """Return the descriptors of the same frames, flipped left to right.

    The columns of cells swap places, and each angle θ becomes π − θ. The flow's bins span 2π, and the edges' span π.
    """
    indices = np.arange(LENGTH).reshape(2, CELLS, CELLS, BINS)
    flow, edges = np.flip(indices, axis=2)
    bins = np.arange(BINS)
    mirrored_flow = flow[..., (BINS // 2 - bins) % BINS]
    mirrored_edges = edges[..., -bins % BINS]
    return descriptors[:, np.ravel([mirrored_flow, mirrored_edges])]
