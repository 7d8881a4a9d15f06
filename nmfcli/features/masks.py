"""A video's saliency masks as files."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.files import atomic
from nmfcli.core.progress import log
from nmfcli.data import videos
from nmfcli.data.containers import Member, members
from nmfcli.data.opencv import opencv
from nmfcli.features.saliency import Window, windows

# Larger frames are worked on at this many pixels, and their masks are scaled back.
WORKING_PIXELS = 320 * 240
MASK_NAME = re.compile(r"\d{6,}\.png")
STILLS = 4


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


def _the_clip(source: Path, found: list[Member]) -> list[Member]:
    clips = videos.clip_sources(source, found)
    inputs = [name for name in clips if name.name == "input"]  # CDnet keeps its frames beside its masks
    if len(clips) > 1 and len(inputs) != 1:
        raise InputError(
            f"{source} holds {len(clips)} clips, such as {next(iter(clips))}; name one video or folder of frames"
        )
    return clips[(inputs or list(clips))[0]]


def write_masks(source: Path, folder: Path) -> tuple[int, list[Still]]:
    """Masks named 000001.png and on, at the frames' own size. They replace an earlier run's only when all are made."""
    cv2 = opencv()
    if not source.exists():
        raise InputError(f"no such file or folder: {source}")
    if folder.exists() and (
        source.resolve().is_relative_to(folder.resolve())
        or not all(MASK_NAME.fullmatch(p.name) or p.name.startswith(".") for p in folder.iterdir())
    ):
        raise InputError(f"{folder} holds files that are not masks of an earlier run; choose another output folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with members(source) as found, tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as staging:
        frames: Iterator[Array] = videos.decode(_the_clip(source, found))
        first = next(frames)
        scale = min(1.0, (WORKING_PIXELS / first.size) ** 0.5)
        size = (max(1, round(scale * first.shape[0])), max(1, round(scale * first.shape[1])))
        count, stills = 0, []
        for window in windows(videos.shrink(frame, size) for frame in chain([first], frames)):
            stills += stills_of(window, count + 1)
            stills = stills[::2] if len(stills) > 16 * STILLS else stills
            for mask in window.masks:
                count += 1
                full = cv2.resize(mask.astype(np.uint8) * 255, first.shape[::-1], interpolation=cv2.INTER_LINEAR)
                with atomic(Path(staging, "masks", f"{count:06}.png")) as file:
                    file.write(cv2.imencode(".png", (full > 127).astype(np.uint8) * 255)[1])
            log.info("%d frames done", count)
        if folder.exists():
            folder.rename(Path(staging, "earlier"))
        shutil.move(Path(staging, "masks"), folder)
    return count, [stills[i] for i in np.unique(np.linspace(0, len(stills) - 1, STILLS).round().astype(int))]
