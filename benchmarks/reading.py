"""Reading large tables, beside pandas."""

import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.common import call, table

ROUNDS = 5
# Each reads the file in a fresh process, and prints its seconds, imports included, and its peak memory in KiB.
PROGRAM = """import sys, time
began = time.perf_counter()
{}
print(time.perf_counter() - began, [line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line][0])"""
READERS = (
    "import pandas; pandas.read_csv(sys.argv[1])",
    "from nmfcli.data import sources; sources.find(sys.argv[1], sources.ReadOptions())",
)


def _frames() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)

    def labelled(values: np.ndarray, named: bool = False) -> pd.DataFrame:
        frame = pd.DataFrame(values).add_prefix("f")
        more = {"label": rng.choice(["cat", "dog", "emu"], len(frame)) if named else rng.integers(0, 10, len(frame))}
        return pd.concat([frame, pd.DataFrame(more | ({"id": "s" + frame.index.astype(str)} if named else {}))], axis=1)

    return {
        "70,000 × 784 pixels": labelled(rng.integers(0, 256, (70_000, 784))),
        "28,000 × 1,000 fractions, with names": labelled(rng.random((28_000, 1000)).round(4), named=True),
        "1,000 × 20,000 fractions, with names": labelled(rng.random((1000, 20_000)).round(5), named=True),
        "2,000,000 × 10 fractions, with names": labelled(rng.random((2_000_000, 10)).round(5), named=True),
    }


def tables(out: Path) -> str:
    """Our side gives the checked data set, with its labels and names; pandas' gives a DataFrame."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for title, frame in _frames().items():
            frame.to_csv(path, index=False)
            rounds = [
                [call(sys.executable, "-c", PROGRAM.format(reader), path).split() for reader in READERS]
                for _ in range(ROUNDS)
            ]
            (their_time, their_peak), (time, peak) = (
                [median(float(run[i]) for run in runs) for i in (0, 1)] for runs in zip(*rounds, strict=True)
            )
            rows.append(
                [
                    title,
                    f"{path.stat().st_size / 1e6:.0f}",
                    f"{time:.2f} / {their_time:.2f}",
                    f"{time / their_time:.2f}×",
                    f"{peak / 1024:.0f} / {their_peak / 1024:.0f}",
                    f"{peak / their_peak:.2f}×",
                ]
            )
    return table(["table", "MB", "seconds, ours / pandas'", "time", "peak MiB, ours / pandas'", "memory"], rows)
