"""From codes to labels."""

import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from nmfcli.core import backend, devices
from nmfcli.core.arrays import Array, Matrix, is_sparse, peak, squared_row_norms
from nmfcli.core.serialization import stored
from nmfcli.solvers.neighbours import distance_blocks, nearest
from nmfcli.solvers.placing import placed

LOGISTIC_ITERATIONS = 500  # scikit-learn's 100 are too few for codes that almost part the classes


class Classifier(Protocol):
    @property
    def classes(self) -> Array:
        """The labels that it knows, ascending: the columns of `predict_proba`."""

    def predict(self, codes: Matrix) -> Array: ...

    def predict_proba(self, codes: Matrix) -> Array:
        """Return samples × classes, each row summing to 1, and flat where the code tells nothing."""


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _mean_of_least(rows: backend.Array, k: int) -> backend.Array:
    """Return the mean of each row's k least values."""
    xp = backend.namespace(rows)
    if k == 1:
        return xp.min(rows, axis=1)
    return xp.mean(xp.sort(rows, axis=1, stable=False)[:, : min(k, rows.shape[1])], axis=1)


@stored("knn")
@dataclass(frozen=True)
class Neighbours:
    """A vote of the k nearest. Among classes with equal votes, the one with the nearest sample wins."""

    gallery: Matrix
    labels: Array
    k: int
    distance: str

    TEMPERATURE = 0.15  # turns closeness, which is at most 1, into probabilities that are sure but not certain

    @property
    def classes(self) -> Array:
        return np.unique(self.labels)

    def predict(self, codes: Matrix) -> Array:
        like = devices.for_encoders().like
        neighbours = nearest(
            placed(codes, like), placed(self.gallery, like), min(self.k, len(self.labels)), self.distance
        )
        near_labels = self.labels[neighbours]
        queries = np.arange(len(near_labels))
        votes = np.zeros((len(near_labels), self.labels.max() + 1), np.int32)
        np.add.at(votes, (queries[:, None], near_labels), 1)
        winners = votes[queries[:, None], near_labels].argmax(axis=1)  # the first of equals is the nearest
        return np.asarray(near_labels[queries, winners])

    def closeness(self, codes: Matrix) -> Array:
        """Return samples × classes: the mean cosine of each class's k nearest samples, or its Euclidean analogue."""
        like = devices.for_encoders().like
        xp = backend.namespace(like)
        gallery = placed(self.gallery[np.argsort(self.labels, kind="stable")], like)
        _, sizes = np.unique(self.labels, return_counts=True)
        class_columns = [slice(*ends) for ends in pairwise([0, *np.cumsum(sizes).tolist()])]
        scores = np.empty((codes.shape[0], len(sizes)))
        for rows, block in distance_blocks(placed(codes, like), gallery, self.distance):
            least = xp.stack([_mean_of_least(block[:, columns], self.k) for columns in class_columns], axis=1)
            if self.distance == "euclidean":
                least /= backend.or_one(xp.mean(block, axis=1, keepdims=True))
            scores[rows] = 1 - backend.to_host(least)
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
    """Fit multinomial logistic regression with C = 1, on codes scaled by one number to a mean variance of 1."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    classes = np.unique(labels)
    length = codes.shape[1]
    if len(classes) == 1:
        return Logistic(np.zeros((length, 1)), np.zeros(1), classes)
    unit = peak(codes) or 1.0
    codes = codes.astype(np.float64) / unit
    mean = np.zeros(length)
    if not is_sparse(codes):
        mean = codes.mean(axis=0)
        codes -= mean
    spread = float(np.sqrt(squared_row_norms(codes).mean() / length)) or 1.0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        fit = LogisticRegression(max_iter=LOGISTIC_ITERATIONS).fit(codes / spread, labels)
    weights = fit.coef_.T / spread
    offset = fit.intercept_
    if len(classes) == 2:  # scikit-learn then keeps only the difference of the two scores
        weights = np.hstack([-weights, weights]) / 2
        offset = np.hstack([-offset, offset]) / 2
    return Logistic(weights / unit, offset - mean @ weights, classes)


def make_classifier(name: str, codes: Matrix, labels: Array, k: int, distance: str) -> Classifier:
    if name == "logistic":
        return logistic(codes, labels)
    return Neighbours(codes, labels, k, distance)
