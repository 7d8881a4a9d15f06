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
MAX_PIXEL_ASPECT = 8  # pixels that a header calls wider or taller than this are taken as square
ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
MICROSECONDS = 1e6  # in a second. FFmpeg gives a container's times in them


@dataclass(frozen=True)
class Display:
    """What a player does to the stored picture, in this order."""

    aspect: float  # a pixel's width over its height
    mirrored: bool
    turns: int  # quarter turns, anticlockwise
    times: tuple[float, ...] = ()  # when it shows each frame, in seconds

    @property
    def departures(self) -> list[object]:
        """Return the stretching and mirroring, if there is any, which goes into the hash that names a decoded clip."""
        if self.aspect != 1 or self.mirrored:
            return [[self.aspect, self.mirrored]]
        return []

    def __call__(self, grey: Array) -> Array:
        if self.aspect != 1:
            grey = opencv().resize(grey, (max(1, round(grey.shape[1] * self.aspect)), grey.shape[0]))
        if self.mirrored:
            grey = grey[:, ::-1]
        return np.ascontiguousarray(np.rot90(grey, self.turns))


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
    """Return how a player shows the stream, given one of its frames.

    FFmpeg's display matrix takes a stored pixel (p, q) to (a·p + c·q, b·p + d·q), with q downwards.
    """
    aspect = float(stream.sample_aspect_ratio or 1)
    if not 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT:
        aspect = 1.0
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if not matrix:
        return Display(aspect, mirrored=False, turns=0)
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    turns = round(np.arctan2(c, d) / (np.pi / 2))  # where the downward axis goes, which mirroring leaves alone
    return Display(aspect, mirrored=a * d - b * c < 0, turns=turns)


def _asf_length(member: Member) -> float:
    """Return the seconds that an ASF header states: the play time less the preroll, or 0 for a broadcast.

    FFmpeg drops this length where the file is cut.
    """
    with member.open() as file:
        header = file.read(2**20)
    start = header.find(ASF_FILE_PROPERTIES)
    fields_offset = start + 64
    fields = struct.Struct("<3QI")
    if start < 0 or fields_offset + fields.size > len(header):
        return 0.0
    play_time, _, preroll, flags = fields.unpack_from(header, fields_offset)
    is_broadcast = flags & 1
    if is_broadcast:
        return 0.0
    return float(play_time / 1e7 - preroll / 1e3)  # from units of 100 ns, and from milliseconds


def _promised_end(member: Member, container: Any, stream: Any) -> tuple[float, bool]:
    """Return the time at which the header says that the file ends, and whether that is the end of the picture stream.

    If not, it is the end of any stream. The time is 0 for formats such as MPEG, which state none: FFmpeg measures
    what is there.
    """
    kind = container.format.name.split(",")[0]
    if kind == "avi":
        return float(stream.frames % UNKNOWN_COUNT * stream.time_base), True
    if kind == "mov" and stream.duration:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base), True
    if kind == "matroska":
        tag = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
        if tag:
            hours, minutes, seconds = tag.groups()
            return 3600 * int(hours) + 60 * int(minutes) + float(seconds), True
        return (container.duration or 0) / MICROSECONDS, False
    if kind == "asf":
        return _asf_length(member), False
    if kind == "flv" and container.duration:  # a length, where Matroska's is a time
        end = container.duration
        start = container.start_time or 0
        if start > MICROSECONDS:
            end += start
        return end / MICROSECONDS, False
    return 0.0, False


def probe(member: Member) -> Display:
    """Return how to show the video. Raise Damaged if its timestamps stop before the end that its header states."""
    with _opened(member) as container:
        import av

        stream = container.streams.video[0]
        promised_end, is_end_of_picture = _promised_end(member, container, stream)
        rate = float(stream.average_rate or 25)
        start = float((stream.start_time or 0) * stream.time_base)
        reached = 0.0
        display = None
        times = set()
        try:
            for packet in container.demux():
                is_picture = packet.stream is stream
                time = packet.dts if packet.pts is None else packet.pts
                if time is not None and (is_picture or not is_end_of_picture):
                    length = float((packet.duration or 0) * packet.time_base) or 1 / rate
                    reached = max(reached, float(time * packet.time_base) + length)
                if time is not None and is_picture and packet.size and not packet.is_discard:
                    times.add(float(time * packet.time_base))
                if is_picture and not display:
                    for frame in packet.decode():
                        display = _display(stream, frame)
        except av.FFmpegError as error:
            if display:
                raise Damaged(member.name, f"reading fails after {reached:.2f} s") from error
    if display is None:
        raise Damaged(member.name, "no frame decodes")
    if (promised_end - reached) * rate > HEADER_SLACK + 0.5:
        count = 0
        with suppress(Damaged):
            for _ in _stored_frames(member):
                count += 1
        raise Damaged(member.name, f"it is cut short: {count} of {(promised_end - start) * rate:.0f} frames decode")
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
    """Yield the video's frames in grey, as a player shows them."""
    display = probe(member)
    cv2 = opencv()
    for frame in _stored_frames(member):
        yield display(cv2.cvtColor(np.ascontiguousarray(frame.to_ndarray(format="bgr24")), cv2.COLOR_BGR2GRAY))
