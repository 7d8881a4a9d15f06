"""Every feature through each interface that users call, on small, sparse and large data."""

import json
import sys
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat
from threadpoolctl import threadpool_limits

import nmfcli
from benchmarks.common import NMF, fashion, raw_file, table, timed, timed_call
from nmfcli.data import sources
from nmfcli.data.dataset import Dataset
from nmfcli.methods.method import Method
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.catalogue import declaration

RANK = 20
METHODS = ("nmf", "kl-nmf", "gnmf", "dsnmf", "nedmf", "drnmf", "lwnmf", "dmnmf", "deep-dmnmf", "l21-nmf", "semi-nmf")
# Other options of nmf: an estimator's arguments, or None where only the commands have it.
OPTIONS: dict[str, dict[str, Any] | None] = {
    "--loss cauchy": {"loss": "cauchy"},
    "--loss beta:0.5": {"loss": "beta:0.5"},
    "--encoder robust": {"encoder": "robust"},
    "--preprocess local": None,
    "--blocks 2x2": None,
}
# The options that are timed only on images begin so.
FOR_IMAGES = ("--preprocess", "--blocks", "--encoder", "--loss beta")


def _write_files(folder: Path) -> dict[str, Path]:
    """Write the three data sets, and return their paths by title."""
    yaleb = sources.find("yaleb", ReadOptions())
    cells = sources.find(str(raw_file("pbmc3k")), ReadOptions())
    clothes = fashion().take(np.arange(6000))
    images = yaleb.samples[:, yaleb.layout.pixels]
    np.savez(folder / "small.npz", X=images[::8], y=yaleb.labels[::8])
    np.savez(folder / "large.npz", X=clothes.samples.reshape(-1, 28, 28), y=clothes.labels)
    labelled = np.flatnonzero(cells.labels >= 0)[::3]
    savemat(folder / "cells.mat", {"X": cells.samples[labelled].log1p(), "y": cells.labels[labelled]})
    return {
        "Yale B, 302": folder / "small.npz",
        "pbmc3k, 880": folder / "cells.mat",
        "Fashion-MNIST, 6,000": folder / "large.npz",
    }


def _time_estimator(data: Dataset, method: str, arguments: dict[str, Any]) -> list[float]:
    """Return the seconds of the estimator's `fit` and `transform`."""
    declared = declaration(method)
    assert isinstance(declared, Method)
    model = getattr(nmfcli, declared.estimator)(RANK, **arguments)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        fit_seconds, _ = timed(partial(model.fit, data.samples, data.labels))
        transform_seconds, _ = timed(partial(model.transform, data.samples))
    return [fit_seconds, transform_seconds]


def _time_commands(path: Path, method: str, option: str) -> list[float]:
    """Return the seconds of `nmf fit`, `nmf transform`, and `nmf run` on one split."""
    words = option.split()
    settings = {"data": str(path), "method": method, "rank": RANK, "repeats": 1, "out": "results"}
    if words:
        flag, value = words
        settings[flag.removeprefix("--")] = value
    with tempfile.TemporaryDirectory() as folder:
        grid = Path(folder, "grid.yaml")
        grid.write_text(json.dumps(settings))
        model = f"{folder}/model.npz"
        fit_options = ["--data", path, "--method", method, "--rank", RANK, *words, "--jobs", 1, "-o", model]
        fit_seconds, _ = timed_call(*NMF, "fit", *fit_options)
        transform_seconds, _ = timed_call(*NMF, "transform", model, path, "-o", f"{folder}/codes.npy")
        run_seconds, _ = timed_call(*NMF, "run", grid, "--jobs", 1)
    return [fit_seconds, transform_seconds, run_seconds]


def _seconds_text(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    return f"{seconds:.2f}" if seconds < 1 else f"{seconds:.1f}"


def _cell(path: Path, method: str, option: str) -> str:
    """Return the estimator's two times and the commands' three, as a cell of the table."""
    data = sources.find(str(path), ReadOptions())
    if data.kind != "images" and option.startswith(FOR_IMAGES):
        return "–"
    arguments = OPTIONS.get(option, {})
    estimator_seconds: Sequence[float | None] = [None, None]
    if arguments is not None:
        estimator_seconds = _time_estimator(data, method, arguments)
    command_seconds = _time_commands(path, method, option)
    return " / ".join(map(_seconds_text, [*estimator_seconds, *command_seconds]))


def features(out: Path) -> str:
    setups = [(method, "") for method in METHODS]
    setups += [("nmf", option) for option in OPTIONS]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        files = _write_files(Path(folder))
        for method, option in setups:
            cells = [_cell(path, method, option) for path in files.values()]
            row = [f"{method} {option}".strip(), *cells]
            print(*row, sep="   ", file=sys.stderr, flush=True)
            rows.append(row)
    return table([f"rank {RANK}", *files], rows)
