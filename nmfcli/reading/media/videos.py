"""Videos and frame folders, decoded frame by frame into the clip store."""

import hashlib
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import Any, cast

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.files import atomic_file
from nmfcli.core.hashing import digest
from nmfcli.core.progress import track
from nmfcli.data.dataset import Clip, Dataset, Layout, build_dataset
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.containers import Member
from nmfcli.reading.media import images, playback
from nmfcli.reading.media.images import Damaged, Whites
from nmfcli.reading.media.opencv import opencv

SUFFIXES = {".avi", ".mp4", ".m4v", ".mov", ".mkv", ".mpg", ".mpeg", ".webm", ".wmv", ".flv", ".ogv"}
SUFFIXES |= {".3gp", ".mts", ".m2ts", ".mxf", ".y4m"}
WORKING_HEIGHT = 120
EMPTY_PACKETS = 4
Sources = dict[PurePosixPath, list[Member]]  # each clip's video, or its frames


def is_video(member: Member) -> bool:
    return member.suffix in SUFFIXES and not member.hidden


def white_levels(sources: Iterable[Sequence[Member]], known: Whites) -> dict[str, float]:
    """For the clips whose frames have more than 8 bits, which takes a pass over those."""

    def pictures() -> Iterator[images.Picture]:
        for files in sources:
            with suppress(Damaged):  # which is reported when the clip is decoded
                if not is_video(files[0]) and any(page.depth != "byte" for page in images.decode(files[0], True)):
                    yield from (page for file in files for page in images.decode(file))

    return images.white_levels(pictures(), known)


def _stills(files: Sequence[Member], whites: Whites, first_page: bool) -> Iterator[Array]:
    for page in (page for file in files for page in images.decode(file, first_page)):
        yield page.scaled(images.white_levels([page], whites)).round().clip(0, 255).astype(np.uint8)


def decode(files: Sequence[Member], whites: Whites, first_page: bool = False) -> Iterator[Array]:
    """The grey frames of one video, or of the images that are one clip. Raises Damaged, perhaps at the end."""
    count = 0
    for frame in playback.frames(files[0]) if is_video(files[0]) else _stills(files, whites, first_page):
        count += 1
        yield frame
    if count < 2:
        raise Damaged(files[0].name, "it has only one frame" if count else "no frame decodes")


def shrink(frame: Array, size: tuple[int, int]) -> Array:
    cv2 = opencv()
    return frame if frame.shape == size else np.asarray(cv2.resize(frame, size[::-1], interpolation=cv2.INTER_AREA))


def store(key: str, frames: Callable[[], Iterable[Array]], size: str | None, mask: bool = False) -> Clip:
    """The clip whose source has the hash `key`, written a frame at a time unless it is there already.

    The default size has the working height and the frame's own proportions, so that nothing is stretched.
    """
    clip = Clip(digest(key, size, mask), mask)
    try:
        clip.frames()
        return clip
    except InputError:
        pass
    shape = ReadOptions(size=size).image_size() if size else None
    with atomic_file(clip.path) as file:
        file.seek(128)  # the length of the header, which can be written only once the frames are counted
        count = 0
        for frame in frames():
            height, width = frame.shape
            shape = shape or (
                (height, width) if size else (WORKING_HEIGHT, max(8, round(width * WORKING_HEIGHT / height)))
            )
            file.write(np.ascontiguousarray(shrink(frame, shape) if frame.shape != shape else frame).data)
            count += 1
        file.seek(0)
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (count, *(shape or ()))}
        )
    return clip


def store_files(files: Sequence[Member], options: ReadOptions, whites: Whites) -> Clip:
    hashes: list[object] = []
    for member in files:
        try:
            with member.open() as file:
                hashes.append(hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest())
        except OSError as error:
            raise Damaged(member.name, error.strerror) from error
    first_page = options.pages == "first"
    display = playback.probe(files[0]) if is_video(files[0]) else None
    shown = display.departures if display else [whites, first_page]
    clip = store(digest([*hashes, *filter(None, shown)]), lambda: decode(files, whites, first_page), options.size)
    if not display or len(display.times) < 2:
        return clip
    # A packet is one frame, but for the few empty ones that start some AVIs. Otherwise frames are spread evenly.
    count, packets = len(clip.frames()), len(display.times)
    places = np.linspace(packets - count if 0 < packets - count <= EMPTY_PACKETS else 0, packets - 1, count)
    return replace(clip, times=np.interp(places, np.arange(packets), display.times))


def store_all(
    sources: Mapping[PurePosixPath, list[Member]], options: ReadOptions, whites: Whites | None = None
) -> tuple[dict[PurePosixPath, Clip], tuple[str, ...]]:
    """The clips by name, and a note on the damaged ones."""
    clips = {}
    with track("decoding", len(sources)) as advance:
        for name, files in sources.items():
            try:
                clips[name] = store_files(files, options, whites or {})
            except Damaged:
                if not options.skip_damaged:
                    raise
            advance()
    if not clips:
        raise InputError("none of the videos can be decoded")
    return clips, images.skipped_notes(0, [name for name in sources if name not in clips], "")


def clip_set(
    clips: dict[Any, Clip], labels: Sequence[object] | None, groups: Sequence[object] | None = None
) -> Dataset:
    samples = np.zeros((len(clips), 0), np.float32)
    return build_dataset(
        samples, labels, groups, Layout(0), clips=tuple(clips.values()), sample_names=tuple(map(str, clips))
    )


def clip_sources(source: Path, found: Sequence[Member], joined: Callable[[Member], bool] = lambda _: False) -> Sources:
    """Each video, or where there are none, each folder of images. `joined` frames belong to it whatever their names."""
    sources = {member.name: [member] for member in found if is_video(member)}
    for member in [] if sources else filter(images.is_image, found):
        folder = member.name.parent
        sources.setdefault(folder if folder.parts else PurePosixPath(source.name), []).append(member)
    if not sources:
        raise InputError(f"{source} holds no videos and no frames")
    for name, files in sources.items():
        _require_one_series(name, [file.name.name for file in files if not joined(file)])
    return sources


def _require_one_series(clip: object, names: Sequence[str]) -> None:
    """Frames beside their optical flow or masks have the same numbers under other names."""
    series: dict[str, set[int]] = {}
    for name in names:
        if found := re.fullmatch(r"(.*?)(\d+)(\D*)", name):
            series.setdefault(f"{found[1]}*{found[3]}", set()).add(int(found[2]))
    runs = {name: numbers for name, numbers in series.items() if len(numbers) > 1}
    if (
        len(set().union(*runs.values())) < sum(map(len, runs.values()))
        and len({re.sub(r"\d", "", n) for n in runs}) > 1
    ):
        *others, _ = sorted(runs, key=lambda name: not re.search("flow|mask|depth|gt", name.lower()))
        raise InputError(
            f"{clip} holds several series of frames: {', '.join(runs)}. Leave out all but one, as in "
            f"--drop {shlex.quote(','.join(others))}, or join them with --keep '*'."
        )
