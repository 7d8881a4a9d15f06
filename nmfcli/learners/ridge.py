"""Ridge regression whose strength is chosen by its closed-form leave-one-out error. It runs on the samples' device."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, namespace, to_host
from nmfcli.solvers.epsilons import FLOOR
from nmfcli.solvers.matrices import DataMatrix, Dense
from nmfcli.solvers.training import Training

STRENGTHS = np.logspace(-4, 2, 19)  # in units of the centred samples' mean squared length
# A squared singular value is float64's rounding below this share of the largest, or of what centring took away.
NOISE_OF_LARGEST = 1e-11
NOISE_OF_MEAN = 1e-13


@dataclass(frozen=True)
class Centred:
    """The samples, centred and divided by `unit`, as their principal axes and squared singular values."""

    X: DataMatrix  # divided by `unit`, but not centred, so that it stays sparse
    unit: float
    mean: Array
    axes: Array  # samples × directions, orthonormal
    squares: Array  # descending

    def back(self, weights: Array) -> Array:
        """Return (X − mean)ᵀ·weights."""
        return self.X.mix(weights.T).T - self.mean[:, None] * namespace(weights).sum(weights, axis=0)


def centred(training: Training) -> Centred:
    """Return the samples' principal axes, which all fits on them share."""
    return training.once("centred", lambda: _centred(training.matrix))


def _centred(X: DataMatrix) -> Centred:
    """Find the axes from the Gram matrix of the samples or of the features, whichever is smaller."""
    xp = namespace(X.like)
    count, features = X.shape
    side = min(count, features)
    X.require_memory(8 * side * (3 * side + 2 * count), f"the principal axes of {count:,} × {features:,} data")
    unit = X.peak() or 1.0
    X = X.in_unit(unit)
    mean = X.feature_sums() / count
    if count <= features:
        gram = X.overlaps(X)
        gram -= xp.mean(gram, axis=0)
        gram -= xp.mean(gram, axis=1, keepdims=True)
    else:
        gram = X.transposed().overlaps(X.transposed()) - count * mean[:, None] * mean

    squares, axes = xp.linalg.eigh(gram)
    noise = max(NOISE_OF_LARGEST * float(squares[-1]), NOISE_OF_MEAN * count * float(mean @ mean))
    kept_count = int(xp.count_nonzero(squares > noise))
    squares = xp.flip(squares)[:kept_count]
    axes = backend.copy(xp.flip(axes, axis=1)[:, :kept_count])
    if count > features:
        axes = (X.times(axes) - mean @ axes) / xp.sqrt(squares)
    return Centred(X, unit, mean, axes, squares)


@dataclass(frozen=True)
class Ridge:
    """An affine map, as NumPy arrays."""

    weights: Array
    offset: Array
    held_out: Array  # each training sample's prediction by the fit that leaves it out


def ridge(training: Training, targets: Array) -> Ridge:
    """Return the affine map from the samples to `targets`, samples × outputs."""
    data = centred(training)
    xp = namespace(data.axes)
    targets = backend.beside(targets, data.axes)
    count = targets.shape[0]
    size = Dense(targets).peak() or 1.0
    centre = xp.mean(targets, axis=0)
    targets = (targets - centre) / size

    loads = data.axes.T @ targets
    strengths = backend.to_device_of(STRENGTHS * (float(xp.sum(data.squares)) / count or 1), targets)
    shrinkages = data.squares / (data.squares + strengths[:, None])  # strengths × directions
    leverages = 1 / count + shrinkages @ (data.axes**2).T  # strengths × samples
    freedoms = backend.at_least(1 - leverages, FLOOR)

    def held_out_errors(i: int) -> Array:
        residuals = targets - data.axes @ (shrinkages[i, :, None] * loads)
        return residuals / freedoms[i, :, None]

    best = min(range(len(STRENGTHS)), key=lambda i: float(xp.sum(held_out_errors(i) ** 2)))
    weights = size * data.back(data.axes @ (loads / (data.squares + strengths[best])[:, None]))
    offset = centre - data.mean @ weights
    held_out = centre + size * (targets - held_out_errors(best))
    return Ridge(to_host(weights / data.unit), to_host(offset), to_host(held_out))


def labelled_ridge(training: Training, targets: Array) -> Ridge:
    """Return the ridge regression that is fitted on the labelled samples alone.

    A supervised fit learns nothing about the classes in unlabelled samples' codes, so as targets they would dilute it.
    """
    if training.labels is None or training.labels.min() >= 0:
        return ridge(training, targets)
    X = training.matrix
    labelled = np.flatnonzero(training.labels >= 0)
    fit = ridge(Training(X.rows(labelled).raw), to_host(targets)[labelled])
    held_out = to_host(X.times(backend.to_device_of(fit.weights, X.like))) + fit.offset
    held_out[labelled] = fit.held_out
    return Ridge(fit.weights, fit.offset, held_out)
