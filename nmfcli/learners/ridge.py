"""Ridge regression whose strength is chosen by its closed-form leave-one-out error."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense, peak
from nmfcli.solvers.problem import Training

# In units of the centred samples' mean squared length.
STRENGTHS = np.logspace(-4, 2, 19)


@dataclass(frozen=True)
class Centred:
    """The centred samples over `unit`, as their principal axes in sample space and squared singular values."""

    X: Matrix
    unit: float
    mean: Array
    axes: Array  # samples × directions, orthonormal
    squares: Array

    def back(self, weights: Array) -> Array:
        """(X − mean)ᵀ·weights, without making a sparse X dense."""
        return np.asarray(self.X.T @ weights - np.outer(self.mean, weights.sum(axis=0)))


def centred(training: Training) -> Centred:
    return training.once("centred", lambda: _centred(training.samples))


def _centred(samples: Matrix) -> Centred:
    """From the Gram matrix of the samples or of the features, whichever is smaller."""
    count, features = samples.shape
    side = min(count, features)
    limits.require_memory(8 * side * (3 * side + 2 * count), f"the principal axes of {count:,} × {features:,} data")
    unit = peak(samples) or 1.0
    X = samples.astype(np.float64) / unit
    mean = np.asarray(X.mean(axis=0)).ravel()
    if count <= features:
        gram = dense(X @ X.T)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
    else:
        gram = dense(X.T @ X) - count * np.outer(mean, mean)
    squares, axes = np.linalg.eigh(gram)
    kept = squares > max(1e-11 * squares[-1], 1e-13 * count * float(mean @ mean))
    squares, axes = squares[kept][::-1], axes[:, kept][:, ::-1]
    if count > features:
        axes = (X @ axes - mean @ axes) / np.sqrt(squares)
    return Centred(X, unit, mean, np.ascontiguousarray(axes), squares)


@dataclass(frozen=True)
class Ridge:
    weights: Array
    offset: Array
    held_out: Array  # each training sample's prediction by the fit that leaves it out


def ridge(training: Training, targets: Array) -> Ridge:
    """The affine map from samples to `targets`."""
    data, count = centred(training), len(targets)
    size, centre = peak(targets) or 1.0, targets.mean(axis=0, dtype=np.float64)
    targets = (targets - centre) / size
    loads = data.axes.T @ targets
    strengths = STRENGTHS * (data.squares.sum() / count or 1)
    shrinks = data.squares / (data.squares + strengths[:, None])
    freedom = np.maximum(1 - 1 / count - shrinks @ (data.axes**2).T, 1e-12)

    def errors(i: int) -> Array:
        return np.asarray((targets - data.axes @ (shrinks[i, :, None] * loads)) / freedom[i, :, None])

    best = min(range(len(strengths)), key=lambda i: float(np.sum(errors(i) ** 2)))
    weights = size * data.back(data.axes @ (loads / (data.squares + strengths[best])[:, None]))
    return Ridge(weights / data.unit, centre - data.mean @ weights, centre + size * (targets - errors(best)))


def labelled_ridge(training: Training, targets: Array) -> Ridge:
    """The same from the labelled samples alone. A supervised fit teaches the others' codes nothing, and as
    targets they would dilute what it taught these."""
    if training.labels is None or training.labels.min() >= 0:
        return ridge(training, targets)
    known = np.flatnonzero(training.labels >= 0)
    fit = ridge(Training(training.samples[known]), targets[known])
    held_out = np.asarray(training.samples @ fit.weights + fit.offset)
    held_out[known] = fit.held_out
    return Ridge(fit.weights, fit.offset, held_out)
