"""Commands on ten times the samples, and on more than memory holds."""

import json
import sys
import tempfile
import zipfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import NMF, fashion, raw_file, table, timed_call
from nmfcli.data.dataset import Dataset

# Runs the command in its arguments, and prints that command's peak memory in MiB.
PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
units_per_mib = 2**20 if sys.platform == "darwin" else 2**10
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / units_per_mib)"""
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
LARGE_FILE_COPIES = 22  # of Fashion-MNIST, which make 4 GB in float32
MEMORY_CAPS = {"none": "unlimited", "1.5 GB": 1_500_000_000 // 1024}  # as ulimit takes them, in KiB


class Usage(NamedTuple):
    seconds: float
    peak_mib: float


def _write_frames(folder: Path, count: int) -> None:
    folder.mkdir()
    with zipfile.ZipFile(raw_file("highway.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        for name in names[:count]:
            (folder / Path(name).name).write_bytes(archive.read(name))


def _measure_commands(clothes: Dataset, count: int) -> dict[str, Usage]:
    """Run each of COMMANDS on the first `count` images."""
    usages = {}
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/data.npz"
        np.savez(data, X=clothes.samples[:count].reshape(-1, 28, 28), y=clothes.labels[:count])
        Path(folder, "grid.yaml").write_text(GRID)
        _write_frames(Path(folder, "frames"), count // IMAGES_PER_FRAME)
        for name, template in COMMANDS.items():
            words = template.format(data=data, folder=folder).split()
            seconds, printed = timed_call(sys.executable, "-c", PEAK_MEMORY, *NMF, *words, NMF_DATA_DIR=folder)
            usages[name] = Usage(seconds, peak_mib=float(printed.split()[-1]))
    return usages


def growth(out: Path) -> str:
    clothes = fashion()
    on_small = _measure_commands(clothes, 3000)
    on_large = _measure_commands(clothes, 30_000)
    rows = []
    for name in COMMANDS:
        small = on_small[name]
        large = on_large[name]
        time_cells = [f"{small.seconds:.1f} → {large.seconds:.1f}", f"{large.seconds / small.seconds:.1f}×"]
        memory_cells = [f"{small.peak_mib:.0f} → {large.peak_mib:.0f}", f"{large.peak_mib / small.peak_mib:.1f}×"]
        rows.append([name, *time_cells, *memory_cells])
    return table(["3,000 → 30,000 images", "seconds", "growth", "peak MiB", "growth"], rows)


def _write_large_file(path: str) -> None:
    """Write copies of Fashion-MNIST, each shifted by up to two pixels each way."""
    images = fashion().samples.reshape(-1, 28, 28)
    X = np.lib.format.open_memmap(path, "w+", np.float32, (LARGE_FILE_COPIES * len(images), 784))
    shifts = product(range(-2, 3), repeat=2)
    for copy, shift in zip(np.split(X, LARGE_FILE_COPIES), shifts, strict=False):
        copy[:] = np.roll(images, shift, axis=(1, 2)).reshape(-1, 784)
    X.flush()


def larger_than_memory(out: Path) -> str:
    """Time a fit and a transform of a 4 GB file, with and without a cap on private memory."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/large.npy"
        model = f"{folder}/m.npz"
        _write_large_file(data)
        for title, cap in MEMORY_CAPS.items():
            capped_nmf = ("bash", "-c", 'ulimit -d "$0" && "$@"', cap, *NMF)
            fit_seconds, printed = timed_call(*capped_nmf, "fit", "--data", data, "--rank", 20, "-o", model, "--json")
            transform_seconds, _ = timed_call(*capped_nmf, "transform", model, data, "-o", f"{folder}/codes.npy")
            error = json.loads(printed)["relative_error"]
            rows.append([title, f"{fit_seconds:.0f}", f"{error:.4f}", f"{transform_seconds:.0f}"])
    return table(["cap", "fit at rank 20, seconds", "relative error", "transform, seconds"], rows)
