"""A non-linear classifier: ridge regression on the labels under a Gaussian kernel, through landmarks."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array, squared_row_norms
from nmfcli.core.blocks import row_blocks
from nmfcli.core.serialization import stored
from nmfcli.learners.classifiers import softmax

LANDMARKS = 512  # training rows that carry the kernel, so that the cost is linear in all rows
STRENGTH = 0.3  # of the ridge, for a kernel whose largest value is 1
TEMPERATURE = 0.15  # turns scores of about 0 to 1 into probabilities that are sure but not certain
JITTER = 1e-6  # keeps the system solvable where landmarks repeat


def _gaussian(rows: Array, landmarks: Array, width: float) -> Array:
    squares = squared_row_norms(rows)[:, None] + squared_row_norms(landmarks) - 2 * rows @ landmarks.T
    return np.asarray(np.exp(-np.maximum(squares, 0) / width))


@stored("kernel-ridge")
@dataclass(frozen=True)
class KernelRidge:
    landmarks: Array
    width: float  # the mean squared distance between two training rows
    weights: Array
    classes: Array

    def predict_proba(self, rows: Array) -> Array:
        """Return rows × classes, each row summing to 1."""
        return softmax(_gaussian(rows, self.landmarks, self.width) @ self.weights / TEMPERATURE)


def kernel_ridge(rows: Array, labels: Array, rng: np.random.Generator) -> KernelRidge:
    """Fit the classifier, with some of the rows, drawn at random, as its landmarks."""
    rows = rows.astype(np.float64)
    classes, class_index = np.unique(labels, return_inverse=True)
    landmarks = rows[rng.permutation(len(rows))[:LANDMARKS]]
    width = 2 * float(rows.var(axis=0).sum()) or 1.0
    class_targets = np.eye(len(classes)) - 1 / len(classes)

    system = STRENGTH * _gaussian(landmarks, landmarks, width) + JITTER * np.eye(len(landmarks))
    targets = np.zeros((len(landmarks), len(classes)))
    for block in row_blocks(len(rows), len(landmarks)):
        similarities = _gaussian(rows[block], landmarks, width)
        system += similarities.T @ similarities
        targets += similarities.T @ class_targets[class_index[block]]
    return KernelRidge(landmarks, width, np.linalg.solve(system, targets), classes)
