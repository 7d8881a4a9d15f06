"""A video's saliency masks as files."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.files import FIGURE, MASK
from nmfcli.core.progress import log
from nmfcli.options.reading import ReadOptions
from nmfcli.outputs import Outputs
from nmfcli.pipelines.video.saliency import Window, windows
from nmfcli.reading.containers import Member, members
from nmfcli.reading.media import collection, images, videos
from nmfcli.reading.media.opencv import opencv

# Larger frames are worked on at this many pixels, and their masks are scaled back.
WORKING_PIXELS = 320 * 240
STILLS = 4
MOST_STILLS = 64  # held while a long video is worked through


@dataclass(frozen=True)
class Still:
    """One frame for a preview."""

    number: int
    frame: Array
    background: Array
    mask: Array


def stills_of(window: Window, first: int) -> list[Still]:
    """From each quarter of the window, the frame with the most in it."""
    areas = window.masks.sum(axis=(1, 2))
    best = [int(part[areas[part].argmax()]) for part in np.array_split(np.arange(len(areas)), STILLS) if len(part)]
    return [
        Still(first + i, window.frames[i].copy(), window.backgrounds[i].copy(), window.masks[i].copy()) for i in best
    ]


def _the_clip(source: Path, found: list[Member], options: ReadOptions) -> list[Member]:
    """Return the source's one video, or its one folder of frames. Masks and figures beside those don't count."""
    others = [file for file in found if images.maker(file) not in (MASK, FIGURE)]
    if not all(file.hidden for file in others):
        found = others
    clips = collection.clip_sources(source, collection.without_dropped(source, found, options), options)
    inputs = [name for name in clips if name.name == "input"]  # CDnet keeps its frames beside its masks
    if len(clips) > 1 and len(inputs) != 1:
        raise InputError(
            f"{source} holds {len(clips)} clips, such as {next(iter(clips))}; name one video or folder of frames"
        )
    if len(clips) > 1:
        log.info("of %d clips, this takes %s", len(clips), inputs[0])
    return clips[(inputs or list(clips))[0]]


def write_masks(source: Path, folder: Path, options: ReadOptions, outputs: Outputs) -> tuple[int, list[Still]]:
    """Write masks named 000001.png and on, and return their number and some frames for a preview.

    They replace an earlier run's only when all are made.
    """
    opencv()  # a missing extra is refused before any work
    if not source.exists():
        raise InputError(f"no such file or folder: {source}")
    earlier = outputs.add_series(folder, "masks")
    masks: list[bytes] = []
    stills: list[Still] = []
    with members(source) as found:
        files = _the_clip(source, found, options)
        outputs.require([file.path or source for file in files])
        folder.parent.mkdir(parents=True, exist_ok=True)
        frames: Iterator[Array] = videos.decode(files, videos.white_levels([files], {}))
        first = next(frames)
        scale = min(1.0, (WORKING_PIXELS / first.size) ** 0.5)
        size = (max(1, round(scale * first.shape[0])), max(1, round(scale * first.shape[1])))
        for window in windows(videos.shrink(frame, size) for frame in chain([first], frames)):
            stills += stills_of(window, len(masks) + 1)
            if len(stills) > MOST_STILLS:
                stills = stills[::2]
            masks += [_png(mask, first.shape) for mask in window.masks]
            log.info("%d frames done", len(masks))
    paths = [folder / f"{number:06}.png" for number in range(1, len(masks) + 1)]
    for path, mask in zip(paths, masks, strict=True):
        outputs.write(path, mask)
    outputs.remove(set(earlier) - set(paths))
    chosen = np.unique(np.linspace(0, len(stills) - 1, STILLS).round().astype(int))
    return len(masks), [stills[i] for i in chosen]


def _png(mask: Array, shape: tuple[int, ...]) -> bytes:
    """Return the mask as a file of 0 and 255, at the frames' own size."""
    cv2 = opencv()
    enlarged = cv2.resize(mask.astype(np.uint8) * 255, shape[::-1], interpolation=cv2.INTER_LINEAR)
    note = PngInfo()
    note.add_text("Software", MASK)
    file = io.BytesIO()
    Image.fromarray((enlarged > 127).astype(np.uint8) * 255).save(file, "PNG", pnginfo=note, compress_level=1)
    return file.getvalue()
