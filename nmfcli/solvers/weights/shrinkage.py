"""The penalty that keeps a spare component from spoiling the gaps, or from fitting outliers.

Nothing in the known entries says what a spare component should be in the gaps. So a fit with gaps or a robust loss is
charged for each component's size, s = ‖w‖·‖h‖. The charge is 2λ·s for a small component, which is a ridge on both
factors at their best balance. With λ below the noise's largest singular value, that takes out little but noise. It
grows only as log s for a large component, which is therefore hardly shrunk, and is not split in two.

A solver sees the penalty as a bound that touches at the last fit: Σ q·s², which multiplies the diagonal of each Gram
matrix by 1 + q. The constants were chosen on the development sets that docs/losses.md names.
"""

import math

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, namespace, row_products
from nmfcli.solvers.epsilons import FLOOR, SINGULAR
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.weights.gaps import typical_weights

EDGE_SHARE = 0.2  # λ over the noise's largest singular value
# The noise is at first taken to be this many times the known values' spread. A fit under so strong a penalty has no
# spare part, and it gains none while the noise falls no faster than COOLING in an iteration.
FIRST_NOISE = 1.5
COOLING = 0.93
FEW_GAPS = 0.02  # of the entries. So few hardly hold a fit back, and each step of an iteration counts as one
# Sizes, in units of λ. Below the first the charge is a square, so that a component never dies, and can grow when λ has
# fallen. Above the second it is a logarithm.
SMALL_SIZE = 0.1
LARGE_SIZE = 50
SUM_MARGIN = 0.01  # of their mean: added to sums, or an empty sample or feature would count for most
MIN_FREE_SHARE = 0.05  # since a fit can have more degrees of freedom than there are known entries


class Shrinkage:
    """The penalty's state. Its λ follows the estimated noise, and never rises, so neither does the objective.

    Args:
        shape: Of the data.
        known_count: The number of its known entries.
        spread: Their weighted squared error about their features' means.
    """

    def __init__(self, shape: tuple[int, int], known_count: int, spread: float) -> None:
        samples, features = shape
        self.sample_weights: Array | float = 1.0
        self.feature_weights: Array | float = 1.0
        self.free_share: Scalar = 1.0  # of the known entries: those that the fit has not used up
        self.damping: Array | None = None  # q, for each component. There is none until a fit has been seen
        self._shape = shape
        self._known_count = known_count
        self._known_share = known_count / (samples * features)
        # The largest singular value of noise with a standard deviation of 1 at the known entries.
        self._edge = (math.sqrt(samples) + math.sqrt(features)) * math.sqrt(self._known_share)
        self._noise: Scalar = max(FIRST_NOISE * math.sqrt(spread / known_count), FLOOR)

    @property
    def strength(self) -> Scalar:
        """The penalty's weight λ, which is a share of the noise's largest singular value."""
        return EDGE_SHARE * self._edge * self._noise

    def weigh(self, weights: Array | None) -> None:
        """From now on, measure sizes under the samples' and features' typical weights. That needs an exact solver."""
        if weights is None:
            self.sample_weights = 1.0
            self.feature_weights = 1.0
        else:
            self.sample_weights, self.feature_weights = typical_weights(weights)

    def squared_sizes(self, W: Array, H: Array) -> Array:
        return row_products(W * self.feature_weights, W) * row_products(H * self.sample_weights, H)

    def value(self, W: Array, H: Array) -> Scalar:
        charges = LARGE_SIZE * namespace(W).log((LARGE_SIZE + self._sizes(W, H)) / (LARGE_SIZE + SMALL_SIZE))
        return 2 * self.strength**2 * backend.total(charges)

    def follow(self, W: Array, H: Array, error: Scalar, steps: int = 1) -> None:
        """Lower λ towards what this fit and its squared `error` call for, and take the bound there.

        `steps` are those of the iteration that led to the fit.
        """
        cooling = COOLING**steps if 1 - FEW_GAPS < self._known_share < 1 else COOLING
        if self.damping is not None:
            self.free_share = self._free_share(W, H)
            # The known entries' error falls with every spare component. Generalised cross-validation (Golub, Heath
            # and Wahba 1979) estimates that in the gaps from it.
            predicted_error = (error / self._known_count) ** 0.5 / self.free_share
            share = predicted_error / self._noise
            share = backend.as_scalar(backend.at_most(backend.at_least(share, cooling), 1.0))
            self._noise = backend.at_least(share * self._noise, FLOOR)
        sizes = self._sizes(W, H)
        self.damping = backend.cast(1 / (sizes * (1 + sizes / LARGE_SIZE)), W.dtype)

    def on_basis(self, H: Array) -> Array:
        """Return the bound's weight on each W[k, j]², for this H. It broadcasts to W's shape."""
        return (self.damping * row_products(H * self.sample_weights, H))[:, None] * self.feature_weights

    def on_codes(self, W: Array) -> Array:
        """Return the bound's weight on each H[k, i]², for this W."""
        return (self.damping * row_products(W * self.feature_weights, W))[:, None] * self.sample_weights

    def _sizes(self, W: Array, H: Array) -> Array:
        """Return the sizes in units of λ, smoothed near 0."""
        return namespace(W).sqrt(backend.to_wide_dtype(self.squared_sizes(W, H)) / self.strength**2 + SMALL_SIZE**2)

    def _free_share(self, W: Array, H: Array) -> Scalar:
        """Return the share of the known entries' degrees of freedom that these factors leave unused."""
        samples, features = self._shape
        by_sample = self._freedom(W * self.feature_weights @ W.T)
        by_feature = self._freedom(H * self.sample_weights @ H.T)
        freedom = samples * by_sample + features * by_feature - by_sample * by_feature
        return backend.at_least(1 - freedom / self._known_count, MIN_FREE_SHARE)

    def _freedom(self, gram: Array) -> Scalar:
        """Return the degrees of freedom of a ridge regression with the known share of this Gram matrix."""
        assert self.damping is not None
        xp = namespace(gram)
        gram = backend.to_wide_dtype(gram)
        lengths = xp.sqrt(backend.positive_or_one(backend.diagonal(gram)))
        known = self._known_share * gram / lengths / lengths[:, None]
        ridge = (backend.to_wide_dtype(self.damping) + SINGULAR) * backend.identity(gram.shape[0], gram)
        return backend.total(backend.diagonal(xp.linalg.solve(known + ridge, known)))


