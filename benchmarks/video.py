"""Saliency against the usual background models."""

import zipfile
from pathlib import Path

import numpy as np
import scipy.io

from benchmarks.common import raw_file, table
from nmfcli.core.arrays import Array
from nmfcli.pipelines.video.saliency import clean_mask, foreground_masks, windows
from nmfcli.reading.containers import members
from nmfcli.reading.media import videos
from nmfcli.reading.media.opencv import opencv

# In the highway clip's ground truth, white is motion and up to this grey is background or shadow. The rest is unscored.
MAX_BACKGROUND_GREY = 50


def _masks_by_model(frames: Array) -> dict[str, Array]:
    """Return each background model's masks of what moves, all after the same clean-up.

    MOG2 gets one pass to learn on, as the others see the frames in advance too.
    """
    mog2 = opencv().createBackgroundSubtractorMOG2(detectShadows=False)  # in grey, all darkness is shadow
    for frame in frames:
        mog2.apply(frame)
    mog2_masks = np.array([clean_mask(mog2.apply(frame) == 255) for frame in frames])
    return {
        "lwnmf": np.concatenate([window.masks for window in windows(frames)]),
        "per-pixel median": foreground_masks(frames.astype(np.float32), np.median(frames, axis=0).astype(np.float32)),
        "MOG2": mog2_masks,
    }


def _f_measure(masks: Array, truth: Array) -> float:
    is_moving = truth == 255
    is_scored = is_moving | (truth <= MAX_BACKGROUND_GREY)
    return 2 * (masks & is_moving).sum() / ((masks & is_scored).sum() + is_moving.sum())


def _intersection_over_union(masks: Array, true_masks: Array) -> float:
    return (masks & true_masks).sum() / (masks | true_masks).sum()


def _highway_images(name_part: str) -> Array:
    """Return the images in highway.zip whose names contain `name_part`, in grey."""
    cv2 = opencv()
    images = []
    with zipfile.ZipFile(raw_file("highway.zip")) as archive:
        for name in sorted(archive.namelist()):
            if name_part in name:
                content = np.frombuffer(archive.read(name), np.uint8)
                images.append(cv2.imdecode(content, cv2.IMREAD_GRAYSCALE))
    return np.array(images)


def _runner_frames() -> Array:
    with members(raw_file("denis_run.avi")) as files:
        levels = videos.white_levels([files], {})
        return np.array(list(videos.decode(files, levels)))


def _runner_true_masks() -> Array:
    masks = scipy.io.loadmat(raw_file("original_masks.mat"))["original_masks"]["denis_run"].item()
    return masks.transpose(2, 0, 1) > 0


def saliency(out: Path) -> str:
    highway_frames = _highway_images("/input/in")
    highway_truth = _highway_images("/groundtruth/gt")
    runner_masks = _masks_by_model(_runner_frames())
    runner_truth = _runner_true_masks()
    rows = []
    for name, highway_masks in _masks_by_model(highway_frames).items():
        f_measure = _f_measure(highway_masks, highway_truth)
        overlap = _intersection_over_union(runner_masks[name], runner_truth)
        rows.append([name, f"{f_measure:.3f}", f"{overlap:.3f}"])
    return table(["background model", "highway, F-measure", "denis_run, intersection over union"], rows)
