"""Reading large tables, beside pandas."""

import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import call, table

ROUNDS = 5
# Reads the file in a fresh process, and prints its seconds, imports included, and its peak memory in KiB.
PROGRAM = """import sys, time
began = time.perf_counter()
{}
print(time.perf_counter() - began, [line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line][0])"""
PANDAS_READER = "import pandas; pandas.read_csv(sys.argv[1])"
OUR_READER = "from nmfcli.data import sources; sources.find(sys.argv[1], sources.ReadOptions())"


class Usage(NamedTuple):
    seconds: float
    peak_mib: float


def _frames() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)

    def labelled(values: np.ndarray, has_names: bool = False) -> pd.DataFrame:
        frame = pd.DataFrame(values).add_prefix("f")
        if has_names:
            columns = {"label": rng.choice(["cat", "dog", "emu"], len(frame)), "id": "s" + frame.index.astype(str)}
        else:
            columns = {"label": rng.integers(0, 10, len(frame))}
        return pd.concat([frame, pd.DataFrame(columns)], axis=1)

    return {
        "70,000 × 784 pixels": labelled(rng.integers(0, 256, (70_000, 784))),
        "28,000 × 1,000 fractions, with names": labelled(rng.random((28_000, 1000)).round(4), has_names=True),
        "1,000 × 20,000 fractions, with names": labelled(rng.random((1000, 20_000)).round(5), has_names=True),
        "2,000,000 × 10 fractions, with names": labelled(rng.random((2_000_000, 10)).round(5), has_names=True),
    }


def _measure(reader: str, path: Path) -> Usage:
    seconds, peak_kib = call(sys.executable, "-c", PROGRAM.format(reader), path).split()
    return Usage(float(seconds), float(peak_kib) / 1024)


def _median(runs: list[Usage]) -> Usage:
    return Usage(median(run.seconds for run in runs), median(run.peak_mib for run in runs))


def tables(out: Path) -> str:
    """Time our reader against pandas. Ours gives the checked data set with its labels and names, pandas a DataFrame."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for title, frame in _frames().items():
            frame.to_csv(path, index=False)
            their_runs = []
            our_runs = []
            for _ in range(ROUNDS):
                their_runs.append(_measure(PANDAS_READER, path))
                our_runs.append(_measure(OUR_READER, path))
            theirs = _median(their_runs)
            ours = _median(our_runs)
            time_cells = [f"{ours.seconds:.2f} / {theirs.seconds:.2f}", f"{ours.seconds / theirs.seconds:.2f}×"]
            memory_cells = [f"{ours.peak_mib:.0f} / {theirs.peak_mib:.0f}", f"{ours.peak_mib / theirs.peak_mib:.2f}×"]
            rows.append([title, f"{path.stat().st_size / 1e6:.0f}", *time_cells, *memory_cells])
    return table(["table", "MB", "seconds, ours / pandas'", "time", "peak MiB, ours / pandas'", "memory"], rows)
