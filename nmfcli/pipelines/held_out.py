"""Scores a rank by held-out entries. Held-out samples can't do it: their error falls with every component."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from nmfcli.core import backend, devices
from nmfcli.core.backend import Array
from nmfcli.core.hashing import stream
from nmfcli.data.dataset import Dataset
from nmfcli.learners.steps import fit_steps
from nmfcli.methods import nmf
from nmfcli.methods.method import Method
from nmfcli.options.fitting import Recipe
from nmfcli.pipelines.interface import Seed
from nmfcli.pipelines.maps import divided
from nmfcli.pipelines.matrix import represent, training_of
from nmfcli.solvers import gaps
from nmfcli.solvers.evening import noise_sizes
from nmfcli.solvers.losses import Divergence, loss_named

HELD_OUT = 0.1  # of the entries
MIN_HIDDEN = 1e6  # places that may be hidden however few are stored


class HeldOut:
    """The preprocessed samples, with a tenth of their entries hidden. One seed always hides the same ones.

    Of very sparse data it hides no more entries than are stored. Errors are measured in units of the noise, so that the
    largest samples and features don't decide alone.
    """

    def __init__(self, recipe: Recipe, data: Dataset, seed: Seed) -> None:
        step = divided(recipe)
        if step:
            recipe, data = step.after, step.front(data).maps(data)
        training = fit_steps(recipe, training_of(data))[1]
        self._recipe = recipe
        self._seed = seed
        self._training = training.on(devices.current())
        X = self._training.matrix
        share = min(HELD_OUT, max(X.entries, MIN_HIDDEN) / math.prod(X.shape)) if X.is_sparse else HELD_OUT
        whole, self._rest = gaps.hiding(X, share, stream("held-out", *seed))
        self._truth = backend.widened(whole.values)
        self._on_host = training

    @cached_property
    def _noise(self) -> Array:
        """The noise's size at each entry, up to one factor."""
        if self._training.weights is not None:
            return backend.or_one(backend.widened(self._training.weights)) ** -0.5
        by_sample, by_feature = self._on_host.once("noise", lambda: noise_sizes(self._on_host.completed().samples))
        return self._rest.by_sample(self._beside(by_sample)) * self._rest.by_feature(self._beside(by_feature))

    @property
    def noise_share(self) -> float:
        """The share of even noise's squared norm that its strongest direction holds."""
        X = self._training.matrix
        samples, features = X.shape
        known_count = samples * features - float(backend.total(gaps.gaps_by_feature(X)))
        return float((math.sqrt(samples) + math.sqrt(features)) ** 2 / known_count)

    def errors(self, method: Method) -> tuple[Array, Array]:
        """Fit the other entries. Return each sample's sum of its hidden entries' squares, and of their squared errors.

        The entries are fitted in units of their noise, unless their uncertainties weigh them. A divergence would weigh
        them otherwise than they are scored, so plain least squares stands in for it.
        """
        recipe = self._recipe
        assert recipe.solving
        if isinstance(loss_named(recipe.solving.loss or method.loss), Divergence):
            method = nmf.METHOD
            recipe = replace(recipe, params={}, solving=replace(recipe.solving, loss=None, solver="auto"))
        is_evened = self._training.weights is None
        rest = self._rest
        if is_evened:
            rest = rest.with_values(backend.cast(rest.values / self._noise, rest.like.dtype))
        fit = represent(method, recipe, replace(self._training, samples=rest.raw), self._seed, preprocess=False)
        fitted = rest.fitted(self._beside(fit.basis), self._beside(fit.coefficients).T)
        return self._scored(fitted * self._noise if is_evened else fitted)

    def errors_of_means(self) -> tuple[Array, Array]:
        """Return what `errors` does for the features' means, which stand for data with no structure."""
        return self._scored(self._rest.by_feature(gaps.feature_means(self._rest.raw)))

    def _beside(self, array: Array | None) -> Array:
        return backend.beside(array, self._truth)

    def _scored(self, fitted: Array) -> tuple[Array, Array]:
        xp = backend.namespace(self._truth)
        is_scored = xp.isnan(self._rest.values) & ~xp.isnan(self._truth)

        def sums(values: Array) -> Array:
            scored = self._rest.with_values(xp.where(is_scored, values / self._noise, 0.0))
            return np.asarray(backend.to_host(scored.squared_lengths()))

        return sums(self._truth), sums(self._truth - fitted)


def relative_error(sizes: Array, errors: Array) -> float:
    return float(np.sqrt(np.sum(errors) / (np.sum(sizes) or 1)))
