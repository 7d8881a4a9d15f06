"""Non-negative codes of samples under a fixed basis, for every loss. Rows never affect each other.

All of this runs in float64, on the samples' device.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, at_least, namespace, positive_or_one
from nmfcli.core.blocks import CACHE_ENTRIES, cache_blocks, row_blocks
from nmfcli.solvers import nnls, pruning
from nmfcli.solvers.epsilons import ALMOST_ZERO, FLOOR, TINY
from nmfcli.solvers.linalg import row_medians
from nmfcli.solvers.losses import KL, Cauchy, Divergence, Loss, ResidualLoss, loss_named
from nmfcli.solvers.matrices import DataMatrix, as_matrix
from nmfcli.solvers.weights.gaps import relative_weights, without_gaps
from nmfcli.solvers.weights.outliers import Robustness
from nmfcli.solvers.weights.scales import MAD_TO_DEVIATION

# Multiplicative steps from the least-squares codes, which bring the loss to within about 1% of its least.
KL_STEPS = 22
BETA_STEPS = 100
START_LIFT = 0.03  # of a code's mean entry, since the steps can't move a 0
MOMENTUM_DELAY = 1.5  # the momentum of step k is k / (k + this), as in Nesterov's method
MAX_MOMENTUM = 0.95
MAX_STEP_RATIO = 3.0  # an entry that changes faster is not near its place, and is not sent on as far
STEP_ARRAYS = 8  # of a block's size, in float32's terms: the temporaries of a step
MIN_STEP_ROWS = 32

# Rounds of reweighting, after which the weights hardly change.
OUTLIER_ROUNDS = 11
OCCLUSION_ROUNDS = 10
DIVERGENCE_ROUNDS = 4
MIN_FIT_SHARE = 0.01  # of a sample's mean fit: added to each entry's, or one that is fitted with 0 would count for all
# Of the mean squared residual. Where most pixels are exactly black the median is 0, and all else would drop out.
MIN_TYPICAL_SHARE = 0.01

WEIGHTED_ARRAYS = 4  # of a block's size, beside the Gram matrices
MIN_WEIGHTED_ROWS = 16
CONDENSED_ROWS = 32  # sparse samples at once; more would have more features between them


@dataclass(frozen=True)
class Coder:
    """Encodes samples as a fit would have. Its arrays are NumPy's, or lie on the samples' device."""

    basis: Array  # rank × features
    loss: str
    robustness: Robustness | None = None  # what the fit learnt, if its loss was a robust one
    ridge: Array | None = None  # the weight of each squared code, after a fit with gaps
    feature_weights: Array | None = None  # the typical ones, after a fit with graded weights
    sums_to_one: bool = False  # whether each sample's codes must
    is_of_counts: bool = False  # whether the fit was, so that pruning takes the noise for Poisson's

    def encode(self, samples: Matrix, weights: Array | None = None, prune: bool = False) -> tuple[Array, Array | None]:
        """Return the non-negative codes, samples × rank, that minimise the loss of each sample's known values.

        Under a robust loss, it also returns each sample's scale.

        Args:
            samples: With NaN for missing values.
            weights: At the samples' entries. By default they are `feature_weights`, or 1.
            prune: Whether to keep only the components that a sample's data supports.
        """
        X = as_matrix(samples)
        basis = _beside(self.basis, X)
        # Known components keep their own lengths, which may differ by more than the solvers' rounding allows.
        lengths = 1.0 if self.sums_to_one else positive_or_one(backend.row_lengths(basis))[:, 0]
        ridge = None if self.ridge is None else _beside(self.ridge, X) / lengths**2
        coder = replace(self, basis=(basis.T / lengths).T, ridge=ridge)
        codes, scales = coder._of_samples(X, weights, prune)
        return codes / lengths, scales

    def _of_samples(self, X: DataMatrix, weights: Array | None, prune: bool) -> tuple[Array, Array | None]:
        """Return the codes and the scales, from all samples at once if they need no weights, or else block by block."""
        loss = loss_named(self.loss)
        has_weights = weights is not None
        is_weighted = has_weights or self.feature_weights is not None
        is_plain = not (is_weighted or self.robustness or self.sums_to_one or prune)
        if is_plain and not X.has_gaps():
            if loss == KL:
                return kullback_leibler(X, self.basis), None
            if not isinstance(loss, Divergence):
                return nnls.least_squares(X, self.basis, self.ridge), None

        # Zeros are plain if each counts fully and by its squared error. They then need not be stored.
        zeros_are_plain = not (isinstance(loss, Divergence) or prune) and self.feature_weights is None
        if self.robustness and not self.robustness.trusts_zeros:
            zeros_are_plain = False
        can_condense = X.is_sparse and backend.is_on_host(X.like) and zeros_are_plain
        make_blocks = _condensed_blocks if can_condense else _dense_blocks
        results = [self._of_block(block, has_weights, prune) for block in make_blocks(X, weights, self.basis)]
        codes, scales = zip(*results, strict=True)
        xp = namespace(self.basis)
        if self.robustness:
            return xp.concat(codes), xp.concat(scales)
        return xp.concat(codes), None

    def _of_block(self, block: "_Block", has_weights: bool, prune: bool) -> tuple[Array, Array | None]:
        """Return the codes and the scales of one block. `has_weights` says whether the caller gave any weights."""
        X, weights, basis, _ = block
        loss = loss_named(self.loss)
        ridge = self.ridge
        if self.feature_weights is not None:
            typical_weights = _beside(self.feature_weights, as_matrix(X))
            if not has_weights:
                weights = weights * typical_weights
            if ridge is not None:
                ridge = ridge * relative_weights(weights, typical_weights)[:, None]

        scales = None
        if self.robustness:
            codes, scales, weights = _without_outliers(block._replace(weights=weights), self.robustness, ridge)
        elif not isinstance(loss, Divergence):
            codes = nnls.weighted(X, weights, basis, ridge)
        elif prune or self.sums_to_one:
            codes = nnls.weighted(X, weights, basis)  # only a start for the steps below
        else:
            codes = _under_divergence(X, weights, basis, loss, self.ridge)

        if self.sums_to_one:
            codes = _on_simplex(X, weights, basis, codes, loss, ridge)
        elif prune:
            is_poisson = self.is_of_counts and self.feature_weights is None and not isinstance(loss, Divergence)
            noise_loss = KL if is_poisson else loss
            codes = _pruned(X, weights, basis, codes, noise_loss)
        return codes, scales


def encode(samples: Matrix, basis: Array, loss: Loss) -> Array:
    """Return the non-negative codes, samples × rank, that minimise the loss of each sample's known values."""
    return Coder(basis, loss.name).encode(samples)[0]


