"""One fit of a method or a control, after its preprocessing steps. Every pipeline is built from such fits."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nmfcli.core import backend, devices
from nmfcli.core.arrays import Array, Matrix, dense
from nmfcli.core.blocks import apply_by_blocks
from nmfcli.core.hashing import random_stream
from nmfcli.core.memo import Memo
from nmfcli.data.dataset import Layout
from nmfcli.learners.completion import Completion, MeanFill
from nmfcli.learners.encoders import Encoder, Identity, OwnFit, basis_encoder, regression_encoder
from nmfcli.learners.steps import Preprocessed, Step, fit_steps, method_params
from nmfcli.learners.units import Units
from nmfcli.methods.fitting import Summary, factorize
from nmfcli.methods.guide import NO_GUIDE, Guide
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, SolverOptions
from nmfcli.pipelines.base import Seed
from nmfcli.pipelines.given_components import through_steps
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights.gaps import feature_means


def stored_image_shape(layout: Layout | None) -> tuple[int, int] | None:
    """Return the shape in which a sample's features are an image, read row by row, or None if they are no image.

    A map counts as none, since the values next to each other in it are different channels.
    """
    if not layout or not layout.shape or layout.channels != 1:
        return None
    if layout.by_columns:
        height, width = layout.shape
        return width, height
    return layout.shape


@dataclass(frozen=True)
class Representation(Memo):
    """One fit of a method or a control, from which any of its encoders can be made."""

    method: Method | Control
    steps: tuple[Step, ...]  # the last one fills gaps
    fit_input: Training  # the samples as the method was given them
    summary: Summary
    basis: Array | None = None  # None for a control
    coefficients: Array | None = None  # None for a control
    control_encoder: Encoder | None = None  # None for a method
    stability: Array | None = None  # each component's, after several random starts

    @cached_property
    def training(self) -> Training:
        """The samples after all the steps, as an encoder gets them. For a method, they lie on the encoders' device."""
        training = self.fit_input
        if not self.control_encoder:
            training = training.on(devices.for_encoders())
        fill_gaps = self.steps[-1]
        if isinstance(fill_gaps, Completion):
            samples = fill_gaps(training.samples, training.weights)
        else:
            samples = fill_gaps(training.samples)
        if samples is training.samples:
            return training
        return replace(training, samples=samples)

    def encoder(self, name: str | None, layout: Layout | None = None) -> Preprocessed:
        """Return the steps and the encoder of this name, or else the method's default one. A control has only one."""
        if self.control_encoder:
            return Preprocessed(self.steps, self.control_encoder)
        completion = self.steps[-1]
        assert isinstance(completion, Completion)
        name = name or self.method.encoders[0]

        def make() -> Encoder:
            if name == "regression":
                return regression_encoder(self.training, self.coefficients, self.method.supervised)
            return basis_encoder(name, completion, stored_image_shape(layout))

        return Preprocessed(self.steps, self.once(name, make))

    def encoded_training(self, name: str | None, layout: Layout) -> Matrix:
        """Return the codes that the encoder of this name gives the training samples."""
        encoder = self.encoder(name, layout).encoder

        def encode() -> Matrix:
            if isinstance(encoder, OwnFit):
                with_gaps = self.fit_input.on(devices.for_encoders())
                return Preprocessed(self.steps[-1:], encoder)(with_gaps.samples, with_gaps.weights)
            return as_matrix(apply_by_blocks(encoder, self.training.samples)).to_host()

        return self.once(("encoded training", name), encode)

    def codes(self) -> Matrix:
        """Return the training samples' codes, as the fit left them."""
        if self.control_encoder:
            return self.control_encoder(self.fit_input.samples)
        return self.coefficients

    def reconstruction(self) -> Array:
        """Return the preprocessed training samples, rebuilt from their codes.

        A control has no basis, so its samples are fitted to its codes by least squares, with an intercept.
        """
        if self.basis is not None:
            return np.asarray(self.coefficients @ self.basis)
        samples = self.fit_input.samples
        if isinstance(self.control_encoder, Identity):
            return dense(samples)
        codes = self.codes()
        code_scale = np.abs(codes).max() or 1
        regressors = np.column_stack([codes, np.full(len(codes), code_scale)])
        return np.asarray(regressors @ (np.linalg.pinv(regressors) @ samples))


def represent(
    method: Method | Control, recipe: Recipe, training: Training, seed: Seed, preprocess: bool = True
) -> Representation:
    """Fit the recipe's steps, unless `preprocess` is off, and then the method."""
    steps: tuple[Step, ...] = ()
    preprocessed = training
    if preprocess:
        steps, preprocessed = fit_steps(recipe, training)
    units = Units.of(steps)
    guide = through_steps(recipe.guide, units) if recipe.guide else NO_GUIDE
    rank = _possible_rank(method, recipe, preprocessed, guide)
    params = method_params(recipe)
    if isinstance(method, Control):
        return _fit_control(method, steps, preprocessed, rank, params, seed)

    solving = recipe.solving or SolverOptions()
    fit = factorize(
        method, preprocessed.on(devices.current()), rank, params, solving, random_stream("start", *seed), guide
    )
    is_of_counts = not units.front and training.holds_counts
    completion = replace(fit.completion, is_of_counts=is_of_counts)
    return Representation(
        method,
        (*steps, completion),
        preprocessed,
        fit.summary,
        basis=completion.basis,
        coefficients=backend.to_host(fit.coefficients),
        stability=fit.stability,
    )


def _possible_rank(method: Method | Control, recipe: Recipe, training: Training, guide: Guide) -> int:
    """Return the recipe's rank, cut to what these samples allow. A fold or a block is smaller than was planned for."""
    samples, features = training.samples.shape
    max_free_components = samples if method.only_clusters else min(samples, features)
    rank: int = min(recipe.rank or 1, guide.known_count + max_free_components)
    return max(guide.count, rank)


def _fit_control(
    control: Control, steps: tuple[Step, ...], training: Training, rank: int, params: dict[str, Any], seed: Seed
) -> Representation:
    """Fit a control to samples that are past the `steps`. It gets the features' means in place of missing values."""
    began = time.perf_counter()
    fill_gaps = training.once("means", lambda: MeanFill(feature_means(training.samples)))
    completed = training.completed()
    params = control.resolve(params)
    if control.is_outside:
        params["random_state"] = int(random_stream("start", *seed).integers(2**31 - 1))
    encoder = control.fit(completed, rank, params)
    summary = Summary(seconds=time.perf_counter() - began)
    return Representation(control, (*steps, fill_gaps), completed, summary, control_encoder=encoder)
