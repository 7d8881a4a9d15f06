"""Writes a video's saliency masks as image files."""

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
from nmfcli.core.files import FIGURE_SOFTWARE, MASK_SOFTWARE
from nmfcli.core.progress import log
from nmfcli.options.reading import ReadOptions
from nmfcli.outputs import Outputs
from nmfcli.pipelines.video.saliency import Window, windows
from nmfcli.reading.containers import Member, members
from nmfcli.reading.media import collection, images, videos
from nmfcli.reading.media.opencv import opencv

MAX_WORKING_PIXELS = 320 * 240  # larger frames are shrunk to this size, and their masks are scaled back
PREVIEW_STILLS = 4  # the frames in a preview
MAX_STILLS_HELD = 64  # candidates for the preview that are kept in memory while a long video is worked through


@dataclass(frozen=True)
class Still:
    """One frame for a preview."""

    number: int
    frame: Array
    background: Array
    mask: Array


def stills_of(window: Window, first: int) -> list[Still]:
    """Return the frame with the most foreground in each quarter of the window. `first` is its first frame's number."""
    areas = window.masks.sum(axis=(1, 2))
    stills = []
    for quarter in np.array_split(np.arange(len(areas)), PREVIEW_STILLS):
        if len(quarter):
            i = int(quarter[areas[quarter].argmax()])
            # As copies, so that they don't keep the whole window in memory.
            still = Still(first + i, window.frames[i].copy(), window.backgrounds[i].copy(), window.masks[i].copy())
            stills.append(still)
    return stills


def write_masks(source: Path, folder: Path, options: ReadOptions, outputs: Outputs) -> tuple[int, list[Still]]:
    """Write masks named 000001.png and on, and return their number and some frames for a preview.

    They replace an earlier run's only when all are made.
    """
    opencv()  # a missing extra is refused before any work
    if not source.exists():
        raise InputError(f"no such file or folder: {source}")
    earlier_paths = outputs.add_series(folder, "masks")
    with members(source) as all_files:
        files = _files_of_only_clip(source, all_files, options)
        outputs.require_harmless([file.path or source for file in files])
        folder.parent.mkdir(parents=True, exist_ok=True)
        pngs, stills = _masks_and_stills(videos.decode(files, videos.white_levels([files], {})))
    paths = [folder / f"{number:06}.png" for number in range(1, len(pngs) + 1)]
    for path, png in zip(paths, pngs, strict=True):
        outputs.write(path, png)
    outputs.remove(set(earlier_paths) - set(paths))
    evenly_spaced = np.unique(np.linspace(0, len(stills) - 1, PREVIEW_STILLS).round().astype(int))
    return len(pngs), [stills[i] for i in evenly_spaced]


def _files_of_only_clip(source: Path, files: list[Member], options: ReadOptions) -> list[Member]:
    """Return the source's one video, or its one folder of frames. Raise if it has several.

    Masks and figures that nmf wrote beside the clip don't count.
    """
    users_files = [file for file in files if images.maker(file) not in (MASK_SOFTWARE, FIGURE_SOFTWARE)]
    if not all(file.hidden for file in users_files):
        files = users_files
    clips = collection.clip_sources(source, collection.without_dropped(source, files, options), options)
    names = list(clips)
    if len(names) == 1:
        return clips[names[0]]
    inputs = [name for name in names if name.name == "input"]  # CDnet keeps its frames there, beside its masks
    if len(inputs) != 1:
        raise InputError(f"{source} holds {len(clips)} clips, such as {names[0]}; name one video or folder of frames")
    log.info("found %d clips; using %s", len(clips), inputs[0])
    return clips[inputs[0]]


def _masks_and_stills(frames: Iterator[Array]) -> tuple[list[bytes], list[Still]]:
    """Return each frame's mask as the content of a PNG file, and candidates for the preview."""
    first_frame = next(frames)
    height, width = first_frame.shape
    scale = min(1.0, (MAX_WORKING_PIXELS / first_frame.size) ** 0.5)
    working_shape = (max(1, round(scale * height)), max(1, round(scale * width)))
    working_frames = (videos.shrink(frame, working_shape) for frame in chain([first_frame], frames))
    pngs: list[bytes] = []
    stills: list[Still] = []
    for window in windows(working_frames):
        stills += stills_of(window, first=len(pngs) + 1)
        if len(stills) > MAX_STILLS_HELD:
            stills = stills[::2]
        pngs += [_png(mask, height, width) for mask in window.masks]
        log.info("%d frames done", len(pngs))
    return pngs, stills


def _png(mask: Array, height: int, width: int) -> bytes:
    """Return the mask as a PNG file of this size, with the values 0 and 255."""
    cv2 = opencv()
    enlarged = cv2.resize(mask.astype(np.uint8) * 255, (width, height), interpolation=cv2.INTER_LINEAR)
    black_and_white = (enlarged > 127).astype(np.uint8) * 255
    metadata = PngInfo()
    metadata.add_text("Software", MASK_SOFTWARE)
    file = io.BytesIO()
    Image.fromarray(black_and_white).save(file, "PNG", pnginfo=metadata, compress_level=1)
    return file.getvalue()
