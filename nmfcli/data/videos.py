"""Videos and frame folders, decoded frame by frame into the clip store."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import Any, cast

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, require_extra
from nmfcli.core.files import atomic
from nmfcli.core.hashing import digest
from nmfcli.core.progress import track
from nmfcli.data import images
from nmfcli.data.containers import Member, below_common_folder, folder_labels
from nmfcli.data.dataset import Clip, Dataset, Layout, build
from nmfcli.data.images import Damaged
from nmfcli.data.opencv import opencv
from nmfcli.data.reading import Reading

SUFFIXES = {".avi", ".mp4", ".m4v", ".mov", ".mkv", ".mpg", ".mpeg", ".webm", ".wmv", ".flv", ".ogv"}
WORKING_HEIGHT = 120
# Ordinary headers claim up to this many frames more than decode.
HEADER_SLACK = 2


def is_video(member: Member) -> bool:
    return member.suffix in SUFFIXES and not member.hidden


def holds_clips(found: list[Member]) -> bool:
    """Whether these are videos, or frames in class/clip/ folders, rather than images in class/ folders."""
    names = [member.name for member in found if images.is_image(member)]
    count = sum(map(is_video, found))
    if count or not names:
        return count > 0 and 10 * count >= len(names)
    parts, labels = below_common_folder(names), folder_labels(names)
    return labels is not None and all(
        label in path[:-2] and re.search(r"\d", path[-1]) for label, path in zip(labels, parts, strict=True)
    )


def _claimed_frames(container: Any, stream: Any) -> float:
    """What the header promises. An AVI counts its frames; elsewhere a count can include trimmed ones."""
    if container.format.name == "avi":
        return float(stream.frames)
    if stream.duration:
        return float(stream.duration * stream.time_base * (stream.average_rate or 0))
    only_video = len(container.streams) == 1  # sound may run on after the last frame
    return float((container.duration or 0) / 1e6 * (stream.average_rate or 0)) if only_video else 0.0


def _video_frames(member: Member) -> Iterator[Array]:
    """Through PyAV: OpenCV 5's reader corrupts memory on uncompressed bottom-up AVIs, such as Weizmann's."""
    require_extra("video", "av", "Video")
    import av

    cv2, count, times = opencv(), 0, [0.0]
    try:
        with (
            member.open() as file,
            av.open(file, "r", options={"protocol_whitelist": "file"}, metadata_errors="ignore") as container,
        ):
            for stream in container.streams.video[:1]:
                claimed, rate = _claimed_frames(container, stream), float(stream.average_rate or 0)
                for frame in container.decode(stream):
                    times = [times[0] if count else frame.time or 0.0, frame.time or 0.0]
                    count += 1
                    grey = cv2.cvtColor(np.ascontiguousarray(frame.to_ndarray(format="bgr24")), cv2.COLOR_BGR2GRAY)
                    yield np.ascontiguousarray(np.rot90(grey, round(frame.rotation / 90)))
    except (av.FFmpegError, OSError) as error:
        if not count:
            return
        raise Damaged(member.name, f"decoding fails after {count} of {claimed:.0f} frames") from error
    # Under a varying frame rate, the time reached is the better measure.
    if count and max(count, (times[-1] - times[0]) * rate + 1) < claimed - HEADER_SLACK - 0.5:
        raise Damaged(member.name, f"it is cut short: {count} of {claimed:.0f} frames decode")


def decode(files: Sequence[Member]) -> Iterator[Array]:
    """The grey frames of one video, or of the images that are one clip. Raises Damaged, perhaps at the end."""
    stills = (images.decode(file).round().clip(0, 255).astype(np.uint8) for file in files)
    count = 0
    for frame in stills if images.is_image(files[0]) else _video_frames(files[0]):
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
    shape = Reading(size=size).image_size() if size else None
    with atomic(clip.path) as file:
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


def store_files(files: Sequence[Member], size: str | None) -> Clip:
    hashes = []
    for member in files:
        try:
            with member.open() as file:
                hashes.append(hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest())
        except OSError as error:
            raise Damaged(member.name, error.strerror) from error
    return store(digest(hashes), lambda: decode(files), size)


def store_all(
    sources: dict[PurePosixPath, list[Member]], reading: Reading
) -> tuple[dict[PurePosixPath, Clip], tuple[str, ...]]:
    """The clips by name, and a note on the damaged ones."""
    clips = {}
    with track("decoding", len(sources)) as advance:
        for name, files in sources.items():
            try:
                clips[name] = store_files(files, reading.size)
            except Damaged:
                if not reading.skip_damaged:
                    raise
            advance()
    if not clips:
        raise InputError("none of the videos can be decoded")
    return clips, images.skipped_notes(0, [name for name in sources if name not in clips], "")


def clip_set(
    clips: dict[Any, Clip], labels: Sequence[object] | None, groups: Sequence[object] | None = None
) -> Dataset:
    samples = np.zeros((len(clips), 0), np.float32)
    return build(samples, labels, groups, Layout(0), clips=tuple(clips.values()), sample_names=tuple(map(str, clips)))


def clip_sources(source: Path, found: list[Member]) -> dict[PurePosixPath, list[Member]]:
    """Each video, or where there are none, each folder of images."""
    sources = {member.name: [member] for member in found if is_video(member)}
    for member in [] if sources else filter(images.is_image, found):
        folder = member.name.parent
        sources.setdefault(folder if folder.parts else PurePosixPath(source.name), []).append(member)
    if not sources:
        raise InputError(f"{source} holds no videos and no frames")
    return sources


def read_videos(source: Path, found: list[Member], reading: Reading) -> Dataset:
    """A user's videos or frame folders, with a subfolder per class."""
    sources = clip_sources(source, found)
    clips, notes = store_all(sources, reading)
    others = len(found) - sum(map(len, sources.values()))
    if not any(is_video(files[0]) for files in sources.values()):
        notes = ("each folder of images is one clip (for single images, use --samples files)", *notes)
    return replace(
        clip_set(clips, folder_labels(list(clips))), notes=images.skipped_notes(others, [], "videos") + notes
    )
