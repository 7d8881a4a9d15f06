"""How time and memory grow with ten times the samples."""

import tracemalloc
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import table, timed
from nmfcli.core.hashing import stream
from nmfcli.methods.fitting import pose
from nmfcli.methods.method import Method
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.problem import Training

SIZES = (2000, 20_000)
FEATURES, RANK, CLASSES = 1024, 36, 20


def measure(method: Method, solver: str) -> list[str]:
    """The two sizes take turns, so that a change in the machine's speed meets both."""
    peaks, solvers = [], []
    params = {param.name: 2 for param in method.params if param.name == "pretrain"}
    for count in SIZES:
        rng, labels = np.random.default_rng(0), np.arange(count) % CLASSES
        tracemalloc.start()
        X = rng.random((count, FEATURES), np.float32)
        X += rng.random((CLASSES, FEATURES), np.float32)[labels]
        solvers.append(
            method.solvers[solver](pose(method, Training(X, labels), RANK, params, SolverOptions(), stream(0))[0])
        )
        for _ in range(2):
            next(solvers[-1])
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    rounds = [[min(timed(steps.__next__)[0] for _ in range(3)) for steps in solvers] for _ in range(5)]
    times = 1000 * np.median(rounds, axis=0)
    return [
        f"{method.name} {solver}",
        *(text for a, b in (times, peaks) for text in (f"{a:.1f} → {b:.1f}", f"{b / a:.1f}×")),
    ]


@threadpool_limits.wrap(1)
def growth(out: Path) -> str:
    rows = [measure(method, solver) for method in METHODS for solver in method.solvers]
    return table(["solver", "ms an iteration", "growth", "peak MiB", "growth"], rows)
