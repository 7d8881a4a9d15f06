"""From codes to labels."""

import warnings
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmfcli.core.arrays import Array, Matrix, is_sparse, peak, squared_row_norms
from nmfcli.core.serialization import stored
from nmfcli.solvers.neighbours import distance_blocks, nearest


class Classifier(Protocol):
    @property
    def classes(self) -> Array:
        """The labels that it knows, ascending: the columns of `predict_proba`."""

    def predict(self, codes: Matrix) -> Array: ...

    def predict_proba(self, codes: Matrix) -> Array:
        """Samples × classes, each row summing to 1, and flat where the code tells nothing."""


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@stored("knn")
@dataclass(frozen=True)
class Neighbours:
    """A vote of the k nearest. Among classes with equal votes, the one with the nearest sample wins."""

    gallery: Matrix
    labels: Array
    k: int
    distance: str

    TEMPERATURE = 0.15

    @property
    def classes(self) -> Array:
        return np.unique(self.labels)

    def predict(self, codes: Matrix) -> Array:
        near = self.labels[nearest(codes, self.gallery, min(self.k, len(self.labels)), self.distance)]
        each = np.arange(len(near))[:, None]
        votes = np.zeros((len(near), self.labels.max() + 1), np.int32)
        np.add.at(votes, (each, near), 1)
        return np.asarray(near[each[:, 0], votes[each, near].argmax(axis=1)])

    def closeness(self, codes: Matrix) -> Array:
        """Samples × classes: the mean cosine of each class's k nearest samples, or its Euclidean analogue."""
        order = np.argsort(self.labels, kind="stable")
        firsts = np.searchsorted(self.labels[order], self.classes)
        scores = np.empty((codes.shape[0], len(firsts)))
        for rows, block in distance_blocks(codes, self.gallery[order], self.distance):
            unit = np.maximum(block.mean(axis=1, keepdims=True), 1e-300) if self.distance == "euclidean" else 1
            if self.k == 1:
                least = np.minimum.reduceat(block, firsts, axis=1)
            else:
                least = np.stack([np.sort(own)[:, : self.k].mean(axis=1) for own in np.hsplit(block, firsts[1:])], 1)
            scores[rows] = 1 - least / unit
        return scores

    def predict_proba(self, codes: Matrix) -> Array:
        return softmax(self.closeness(codes) / self.TEMPERATURE)


@stored("logistic")
@dataclass(frozen=True)
class Logistic:
    weights: Array  # code length × classes
    offset: Array
    classes: Array

    def predict_proba(self, codes: Matrix) -> Array:
        return softmax(np.asarray(codes @ self.weights + self.offset))

    def predict(self, codes: Matrix) -> Array:
        return np.asarray(self.classes[self.predict_proba(codes).argmax(axis=1)])


def logistic(codes: Matrix, labels: Array) -> Logistic:
    """Multinomial logistic regression with C = 1, on codes scaled by one number to a mean variance of 1."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    classes, length = np.unique(labels), codes.shape[1]
    if len(classes) == 1:
        return Logistic(np.zeros((length, 1)), np.zeros(1), classes)
    unit = peak(codes) or 1.0
    codes = codes.astype(np.float64) / unit
    mean = np.zeros(length) if is_sparse(codes) else codes.mean(axis=0)
    codes = codes if is_sparse(codes) else codes - mean
    spread = float(np.sqrt(squared_row_norms(codes).mean() / length)) or 1.0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        fit = LogisticRegression(max_iter=500).fit(codes / spread, labels)
    weights, offset = fit.coef_.T / spread, fit.intercept_
    if len(classes) == 2:
        weights, offset = np.hstack([-weights, weights]) / 2, np.hstack([-offset, offset]) / 2
    return Logistic(weights / unit, offset - mean @ weights, classes)


def make_classifier(name: str, codes: Matrix, labels: Array, k: int, distance: str) -> Classifier:
    return logistic(codes, labels) if name == "logistic" else Neighbours(codes, labels, k, distance)
