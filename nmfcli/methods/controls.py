"""Representations with no NMF in them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, is_sparse
from nmfcli.core.params import Param
from nmfcli.learners.encoders import Affine, Identity
from nmfcli.learners.ridge import Centred, centred, ridge
from nmfcli.methods.method import Control
from nmfcli.solvers.classes import Classes
from nmfcli.solvers.epsilons import FLOOR
from nmfcli.solvers.training import Training

NO_SEPARATION = 1e-8  # a whitened direction in which the class means differ by less is rounding noise
MIN_WITHIN_SHARE = 1e-6  # of the total scatter. Without it, classes with no spread would get no shrinkage
# Ledoit and Wolf's estimate is kept between these, so that S_W stays invertible and still counts.
MIN_SHRINKAGE = 1e-3
MAX_SHRINKAGE = 0.999


def _labelled(training: Training) -> tuple[Training, Classes]:
    """Return the labelled samples, and their classes."""
    assert training.labels is not None
    known = np.flatnonzero(training.labels >= 0)
    classes = Classes(training.labels[known])
    if len(known) == len(training.labels):
        return training, classes
    return Training(training.samples[known]), classes


def _along(data: Centred, directions: Array) -> Affine:
    """Return the projection on `directions`, which are given in the coordinates of the leading principal axes."""
    count = len(directions)
    weights = data.back(data.axes[:, :count] @ (directions / np.sqrt(data.squares[:count])[:, None]))
    return Affine(weights, -data.unit * data.mean @ weights)


def pca(training: Training, rank: int, params: Mapping[str, Any]) -> Affine:
    """Return the projection on the leading principal axes. Sparse samples stay sparse."""
    if is_sparse(training.samples) and rank < min(training.samples.shape):
        from sklearn.decomposition import PCA

        fit = PCA(rank, svd_solver="arpack", random_state=0).fit(training.samples.astype(np.float64))
        return Affine(fit.components_.T, -fit.mean_ @ fit.components_.T)
    data = centred(training)
    return _along(data, np.eye(min(rank, len(data.squares)), rank))


def lda(training: Training, rank: int, params: Mapping[str, Any]) -> Affine:
    """Return the projection on Fisher's directions, whitened by the shrunk within-class covariance.

    They lie in the span of the centred samples, so the work is done on the principal axes. There the total scatter is
    diagonal, and S_W = S_T − S_B leaves an eigenproblem of one row for each class.
    """
    labelled, classes = _labelled(training)
    data = centred(labelled)
    features = training.samples.shape[1]
    scores = data.axes.T * np.sqrt(data.squares)[:, None]
    means = classes.means(scores)
    deviations = scores - classes.spread(means)

    within_scatter = max(float(np.sum(deviations**2)), MIN_WITHIN_SHARE * data.squares.sum())
    shrinkage = params["shrinkage"] or _ledoit_wolf(deviations, features)
    ridge_term = shrinkage / (1 - shrinkage) * within_scatter / features
    whitening = (data.squares + ridge_term)[:, None] ** -0.5
    axes, values, _ = np.linalg.svd(whitening * means * np.sqrt(classes.sizes), full_matrices=False)

    kept_count = min(max(classes.count - 1, 1), int((values > NO_SEPARATION).sum()))
    within_deviations = np.sqrt(np.maximum(1 - values[:kept_count] ** 2, FLOOR))
    directions = np.zeros((len(whitening), max(kept_count, 1)))
    directions[:, :kept_count] = whitening * axes[:, :kept_count] / within_deviations
    return _along(data, directions)


def _ledoit_wolf(deviations: Array, features: int) -> float:
    """Return Ledoit and Wolf's (2004) shrinkage for the covariance of these columns in a space of `features`."""
    count = deviations.shape[1]
    covariance = deviations @ deviations.T / count
    size = float(np.sum(covariance**2))
    spread = size - float(np.trace(covariance)) ** 2 / features
    if spread <= 0:  # the covariance is a multiple of I already, so any shrinkage gives the same
        return 0.5
    noise = (float(np.sum(np.sum(deviations**2, axis=0) ** 2)) / count - size) / count
    return float(np.clip(noise / spread, MIN_SHRINKAGE, MAX_SHRINKAGE))


def label_ridge(training: Training, rank: int, params: Mapping[str, Any]) -> Affine:
    """Return the ridge regression from the labelled samples to their one-hot labels."""
    labelled, classes = _labelled(training)
    fit = ridge(labelled, classes.member)
    return Affine(fit.weights, fit.offset)


RAW = Control(
    name="raw",
    title="Control: the samples themselves",
    objective="none",
    source="The usual baseline.",
    fit=lambda training, rank, params: Identity(),
)
PCA = Control(
    name="pca",
    title="Control: principal components",
    objective="the projection on the centred samples' leading principal axes",
    source="Pearson, 1901.",
    rank="fixed",
    fit=pca,
)
LDA = Control(
    name="lda",
    title="Control: shrinkage linear discriminant analysis",
    objective="the c − 1 directions that maximise S_B against (1 − shrinkage)·S_W + shrinkage·(tr S_W / features)·I",
    source="Fisher, 1936, with the shrinkage of Ledoit and Wolf, 2004.",
    params=(Param("shrinkage", 0.0, "0 takes Ledoit and Wolf's estimate", high=1, open_high=True),),
    supervised=True,
    grid=({"shrinkage": 0.05}, {"shrinkage": 0.5}, {"shrinkage": 0.9}),
    fit=lda,
)
RIDGE = Control(
    name="ridge",
    title="Control: ridge regression on the labels",
    objective="the regression encoder, aimed at one-hot labels",
    source="Hoerl and Kennard, 1970; the strength is chosen by leave-one-out error.",
    supervised=True,
    distance="cosine",
    fit=label_ridge,
)
