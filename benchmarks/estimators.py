"""Encoders, weighted fits and batches, through the estimator, on one thread."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from benchmarks.common import fashion, load_samples, median_time, table, timed
from benchmarks.solvers import squared_error
from nmfcli import NMF
from nmfcli.core.arrays import Matrix, squared_row_norms

# The title, the data set and the rank.
ENCODER_SETS = (("Yale B", "yaleb", 38), ("Fashion-MNIST", "fashion", 32), ("pbmc3k", "pbmc3k", 12))
WEIGHTED_SETS = (("ORL", "orl", 40), ("Yale B", "yaleb", 38))
GAP_SHARE = 0.3
OUTLIER_SHARE = 0.1
BATCH_SIZE = 1000


def _relative_error(X: Matrix, model: NMF) -> float:
    return (squared_error(X, model.components_, model.transform(X)) / squared_row_norms(X).sum()) ** 0.5


@threadpool_limits.wrap(1)
def encoders(out: Path) -> str:
    """Time our `transform` against scikit-learn's, which gets our basis and stops at its default tolerance."""
    rows = []
    for title, name, rank in ENCODER_SETS:
        X = load_samples(name)
        with warnings.catch_warnings(action="ignore"):
            ours = NMF(rank).fit(X)
            theirs = decomposition.NMF(rank, max_iter=1).fit(X)
            theirs.components_ = ours.components_
            theirs.max_iter = 200  # its default
            our_seconds = median_time(partial(ours.transform, X))
            their_seconds = median_time(partial(theirs.transform, X))
            errors = [f"{_relative_error(X, model):.6f}" for model in (ours, theirs)]
        microseconds = 1e6 * our_seconds / X.shape[0]
        rows.append([f"{title}, {rank}", f"{microseconds:.1f}", f"{their_seconds / our_seconds:.1f}×", *errors])
    return table(["data, rank", "µs a sample", "sooner than scikit-learn", "our error", "theirs"], rows)


@threadpool_limits.wrap(1)
def weights(out: Path) -> str:
    """Time default fits with gaps, and robust ones with outliers at the data's largest value, against a plain fit."""
    rows = []
    for title, name, rank in WEIGHTED_SETS:
        X = load_samples(name)
        chance = np.random.default_rng(0).random(X.shape)
        with_gaps = np.where(chance < GAP_SHARE, np.nan, X)
        with_outliers = np.where(chance < OUTLIER_SHARE, X.max(), X)
        weighted_fits = (
            partial(NMF(rank, missing="ignore").fit, with_gaps),
            partial(NMF(rank, loss="huber").fit, with_outliers),
            partial(NMF(rank, loss="cauchy").fit, with_outliers),
        )
        with warnings.catch_warnings(action="ignore"):
            plain_seconds = median_time(partial(NMF(rank).fit, X))
            ratios = [f"{median_time(fit) / plain_seconds:.1f}×" for fit in weighted_fits]
        rows.append([f"{title}, {rank}", f"{plain_seconds:.2f}", *ratios])
    return table(["data, rank", "plain, seconds", f"{GAP_SHARE:.0%} missing", "huber", "cauchy"], rows)


@threadpool_limits.wrap(1)
def batches(out: Path) -> str:
    """Time one pass of `partial_fit` against a whole fit, and against scikit-learn's."""
    X = fashion().samples

    def one_pass(model: NMF) -> NMF:
        for first in range(0, len(X), BATCH_SIZE):
            model.partial_fit(X[first : first + BATCH_SIZE])
        return model

    rows = []
    fits = {
        "NMF.fit": partial(NMF(32).fit, X),
        "NMF.partial_fit, one pass": partial(one_pass, NMF(32)),
        "MiniBatchNMF.partial_fit, one pass": partial(one_pass, decomposition.MiniBatchNMF(32, random_state=0)),
    }
    with warnings.catch_warnings(action="ignore"):
        for name, fit in fits.items():
            seconds, model = timed(fit)
            rows.append([name, f"{seconds:.2f}", f"{_relative_error(X, model):.4f}"])
    return table(["60,000 Fashion-MNIST images, rank 32", "seconds", "relative error"], rows)
