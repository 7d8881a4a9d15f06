"""Every feature through each interface that users call, on small, sparse and large data."""

import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat
from threadpoolctl import threadpool_limits

import nmfcli
from benchmarks.common import NMF, call, fashion, raw_file, table, timed
from nmfcli.data import sources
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
FOR_IMAGES = ("--preprocess", "--blocks", "--encoder", "--loss beta")


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    yaleb = sources.find("yaleb", ReadOptions())
    cells = sources.find(str(raw_file("pbmc3k")), ReadOptions())
    clothes = fashion().take(np.arange(6000))
    images = yaleb.samples[:, yaleb.layout.pixels]
    np.savez(folder / "small.npz", X=images[::8], y=yaleb.labels[::8])
    np.savez(folder / "large.npz", X=clothes.samples.reshape(-1, 28, 28), y=clothes.labels)
    known = np.flatnonzero(cells.labels >= 0)[::3]
    savemat(folder / "cells.mat", {"X": cells.samples[known].log1p(), "y": cells.labels[known]})
    yield "Yale B, 302", folder / "small.npz"
    yield "pbmc3k, 880", folder / "cells.mat"
    yield "Fashion-MNIST, 6,000", folder / "large.npz"


def _cell(path: Path, method: str, option: str) -> str:
    """Seconds for the estimator's fit and transform, nmf fit, nmf transform, and nmf run on one split."""
    data, found, words = sources.find(str(path), ReadOptions()), declaration(method), option.split()
    if data.kind != "images" and option.startswith(FOR_IMAGES):
        return "–"
    assert isinstance(found, Method)
    seconds: list[float | None] = [None, None]
    if (arguments := OPTIONS.get(option, {})) is not None:
        model = getattr(nmfcli, found.estimator)(RANK, **arguments)
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            seconds = [timed(partial(model.fit, data.samples, data.labels))[0]]
            seconds.append(timed(partial(model.transform, data.samples))[0])
    with tempfile.TemporaryDirectory() as folder:
        grid, stored = Path(folder, "grid.yaml"), f"{folder}/model.npz"
        settings = {"data": str(path), "method": method, "rank": RANK, "repeats": 1, "out": "results"}
        grid.write_text(json.dumps(settings | ({words[0][2:]: words[1]} if words else {})))
        for command in (
            ("fit", "--data", path, "--method", method, "--rank", RANK, *words, "--jobs", 1, "-o", stored),
            ("transform", stored, path, "-o", f"{folder}/codes.npy"),
            ("run", grid, "--jobs", 1),
        ):
            seconds.append(timed(partial(call, *NMF, *command))[0])
    return " / ".join("–" if own is None else f"{own:.2f}" if own < 1 else f"{own:.1f}" for own in seconds)


def features(out: Path) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        files = dict(_files(Path(folder)))
        for method, option in [*((name, "") for name in METHODS), *(("nmf", own) for own in OPTIONS)]:
            rows.append([f"{method} {option}".strip(), *(_cell(path, method, option) for path in files.values())])
            print(*rows[-1], sep="   ", file=sys.stderr, flush=True)
    return table([f"rank {RANK}", *files], rows)
