"""How a sample gets its code. Gallery and queries always go through the same encoder.

An encoder keeps NumPy arrays. It works on the device that the samples lie on, and gives the codes there.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array
from nmfcli.core.errors import InputError
from nmfcli.core.serialization import stored
from nmfcli.learners.completion import Completion
from nmfcli.learners.ridge import labelled_ridge, ridge
from nmfcli.solvers import coding
from nmfcli.solvers.linalg import pseudo_inverse
from nmfcli.solvers.losses import loss_named
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.neighbours import nearest
from nmfcli.solvers.training import Training

NON_NEGATIVE = ("nnls", "robust", "pruned")  # the encoders whose codes are never negative
PINV_SINGULAR = 1e-11  # of the largest squared singular value. Weaker directions of the basis get no code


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
        X = as_matrix(samples)
        return X.times(backend.to_device_of(self.weights, X.like)) + backend.to_device_of(self.offset, X.like)


@stored("nnls")
@dataclass(frozen=True)
class NonNegative:
    """Gives the codes that minimise the loss. Outliers have been replaced by then, so a robust loss is a square."""

    basis: Array
    loss: str

    def __call__(self, samples: Matrix) -> Array:
        return coding.encode(samples, self.basis, loss_named(self.loss))


@stored("own-fit")
@dataclass(frozen=True)
class OwnFit:
    """Gives the codes of the completion's own fit, and so takes samples with their gaps, outliers and weights."""

    completion: Completion
    prunes: bool

    def __call__(self, samples: Matrix, weights: Array | None = None) -> Array:
        return self.completion.codes(samples, weights, self.prunes)


@stored("robust")
@dataclass(frozen=True)
class Robust:
    """Gives codes that ignore what the basis can't explain, such as an occlusion. See `basis_encoder` for `shape`."""

    basis: Array
    shape: tuple[int, int] | None

    def __call__(self, samples: Matrix) -> Array:
        return coding.robust(samples, self.basis, self.shape)


@stored("lookup")
@dataclass(frozen=True)
class Lookup:
    """Gives a sample the code of its nearest training sample. Only controls use it, and on the host."""

    samples: Matrix
    codes: Array

    def __call__(self, samples: Matrix) -> Array:
        if samples is self.samples:
            return self.codes
        return self.codes[nearest(samples, self.samples, 1)[:, 0]]


def basis_encoder(name: str, completion: Completion, shape: tuple[int, int] | None = None) -> Encoder:
    """Return the encoder `pinv`, `nnls`, `pruned` or `robust` for a fit's completion.

    If the samples are images, reshaping a sample to `shape` gives its image: (height, width), or (width, height) where
    the pixels are stored column by column. Only `robust` uses it, to find each pixel's neighbours.
    """
    basis = completion.basis
    if name == "pinv":
        return Affine(pseudo_inverse(basis.astype(np.float64), PINV_SINGULAR).T, np.zeros(len(basis)))
    if completion.sums_to_one and name != "nnls":
        raise InputError(f"the encoder {name} can't keep this model's codes at a sum of 1; use nnls")
    if name == "robust":
        return Robust(basis, shape)
    if name == "pruned" or completion.sums_to_one:
        return OwnFit(completion, prunes=name == "pruned")
    return NonNegative(basis, completion.loss)


def regression_encoder(training: Training, codes: Array, supervised: bool = False) -> Encoder:
    """Return the ridge map from the training samples to their fitted `codes`, samples × rank."""
    fit = labelled_ridge(training, codes) if supervised else ridge(training, codes)
    return Affine(fit.weights, fit.offset)
