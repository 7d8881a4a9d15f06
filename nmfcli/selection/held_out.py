"""Scores a rank by held-out entries. Held-out samples can't do it: their error falls with every component."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from nmfcli.core import backend, devices
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array
from nmfcli.core.hashing import random_stream
from nmfcli.core.memo import Memo
from nmfcli.data.dataset import Dataset
from nmfcli.learners.steps import fit_steps
from nmfcli.methods import nmf
from nmfcli.methods.method import Method
from nmfcli.options.fitting import Recipe
from nmfcli.pipelines.base import Seed
from nmfcli.pipelines.maps import divide_at_map_step
from nmfcli.pipelines.matrix import training_of
from nmfcli.pipelines.representation import represent
from nmfcli.solvers.losses import Divergence, loss_named
from nmfcli.solvers.matrices import sparse_at
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights import gaps
from nmfcli.solvers.weights.noise import noise_sizes

MAX_HIDDEN_SHARE = 0.1  # of the entries
# A large matrix needs a smaller share. The least gain that counts is about `noise_share` of the squared error, and the
# number of entries that it takes to measure a gain is inversely proportional to that gain.
HIDDEN_PER_GAIN = 300
MIN_HIDDEN = 1e5  # entries, unless that is more than MAX_HIDDEN_SHARE of them


class HeldOut:
    """The preprocessed samples, with some of their entries hidden. One seed always hides the same ones.

    Errors are measured in units of the noise, so that the largest samples and features don't decide alone.
    """

    def __init__(self, recipe: Recipe, data: Dataset, seed: Seed) -> None:
        mapping = divide_at_map_step(recipe)
        if mapping:
            recipe = mapping.after
            data = mapping.fit_up_to_maps(data).maps(data)
        _, training = fit_steps(recipe, training_of(data))
        self._recipe = recipe
        self._seed = seed
        self._entries = _hidden_entries(training, seed)
        self.noise_share = _noise_share(training)

    def errors(self, method: Method) -> tuple[Array, Array]:
        """Fit the visible entries. Return, for each sample, the squared norms of its hidden entries and their errors.

        A divergence would weigh the entries otherwise than they are scored, so plain least squares replaces it.
        """
        recipe = self._recipe
        assert recipe.solving
        if isinstance(loss_named(recipe.solving.loss or method.loss), Divergence):
            method = nmf.METHOD
            solving = replace(recipe.solving, loss=None, solver="auto")
            recipe = replace(recipe, params={}, solving=solving)
        fit = represent(method, recipe, self._entries.visible_entries(), self._seed, preprocess=False)
        assert fit.basis is not None and fit.coefficients is not None
        return self._entries.errors_of_fit(fit.basis, fit.coefficients)

    def errors_of_means(self) -> tuple[Array, Array]:
        """Return the same as `errors` for the features' means, which are the best guess in data with no structure."""
        return self._entries.errors_of_means()


class HiddenEntries(Memo):
    """Random entries of a training set that no fit sees.

    The visible entries are fitted in units of their noise, or under the training set's weights if it has any.
    """

    def __init__(self, training: Training, seed: Seed) -> None:
        X = training.matrix
        count = max(MIN_HIDDEN, HIDDEN_PER_GAIN / _noise_share(training))
        share = min(MAX_HIDDEN_SHARE, count / math.prod(X.shape))
        self._training = training
        self._places = gaps.random_places(X.shape, share, random_stream("held-out", *seed))
        rows, columns = np.divmod(self._places, X.shape[1])
        values = training.samples[rows, columns].astype(np.float64).ravel()
        is_known = ~np.isnan(values)
        self._truth = sparse_at(self._places[is_known], values[is_known], X.shape)

    def visible_entries(self) -> Training:
        """Return the samples without these entries, on the current device."""
        device = devices.current()

        def with_gaps() -> Training:
            training = self._training.on(device)
            samples = training.samples if training.weights is not None else self._evened(training)
            return replace(training, samples=gaps.with_gaps_at(samples, self._places))

        return self.once(device.name, with_gaps)

    def errors_of_fit(self, basis: Array, coefficients: Array) -> tuple[Array, Array]:
        """Score a fit of the `visible_entries`."""
        fitted = self._truth.fitted(basis.astype(np.float64), coefficients.T)
        if self._training.weights is None:  # the fit was in units of the noise
            fitted = fitted * self._noise
        return self._scored(fitted)

    def errors_of_means(self) -> tuple[Array, Array]:
        """Score the features' means over the visible entries."""
        training = self._training
        known_counts = _known_counts(training)
        sums = known_counts * training.once("means of known", lambda: gaps.feature_means(training.samples))
        hidden_counts = self._truth.with_values(np.ones(self._truth.entries)).feature_sums()
        means = (sums - self._truth.feature_sums()) / backend.positive_or_one(known_counts - hidden_counts)
        return self._scored(self._truth.by_feature(means))

    @cached_property
    def _noise(self) -> Array:
        """The noise's size at each hidden entry, up to one factor."""
        truth = self._truth
        weights = self._training.weights
        if weights is None:
            by_sample, by_feature = _noise_sizes(self._training)
            return truth.by_sample(by_sample) * truth.by_feature(by_feature)
        all_weights = self._training.matrix.with_values(weights).raw
        return backend.positive_or_one(all_weights[truth.entry_rows, truth.raw.indices].astype(np.float64)) ** -0.5

    def _evened(self, on_device: Training) -> Matrix:
        """Return the samples in units of their noise."""

        def divided_by_noise() -> Matrix:
            X = on_device.matrix
            by_sample, by_feature = (backend.to_device_of(sizes, X.like) for sizes in _noise_sizes(self._training))
            values = X.values / X.by_sample(by_sample) / X.by_feature(by_feature)
            return X.with_values(backend.cast(values, X.like.dtype)).raw

        return on_device.once("evened", divided_by_noise)

    def _scored(self, fitted: Array) -> tuple[Array, Array]:
        """Return each sample's squared norms of its hidden entries and of their errors, in units of the noise."""
        truth = self._truth
        sizes = truth.with_values(truth.values / self._noise).squared_lengths()
        errors = truth.with_values((truth.values - fitted) / self._noise).squared_lengths()
        return sizes, errors


@lru_cache(maxsize=1)
def _hidden_entries(training: Training, seed: Seed) -> HiddenEntries:
    """Return the entries that this seed hides. They are kept for the next fit, which is usually another rank's."""
    return HiddenEntries(training, seed)


def _known_counts(training: Training) -> Array:
    """Return the number of known values in each feature."""
    X = training.matrix
    return training.once("known counts", lambda: X.shape[0] - gaps.gaps_by_feature(X))


def _noise_share(training: Training) -> float:
    """Return the share of white noise's squared norm that its largest singular value holds, at this size."""
    samples, features = training.matrix.shape
    return float((math.sqrt(samples) + math.sqrt(features)) ** 2 / _known_counts(training).sum())


def _noise_sizes(training: Training) -> tuple[Array, Array]:
    """Return a factor for each sample and one for each feature, whose product is the size of an entry's noise."""
    return training.once("noise", lambda: noise_sizes(training.completed().samples))


def relative_error(sizes: Array, errors: Array) -> float:
    """Return the norm of all errors over the norm of all values, from each sample's squared norms."""
    return float(np.sqrt(np.sum(errors) / (np.sum(sizes) or 1)))
