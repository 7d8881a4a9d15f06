"""One video file, as a player shows it.

It is decoded through PyAV: OpenCV 5's reader corrupts memory on uncompressed bottom-up AVIs, such as Weizmann's.
"""

import re
import struct
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import require_extra
from nmfcli.reading.containers import Member
from nmfcli.reading.media.images import Damaged
from nmfcli.reading.media.opencv import opencv

# Ordinary headers claim up to this many frames more than there are.
HEADER_SLACK = 2
# An AVI that was written to a pipe has this, or 0, where its count of frames should be.
UNKNOWN_COUNT = 2**30
WIDEST_PIXEL = 8
ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le


@dataclass(frozen=True)
class Display:
    """What a player does to the stored picture, in this order."""

    aspect: float  # a pixel's width over its height
    mirrored: bool
    turns: int  # quarter turns, anticlockwise
    times: tuple[float, ...] = ()  # when it shows each frame, in seconds

    @property
    def departures(self) -> list[object]:
        """For the name of a decoded clip."""
        return [[self.aspect, self.mirrored]] if self.aspect != 1 or self.mirrored else []

    def __call__(self, grey: Array) -> Array:
        if self.aspect != 1:
            grey = opencv().resize(grey, (max(1, round(grey.shape[1] * self.aspect)), grey.shape[0]))
        return np.ascontiguousarray(np.rot90(grey[:, ::-1] if self.mirrored else grey, self.turns))


def _container(file: IO[bytes]) -> Any:
    """Open the file with PyAV, whatever the encoding of its metadata.

    A PyAV that stops at metadata which is not UTF-8 has an option to go on. One that does not stop refuses the option.
    """
    import av

    options = {"protocol_whitelist": "file"}
    try:
        return av.open(file, "r", options=options)
    except UnicodeDecodeError:
        file.seek(0)
        lenient: dict[str, Any] = {"metadata_errors": "ignore"}
        return av.open(file, "r", options=options, **lenient)


@contextmanager
def _opened(member: Member) -> Iterator[Any]:
    require_extra("video", "av", "Video")
    import av

    try:
        with member.open() as file, _container(file) as container:
            if not container.streams.video:
                raise Damaged(member.name, "no frame decodes")
            yield container
    except (av.FFmpegError, OSError) as error:
        raise Damaged(member.name, f"no frame decodes: {error.strerror}") from error


def _display(stream: Any, frame: Any) -> Display:
    """FFmpeg's display matrix takes a stored pixel (p, q) to (a·p + c·q, b·p + d·q), with q downwards."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    aspect = float(stream.sample_aspect_ratio or 1)
    turns = round(np.arctan2(c, d) / (np.pi / 2))  # where the downward axis goes, which mirroring leaves alone
    return Display(aspect if 1 / WIDEST_PIXEL <= aspect <= WIDEST_PIXEL else 1.0, a * d - b * c < 0, turns)


def _asf_length(member: Member) -> float:
    """The play time less the preroll, unless the file was broadcast. FFmpeg drops this where the file is cut."""
    with member.open() as file:
        header = file.read(2**20)
    if not 0 <= (start := header.find(ASF_FILE_PROPERTIES)) <= len(header) - 92:
        return 0.0
    play, _, preroll, flags = struct.unpack_from("<3QI", header, start + 64)
    return 0.0 if flags & 1 else float(play / 1e7 - preroll / 1e3)


def _promised_end(member: Member, container: Any, stream: Any) -> tuple[float, bool]:
    """The time at which the header says that the file ends, and whether that is the picture's or any stream's end.

    It is 0 for formats such as MPEG, which state none: FFmpeg measures what is there.
    """
    kind = container.format.name.split(",")[0]
    if kind == "avi":
        return float(stream.frames % UNKNOWN_COUNT * stream.time_base), True
    if kind == "mov" and stream.duration:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base), True
    if kind == "matroska" and (tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))):
        return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]), True
    if kind == "asf":
        return _asf_length(member), False
    if kind == "flv" and container.duration:  # a length, where Matroska's is a time
        return (container.duration + (start if (start := container.start_time or 0) > 1e6 else 0)) / 1e6, False
    return (container.duration or 0) / 1e6 if kind == "matroska" else 0.0, False


def probe(member: Member) -> Display:
    """How to show the video. Raises Damaged if its timestamps stop before the end that its header states."""
    with _opened(member) as container:
        import av

        stream, display = container.streams.video[0], None
        (promised, of_picture), rate = _promised_end(member, container, stream), float(stream.average_rate or 25)
        start, reached = float((stream.start_time or 0) * stream.time_base), 0.0
        times = set()
        try:
            for packet in container.demux():
                picture, time = packet.stream is stream, packet.dts if packet.pts is None else packet.pts
                if time is not None and (picture or not of_picture):
                    length = float((packet.duration or 0) * packet.time_base) or 1 / rate
                    reached = max(reached, float(time * packet.time_base) + length)
                if time is not None and picture and packet.size and not packet.is_discard:
                    times.add(float(time * packet.time_base))
                for frame in packet.decode() if picture and not display else ():
                    display = _display(stream, frame)
        except av.FFmpegError as error:
            if display:
                raise Damaged(member.name, f"reading fails after {reached:.2f} s") from error
    if display is None:
        raise Damaged(member.name, "no frame decodes")
    if (promised - reached) * rate > HEADER_SLACK + 0.5:
        count = 0
        with suppress(Damaged):
            for _ in _stored_frames(member):
                count += 1
        raise Damaged(member.name, f"it is cut short: {count} of {(promised - start) * rate:.0f} frames decode")
    return replace(display, times=tuple(sorted(times)))


def _stored_frames(member: Member) -> Iterator[Any]:
    with _opened(member) as container:
        import av

        count = 0
        try:
            for frame in container.decode(container.streams.video[0]):
                count += 1
                yield frame
        except av.FFmpegError as error:
            raise Damaged(member.name, f"decoding fails after {count} frames") from error


def frames(member: Member) -> Iterator[Array]:
    """In grey."""
    display, cv2 = probe(member), opencv()
    for frame in _stored_frames(member):
        yield display(cv2.cvtColor(np.ascontiguousarray(frame.to_ndarray(format="bgr24")), cv2.COLOR_BGR2GRAY))
