"""What the benchmarks share: their data, their clock and their tables."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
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
RUNS = 3  # of a measurement, whose median is reported
FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
FASHION_SUBSET = 10_000  # the images that `load` takes
NMF = (sys.executable, "-m", "nmfcli")


def raw_file(name: str) -> Path:
    """Return the path of a file or folder in NMF_RAW_DIR."""
    path = fetch.find(name.replace(".", r"\."), environment.raw_dir())
    if not path:
        raise Unavailable(f"{name} is not in NMF_RAW_DIR")
    return path.absolute()


def fashion() -> Dataset:
    """Return Fashion-MNIST's 60,000 training images, as Debian's dataset-fashion-mnist has them."""
    if not FASHION.exists():
        raise Unavailable(f"{FASHION} is missing: apt-get install dataset-fashion-mnist")
    return sources.find(str(FASHION), ReadOptions())


def load_dataset(name: str, size: str | None = None) -> Dataset:
    """Return a known data set, a file in NMF_RAW_DIR, or for "fashion" a part of Fashion-MNIST."""
    if name == "fashion":
        return fashion().take(np.arange(FASHION_SUBSET))
    source = name
    if "." in name or name == "pbmc3k":
        source = str(raw_file(name))
    return sources.find(source, ReadOptions(size=size))


def unit_samples(data: Dataset) -> Matrix:
    """Return the samples at length 1, in float64."""
    return unit_rows(data.samples.astype(np.float64))


def load_samples(name: str, size: str | None = None) -> Matrix:
    """Return the `unit_samples` of the data set of this name."""
    return unit_samples(load_dataset(name, size))


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """Return the seconds that `work` takes, and its result."""
    began = time.perf_counter()
    answer = work()
    return time.perf_counter() - began, answer


def median_time(work: Callable[[], object], runs: int = RUNS) -> float:
    return statistics.median(timed(work)[0] for _ in range(runs))


def call(*command: object, **env: str) -> str:
    """Run a program with these further environment variables, and return what it prints. Raise if it fails."""
    process = subprocess.run(list(map(str, command)), env=os.environ | env, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
    return process.stdout


def timed_call(*command: object, **env: str) -> tuple[float, str]:
    """Return the seconds that a program takes, and what it prints."""
    return timed(partial(call, *command, **env))


def has_r_package(name: str) -> bool:
    if not shutil.which("Rscript"):
        return False
    return "TRUE" in call("Rscript", "-e", f'cat(requireNamespace("{name}"))')


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table. All columns but the first are aligned right."""
    alignments = ["---"] + ["---:"] * (len(header) - 1)
    lines = []
    for row in [header, alignments, *rows]:
        cells = " | ".join(map(str, row))
        lines.append(f"| {cells} |")
    return "\n".join(lines)


def show(row: Sequence[object]) -> None:
    """Print a table's row at once, since the whole table may take long."""
    print(*row, sep=" | ", file=sys.stderr, flush=True)


def live_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a `table`, and `show` each row as soon as it is yielded."""
    finished = []
    for row in rows:
        show(row)
        finished.append(row)
    return table(header, finished)