def spread_of(X: DataMatrix, weights: Array) -> float:
    """Return the weighted squared error of X about its features' means. Each gap must hold its feature's mean."""
    means = X.feature_sums() / X.shape[0]
    deviations = X.values - X.by_feature(backend.cast(means, X.like.dtype))
    spread = backend.total(weights * deviations * deviations)
    if X.is_sparse:
        unstored_counts = X.shape[0] - X.with_values(namespace(weights).ones_like(weights)).feature_sums()
        spread = spread + backend.total(unstored_counts * means**2)
    return float(spread)


def gap_count(weights: Array | None) -> int:
    return 0 if weights is None else int(namespace(weights).count_nonzero(weights == 0))


def _divergence_weights(X: DataMatrix, beta: float) -> tuple[Array, Array]:
    """Return the samples' and the features' factors of fit^(β − 2), with their sums in the fit's place.

    Near its minimum, twice a β-divergence is a squared error under those weights.
    """
    sample_sums = X.sample_sums()
    total = backend.total(sample_sums)
    sample_sums = sample_sums + SUM_MARGIN * total / X.shape[0]
    feature_shares = X.feature_sums() / total + SUM_MARGIN / X.shape[1]
    sample_weights = backend.cast(sample_sums ** (beta - 2), X.like.dtype)
    feature_weights = backend.cast(feature_shares ** (beta - 2), X.like.dtype)
    return sample_weights, feature_weights


def for_divergence(X: DataMatrix, weights: Array | None, beta: float, unit: float) -> Shrinkage | None:
    """Return the penalty that goes with 2·unit times a β-divergence, or None if X has no gaps."""
    gaps = gap_count(weights)
    if not gaps:
        return None
    sample_weights, feature_weights = _divergence_weights(X, beta)
    feature_weights = unit * feature_weights
    evened = X.with_values(X.values * (X.by_sample(sample_weights) * X.by_feature(feature_weights)) ** 0.5)
    shrinkage = Shrinkage(X.shape, math.prod(X.shape) - gaps, spread_of(evened, weights))
    shrinkage.sample_weights = sample_weights
    shrinkage.feature_weights = feature_weights
    return shrinkage


def divergence_ridge(
    X: DataMatrix, W: Array, H: Array, beta: float, divergence: float, fitted: Shrinkage | None
) -> Array:
    """Return the ridge for the codes of new samples that have gaps. `fitted` is the fit's own penalty, if it had one.

    Even a fit of whole data needs it: a spare component that lies in a new sample's gaps could have any code.
    """
    sample_weights, feature_weights = _divergence_weights(X, beta)
    if not fitted:
        fitted = Shrinkage(X.shape, math.prod(X.shape), 2 * divergence / FIRST_NOISE**2)
        fitted.sample_weights = sample_weights
        fitted.feature_weights = feature_weights
        fitted.follow(W, H, 0.0)
    return fitted.damping * row_products(W * feature_weights, W)
