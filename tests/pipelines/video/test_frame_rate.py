"""The frame rate of a file is no feature."""

import json
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest

from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.video.descriptors import compute_descriptors

GROUND = np.kron(np.random.default_rng(0).integers(60, 90, (6, 8)), np.ones((8, 8)))


def write(path, times, pace=1.0):
    """A bar that sways in continuous time, filmed at these times."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        video = container.add_stream("ffv1", 30, width=64, height=48, pix_fmt="gray", time_base=Fraction(1, 1000))
        video.codec_context.time_base = Fraction(1, 1000)
        for time in times:
            centre = 30 + 8 * np.sin(2 * np.pi * pace * time)
            cover = np.clip(6 - np.abs(np.arange(64) - centre), 0, 1) * (np.abs(np.arange(48) - 24) < 12)[:, None]
            frame = av.VideoFrame.from_ndarray((GROUND + cover * (220 - GROUND)).astype(np.uint8), "gray")
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def described(path, fps):
    return compute_descriptors(sources.find(str(path), ReadOptions()).clips[0], False, fps)


TIMES = {f"{rate} fps": np.arange(2 * rate) / rate for rate in (15, 25, 60, 120)}
TIMES["variable"] = np.append(np.arange(60) / 60, 1 + np.arange(20) / 20)


@pytest.mark.slow
@pytest.mark.parametrize("name", TIMES)
def test_a_clip_is_described_alike_at_any_rate(tmp_path, name):
    usual, other = write(tmp_path / "a.mkv", np.arange(60) / 30), write(tmp_path / "b.mkv", TIMES[name])
    expected, found, plain = described(usual, 30), described(other, 30), described(other, None)
    assert abs(len(found) - 60) <= 1 and len(plain) == len(TIMES[name])
    assert np.linalg.norm(found.mean(axis=0) - expected.mean(axis=0)) < 0.1 * np.linalg.norm(expected.mean(axis=0))
    assert np.array_equal(expected, described(usual, None))


@pytest.mark.slow
def test_a_model_keeps_its_rate_and_tells_slow_from_fast_at_any_other(nmf, tmp_path):
    for name, pace in (("slow", 0.5), ("fast", 1.0)):
        for i in range(3):
            write(tmp_path / f"set/{name}/{'abc'[i]}.mkv", np.arange(60) / 30, pace * (0.95 + 0.05 * i))
    write(tmp_path / "new/fast.mkv", TIMES["60 fps"], 1.0), write(tmp_path / "new/slow.mkv", TIMES["15 fps"], 0.5)
    for fps, stored, labels in (([], 30, ["fast", "slow"]), (["--fps", 0], None, ["slow", "fast"])):
        done = nmf("fit", "--data", "set", "--method", "raw", "--no-saliency", *fps, "-o", "m.npz", "--json")
        assert json.loads(done.stdout)["fps"] == stored
        assert nmf("predict", "m.npz", "new").stdout.split()[1::2] == labels


def test_empty_packets_at_the_start_of_a_real_avi_do_not_stretch_its_time(raw, tmp_path):
    with zipfile.ZipFile(raw / "ut-interaction_segmented_set1.zip") as archive:
        path = archive.extract(next(name for name in archive.namelist() if name.endswith(".avi")), tmp_path)
    assert np.diff(sources.find(path, ReadOptions()).clips[0].times) == pytest.approx(1 / 30)
