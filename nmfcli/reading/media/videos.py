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
MAX_EMPTY_PACKETS = 4  # at the start of an AVI
NPY_HEADER_BYTES = 128
Sources = dict[PurePosixPath, list[Member]]  # each clip's video, or its frames


def is_video(member: Member) -> bool:
    return member.suffix in SUFFIXES and not member.hidden


def white_levels(sources: Iterable[Sequence[Member]], known: Whites) -> dict[str, float]:
    """Return the value that is white in clips whose frames have more than 8 bits. It takes a pass over those frames."""

    def pictures() -> Iterator[images.Picture]:
        for files in sources:
            with suppress(Damaged):  # which is reported when the clip is decoded
                if not is_video(files[0]) and any(page.depth != "byte" for page in images.decode(files[0], True)):
                    for file in files:
                        yield from images.decode(file)

    return images.white_levels(pictures(), known)


def _stills(files: Sequence[Member], whites: Whites, first_page: bool) -> Iterator[Array]:
    """Yield the images of a folder of frames, in bytes."""
    for file in files:
        for page in images.decode(file, first_page):
            pixels = page.scaled(images.white_levels([page], whites))
            yield pixels.round().clip(0, 255).astype(np.uint8)


def decode(files: Sequence[Member], whites: Whites, first_page: bool = False) -> Iterator[Array]:
    """Yield the grey frames of one video, or of the images that are one clip. Raise Damaged, perhaps at the end."""
    frames = playback.frames(files[0]) if is_video(files[0]) else _stills(files, whites, first_page)
    count = 0
    for frame in frames:
        count += 1
        yield frame
    if count == 0:
        raise Damaged(files[0].name, "no frame decodes")
    if count == 1:
        raise Damaged(files[0].name, "it has only one frame")


def shrink(frame: Array, size: tuple[int, int]) -> Array:
    cv2 = opencv()
    if frame.shape == size:
        return frame
    height, width = size
    return np.asarray(cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA))


def store(key: str, frames: Callable[[], Iterable[Array]], size: str | None, mask: bool = False) -> Clip:
    """Return the clip whose source has the hash `key`, and write it a frame at a time unless it is stored already.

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
        file.seek(NPY_HEADER_BYTES)  # the header can be written only once the frames are counted
        count = 0
        for frame in frames():
            height, width = frame.shape
            if not shape and size:  # --size native
                shape = (height, width)
            elif not shape:
                shape = (WORKING_HEIGHT, max(8, round(width * WORKING_HEIGHT / height)))
            if frame.shape != shape:
                frame = shrink(frame, shape)
            file.write(np.ascontiguousarray(frame).data)
            count += 1
        file.seek(0)
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (count, *(shape or ()))}
        )
    return clip


def store_files(files: Sequence[Member], options: ReadOptions, whites: Whites) -> Clip:
    """Return the stored clip of one video or of one folder's frames, with a video's times."""
    hashes: list[object] = []
    for member in files:
        try:
            with member.open() as file:
                hashes.append(hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest())
        except OSError as error:
            raise Damaged(member.name, error.strerror) from error
    first_page = options.pages == "first"
    display = playback.probe(files[0]) if is_video(files[0]) else None
    settings = display.departures if display else [whites, first_page]
    key = digest([*hashes, *filter(None, settings)])
    clip = store(key, lambda: decode(files, whites, first_page), options.size)
    if not display or len(display.times) < 2:
        return clip
    # A packet is one frame, but for the few empty ones that start some AVIs. Otherwise frames are spread evenly.
    count = len(clip.frames())
    packets = len(display.times)
    surplus = packets - count
    first_packet = surplus if 0 < surplus <= MAX_EMPTY_PACKETS else 0
    places = np.linspace(first_packet, packets - 1, count)
    return replace(clip, times=np.interp(places, np.arange(packets), display.times))


def store_all(
    sources: Mapping[PurePosixPath, list[Member]], options: ReadOptions, whites: Whites | None = None
) -> tuple[dict[PurePosixPath, Clip], tuple[str, ...]]:
    """Store the clips, and return them by name, with a note on the damaged ones."""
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


def clip_sources(
    source: Path, members: Sequence[Member], joined: Callable[[Member], bool] = lambda _: False
) -> Sources:
    """Return the files of each clip: each video or, where there are none, each folder of images.

    Frames for which `joined` is true belong to their folder's clip whatever their names.
    """
    sources = {member.name: [member] for member in members if is_video(member)}
    if not sources:
        for member in filter(images.is_image, members):
            folder = member.name.parent
            clip_name = folder if folder.parts else PurePosixPath(source.name)
            sources.setdefault(clip_name, []).append(member)
    if not sources:
        raise InputError(f"{source} holds no videos and no frames")
    for name, files in sources.items():
        _require_one_series(name, [file.name.name for file in files if not joined(file)])
    return sources


def _require_one_series(clip: object, names: Sequence[str]) -> None:
    """Raise if the same frame numbers come under several names, as where frames lie beside their flow or masks."""
    series: dict[str, set[int]] = {}
    for name in names:
        match = re.fullmatch(r"(.*?)(\d+)(\D*)", name)
        if match:
            prefix, number, suffix = match.groups()
            series.setdefault(f"{prefix}*{suffix}", set()).add(int(number))
    runs = {pattern: numbers for pattern, numbers in series.items() if len(numbers) > 1}
    share_numbers = len(set().union(*runs.values())) < sum(map(len, runs.values()))
    differ_in_letters = len({re.sub(r"\d", "", pattern) for pattern in runs}) > 1
    if share_numbers and differ_in_letters:
        # The series that is likeliest to hold the frames themselves comes last.
        *to_drop, _ = sorted(runs, key=lambda pattern: not re.search("flow|mask|depth|gt", pattern.lower()))
        raise InputError(
            f"{clip} holds several series of frames: {', '.join(runs)}. Leave out all but one, as in "
            f"--drop {shlex.quote(','.join(to_drop))}, or join them with --keep '*'."
        )
