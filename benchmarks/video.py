"""Saliency against the usual background models."""

import zipfile
from pathlib import Path

import numpy as np
import scipy.io

from benchmarks.common import raw_file, table
from nmfcli.core.arrays import Array
from nmfcli.pipelines.video.saliency import clean, detect, windows
from nmfcli.reading.containers import members
from nmfcli.reading.media import videos
from nmfcli.reading.media.opencv import opencv


def _contenders(frames: Array) -> dict[str, Array]:
    """All with the same clean-up. MOG2 gets one pass to learn on, as the others see the frames in advance too."""
    model = opencv().createBackgroundSubtractorMOG2(detectShadows=False)  # in grey, all darkness is shadow
    passes = [np.array([clean(model.apply(frame) == 255) for frame in frames]) for _ in range(2)]
    return {
        "lwnmf": np.concatenate([window.masks for window in windows(frames)]),
        "per-pixel median": detect(frames.astype(np.float32), np.median(frames, axis=0).astype(np.float32)),
        "MOG2": passes[1],
    }


def _f_measure(found: Array, moving: Array, counted: Array) -> str:
    return f"{2 * (found & moving).sum() / ((found & counted).sum() + moving.sum()):.3f}"


def saliency(out: Path) -> str:
    cv2 = opencv()
    with zipfile.ZipFile(raw_file("highway.zip")) as archive:
        frames, truth = (
            np.array(
                [
                    cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), 0)
                    for name in sorted(archive.namelist())
                    if part in name
                ]
            )
            for part in ("/input/in", "/groundtruth/gt")
        )
    with members(raw_file("denis_run.avi")) as files:
        run = _contenders(np.array(list(videos.decode(files, videos.white_levels([files], {})))))
    figure = (
        scipy.io.loadmat(raw_file("original_masks.mat"))["original_masks"]["denis_run"].item().transpose(2, 0, 1) > 0
    )
    rows = [
        [
            name,
            _f_measure(found, truth == 255, (truth == 255) | (truth <= 50)),
            f"{(run[name] & figure).sum() / (run[name] | figure).sum():.3f}",
        ]
        for name, found in _contenders(frames).items()
    ]
    return table(["background model", "highway, F-measure", "denis_run, intersection over union"], rows)
