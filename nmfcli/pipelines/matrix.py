"""The single-layer pipeline: preprocess, factorize, encode, classify."""

import time
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.learners.classifiers import Classifier, make_classifier
from nmfcli.learners.encoders import Encoder, make_encoder
from nmfcli.learners.steps import Preprocessed, Step, fit_steps
from nmfcli.methods.fitting import Summary, factorize
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions
from nmfcli.pipelines.interface import Fitted, FrontEnd, Seed
from nmfcli.solvers.problem import Training


def training_of(data: Dataset) -> Training:
    return data.once("training", lambda: Training(data.samples, data.labels))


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
    encoder: Encoder

    def encode(self, data: Dataset) -> Matrix:
        return self.encoder(data.samples)


@dataclass(frozen=True)
class Representation:
    """One fit of a method or a control, from which any of its encoders can be made."""

    method: Method | Control
    steps: tuple[Step, ...]
    training: Training  # after the steps
    summary: Summary
    basis: Array | None = None
    coefficients: Array | None = None
    encoders: dict[str | None, Encoder] = field(default_factory=dict)

    def encoder(self, name: str | None, layout: Layout | None = None) -> Preprocessed:
        return Preprocessed(self.steps, self._encoder(name, layout))

    def _encoder(self, name: str | None, layout: Layout | None) -> Encoder:
        if isinstance(self.method, Control):
            return self.encoders[None]
        assert self.basis is not None and self.coefficients is not None
        if name not in self.encoders:
            shape = layout.shape if layout else None
            if layout and shape and layout.by_columns:
                shape = (shape[1], shape[0])
            method, factors = self.method, (self.basis, self.coefficients)
            self.encoders[name] = make_encoder(
                name or method.encoders[0], *factors, self.training, method.loss, shape, method.supervised
            )
        return self.encoders[name]

    def codes(self) -> Matrix:
        return self.encoders[None](self.training.samples) if self.coefficients is None else self.coefficients


def represent(
    method: Method | Control, recipe: Recipe, training: Training, seed: Seed, preprocess: bool = True
) -> Representation:
    """Fit the recipe's steps, and then the method. Every pipeline does that here.

    The rank is cut to what these samples allow, since a fold or a block is smaller than what was planned for.
    """
    steps, training = fit_steps(recipe, training) if preprocess else ((), training)
    rank = min(recipe.rank or 1, *training.samples.shape)
    if isinstance(method, Control):
        began = time.perf_counter()
        encoder = method.fit(training, rank, method.resolve(recipe.params))
        return Representation(
            method, steps, training, Summary(seconds=time.perf_counter() - began), encoders={None: encoder}
        )
    found = factorize(method, training, rank, recipe.params, recipe.solving or SolverOptions(), stream("start", *seed))
    return Representation(method, steps, training, found.summary, found.basis, found.coefficients)


def fit_matrix(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    found = represent(method, recipe, training_of(train), seed)

    @cache
    def gallery(name: str | None) -> Matrix:
        return found.encoder(name, train.layout).encoder(found.training.samples)

    def predictor(scoring: ScoringOptions) -> MatrixModel:
        classifier = None if train.labels is None else classifier_for(gallery(scoring.encoder), train.labels, scoring)
        return MatrixModel(classifier, found.basis, found.coefficients, found.encoder(scoring.encoder, train.layout))

    return Fitted(found.summary, predictor, found.codes)


FRONT_END = FrontEnd(fit_matrix, lambda samples, layout: (samples, layout.features))