def total_loss(X: DataMatrix, weights: Array | None, codes: Array, coder: Coder) -> float:
    """Return the coder's loss of these codes, summed over X's known values. A robust loss has the fit's one scale."""
    loss = loss_named(coder.loss)
    xp = namespace(X.like)
    total = 0.0
    first = 0
    for values, block_weights, basis, _ in _dense_blocks(X, weights, _beside(coder.basis, X)):
        fitted = backend.to_wide_dtype(codes[first : first + values.shape[0], :]) @ basis
        first += values.shape[0]
        if isinstance(loss, Divergence):
            losses = loss.value(xp.where(block_weights > 0, values, 1.0), at_least(fitted, ALMOST_ZERO))
        else:
            assert isinstance(loss, ResidualLoss)
            scale = coder.robustness.scale if coder.robustness else 1.0
            losses = scale**2 * loss.value(((values - fitted) / scale) ** 2)
        total += float(backend.total(block_weights * losses))
    return total


def _beside(array: Array | None, X: DataMatrix) -> Array:
    """Return the array in float64 on X's device, or None."""
    return None if array is None else backend.to_wide_dtype(backend.to_device_of(array, X.like))


class _Block(NamedTuple):
    """Some samples as dense arrays in float64, with 0 in their gaps."""

    values: Array
    weights: Array
    basis: Array
    features: Array | None = None  # in a condensed block: the feature in each of its first columns


def weighted_blocks(X: DataMatrix, basis: Array) -> list[slice]:
    """Cut the samples into blocks for weighted least squares, which holds a Gram matrix for each."""
    rank, features = basis.shape
    return row_blocks(X.shape[0], max(rank**2, WEIGHTED_ARRAYS * features), MIN_WEIGHTED_ROWS, like=X.like)


