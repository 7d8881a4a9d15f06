"""The single-layer pipeline: normalise, factorize, encode, classify."""

import time
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from nmfcli.core.arrays import Array, Matrix, unit_rows
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.core.trees import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.methods.fitting import Solving, Summary, factorize
from nmfcli.methods.method import Control, Method
from nmfcli.pipelines.parts import Fitted, Recipe, Scoring, Seed
from nmfcli.solvers.classifiers import Classifier, make_classifier
from nmfcli.solvers.encoders import Encoder, make_encoder
from nmfcli.solvers.problem import Training


def normalized(samples: Matrix, how: str) -> Matrix:
    return unit_rows(samples) if how == "l2" else samples


def training_of(data: Dataset, how: str) -> Training:
    if (key := ("training", how)) not in data.memo:
        data.memo[key] = Training(normalized(data.samples, how), data.labels)
    training: Training = data.memo[key]
    return training


def classifier_for(codes: Matrix, labels: Array | None, scoring: Scoring) -> Classifier | None:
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

    def evidence(self, data: Dataset) -> Array:
        return self._trained.evidence(self.encode(data))

    def predict(self, data: Dataset) -> Array:
        return self._trained.predict(self.encode(data))


@stored("matrix")
@dataclass(frozen=True)
class MatrixModel(Classifying):
    normalize: str
    basis: Array | None  # rank × features; None for a control
    coefficients: Array | None  # training samples × rank
    encoder: Encoder

    def encode(self, data: Dataset) -> Matrix:
        return self.encoder(normalized(data.samples, self.normalize))


@dataclass(frozen=True)
class Representation:
    """One fit of a method or a control, from which any of its encoders can be made."""

    method: Method | Control
    training: Training
    summary: Summary
    basis: Array | None = None
    coefficients: Array | None = None
    encoders: dict[str | None, Encoder] = field(default_factory=dict)

    def encoder(self, name: str | None, layout: Layout | None = None) -> Encoder:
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
        return self.encoder(None)(self.training.samples) if self.coefficients is None else self.coefficients


def represent(method: Method | Control, recipe: Recipe, training: Training, seed: Seed) -> Representation:
    """The rank is cut to what these samples allow, since a fold or a block is smaller than what was planned for."""
    rank = min(recipe.rank or 1, *training.samples.shape)
    if isinstance(method, Control):
        began = time.perf_counter()
        encoder = method.fit(training, rank, method.resolve(recipe.params))
        return Representation(method, training, Summary(time.perf_counter() - began), encoders={None: encoder})
    found = factorize(method, training, rank, recipe.params, recipe.solving or Solving(), stream("start", *seed))
    return Representation(method, training, found.summary, found.basis, found.coefficients)


def fit_matrix(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    training = training_of(train, recipe.normalize)
    found = represent(method, recipe, training, seed)

    @cache
    def gallery(name: str | None) -> Matrix:
        return found.encoder(name, train.layout)(training.samples)

    def predictor(scoring: Scoring) -> MatrixModel:
        classifier = None if train.labels is None else classifier_for(gallery(scoring.encoder), train.labels, scoring)
        encoder = found.encoder(scoring.encoder, train.layout)
        return MatrixModel(classifier, recipe.normalize, found.basis, found.coefficients, encoder)

    return Fitted(found.summary, predictor, found.codes)
