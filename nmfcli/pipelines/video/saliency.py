"""Motion saliency: with frames as samples, LWNMF_RC's fit is the background and its residual the foreground."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import random_stream
from nmfcli.methods import lwnmf
from nmfcli.methods.fitting import factorize
from nmfcli.options.fitting import SolverOptions
from nmfcli.reading.media.opencv import opencv
from nmfcli.solvers.training import Training

WINDOW_FRAMES = 200  # the frames that are factorized together, which bounds the memory
BACKGROUND_RANK = 3
FIT_ROUNDS = 2  # how often the background is fitted, each time without the foreground found so far
SOLVING = SolverOptions("mu", max_iter=40)

# A pixel is foreground where its residual exceeds all of these three:
MIN_THRESHOLD = 8.0  # grey levels, which is what compression alone can change
NOISE_DEVIATIONS = 4.0  # this many standard deviations of the noise
OTSU_SHARE = 0.4  # this share of Otsu's level, which best splits the residuals in two
DEVIATION_PER_MEDIAN = 1.4826  # for Gaussian noise: the standard deviation over the median absolute value

# A ghost is an object in the background that a frame lacks. Its outline is this much stronger in the background.
GHOST_EDGE_RATIO = 1.5


@dataclass(frozen=True)
class Window:
    """Consecutive frames, separated into background and foreground. Each array is frames × height × width."""

    frames: Array
    backgrounds: Array
    masks: Array  # true in the foreground


def windows(frames: Iterable[Array]) -> Iterator[Window]:
    """Yield the frames window by window, so that memory is bounded. A short rest joins the window before it."""
    frames = iter(frames)
    max_pending = WINDOW_FRAMES + WINDOW_FRAMES // 2
    pending = list(islice(frames, max_pending))
    last_background = None
    while pending:
        count = WINDOW_FRAMES if len(pending) == max_pending else len(pending)
        window = _separate(np.array(pending[:count]), last_background)
        yield window
        last_background = window.backgrounds[-1]
        pending = pending[count:] + list(islice(frames, WINDOW_FRAMES))


def _separate(frames: Array, last_background: Array | None) -> Window:
    """Return the frames with their backgrounds and masks.

    A least-squares fit would smear moving objects into the background, so each round first replaces the foreground
    found so far by the background found so far.
    """
    values = frames.astype(np.float32)
    backgrounds = np.broadcast_to(_first_background(values, last_background), values.shape)
    masks = foreground_masks(values, backgrounds)
    rank = min(BACKGROUND_RANK, len(values))
    for _ in range(FIT_ROUNDS):
        is_covered = np.array([_dilated(mask.view(np.uint8), side=5) for mask in masks], bool)
        samples = np.where(is_covered, backgrounds, values).reshape(len(values), -1)
        if not samples.any():
            break
        fit = factorize(lwnmf.METHOD, Training(samples), rank, {}, SOLVING, random_stream("saliency"))
        backgrounds = (fit.coefficients.astype(np.float32) @ fit.basis).reshape(values.shape)
        masks = foreground_masks(values, backgrounds)
    return Window(frames, backgrounds, masks)


def _first_background(frames: Array, last_background: Array | None) -> Array:
    """Return each pixel's commonest value, mended where someone stood for most of the time.

    It is mended from some of the frames, and from the last window's background, so a person may stand still for any
    length of time.
    """
    subset = _thinned(frames, 50)
    background = _commonest_values(subset)
    threshold = _threshold(np.abs(subset - background))
    if last_background is not None:
        _remove_ghosts(background, last_background, threshold)
    for frame in [*subset[::2], frames[-1]]:
        _remove_ghosts(background, frame, threshold)
    return background


def _thinned(frames: Array, count: int) -> Array:
    """Return every n-th frame, with the largest n that leaves at least `count`, or all frames if there are fewer."""
    return frames[:: max(1, len(frames) // count)]


def _commonest_values(frames: Array) -> Array:
    """Return each pixel's middle value in the narrowest range that holds a third of its values.

    Unlike the median, that is still the road where cars cover it for more than half the time.
    """
    ordered = np.sort(frames, axis=0)
    third = max(1, len(frames) // 3)
    range_widths = ordered[third:] - ordered[:-third]
    middle = range_widths.argmin(axis=0) + third // 2
    return np.asarray(np.take_along_axis(ordered, middle[None], axis=0)[0])


def _remove_ghosts(background: Array, frame: Array, threshold: float) -> None:
    """Overwrite, from the frame, the objects that are in the background but not in the frame.

    Where the two differ, the object is in whichever of them has the edges along that region's outline.
    """
    cv2 = opencv()
    mask = clean_mask(np.abs(frame - background) > threshold).astype(np.uint8)
    region_count, regions = cv2.connectedComponents(_dilated(mask, side=3))
    is_outline = _edges(mask) > 0
    background_edges = np.bincount(regions[is_outline], _edges(background)[is_outline], region_count)
    frame_edges = np.bincount(regions[is_outline], _edges(frame)[is_outline], region_count)
    is_ghost = background_edges > GHOST_EDGE_RATIO * frame_edges
    is_ghost[0] = False  # region 0 is where the two agree
    np.copyto(background, frame, where=is_ghost[regions])


def foreground_masks(frames: Array, backgrounds: Array) -> Array:
    """Return each frame's mask, which is true where the frame differs clearly from its background."""
    residual = np.abs(frames - backgrounds)
    raw_masks = residual > _threshold(residual)
    return np.array([clean_mask(mask) for mask in raw_masks])


def _threshold(residual: Array) -> float:
    """Return the level above which an absolute residual is foreground. It comes from the residuals alone."""
    cv2 = opencv()
    sample = _thinned(residual, 25).reshape(-1, residual.shape[-1])
    otsu_level, _ = cv2.threshold(sample.clip(0, 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    noise_level = NOISE_DEVIATIONS * DEVIATION_PER_MEDIAN * float(np.median(sample))
    return max(MIN_THRESHOLD, noise_level, OTSU_SHARE * float(otsu_level))


def clean_mask(mask: Array) -> Array:
    """Return the mask without specks, and with its gaps closed."""
    cv2 = opencv()
    median_side = _filter_side(len(mask) / 120)
    closing_side = _filter_side(len(mask) / 80)
    without_specks = cv2.medianBlur(mask.astype(np.uint8), median_side)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (closing_side, closing_side))
    return np.asarray(cv2.morphologyEx(without_specks, cv2.MORPH_CLOSE, disc), bool)


def _filter_side(radius: float) -> int:
    return max(3, 2 * round(radius) + 1)


def _dilated(mask: Array, side: int) -> Array:
    return np.asarray(opencv().dilate(mask, np.ones((side, side), np.uint8)))


def _edges(image: Array) -> Array:
    """Return the range of the values in each pixel's 3 × 3 neighbourhood."""
    cv2 = opencv()
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
