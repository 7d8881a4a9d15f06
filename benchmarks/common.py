"""What the benchmarks share: their data, their clock and their tables."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from nmfcli.core import environment
from nmfcli.core.arrays import Matrix, unit_rows
from nmfcli.core.errors import Unavailable
from nmfcli.data import sources
from nmfcli.data.dataset import Dataset
from nmfcli.data.known import fetch
from nmfcli.options.reading import ReadOptions

T = TypeVar("T")
RUNS = 3
FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
NMF = (sys.executable, "-m", "nmfcli")
# Title: the data set, its size, and the rank.
DENSE = {
    "ORL, 40": ("orl", None, 40),
    "ORL, 100": ("orl", None, 100),
    "ORL full size, 40": ("orl", "native", 40),
    "COIL-20, 36": ("coil20", None, 36),
    "PIE, 68": ("pie", None, 68),
    "Yale B, 38": ("yaleb", None, 38),
    "Fashion-MNIST, 32": ("fashion", None, 32),
}


def raw_file(name: str) -> Path:
    if path := fetch.find(name.replace(".", r"\."), environment.raw_dir()):
        return path.absolute()
    raise Unavailable(f"{name} is not in NMF_RAW_DIR")


def fashion() -> Dataset:
    """Fashion-MNIST's 60,000 training images, as Debian's dataset-fashion-mnist has them."""
    if not FASHION.exists():
        raise Unavailable(f"{FASHION} is missing: apt-get install dataset-fashion-mnist")
    return sources.find(str(FASHION), ReadOptions())


def load(name: str, size: str | None = None) -> tuple[Matrix, Dataset]:
    """The samples at length 1 in float64, and their data set. Of Fashion-MNIST it takes 10,000."""
    source = str(raw_file(name)) if "." in name or name == "pbmc3k" else name
    data = fashion().take(np.arange(10_000)) if name == "fashion" else sources.find(source, ReadOptions(size=size))
    return unit_rows(data.samples.astype(np.float64)), data


def timed(work: Callable[[], T]) -> tuple[float, T]:
    began = time.perf_counter()
    answer = work()
    return time.perf_counter() - began, answer


def median_time(work: Callable[[], object], runs: int = RUNS) -> float:
    return statistics.median(timed(work)[0] for _ in range(runs))


def call(*command: object, **env: str) -> str:
    done = subprocess.run(list(map(str, command)), env=os.environ | env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def shown(row: list[object]) -> list[object]:
    """Return a table's row, and show it at once, since the table may take long."""
    print(*row, sep=" | ", file=sys.stderr, flush=True)
    return row
