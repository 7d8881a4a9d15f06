"""How a sample gets its code. Gallery and queries always go through the same encoder."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.serialization import stored
from nmfcli.learners.ridge import labelled_ridge, ridge
from nmfcli.solvers import nnls
from nmfcli.solvers.losses import LOSSES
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
        return LOSSES[self.loss].encode(samples, self.basis)


@stored("robust")
@dataclass(frozen=True)
class Robust:
    basis: Array
    shape: tuple[int, int] | None

    def __call__(self, samples: Matrix) -> Array:
        return nnls.robust(samples, self.basis, self.shape)


def make_encoder(
    name: str,
    basis: Array,
    codes: Array,
    training: Training,
    loss: str,
    shape: tuple[int, int] | None = None,
    supervised: bool = False,
) -> Encoder:
    """The encoder `name` for a fit of `training` that gave `basis` (rank × features) and `codes` (samples × rank)."""
    if name == "pinv":
        W = basis.astype(np.float64)
        return Affine(W.T @ np.linalg.pinv(W @ W.T, 1e-11, hermitian=True), np.zeros(len(W)))
    if name == "regression":
        fit = (labelled_ridge if supervised else ridge)(training, codes)
        return Affine(fit.weights, fit.offset)
    return Robust(basis, shape) if name == "robust" else NonNegative(basis, loss)
