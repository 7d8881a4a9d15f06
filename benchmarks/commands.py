"""Whole commands, start-up included."""

import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import NMF, RUNS, call, load, median_time, raw_file, table, timed
from nmfcli.evaluation.protocols import design

WITHOUT_COMPILED_SWEEP = (
    "import sys; sys.modules['nmfcli.solvers._sweep64'] = None; from nmfcli.cli.main import main; main()"
)
FIT_BOTH_WAYS = """
import statistics, sys, timeit
import numpy as np, pandas as pd
from nmfcli import NMF
from nmfcli.cli.main import main

data, model = sys.argv[1:]
sys.argv = ["nmf", "fit", "--data", data, "--rank", "20", "--jobs", "1", "-o", model, "--force", "--quiet"]


def command():
    try:
        main()
    except SystemExit as end:
        assert not end.code


def estimator():
    NMF(20, random_state=0).fit(np.load(data) if data.endswith("npy") else pd.read_csv(data, header=None))


rounds = [[timeit.timeit(work, number=1) for work in (command, estimator)] for _ in range(6)]
print(*map(statistics.median, zip(*rounds[1:])))
"""
R_SURVEY = """suppressMessages(library(NMF))
X <- as.matrix(read.table(commandArgs(TRUE)[1]))
cat(nmfEstimateRank(X, 2:6, method="brunet", nrun=20, seed=1, .options="p2")$measures$cophenetic)"""


def whole_command(out: Path) -> str:
    """On the same splits, with the data prepared, and no result stored."""
    data = load("orl")[1]
    plan = design(data, {})
    with tempfile.TemporaryDirectory() as folder:
        splits = [split.sides(data, plan.protocol) for split in plan.splits()]
        for dtype in ("float64", "float32"):
            np.savez(f"{folder}/{dtype}.npz", X=data.samples.astype(dtype), y=data.labels, splits=splits)

        def evaluate(*program: str) -> float:
            options = ["eval", "--data", "orl", "--method", "nmf", "--rank", 40, "--repeats", 20, "--json"]
            return json.loads(call(*program, *options, "--out", tempfile.mkdtemp(dir=folder)))["results"][0]["mean"]

        def script(dtype: str, *init: str) -> float:
            return float(
                call(sys.executable, Path(__file__).with_name("sklearn_script.py"), f"{folder}/{dtype}.npz", *init)
            )

        contenders = {
            "nmf eval": partial(evaluate, *NMF),
            "nmf eval with NumPy's sweep": partial(evaluate, sys.executable, "-c", WITHOUT_COMPILED_SWEEP),
            "scikit-learn's defaults": partial(script, "float64"),
            "scikit-learn, random start": partial(script, "float64", "random"),
            "scikit-learn, float32": partial(script, "float32"),
        }
        rounds = [[timed(work) for work in contenders.values()] for _ in range(RUNS)]
    seconds = [median(run[0] for run in runs) for runs in zip(*rounds, strict=True)]
    rows = [
        [name, f"{own:.2f}", f"{own / seconds[0]:.1f}×", f"{first[1]:.2f}"]
        for name, own, first in zip(contenders, seconds, rounds[0], strict=True)
    ]
    start_up = median_time(partial(call, *NMF, "--version"), 5)
    header = ["program", "seconds", "against nmf eval", "accuracy"]
    return f"{table(header, rows)}\n\n`nmf --version` takes {start_up:.2f} s."


def fit_without_labels(out: Path) -> str:
    """In one process, after a first round that imports what is needed."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        tables = {"fashion.npy": load("fashion")[0], "yaleb.npy": load("yaleb")[0]}
        for name, samples in tables.items():
            np.save(f"{folder}/{name}", samples)
        np.savetxt(f"{folder}/yaleb.csv", tables["yaleb.npy"], "%.5f", ",")
        for name in (*tables, "yaleb.csv"):
            printed = call(sys.executable, "-c", FIT_BOTH_WAYS, f"{folder}/{name}", f"{folder}/model.npz")
            command, estimator = map(float, printed.split()[-2:])
            rows.append([name, f"{command:.2f}", f"{estimator:.2f}", f"{command / estimator:.2f}×"])
    return table(["file", "nmf fit, s", "reading and the estimator's fit, s", "ratio"], rows)


def rank_survey(out: Path) -> str:
    """Ranks 2 to 6 with 20 starts each, on two cores. R makes no held-out fits, and so half as many."""
    path = raw_file("ALL_AML_data.txt")

    def survey() -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--samples", "columns", "--method", "kl-nmf", "--rank", "2-6", "--jobs", 2, "--json"]
            found = json.loads(call(*NMF, "rank", "--data", path, *options, "--out", folder))
        return [line["cophenetic"] for line in found["ranks"]]

    runs = {"nmf rank": sorted(timed(survey) for _ in range(RUNS))[RUNS // 2]}
    if shutil.which("Rscript") and "TRUE" in call("Rscript", "-e", 'cat(requireNamespace("NMF"))'):
        seconds, printed = timed(partial(call, "Rscript", "-e", R_SURVEY, path, OPENBLAS_NUM_THREADS="1"))
        runs["R's NMF package"] = seconds, list(map(float, printed.split()[-5:]))
    rows = [
        [name, f"{seconds:.1f}", ", ".join(f"{own:.3f}" for own in found)] for name, (seconds, found) in runs.items()
    ]
    return table(["program", "seconds", "cophenetic correlations"], rows)


def runner(out: Path) -> str:
    """Tasks that are next to no work, on one worker, so that their whole time bounds the runner's overhead."""
    rows = []
    for count in (2000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/tiny.npz", X=np.random.default_rng(0).random((40, 20)), y=np.arange(40) % 4)
            grid = Path(folder, "grid.yaml")
            grid.write_text(
                f"data: tiny.npz\nout: results\nrepeats: {count // 20}\nmethods: [pca]\nrank: {list(range(1, 21))}\n"
            )
            run, status = (
                timed(partial(call, *NMF, *words))[0] for words in (("run", grid, "--jobs", 1), ("status", grid))
            )
            report = timed(partial(call, *NMF, "report", f"{folder}/results"))[0]
        rows.append([f"{count:,}", f"{1000 * run / count:.1f}", f"{status:.1f}", f"{report:.1f}"])
    return table(["tasks", "ms a task", "status, s", "report with its page, s"], rows)
