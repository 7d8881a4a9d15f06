"""Whole commands, start-up included."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import (
    NMF,
    RUNS,
    call,
    has_r_package,
    load_dataset,
    load_samples,
    median_time,
    raw_file,
    table,
    timed,
    timed_call,
)
from nmfcli.evaluation.protocols import design_splits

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


command_times = []
estimator_times = []
for _ in range(6):
    command_times.append(timeit.timeit(command, number=1))
    estimator_times.append(timeit.timeit(estimator, number=1))
print(statistics.median(command_times[1:]), statistics.median(estimator_times[1:]))
"""
R_SURVEY = """suppressMessages(library(NMF))
X <- as.matrix(read.table(commandArgs(TRUE)[1]))
cat(nmfEstimateRank(X, 2:6, method="brunet", nrun=20, seed=1, .options="p2")$measures$cophenetic)"""
GRID_RANKS = list(range(1, 21))


def _accuracy_of_eval(folder: str, *program: str) -> float:
    """Run `nmf eval` on ORL into a new results folder, and return its accuracy."""
    options = ["eval", "--data", "orl", "--method", "nmf", "--rank", 40, "--repeats", 20, "--json"]
    printed = call(*program, *options, "--out", tempfile.mkdtemp(dir=folder))
    return json.loads(printed)["results"][0]["mean"]


def _accuracy_of_script(folder: str, dtype: str, *init: str) -> float:
    """Run the same evaluation with scikit-learn, and return its accuracy."""
    script = Path(__file__).with_name("sklearn_script.py")
    return float(call(sys.executable, script, f"{folder}/{dtype}.npz", *init))


def whole_command(out: Path) -> str:
    """Time `nmf eval` against scikit-learn, on the same splits, with the data prepared and no result stored."""
    data = load_dataset("orl")
    plan = design_splits(data, {})
    with tempfile.TemporaryDirectory() as folder:
        splits = [split.indices(data, plan.protocol) for split in plan.splits()]
        for dtype in ("float64", "float32"):
            np.savez(f"{folder}/{dtype}.npz", X=data.samples.astype(dtype), y=data.labels, splits=splits)
        evaluate = partial(_accuracy_of_eval, folder)
        script = partial(_accuracy_of_script, folder)
        contenders = {
            "nmf eval": partial(evaluate, *NMF),
            "nmf eval with NumPy's sweep": partial(evaluate, sys.executable, "-c", WITHOUT_COMPILED_SWEEP),
            "scikit-learn's defaults": partial(script, "float64"),
            "scikit-learn, random start": partial(script, "float64", "random"),
            "scikit-learn, float32": partial(script, "float32"),
        }
        runs: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
        for _ in range(RUNS):
            for name, work in contenders.items():
                runs[name].append(timed(work))
    our_seconds = median(seconds for seconds, _ in runs["nmf eval"])
    rows = []
    for name in contenders:
        median_seconds = median(seconds for seconds, _ in runs[name])
        _, accuracy = runs[name][0]
        rows.append([name, f"{median_seconds:.2f}", f"{median_seconds / our_seconds:.1f}×", f"{accuracy:.2f}"])
    start_up = median_time(partial(call, *NMF, "--version"), 5)
    header = ["program", "seconds", "against nmf eval", "accuracy"]
    return f"{table(header, rows)}\n\n`nmf --version` takes {start_up:.2f} s."


def fit_without_labels(out: Path) -> str:
    """Time `nmf fit` against the estimator, in one process, after a first round that imports what is needed."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        tables = {"fashion.npy": load_samples("fashion"), "yaleb.npy": load_samples("yaleb")}
        for name, samples in tables.items():
            np.save(f"{folder}/{name}", samples)
        np.savetxt(f"{folder}/yaleb.csv", tables["yaleb.npy"], "%.5f", ",")
        for name in (*tables, "yaleb.csv"):
            printed = call(sys.executable, "-c", FIT_BOTH_WAYS, f"{folder}/{name}", f"{folder}/model.npz")
            command, estimator = map(float, printed.split()[-2:])
            rows.append([name, f"{command:.2f}", f"{estimator:.2f}", f"{command / estimator:.2f}×"])
    return table(["file", "nmf fit, s", "reading and the estimator's fit, s", "ratio"], rows)


def rank_survey(out: Path) -> str:
    """Time `nmf rank` against R's NMF package: ranks 2 to 6 with 20 starts each, on two cores.

    R makes no held-out fits, and so half as many fits.
    """
    path = raw_file("ALL_AML_data.txt")

    def survey() -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--samples", "columns", "--method", "kl-nmf", "--rank", "2-6", "--jobs", 2, "--json"]
            report = json.loads(call(*NMF, "rank", "--data", path, *options, "--out", folder))
        return [line["cophenetic"] for line in report["ranks"]]

    def row(program: str, seconds: float, correlations: list[float]) -> list[str]:
        return [program, f"{seconds:.1f}", ", ".join(f"{correlation:.3f}" for correlation in correlations)]

    runs = sorted(timed(survey) for _ in range(RUNS))
    seconds, correlations = runs[RUNS // 2]
    rows = [row("nmf rank", seconds, correlations)]
    if has_r_package("NMF"):
        seconds, printed = timed_call("Rscript", "-e", R_SURVEY, path, OPENBLAS_NUM_THREADS="1")
        correlations = [float(word) for word in printed.split()[-5:]]
        rows.append(row("R's NMF package", seconds, correlations))
    return table(["program", "seconds", "cophenetic correlations"], rows)


def runner(out: Path) -> str:
    """Time tasks that are next to no work, on one worker, so that their whole time bounds the runner's overhead."""
    rows = []
    for tasks in (2000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/tiny.npz", X=np.random.default_rng(0).random((40, 20)), y=np.arange(40) % 4)
            repeats = tasks // len(GRID_RANKS)
            grid = Path(folder, "grid.yaml")
            grid.write_text(f"data: tiny.npz\nout: results\nrepeats: {repeats}\nmethods: [pca]\nrank: {GRID_RANKS}\n")
            run_seconds, _ = timed_call(*NMF, "run", grid, "--jobs", 1)
            status_seconds, _ = timed_call(*NMF, "status", grid)
            report_seconds, _ = timed_call(*NMF, "report", f"{folder}/results")
        task_milliseconds = 1000 * run_seconds / tasks
        rows.append([f"{tasks:,}", f"{task_milliseconds:.1f}", f"{status_seconds:.1f}", f"{report_seconds:.1f}"])
    return table(["tasks", "ms a task", "status, s", "report with its page, s"], rows)
