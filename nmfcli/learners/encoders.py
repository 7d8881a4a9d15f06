"""How a sample gets its code. Gallery and queries always go through the same encoder."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.serialization import stored
from nmfcli.learners.completion import Completion
from nmfcli.learners.ridge import labelled_ridge, ridge
from nmfcli.options.losses import ROBUST
from nmfcli.solvers import coding
from nmfcli.solvers.neighbours import nearest
from nmfcli.solvers.problem import Training

NON_NEGATIVE = ("nnls", "robust")


class Encoder(Protocol):
    def __call__(self, samples: Matrix) -> Matrix: ...


@stored("identity")
@dataclass(frozen=True)
class Identity:
    def __call__(self, samples: Matrix) -> Matrix:
        return samples


@stored("affine")
@dataclass(frozen=True)
class Affine:
    weights: Array  # features × rank
    offset: Array

    def __call__(self, samples: Matrix) -> Array:
        return np.asarray(samples @ self.weights + self.offset)


@stored("nnls")
@dataclass(frozen=True)
class NonNegative:
    basis: Array
    loss: str

    def __call__(self, samples: Matrix) -> Array:
        """Of whole samples. Gaps and outliers have been replaced by then, which leaves the same minimiser."""
        return Completion(self.basis, "frobenius" if self.loss in ROBUST else self.loss).codes(samples)


@stored("lookup")
@dataclass(frozen=True)
class Lookup:
    """Gives a sample the code of its nearest training sample."""

    samples: Matrix
    codes: Array

    def __call__(self, samples: Matrix) -> Array:
        return self.codes if samples is self.samples else self.codes[nearest(samples, self.samples, 1)[:, 0]]


@stored("robust")
@dataclass(frozen=True)
class Robust:
    basis: Array
    shape: tuple[int, int] | None

    def __call__(self, samples: Matrix) -> Array:
        return coding.robust(samples, self.basis, self.shape)


def basis_encoder(name: str, basis: Array, loss: str, shape: tuple[int, int] | None = None) -> Encoder:
    """`pinv`, `nnls` or `robust`, for a basis of rank × features. `shape` is that of images as their pixels lie."""
    if name == "pinv":
        W = basis.astype(np.float64)
        return Affine(W.T @ np.linalg.pinv(W @ W.T, 1e-11, hermitian=True), np.zeros(len(W)))
    return Robust(basis, shape) if name == "robust" else NonNegative(basis, loss)


def regression_encoder(training: Training, codes: Array, supervised: bool = False) -> Encoder:
    """The ridge map from the training samples to their fitted `codes`, samples × rank."""
    fit = (labelled_ridge if supervised else ridge)(training, codes)
    return Affine(fit.weights, fit.offset)
