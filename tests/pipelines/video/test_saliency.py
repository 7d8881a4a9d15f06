import zipfile

import numpy as np
import pytest
import scipy.io
from PIL import Image

from nmfcli.pipelines.video import descriptors, saliency
from nmfcli.reading.media import videos
from tests.support import action_frames, write_video


def masks_of(frames):
    return np.concatenate([window.masks for window in saliency.windows(frames)])


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize("count", [100, 700])
def test_a_person_who_stands_still_stays_salient(count):
    rng = np.random.default_rng(0)
    truth = np.zeros((count, 48, 64), bool)
    for t in range(count):
        truth[t, 10:40, min(2 * t, 36) : min(2 * t, 36) + 12] = True
    frames = np.where(truth, 200, rng.integers(70, 90, (48, 64))) + rng.integers(-2, 3, truth.shape)
    found = masks_of(frames.astype(np.uint8))
    assert len(found) == count and min(overlap(found[t], truth[t]) for t in (8, count // 2, count - 1)) > 0.85


def test_changing_light_is_background():
    ground = np.random.default_rng(0).integers(40, 200, (48, 64))
    assert masks_of((np.linspace(0.6, 1.2, 60)[:, None, None] * ground).astype(np.uint8)).mean() < 0.01


@pytest.mark.parametrize("value", [0, 128])
def test_nothing_is_salient_in_a_still_video(value):
    assert not masks_of(np.full((5, 20, 30), value, np.uint8)).any()


@pytest.mark.slow
def test_the_command_on_a_real_clip(nmf, raw, tmp_path):
    nmf("saliency", write_video(tmp_path / "longer.avi", action_frames("hop", count=50)), "-o", "out")
    nmf("saliency", raw / "weizmann/denis_run.avi", "-o", "out")
    found = np.array([Image.open(path) for path in sorted((tmp_path / "out/masks").iterdir())])
    truth = (
        scipy.io.loadmat(raw / "weizmann/original_masks.mat")["original_masks"]["denis_run"].item().transpose(2, 0, 1)
    )
    assert set(np.unique(found)) == {0, 255} and overlap(found > 0, truth > 0) > 0.7
    assert Image.open(tmp_path / "out/preview.png").width > 500
    (tmp_path / "out/masks/mine.png").write_text("not a mask")
    assert "not masks" in nmf("saliency", raw / "weizmann/denis_run.avi", "-o", "out", code=2).stderr
    assert "cut short" in nmf("saliency", raw / "damaged/truncated.avi", "-o", "cut", code=2).stderr
    assert not list((tmp_path / "cut").iterdir())


@pytest.mark.slow
def test_highway(nmf, raw, tmp_path):
    nmf("saliency", raw / "highway.zip", "-o", "out")
    found = np.array([Image.open(path) for path in sorted((tmp_path / "out/masks").iterdir())]) > 0
    with zipfile.ZipFile(raw / "highway.zip") as archive:
        truth = np.array(
            [Image.open(archive.open(name)).convert("L") for name in sorted(archive.namelist()) if "/gt" in name]
        )
    found &= (truth == 255) | (truth <= 50)
    assert 2 * (found & (truth == 255)).sum() / (found.sum() + (truth == 255).sum()) > 0.87


def described(name, frames):
    return descriptors.compute_descriptors(videos.store(name, lambda: frames, "native"), salient=True).mean(axis=0)


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(a)


def test_mirrored_descriptors_are_those_of_the_mirrored_clip():
    frames = action_frames("sway", count=8)
    plain, flipped = described("plain", frames), described("flipped", frames[:, :, ::-1])
    assert plain.min() >= 0 and distance(descriptors.mirrored(plain[None])[0], flipped) < distance(plain, flipped) / 3


def test_the_frames_size_does_not_reach_the_descriptors():
    frames = action_frames("hop")
    plain, wide = (described("narrow", frames), described("wide", np.pad(frames, ((0, 0), (0, 0), (10, 70)), "edge")))
    assert distance(plain, wide) < 0.05 < 0.4 < distance(plain, described("other", action_frames("sway")))