def _known(X: DataMatrix, weights: Array | None) -> tuple[DataMatrix, DataMatrix]:
    """Return X with 0 in its gaps, and a matrix of 1 − weight, in which a gap has the weight 0."""
    xp = namespace(X.like)
    lacking = backend.to_wide_dtype(xp.zeros_like(X.values)) if weights is None else 1 - backend.to_wide_dtype(weights)
    return X.with_values(without_gaps(X.values)), X.with_values(xp.where(xp.isnan(X.values), 1.0, lacking))


def _dense_blocks(X: DataMatrix, weights: Array | None, basis: Array) -> Iterator[_Block]:
    """Yield blocks of samples as dense values and weights, each with the basis."""
    known, lacking = _known(X, weights)
    for rows in weighted_blocks(X, basis):
        yield _Block(backend.to_wide_dtype(known.rows(rows).dense()), 1 - lacking.rows(rows).dense(), basis)


def _condensed_blocks(X: DataMatrix, weights: Array | None, basis: Array) -> Iterator[_Block]:
    """Yield what `_dense_blocks` does for a SciPy matrix, but with only the features that each block stores.

    The other features are zeros under a squared error. They count only by their Gram matrix, so its root, which has
    as many columns as there are components, stands for them.
    """
    known, lacking = _known(X, weights)
    gram = basis @ basis.T
    padding = ((0, 0), (0, len(basis)))
    for first in range(0, X.shape[0], CONDENSED_ROWS):
        rows = slice(first, first + CONDENSED_ROWS)
        used = np.unique(known.raw[rows].indices)
        values = known.raw[rows][:, used].toarray().astype(np.float64)
        block_weights = 1 - lacking.raw[rows][:, used].toarray()
        used_basis = basis[:, used]
        squares, axes = np.linalg.eigh(gram - used_basis @ used_basis.T)
        block_basis = np.hstack([used_basis, axes * np.sqrt(np.maximum(squares, 0))])
        yield _Block(np.pad(values, padding), np.pad(block_weights, padding, constant_values=1), block_basis, used)


def _accelerated(codes: Array, ratio: Callable[[Array], Array], steps: int) -> Array:
    """Take multiplicative steps by `ratio(codes)`, with Nesterov's momentum on their logarithms."""
    codes = codes + START_LIFT * namespace(codes).mean(codes, axis=-1, keepdims=True) + TINY
    ahead = codes
    for step in range(steps):
        previous = codes
        codes = ahead * ratio(ahead) + TINY
        momentum = min(step / (step + MOMENTUM_DELAY), MAX_MOMENTUM)
        ahead = codes * backend.clip_in_place(codes / previous, 1 / MAX_STEP_RATIO, MAX_STEP_RATIO) ** momentum
    return namespace(codes).where(codes > ALMOST_ZERO, codes, 0.0)


def _under_divergence(X: Array, weights: Array, basis: Array, loss: Divergence, ridge: Array | None) -> Array:
    """Return the codes that minimise a β-divergence.

    As in the fit, a sample with gaps gets the `ridge`, times the sample's sum to the power β − 2.
    """
    xp = namespace(X)
    peaks = positive_or_one(xp.max(X, axis=1, keepdims=True))
    codes = nnls.weighted(X, weights, basis) / peaks
    X = X / peaks
    ridges = xp.zeros_like(codes)
    if ridge is not None:
        known_shares = xp.mean(backend.cast(weights > 0, X.dtype), axis=1, keepdims=True)
        sums = positive_or_one(backend.row_sums(X) / positive_or_one(known_shares))
        ridges = xp.where(known_shares < 1, ridge * sums ** (loss.beta - 2), ridges)

    def ratio(rows: slice, codes: Array) -> Array:
        pull, push = loss.split(X[rows, :], codes @ basis + TINY, weights[rows, :])
        return (pull @ basis.T / positive_or_one(push @ basis.T + ridges[rows, :] * codes)) ** loss.exponent

    for rows in cache_blocks(X.shape[0], STEP_ARRAYS * X.shape[1], MIN_STEP_ROWS, like=X):
        codes[rows, :] = _accelerated(codes[rows, :], partial(ratio, rows), BETA_STEPS)
    return codes * peaks


def _under_noise(weights: Array, fitted: Array, loss: Loss) -> Array:
    """Return the weights under which a squared error is like the loss near this fit, up to a factor for each sample."""
    if not isinstance(loss, Divergence):
        return weights
    means = positive_or_one(namespace(fitted).mean(fitted, axis=1, keepdims=True))
    return weights * (fitted / means + MIN_FIT_SHARE) ** (loss.beta - 2)


