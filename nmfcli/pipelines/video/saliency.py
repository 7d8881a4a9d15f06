"""Motion saliency: with frames as samples, LWNMF_RC's fit is the background and its residual the foreground."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import stream
from nmfcli.methods import lwnmf
from nmfcli.methods.fitting import factorize
from nmfcli.options.fitting import SolverOptions
from nmfcli.reading.media.opencv import opencv
from nmfcli.solvers.training import Training

WINDOW = 200
RANK = 3
ROUNDS = 2
SOLVING = SolverOptions("mu", max_iter=40)
# In grey levels: what compression alone can change.
LEAST_THRESHOLD = 8.0
NOISE_FACTOR = 4.0
OTSU_SHARE = 0.4
GHOST_RATIO = 1.5


@dataclass(frozen=True)
class Window:
    frames: Array  # frames × height × width, as are the others
    backgrounds: Array
    masks: Array  # bool


def threshold(residual: Array) -> float:
    """From the residual alone: clear of its noise, and a share of the level that splits it best (Otsu's)."""
    cv2 = opencv()
    sample = residual[:: max(1, len(residual) // 25)].reshape(-1, residual.shape[-1])
    otsu = cv2.threshold(sample.clip(0, 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)[0]
    return max(LEAST_THRESHOLD, NOISE_FACTOR * 1.4826 * float(np.median(sample)), OTSU_SHARE * float(otsu))


def clean(mask: Array) -> Array:
    """Without specks, and with gaps closed."""
    cv2 = opencv()
    small, large = (max(3, 2 * round(len(mask) / share) + 1) for share in (120, 80))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (large, large))
    return np.asarray(cv2.morphologyEx(cv2.medianBlur(mask.astype(np.uint8), small), cv2.MORPH_CLOSE, disc), bool)


def detect(frames: Array, backgrounds: Array) -> Array:
    residual = np.abs(frames - backgrounds)
    return np.array([clean(mask) for mask in residual > threshold(residual)])


def _edges(image: Array) -> Array:
    cv2 = opencv()
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))


def _commonest(frames: Array) -> Array:
    """Each pixel's middle value in the narrowest range that holds a third of its values. Unlike the median,
    it is still the road where cars cover it for more than half the time."""
    ordered, third = np.sort(frames, axis=0), max(1, len(frames) // 3)
    lowest = (ordered[third:] - ordered[:-third]).argmin(axis=0)
    return np.asarray(np.take_along_axis(ordered, lowest[None] + third // 2, axis=0)[0])


def empty_scene(frames: Array, earlier: Array | None) -> Array:
    """A first background: the commonest values, mended where someone stood for most of the time.

    Where a frame differs from them, the object is in whichever of the two has the edges along that
    region's outline. The last window's background is asked too, so a person may stand for any length of time.
    """
    cv2 = opencv()
    some = frames[:: max(1, len(frames) // 50)]
    scene = _commonest(some)
    level, square = threshold(np.abs(some - scene)), np.ones((3, 3), np.uint8)
    for frame in [*([] if earlier is None else [earlier]), *some[::2], frames[-1]]:
        mask = clean(np.abs(frame - scene) > level).astype(np.uint8)
        count, regions = cv2.connectedComponents(cv2.dilate(mask, square))
        outline = _edges(mask) > 0
        in_scene, in_frame = (np.bincount(regions[outline], _edges(image)[outline], count) for image in (scene, frame))
        ghosts = in_scene > GHOST_RATIO * in_frame
        ghosts[0] = False
        np.copyto(scene, frame, where=ghosts[regions])
    return scene


def separate(frames: Array, earlier: Array | None = None) -> Window:
    """A least-squares fit would smear moving objects into the background, so each round first replaces the
    foreground found so far by the background found so far."""
    cv2 = opencv()
    values = frames.astype(np.float32)
    backgrounds = np.broadcast_to(empty_scene(values, earlier), values.shape)
    masks = detect(values, backgrounds)
    for _ in range(ROUNDS):
        covered = np.array([cv2.dilate(mask.view(np.uint8), np.ones((5, 5), np.uint8)) for mask in masks], bool)
        filled = np.where(covered, backgrounds, values).reshape(len(values), -1)
        if not filled.any():
            break
        fit = factorize(lwnmf.METHOD, Training(filled), min(RANK, len(values)), {}, SOLVING, stream("saliency"))
        backgrounds = (fit.coefficients.astype(np.float32) @ fit.basis).reshape(values.shape)
        masks = detect(values, backgrounds)
    return Window(frames, backgrounds, masks)


def windows(frames: Iterable[Array]) -> Iterator[Window]:
    """Window by window, in bounded memory. A short rest joins the window before it."""
    frames, earlier = iter(frames), None
    held = list(islice(frames, WINDOW + WINDOW // 2))
    while held:
        count = WINDOW if len(held) == WINDOW + WINDOW // 2 else len(held)
        window = separate(np.array(held[:count]), earlier)
        yield window
        earlier, held = window.backgrounds[-1], held[count:] + list(islice(frames, WINDOW))
