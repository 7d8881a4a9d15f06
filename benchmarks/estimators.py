"""Encoders, weighted fits and batches, through the estimator, on one thread."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from benchmarks.common import fashion, load, median_time, table, timed
from benchmarks.solvers import squared_error
from nmfcli import NMF
from nmfcli.core.arrays import Matrix, squared_row_norms

SETS = {"Yale B": ("yaleb", 38), "Fashion-MNIST": ("fashion", 32), "pbmc3k": ("pbmc3k", 12)}


def _error(X: Matrix, model: NMF) -> float:
    return (squared_error(X, model.components_, model.transform(X)) / squared_row_norms(X).sum()) ** 0.5


@threadpool_limits.wrap(1)
def encoders(out: Path) -> str:
    """Both encode with our basis. scikit-learn stops at its default tolerance."""
    rows = []
    for title, (name, rank) in SETS.items():
        X = load(name)[0]
        with warnings.catch_warnings(action="ignore"):
            ours, theirs = NMF(rank).fit(X), decomposition.NMF(rank, max_iter=1).fit(X)
            theirs.components_, theirs.max_iter = ours.components_, 200
            own, other = (median_time(partial(model.transform, X)) for model in (ours, theirs))
            errors = [f"{_error(X, model):.6f}" for model in (ours, theirs)]
        rows.append([f"{title}, {rank}", f"{1e6 * own / X.shape[0]:.1f}", f"{other / own:.1f}×", *errors])
    return table(["data, rank", "µs a sample", "sooner than scikit-learn", "our error", "theirs"], rows)


@threadpool_limits.wrap(1)
def weights(out: Path) -> str:
    """Default fits. The robust one is of data with a tenth of its entries at the peak."""
    rows = []
    for title, (name, rank) in ({"ORL": ("orl", 40), "Yale B": SETS["Yale B"]}).items():
        X = load(name)[0]
        chance = np.random.default_rng(0).random(X.shape)
        fits = (
            partial(NMF(rank).fit, X),
            partial(NMF(rank, missing="ignore").fit, np.where(chance < 0.3, np.nan, X)),
            *(partial(NMF(rank, loss=own).fit, np.where(chance < 0.1, X.max(), X)) for own in ("huber", "cauchy")),
        )
        with warnings.catch_warnings(action="ignore"):
            plain, *others = (median_time(fit) for fit in fits)
        rows.append([f"{title}, {rank}", f"{plain:.2f}", *(f"{own / plain:.1f}×" for own in others)])
    return table(["data, rank", "plain, seconds", "30% missing", "huber", "cauchy"], rows)


@threadpool_limits.wrap(1)
def batches(out: Path) -> str:
    X, rows = fashion().samples, []

    def one_pass(model: NMF) -> NMF:
        for first in range(0, len(X), 1000):
            model.partial_fit(X[first : first + 1000])
        return model

    fits = {
        "NMF.fit": partial(NMF(32).fit, X),
        "NMF.partial_fit, one pass": partial(one_pass, NMF(32)),
        "MiniBatchNMF.partial_fit, one pass": partial(one_pass, decomposition.MiniBatchNMF(32, random_state=0)),
    }
    with warnings.catch_warnings(action="ignore"):
        for name, fit in fits.items():
            seconds, model = timed(fit)
            rows.append([name, f"{seconds:.2f}", f"{_error(X, model):.4f}"])
    return table(["60,000 Fashion-MNIST images, rank 32", "seconds", "relative error"], rows)
