"""A video's saliency masks as files."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.files import atomic
from nmfcli.core.outputs import FIGURE, MASK, UNMARKED_PREVIEW, Outputs, marked
from nmfcli.core.progress import log
from nmfcli.data.containers import Member, members
from nmfcli.data.opencv import opencv
from nmfcli.data.readers import media, videos
from nmfcli.features.saliency import Window, windows
from nmfcli.options.reading import ReadOptions

# Larger frames are worked on at this many pixels, and their masks are scaled back.
WORKING_PIXELS = 320 * 240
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


def _the_clip(source: Path, found: list[Member], options: ReadOptions) -> list[Member]:
    is_output = marked(f"{MASK}|{FIGURE}")
    others = [file for file in found if not (file.path and file.suffix == ".png" and is_output(file.path))]
    found = found if all(file.hidden for file in others) else others
    clips = media.clip_sources(source, media.without_dropped(source, found, options), options)
    inputs = [name for name in clips if name.name == "input"]  # CDnet keeps its frames beside its masks
    if len(clips) > 1 and len(inputs) != 1:
        raise InputError(
            f"{source} holds {len(clips)} clips, such as {next(iter(clips))}; name one video or folder of frames"
        )
    if len(clips) > 1:
        log.info("of %d clips, this takes %s", len(clips), inputs[0])
    return clips[(inputs or list(clips))[0]]


def write_masks(source: Path, folder: Path, options: ReadOptions, outputs: Outputs) -> tuple[int, list[Still]]:
    """Masks named 000001.png and on, at the frames' own size. They replace an earlier run's only when all are made."""
    cv2, note = opencv(), PngInfo()
    unmarked = (preview := folder.with_name("preview.png")).is_file() and marked(UNMARKED_PREVIEW)(preview)
    is_own = marked(rf"{MASK}|IHDR.{{8}}\x08\x00.{{11}}IDAT" if unmarked else MASK)
    note.add_text("Software", MASK)
    if not source.exists():
        raise InputError(f"no such file or folder: {source}")
    earlier = outputs.series(folder, is_own, "masks")
    with members(source) as found:
        files = _the_clip(source, found, options)
        outputs.require([source, *(file.path for file in files if file.path)])
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder if folder.exists() else folder.parent, prefix=".") as staging:
            frames: Iterator[Array] = videos.decode(files, videos.white_levels([files], {}))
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
                    with atomic(Path(staging, f"{count:06}.png")) as file:
                        image = Image.fromarray((full > 127).astype(np.uint8) * 255)
                        image.save(file, "PNG", pnginfo=note, compress_level=1)
                log.info("%d frames done", count)
            folder.mkdir(exist_ok=True)
            for path in earlier:
                path.unlink()
            for path in Path(staging).iterdir():
                path.replace(folder / path.name)
    return count, [stills[i] for i in np.unique(np.linspace(0, len(stills) - 1, STILLS).round().astype(int))]
