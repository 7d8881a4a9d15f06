"""Small made-up data."""

import shutil
from collections import namedtuple
from dataclasses import replace

import numpy as np
from PIL import Image

from nmfcli.data.dataset import Layout, build_dataset
from nmfcli.evaluation.protocols import design_splits
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.evaluation.tasks import Configuration, Task, evaluate

Scored = namedtuple("Scored", "result model")


def blobs(classes=3, each=8, features=12, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), each)
    return rng.random((classes, features))[labels] ** 2 + noise * rng.random((len(labels), features)), labels


def pictures(classes=4, each=8, shape=(12, 10), noise=0.5, seed=0):
    X, y = blobs(classes, each, shape[0] * shape[1], seed, noise)
    return replace(build_dataset(100 * X, y, layout=Layout(X.shape[1], shape)), name="toy", origin="toy")


def toy_file(folder, name="toy.npz", **options):
    X, y = blobs(**{"each": 10, "noise": 1.2} | options)
    np.savez(folder / name, X=X, y=y)
    return folder / name


def steps_table():
    """Two activities that differ in the order of their parts alone, three times each by four people."""
    import pandas as pd

    rng, rows = np.random.default_rng(0), []
    for take in range(24):
        order = ("lift", "drop")[:: -1 if take % 2 else 1]
        facts = {"sequence": f"take{take}", "label": "-".join(order), "subject": f"p{take // 6}"}
        for part in np.repeat(order, rng.integers(4, 7, 2)):
            values = np.repeat([part == "lift", part == "drop"], 3) + 0.4 * rng.random(6)
            rows.append({f"f{i}": round(value, 4) for i, value in enumerate(values)} | facts | {"part": part})
    return pd.DataFrame(rows)


def save_images(folder, data):
    for i, (row, label) in enumerate(zip(data.samples, data.labels, strict=True)):
        (folder / f"c{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(row[data.layout.pixels].astype(np.uint8)).save(folder / f"c{label}" / f"{i}.png")
    return folder


def tasks_of(data, method, params=None, **typed):
    plan = design_splits(data, {"repeats": 1} | typed)
    choice = TASKS[plan.protocol.task].candidates(method, typed, params or {}, data, plan.min_training_size)
    return [Task(Configuration(data, choice, plan.protocol), split, True) for split in plan.splits()]


def scored(data, method, params=None, **typed):
    """Every split's outcome, computed in this process."""
    return [Scored(*next(evaluate([task]))) for task in tasks_of(data, method, params, **typed)]


def accuracy(data, method, params=None, **typed):
    return np.mean([one.result.scores["accuracy"] for one in scored(data, method, params, **typed)])


def arrays_of(model):
    from nmfcli.core.serialization import flatten

    arrays = {}
    flatten(model.predictor, arrays)
    return arrays


def action_frames(action, person=0, count=24):
    """A bright bar on a textured ground that moves sideways, moves up and down, or swells."""
    rng = np.random.default_rng(person)
    ground = np.kron(rng.integers(60, 90, (6, 8)), np.ones((8, 8)))
    frames = []
    for t in range(count):
        swing = np.sin(t * 0.6 + person)
        x, y = 30 + round(8 * swing) * (action == "sway"), 22 + round(7 * swing) * (action == "hop")
        half = 6 + person % 2 + round(4 * swing) * (action == "swell")
        frame = ground.copy()
        frame[y - 12 : y + 12, x - half : x + half] = 220
        frames.append(frame.astype(np.uint8))
    return np.array(frames)


def write_video(path, frames, codec="MJPG"):
    import cv2

    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 30, frames[0].shape[::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def plug_in(folder, name, file):
    """The environment in which the module `file` is installed as a package that declares the method `name`."""
    info = folder / "site" / "outside-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: outside\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[nmfcli.methods]\n{name} = {file.stem}:METHOD\n")
    shutil.copy(file, info.parent)
    return {"PYTHONPATH": str(info.parent)}


def labels_of(data):
    return [data.class_names[i] if i >= 0 else None for i in data.labels]


def save_noise(path, shape=(24, 20), peak=250, kind=None, seed=None, jitter=0):
    """The same seed gives the same image, but for a little `jitter`. With none, it depends on the name."""
    rng = np.random.default_rng(list(str(path.parts[-2:]).encode()) if seed is None else seed)
    pixels = rng.integers(0, peak, shape) + np.random.default_rng(jitter).integers(0, 2, shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(path, kind)
