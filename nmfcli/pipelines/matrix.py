"""The single-layer pipeline: preprocess, factorize, encode, classify."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nmfcli.core import backend, devices, limits
from nmfcli.core.arrays import Array, Matrix, dense
from nmfcli.core.blocks import by_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.core.memo import Memo
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.learners.classifiers import Classifier, make_classifier
from nmfcli.learners.completion import Completion, MeanFill
from nmfcli.learners.encoders import Encoder, Identity, OwnFit, Robust, basis_encoder, regression_encoder
from nmfcli.learners.steps import Preprocessed, Step, fit_steps, method_params, through
from nmfcli.learners.units import Units
from nmfcli.methods.fitting import Summary, factorize
from nmfcli.methods.guide import NO_GUIDE, Guide
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions
from nmfcli.pipelines.base import Fitted, FrontEnd, Seed
from nmfcli.pipelines.given_components import through_steps
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights.gaps import feature_means, weighted_loss, weights_of


def entry_weights(data: Dataset) -> Array | None:
    """Return the weights that the data's uncertainties give, if it has any."""
    return None if data.uncertainty is None else weights_of(data.samples, data.uncertainty)


def training_of(data: Dataset) -> Training:
    return data.once(
        "training", lambda: Training(data.samples, data.labels, weights=entry_weights(data), layout=data.layout)
    )


def classifier_for(codes: Matrix, labels: Array | None, scoring: ScoringOptions) -> Classifier | None:
    """From the labelled samples alone."""
    if labels is None:
        return None
    known = np.flatnonzero(labels >= 0)
    codes = codes if len(known) == len(labels) else codes[known]
    name, k, distance = scoring.classifier or "knn", scoring.knn or 1, scoring.distance or "euclidean"
    return make_classifier(name, codes, labels[known], k, distance)


@dataclass(frozen=True)
class Classifying:
    """A predictor that classifies its own codes."""

    classifier: Classifier | None

    def encode(self, data: Dataset) -> Matrix:
        raise NotImplementedError

    @property
    def _trained(self) -> Classifier:
        if self.classifier is None:
            raise InputError("this model was fitted without labels, so it can transform but not predict")
        return self.classifier

    def predict_proba(self, data: Dataset) -> Array:
        return self._trained.predict_proba(self.encode(data))

    def predict(self, data: Dataset) -> Array:
        return self._trained.predict(self.encode(data))


@stored("matrix")
@dataclass(frozen=True)
class MatrixModel(Classifying):
    basis: Array | None  # rank × features; None for a control
    coefficients: Array | None  # training samples × rank
    encoder: Preprocessed  # a method's last step is its Completion
    names: tuple[str, ...] = ()  # of the first components, as their file gave them
    stability: Array | None = None  # of each component, after several random starts
    sample_scales: Array | None = None  # a column of what --normalize divided the training samples by
    left_out: Array | None = None  # rank × features: the components at the features that the steps left out

    def encode(self, data: Dataset) -> Matrix:
        return self.encoder(data.samples, entry_weights(data))

    @property
    def takes_gaps(self) -> bool:
        """All but the controls of format 1 do."""
        return any(isinstance(step, Completion | MeanFill) for step in self.encoder.steps)

    @property
    def completion(self) -> Completion:
        last = self.encoder.steps[-1]
        assert isinstance(last, Completion)
        return last

    @property
    def units(self) -> Units:
        return Units.of(self.encoder.steps[:-1])

    @property
    def components(self) -> Array:
        """The basis over all features, before the steps that only scale or choose them."""
        assert self.basis is not None
        components = self.units.before_linear(self.basis)
        return components if self.left_out is None else components + self.left_out

    def with_encoder(self, name: str, layout: Layout) -> "MatrixModel":
        """Return it with an encoder that needs nothing but the basis. Its codes are no longer the classifier's."""
        encoder = basis_encoder(name, self.completion, _stored_shape(layout))
        return replace(self, classifier=None, encoder=replace(self.encoder, encoder=encoder))

    def mixtures(self, samples: Matrix, weights: Array | None = None) -> Array:
        """Return the non-negative coefficients of `components` that fit samples which are past the front steps."""
        encoder = self.encoder.encoder
        if not isinstance(encoder, OwnFit | Robust):
            encoder = OwnFit(self.completion, prunes=False)
        codes = Preprocessed((*self.units.linear, self.completion), encoder)(samples, weights)
        return np.asarray(codes * self.units.sample_scales(samples))

    def reconstruct(self, data: Dataset) -> Array:
        """Return the fitted samples, in the data's own units."""
        limits.require_memory(48 * len(data) * data.layout.features, "these reconstructions")

        def fitted(samples: Matrix) -> Array:
            return np.asarray(self.mixtures(samples, entry_weights(data)) @ self.components)

        return through(self.units.front, data.samples, fitted)


def _stored_shape(layout: Layout | None) -> tuple[int, int] | None:
    """None for a map, whose neighbouring values are other channels."""
    shape = layout.shape if layout and layout.channels == 1 else None
    return (shape[1], shape[0]) if layout and shape and layout.by_columns else shape


