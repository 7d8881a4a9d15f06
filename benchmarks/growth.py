"""Commands on ten times the samples, and on more than memory holds."""

import json
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import NMF, call, fashion, raw_file, table, timed

PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))"""
COMMANDS = {
    "prepare": "prepare mine --from {data}",
    "fit": "fit --data {data} --rank 20 --jobs 1 -o {folder}/model.npz",
    "fit, two threads": "fit --data {data} --rank 20 --jobs 2 -o {folder}/model.npz",
    "transform": "transform {folder}/model.npz {data} -o {folder}/codes.npy",
    "reconstruct": "reconstruct {folder}/model.npz {data} -o {folder}/fitted.npy",
    "inspect": "inspect {folder}/model.npz",
    "predict": "predict {folder}/model.npz {data}",
    "eval": "eval --data {data} --method nmf --rank 20 --repeats 1 --classifier logistic --out {folder}/results",
    "rank": "rank --data {data} --rank 4 --restarts 2 --out {folder}/ranks",
    "run": "run {folder}/grid.yaml",
    "saliency": "saliency {folder}/frames -o {folder}/salient",
}
GRID = "data: data.npz\nout: grid\nmethods: [nmf, kl-nmf]\nrank: 20\nrepeats: 1\nclassifier: logistic\n"
IMAGES_PER_FRAME = 75  # so that saliency gets 40 frames of the highway clip, and then all 400


def _write_frames(folder: Path, count: int) -> None:
    folder.mkdir()
    with zipfile.ZipFile(raw_file("highway.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        for name in names[:count]:
            (folder / Path(name).name).write_bytes(archive.read(name))


def growth(out: Path) -> str:
    clothes, found = fashion(), []
    for count in (3000, 30_000):
        with tempfile.TemporaryDirectory() as folder:
            np.savez(
                data := f"{folder}/data.npz", X=clothes.samples[:count].reshape(-1, 28, 28), y=clothes.labels[:count]
            )
            Path(folder, "grid.yaml").write_text(GRID)
            _write_frames(Path(folder, "frames"), count // IMAGES_PER_FRAME)
            measured = partial(call, sys.executable, "-c", PEAK_MEMORY, *NMF, NMF_DATA_DIR=folder)
            runs = [
                timed(partial(measured, *line.format(data=data, folder=folder).split())) for line in COMMANDS.values()
            ]
        found.append([(seconds, float(printed.split()[-1])) for seconds, printed in runs])
    rows = [
        [name, f"{a:.1f} → {b:.1f}", f"{b / a:.1f}×", f"{c:.0f} → {d:.0f}", f"{d / c:.1f}×"]
        for name, (a, c), (b, d) in zip(COMMANDS, *found, strict=True)
    ]
    return table(["3,000 → 30,000 images", "seconds", "growth", "peak MiB", "growth"], rows)


def larger_than_memory(out: Path) -> str:
    """Fashion-MNIST, shifted by up to two pixels each way, as 4 GB of float32. The cap is on private memory."""
    images, rows = fashion().samples.reshape(-1, 28, 28), []
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(path := f"{folder}/large.npy", "w+", np.float32, (22 * len(images), 784))
        for part, shift in zip(np.split(X, 22), np.ndindex(5, 5), strict=False):
            part[:] = np.roll(images, np.subtract(shift, 2), (1, 2)).reshape(-1, 784)
        X.flush()
        for title, cap in (("none", "unlimited"), ("1.5 GB", 1_500_000_000 // 1024)):
            capped = partial(call, "bash", "-c", 'ulimit -d "$0" && "$@"', cap, *NMF)
            seconds, fit = timed(
                partial(capped, "fit", "--data", path, "--rank", 20, "-o", f"{folder}/m.npz", "--json")
            )
            coding = timed(partial(capped, "transform", f"{folder}/m.npz", path, "-o", f"{folder}/codes.npy"))[0]
            rows.append([title, f"{seconds:.0f}", f"{json.loads(fit)['relative_error']:.4f}", f"{coding:.0f}"])
    return table(["cap", "fit at rank 20, seconds", "relative error", "transform, seconds"], rows)