def _on_simplex(X: Array, weights: Array, basis: Array, codes: Array, loss: Loss, ridge: Array | None) -> Array:
    """Return the best codes that sum to 1, or zeros for an empty sample."""
    if isinstance(loss, Divergence):
        codes = nnls.on_simplex(X, weights, basis, codes)
        for _ in range(DIVERGENCE_ROUNDS):
            codes = nnls.on_simplex(X, _under_noise(weights, codes @ basis, loss), basis, codes)
    else:
        codes = nnls.on_simplex(X, weights, basis, codes, ridge)
    has_values = namespace(X).any(X != 0, axis=1, keepdims=True)
    return codes * backend.cast(has_values, codes.dtype)


def _pruned(X: Array, weights: Array, basis: Array, codes: Array, loss: Loss) -> Array:
    """Return the codes of the components that stand above the noise, of the kind that this loss assumes."""
    xp = namespace(X)
    units = positive_or_one(xp.mean(xp.abs(X), axis=1, keepdims=True))
    X = X / units
    codes = codes / units
    rounds = DIVERGENCE_ROUNDS if isinstance(loss, Divergence) else 1
    for _ in range(rounds):
        fitted = codes @ basis
        noise_weights = _under_noise(weights, fitted, loss)
        grams = nnls.weighted_grams(noise_weights, basis)
        cross = (X * noise_weights) @ basis.T
        codes = nnls.solve_gram(grams, cross, codes)

    power = 2 - loss.beta if isinstance(loss, Divergence) else 0
    dispersions = pruning.dispersions(X, weights, codes @ basis, codes, power)
    codes = pruning.pruned(grams, cross, codes, dispersions * xp.mean(fitted, axis=1, keepdims=True) ** power)
    if isinstance(loss, Divergence):  # the multiplicative rule keeps zeros, and under KL gives the sample's own total
        for _ in range(KL_STEPS):
            pull, push = loss.split(X, codes @ basis + TINY, weights)
            codes = codes * (pull @ basis.T / positive_or_one(push @ basis.T)) ** loss.exponent
    return codes * units


def kullback_leibler(samples: Matrix, basis: Array) -> Array:
    """Return the codes under KL of samples without gaps. The steps need only the stored entries."""
    X = as_matrix(samples)
    xp = namespace(basis)
    basis = backend.to_wide_dtype(basis)
    basis_sums = positive_or_one(xp.sum(basis, axis=1))
    units = positive_or_one(X.sample_sums())[:, None]
    codes = nnls.least_squares(X, basis) / units
    if X.is_sparse and backend.is_on_host(X.like):
        return _sparse_kullback_leibler(X.raw, units, basis, basis_sums, codes) * units

    by_feature = backend.copy(basis.T)

    def ratio(part: DataMatrix, codes: Array) -> Array:
        fitted = part.fitted(basis, codes.T)
        fitted += TINY
        ratios = backend.call_into(fitted, xp.divide, part.values, fitted)
        return part.with_values(ratios).times(by_feature) / basis_sums

    for rows, _ in X.blocks(STEP_ARRAYS, MIN_STEP_ROWS):
        part = X.rows(rows).widened()
        part = part.with_values(part.values / part.by_sample(units[rows, 0]))
        codes[rows, :] = _accelerated(codes[rows, :], partial(ratio, part), KL_STEPS)
    return codes * units