@dataclass(frozen=True)
class Representation(Memo):
    """One fit of a method or a control, from which any of its encoders can be made."""

    method: Method | Control
    steps: tuple[Step, ...]  # the last one fills gaps
    seen: Training  # what the method was given
    summary: Summary
    basis: Array | None = None
    coefficients: Array | None = None
    of_control: Encoder | None = None
    stability: Array | None = None

    @cached_property
    def training(self) -> Training:
        """The samples after all the steps, as an encoder gets them. A method's lie on the encoders' device."""
        seen = self.seen if self.of_control else self.seen.on(devices.for_encoders())
        last = self.steps[-1]
        samples = last(seen.samples, seen.weights) if isinstance(last, Completion) else last(seen.samples)
        return seen if samples is seen.samples else replace(seen, samples=samples)

    def encoder(self, name: str | None, layout: Layout | None = None) -> Preprocessed:
        if self.of_control:
            return Preprocessed(self.steps, self.of_control)
        completion = self.steps[-1]
        assert isinstance(completion, Completion)
        name = name or self.method.encoders[0]

        def make() -> Encoder:
            if name == "regression":
                return regression_encoder(self.training, self.coefficients, self.method.supervised)
            return basis_encoder(name, completion, _stored_shape(layout))

        return Preprocessed(self.steps, self.once(name, make))

    def gallery(self, name: str | None, layout: Layout) -> Matrix:
        """Return the codes that the encoder of this name gives the training samples."""
        encoder = self.encoder(name, layout).encoder

        def encoded() -> Matrix:
            if isinstance(encoder, OwnFit):
                seen = self.seen.on(devices.for_encoders())
                return Preprocessed(self.steps[-1:], encoder)(seen.samples, seen.weights)
            return as_matrix(by_blocks(encoder, self.training.samples)).to_host()

        return self.once(("gallery", name), encoded)

    def codes(self) -> Matrix:
        return self.of_control(self.seen.samples) if self.of_control else self.coefficients

    def fitted(self) -> Array:
        """The preprocessed training samples as their codes give them; for a control, by least squares."""
        if self.basis is not None:
            return np.asarray(self.coefficients @ self.basis)
        if isinstance(self.of_control, Identity):
            return dense(self.seen.samples)
        codes = np.column_stack([own := self.codes(), np.full(len(own), np.abs(own).max() or 1)])
        return np.asarray(codes @ (np.linalg.pinv(codes) @ self.seen.samples))


def represent(
    method: Method | Control, recipe: Recipe, training: Training, seed: Seed, preprocess: bool = True
) -> Representation:
    """Fit the recipe's steps, and then the method. Every pipeline does that here.

    The rank is cut to what these samples allow, since a fold or a block is smaller than what was planned for.
    """
    given = training
    steps, training = fit_steps(recipe, training) if preprocess else ((), training)
    guide = through_steps(recipe.guide, Units.of(steps)) if recipe.guide else NO_GUIDE
    free_limit = min(training.samples.shape[: 1 if method.only_clusters else 2])
    rank = max(guide.count, min(recipe.rank or 1, guide.known_count + free_limit))
    params = method_params(recipe)
    if isinstance(method, Control):
        began = time.perf_counter()
        fill = training.once("means", lambda: MeanFill(feature_means(training.samples)))
        whole = training.completed()
        params = method.resolve(params)
        if method.is_outside:
            params["random_state"] = int(stream("start", *seed).integers(2**31 - 1))
        encoder = method.fit(whole, rank, params)
        summary = Summary(seconds=time.perf_counter() - began)
        return Representation(method, (*steps, fill), whole, summary, of_control=encoder)
    solving = recipe.solving or SolverOptions()
    fit = factorize(method, training.on(devices.current()), rank, params, solving, stream("start", *seed), guide)
    completion = replace(fit.completion, is_of_counts=not Units.of(steps).front and given.holds_counts)
    codes = backend.to_host(fit.coefficients)
    return Representation(
        method, (*steps, completion), training, fit.summary, completion.basis, codes, stability=fit.stability
    )


def with_units(model: MatrixModel, train: Dataset, guide: Guide = NO_GUIDE) -> MatrixModel:
    """Return the model with what takes its factors back to the units of its training samples."""
    units = model.units
    if model.coefficients is None or not (units.scales_samples or units.chooses_features):
        return model
    samples = units.after_front(train.samples)
    scales = units.sample_scales(samples)
    left_out = units.left_out(samples, model.coefficients * scales)
    if left_out is not None and guide.known is not None:
        left_out[: guide.known_count] = guide.known - units.before_linear(units.for_fit(guide.known))
    return replace(model, sample_scales=scales if units.scales_samples else None, left_out=left_out)


def fit_matrix(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    found = represent(method, recipe, training_of(train), seed)
    guide = recipe.guide or NO_GUIDE

    def predictor(scoring: ScoringOptions) -> MatrixModel:
        classifier = None
        if scoring.classifier and train.labels is not None:
            classifier = classifier_for(found.gallery(scoring.encoder, train.layout), train.labels, scoring)
        coefficients = found.coefficients
        if scoring.encoder == "pruned":
            coefficients = found.gallery(scoring.encoder, train.layout)
        encoder = found.encoder(scoring.encoder, train.layout)
        model = MatrixModel(classifier, found.basis, coefficients, encoder, guide.names, found.stability)
        return with_units(model, train, guide)

    def reconstruction() -> Array:
        return through(found.steps[:-1], train.samples, lambda _: found.fitted())

    summary = found.summary
    if train.uncertainty is not None and isinstance(method, Method):
        summary = replace(summary, weighted_loss=weighted_loss(train.samples, reconstruction(), train.uncertainty))
    return Fitted(summary, predictor, found.codes, reconstruction)


FRONT_END = FrontEnd(fit_matrix, lambda samples, data: (samples, data.layout.features))
