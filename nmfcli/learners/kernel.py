"""A non-linear classifier: ridge regression on the labels under a Gaussian kernel, through landmarks."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array, squared_row_norms
from nmfcli.core.serialization import stored
from nmfcli.learners.classifiers import softmax

LANDMARKS = 512
STRENGTH = 0.3
TEMPERATURE = 0.15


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
        """Rows × classes, each row summing to 1."""
        return softmax(_gaussian(rows, self.landmarks, self.width) @ self.weights / TEMPERATURE)


def kernel_ridge(rows: Array, labels: Array, rng: np.random.Generator) -> KernelRidge:
    rows, (classes, index) = rows.astype(np.float64), np.unique(labels, return_inverse=True)
    landmarks, width = rows[rng.permutation(len(rows))[:LANDMARKS]], 2 * float(rows.var(axis=0).sum()) or 1.0
    system = STRENGTH * _gaussian(landmarks, landmarks, width) + 1e-6 * np.eye(len(landmarks))
    targets = np.zeros((len(landmarks), len(classes)))
    for first in range(0, len(rows), 4096):
        block = _gaussian(rows[first : first + 4096], landmarks, width)
        system += block.T @ block
        targets += block.T @ (np.eye(len(classes))[index[first : first + 4096]] - 1 / len(classes))
    return KernelRidge(landmarks, width, np.linalg.solve(system, targets), classes)