def _sparse_kullback_leibler(X: Matrix, units: Array, basis: Array, basis_sums: Array, codes: Array) -> Array:
    """Take `kullback_leibler`'s steps on a SciPy matrix, several times faster than SciPy's products allow.

    Samples with similar numbers of entries go together. Each takes its features' part of the basis once, for all steps.
    """

    def ratio(values: Array, loadings: Array, codes: Array) -> Array:
        fitted = codes @ loadings.mT
        fitted += TINY
        return np.divide(values, fitted, out=fitted) @ loadings / basis_sums

    by_feature = np.ascontiguousarray(basis.T)
    sizes = np.diff(X.indptr)
    waiting = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while len(waiting):
        width = sizes[waiting[0]]
        count = max(1, CACHE_ENTRIES // (4 * width * len(basis)))
        rows = waiting[:count]
        waiting = waiting[count:]
        # Each sample's entries, padded with zeros to the length of the longest.
        places = np.minimum(X.indptr[rows, None] + np.arange(width), X.nnz - 1)
        values = X.data[places] * (np.arange(width) < sizes[rows, None]) / units[rows]
        step_ratio = partial(ratio, values[:, None], by_feature[X.indices[places]])
        codes[rows] = _accelerated(codes[rows, None], step_ratio, KL_STEPS)[:, 0]
    return codes


def _reweighted(
    X: Array, basis: Array, codes: Array, weigh: Callable[[Array], Array], rounds: int, ridge: Array | None = None
) -> Array:
    """Improve the codes by iteratively reweighted least squares. `weigh` gives the weights for the residuals."""
    for _ in range(rounds):
        residual = X - codes @ basis
        codes = nnls.reweighted(residual, weigh(residual), basis, codes, ridge)
    return codes


def _without_outliers(block: _Block, robustness: Robustness, ridge: Array | None) -> tuple[Array, Array, Array]:
    """Return the codes under a fit's robust loss, each sample's scale, and the weights in which the loss ended.

    While a sample's residuals are wider than the fit's were, they set its scale.
    """
    X, weights, basis, features = block
    xp = namespace(X)
    could_be_outlier = weights > 0
    if robustness.trusts_zeros:
        could_be_outlier &= X != 0
    spreads = 1.0 if robustness.spreads is None else backend.beside(robustness.spreads, X)
    if robustness.spreads is not None and features is not None:
        spreads = np.pad(robustness.spreads[features], (0, len(basis)), constant_values=1)

    def sample_scales(residual: Array) -> Array:
        sizes = xp.where(could_be_outlier, xp.abs(residual) / spreads, np.nan)
        return at_least(without_gaps(MAD_TO_DEVIATION * row_medians(sizes)), robustness.scale)

    def weigh(residual: Array) -> Array:
        scales = robustness.scales(sample_scales(residual), spreads, X - residual)
        return weights * robustness.weights(X, residual, scales)

    first_residual = X if robustness.trusts_zeros else X - backend.beside(robustness.centre, X)
    codes = nnls.weighted(X, weigh(first_residual), basis, ridge)
    codes = _reweighted(X, basis, codes, weigh, OUTLIER_ROUNDS, ridge)
    residual = X - codes @ basis
    return codes, sample_scales(residual)[:, 0], weigh(residual)


def robust(samples: Matrix, basis: Array, shape: tuple[int, int] | None) -> Array:
    """Return codes in which what the basis cannot explain, such as an occlusion, drops out.

    The weights are Cauchy's, with each sample's median squared residual as their scale. In images of this `shape`, a
    squared residual is first averaged over 3 × 3 pixels.
    """
    X = as_matrix(samples)
    xp = namespace(X.like)
    basis = backend.to_wide_dtype(backend.to_device_of(basis, X.like))

    def weigh(residual: Array) -> Array:
        squares = backend.cast(residual, xp.float32) ** 2
        if shape:
            squares = _neighbourhood_means(squares, shape)
        min_scales = MIN_TYPICAL_SHARE * xp.mean(squares, axis=1, keepdims=True) + FLOOR
        return Cauchy().weight(squares / xp.maximum(row_medians(squares), min_scales))

    codes = nnls.least_squares(X, basis)
    for rows in weighted_blocks(X, basis):
        values = backend.to_wide_dtype(X.rows(rows).dense())
        peaks = positive_or_one(xp.max(xp.abs(values), axis=1, keepdims=True))
        codes[rows, :] = peaks * _reweighted(values / peaks, basis, codes[rows, :] / peaks, weigh, OCCLUSION_ROUNDS)
    return codes


def _neighbourhood_means(values: Array, shape: tuple[int, int]) -> Array:
    """Average over 3 × 3 pixels, with the edges repeated."""
    xp = namespace(values)
    images = xp.reshape(values, (-1, *shape))
    padded = xp.concat([images[:, :1, :], images, images[:, -1:, :]], axis=1)
    images = padded[:, :-2, :] + padded[:, 1:-1, :] + padded[:, 2:, :]
    padded = xp.concat([images[..., :1], images, images[..., -1:]], axis=2)
    images = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return xp.reshape(images, values.shape) / 9
