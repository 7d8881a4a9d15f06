"""From codes to labels."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from nmfcli.core import backend, devices
from nmfcli.core.arrays import Array, Matrix, is_sparse, max_abs, squared_row_norms
from nmfcli.core.serialization import stored
from nmfcli.solvers.neighbours import SAME_PLACE, distance_blocks, nearest, rounded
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


def _least(rows: backend.Array, k: int) -> backend.Array:
    """Return each row's k least values, ascending."""
    xp = backend.namespace(rows)
    if k == 1:
        return xp.min(rows, axis=1, keepdims=True)
    return xp.sort(rows, axis=1, stable=False)[:, : min(k, rows.shape[1])]


@stored("knn")
@dataclass(frozen=True)
class Neighbours:
    """A vote of the k nearest. Among classes with equal votes, the one with the nearest sample wins.

    Where the gallery has copies, as data with few values does, every sample that is as near as the k-th has a vote.
    """

    gallery: Matrix
    labels: Array
    k: int
    distance: str

    TEMPERATURE = 0.15  # turns closeness, which is at most 1, into probabilities that are sure but not certain

    @property
    def classes(self) -> Array:
        return np.unique(self.labels)

    @cached_property
    def _has_rival_copies(self) -> bool:
        """Whether one code has several labels. A random projection of a code stands for it."""
        direction = np.random.default_rng(0).random(self.gallery.shape[1])
        keys = np.asarray(self.gallery @ direction)
        order = np.argsort(keys)
        is_copy = np.diff(keys[order]) <= SAME_PLACE * np.abs(keys).max()
        return bool(np.any(is_copy & (np.diff(self.labels[order]) != 0)))

    def predict(self, codes: Matrix) -> Array:
        like = devices.for_encoders().like
        k = min(self.k, len(self.labels))
        near_labels = self.labels[nearest(placed(codes, like), placed(self.gallery, like), k, self.distance)]
        near_classes = np.searchsorted(self.classes, near_labels)
        queries = np.arange(len(near_classes))
        votes = np.zeros((len(near_classes), len(self.classes)))
        if self._has_rival_copies:
            for rows, block, class_columns in self._distances_by_class(codes):
                block = rounded(block)
                votes[rows] = _counts_within(block, class_columns, _least(block, k)[:, -1:])
        else:
            np.add.at(votes, (queries[:, None], near_classes), 1)
        winners = votes[queries[:, None], near_classes].argmax(axis=1)  # the first of equals is the nearest
        chosen = near_classes[queries, winners]
        is_outvoted = votes[queries, chosen] < votes.max(axis=1)  # by tied samples alone
        return np.asarray(self.classes[np.where(is_outvoted, votes.argmax(axis=1), chosen)])

    def _distances_by_class(self, codes: Matrix) -> Iterator[tuple[slice, backend.Array, list[slice]]]:
        """Yield blocks of queries, their distances to the gallery sorted by class, and each class's columns."""
        like = devices.for_encoders().like
        gallery = placed(self.gallery[np.argsort(self.labels, kind="stable")], like)
        _, sizes = np.unique(self.labels, return_counts=True)
        class_columns = [slice(*ends) for ends in pairwise([0, *np.cumsum(sizes).tolist()])]
        for rows, block in distance_blocks(placed(codes, like), gallery, self.distance):
            yield rows, block, class_columns

    def closeness(self, codes: Matrix) -> Array:
        """Return samples × classes: the mean cosine of each class's k nearest samples, or its Euclidean analogue."""
        scores = np.empty((codes.shape[0], len(self.classes)))
        for rows, block, class_columns in self._distances_by_class(codes):
            xp = backend.namespace(block)
            class_distances = xp.stack(
                [xp.mean(_least(block[:, part], self.k), axis=1) for part in class_columns], axis=1
            )
            if self.distance != "cosine":
                class_distances /= backend.positive_or_one(xp.mean(block, axis=1, keepdims=True))
            scores[rows] = 1 - backend.to_host(class_distances)
        return scores

    def predict_proba(self, codes: Matrix) -> Array:
        """Return probabilities that grow with a class's closeness, and with its number of samples that are so close."""
        scores = self.closeness(codes) / self.TEMPERATURE
        if not self._has_rival_copies:
            return softmax(scores)
        for rows, block, class_columns in self._distances_by_class(codes):
            block = rounded(block)
            for column, part in enumerate(class_columns):
                nearest_distances = _least(block[:, part], self.k)
                counts = _counts_within(block, [part], nearest_distances[:, -1:])[:, 0]
                scores[rows, column] += np.log(counts / nearest_distances.shape[1])
        return softmax(scores)


def _counts_within(distances: backend.Array, class_columns: list[slice], limits: backend.Array) -> Array:
    """Return queries × classes: how many of a class's distances are no more than the query's limit."""
    xp = backend.namespace(distances)
    counts = [xp.count_nonzero(distances[:, part] <= limits, axis=1) for part in class_columns]
    return np.asarray(backend.to_host(xp.stack(counts, axis=1)))


@stored("logistic")
@dataclass(frozen=True)
class Logistic:
    """Multinomial logistic regression: the softmax of an affine map of the codes."""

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
    unit = max_abs(codes) or 1.0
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
