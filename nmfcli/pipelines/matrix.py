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
from nmfcli.learners.encoders import Encoder, Identity, basis_encoder, regression_encoder
from nmfcli.learners.steps import Preprocessed, Step, fit_steps, through
from nmfcli.methods.fitting import Summary, factorize
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions
from nmfcli.pipelines.interface import Fitted, FrontEnd, Seed
from nmfcli.solvers.gaps import feature_means, weighted_loss, weights_of
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.placing import placed
from nmfcli.solvers.training import Training


def entry_weights(data: Dataset) -> Array | None:
    """Return the weights that the data's uncertainties give, if it has any."""
    return None if data.uncertainty is None else weights_of(data.samples, data.uncertainty)


def training_of(data: Dataset) -> Training:
    return data.once("training", lambda: Training(data.samples, data.labels, weights=entry_weights(data)))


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

    def encode(self, data: Dataset) -> Matrix:
        return self.encoder(data.samples, entry_weights(data))

    @property
    def takes_gaps(self) -> bool:
        """All but the controls of format 1 do."""
        return any(isinstance(step, Completion | MeanFill) for step in self.encoder.steps)

    @property
    def _completion(self) -> Completion:
        last = self.encoder.steps[-1]
        assert isinstance(last, Completion)
        return last

    def with_encoder(self, name: str, layout: Layout) -> "MatrixModel":
        """One of those that need nothing but the basis. Its codes are no longer the classifier's."""
        own = basis_encoder(name, self._completion.basis, self._completion.loss, _stored_shape(layout))
        return replace(self, classifier=None, encoder=replace(self.encoder, encoder=own))

    def reconstruct(self, data: Dataset) -> Array:
        """Samples × features, in the data's own units."""
        limits.require_memory(48 * len(data) * data.layout.features, "these reconstructions")

        def fitted(samples: Matrix) -> Array:
            like = devices.for_encoders().like
            weights = None if data.uncertainty is None else backend.moved(entry_weights(data), like)
            codes = self._completion.codes(placed(samples, like), weights)
            return np.asarray(backend.to_host(codes) @ self.basis)

        return through(self.encoder.steps[:-1], data.samples, fitted)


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
        own, codes, chosen = self.steps[-1], self.coefficients, name or self.method.encoders[0]
        assert codes is not None and isinstance(own, Completion)
        make = (
            (lambda: regression_encoder(self.training, codes, self.method.supervised))
            if chosen == "regression"
            else (lambda: basis_encoder(chosen, own.basis, own.loss, _stored_shape(layout)))
        )
        return Preprocessed(self.steps, self.once(chosen, make))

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
    steps, training = fit_steps(recipe, training) if preprocess else ((), training)
    rank = min(recipe.rank or 1, *training.samples.shape[: 1 if method.only_clusters else 2])
    if isinstance(method, Control):
        began, fill = time.perf_counter(), training.once("means", lambda: MeanFill(feature_means(training.samples)))
        encoder = method.fit(whole := training.completed(), rank, method.resolve(recipe.params))
        return Representation(
            method, (*steps, fill), whole, Summary(seconds=time.perf_counter() - began), of_control=encoder
        )
    solving = recipe.solving or SolverOptions()
    fit = factorize(method, training.on(devices.current()), rank, recipe.params, solving, stream("start", *seed))
    codes = backend.to_host(fit.coefficients)
    return Representation(method, (*steps, fit.completion), training, fit.summary, fit.completion.basis, codes)


def fit_matrix(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    found = represent(method, recipe, training_of(train), seed)

    def gallery(name: str | None) -> Matrix:
        encoder = found.encoder(name, train.layout).encoder
        return found.once(("gallery", name), lambda: as_matrix(by_blocks(encoder, found.training.samples)).to_host())

    def predictor(scoring: ScoringOptions) -> MatrixModel:
        labels = train.labels if scoring.classifier else None
        classifier = None if labels is None else classifier_for(gallery(scoring.encoder), labels, scoring)
        return MatrixModel(classifier, found.basis, found.coefficients, found.encoder(scoring.encoder, train.layout))

    def reconstruction() -> Array:
        return through(found.steps[:-1], train.samples, lambda _: found.fitted())

    summary = found.summary
    if train.uncertainty is not None and isinstance(method, Method):
        summary = replace(summary, weighted_loss=weighted_loss(train.samples, reconstruction(), train.uncertainty))
    return Fitted(summary, predictor, found.codes, reconstruction)


FRONT_END = FrontEnd(fit_matrix, lambda samples, data: (samples, data.layout.features))
