"""A video is whole if its timestamps reach its stated end, and its picture is the one that a player shows."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions

PICTURE = np.zeros((48, 64), np.uint8)
PICTURE[:16, :16], PICTURE[32:, :32] = 250, 120


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def write(path, codec, start=0, sound=None, piped=False, aspect=None, display=None, options=None, title=None):
    """50 frames from frame number `start`, and `sound`: its codec and its seconds."""
    target, rng = Pipe() if piped else str(path), np.random.default_rng(0)
    with av.open(target, "w", format="avi" if piped else None, options=options or {}) as container:
        video = container.add_stream(codec, 25, width=64, height=48, bit_rate=2_000_000)
        audio = sound and container.add_stream(sound[0], 48000, layout="mono", bit_rate=64000)
        if title:
            container.metadata["title"] = title
            video.metadata["title"] = title
        if aspect:
            video.codec_context.sample_aspect_ratio = aspect
        if display:
            video.set_display_rotation(display[0], hflip=display[1])
        for i in range(round(25 * sound[1]) if sound else 50):
            if i < 50:
                frame = av.VideoFrame.from_ndarray(PICTURE + rng.integers(0, 5, PICTURE.shape, np.uint8), "gray")
                frame.pts, frame.time_base = start + i, Fraction(1, 25)
                container.mux(video.encode(frame))
            if audio:
                block = av.AudioFrame.from_ndarray(np.zeros((1, 1920), np.float32), "fltp", "mono")
                block.sample_rate, block.pts = 48000, 1920 * (start + i)
                container.mux(audio.encode(block))
        for stream in filter(None, (video, audio)):
            container.mux(stream.encode())
    if piped:
        path.write_bytes(target.getvalue())
    return path


def frames_of(path):
    return sources.find(str(path), ReadOptions(size="native")).clips[0].frames()


FORMS = {
    "segment.mkv": {"codec": "libx264", "start": 52},
    "offset.webm": {"codec": "libvpx", "start": 250},
    "offset.flv": {"codec": "libx264", "start": 250},
    "sound.mkv": {"codec": "libx264", "sound": ("aac", 2)},
    "sound.webm": {"codec": "libvpx", "sound": ("libopus", 2)},
    "long-sound.mkv": {"codec": "mpeg4", "sound": ("aac", 4)},
    "long-sound.mp4": {"codec": "libx264", "sound": ("aac", 4), "options": {"movflags": "faststart"}},
    "long-sound.flv": {"codec": "libx264", "sound": ("aac", 2.4)},
    "sound.avi": {"codec": "mpeg4", "sound": ("ac3", 3)},
    "long-sound.wmv": {"codec": "wmv2", "sound": ("wmav2", 2.2)},
    "piped.avi": {"codec": "mpeg4", "piped": True},
    "stream.mpg": {"codec": "mpeg2video"},
}


@pytest.mark.parametrize("name", FORMS)
def test_a_whole_video_is_read_and_a_cut_one_is_refused(tmp_path, name):
    path = write(tmp_path / name, **FORMS[name])
    assert len(frames_of(path)) == 50
    if name not in ("piped.avi", "stream.mpg"):  # which state no length
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(InputError, match="is damaged"):
            frames_of(path)


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4"])
def test_a_video_whose_metadata_is_not_utf8_is_read(tmp_path, name):
    path = write(tmp_path / name, "mpeg4", title="cafe noir")
    content = path.read_bytes()
    assert content.count(b"cafe noir") == 2
    path.write_bytes(content.replace(b"cafe noir", "café noir".encode("latin-1")))
    assert len(frames_of(path)) == 50


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_picture_is_turned_and_mirrored_as_flagged(tmp_path, turns, mirrored):
    shown = np.rot90(PICTURE, turns)[:, :: -1 if mirrored else 1]
    found = frames_of(write(tmp_path / "a.mp4", "libx264", display=(90 * turns, mirrored)))[0]
    assert found.shape == shown.shape and np.abs(found.astype(int) - shown).mean() < 5


def test_wide_pixels_are_shown_wide(tmp_path):
    assert frames_of(write(tmp_path / "a.mp4", "libx264", aspect=Fraction(3, 2))).shape == (50, 48, 96)
