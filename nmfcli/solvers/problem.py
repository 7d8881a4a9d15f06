"""What a solver is given, and what it yields."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nmfcli.core.arrays import Array, Matrix, has_gaps, is_sparse, peak, squared_row_norms, stored_values
from nmfcli.core.errors import InputError
from nmfcli.core.memo import Memo
from nmfcli.solvers.classes import Classes
from nmfcli.solvers.entries import by_feature, feature_means, feature_sums, filled

SPARSE_COST = 12  # of an entry in a sparse product, against a dense one


@dataclass(frozen=True, eq=False)
class Training(Memo):
    """The samples of one fit, and the work on them that any other fit of the same samples can share."""

    samples: Matrix
    labels: Array | None = None  # negative where hidden
    clips: Array | None = None  # for frames in time order: the clip that each belongs to
    weights: Array | None = None  # from 0 to 1, at the entries of `stored_values(samples)`

    def completed(self) -> "Training":
        """With its feature's mean and the weight 0 for each missing value. A feature with no value at all is 0."""

        def complete() -> Training:
            if not has_gaps(X := self.samples):
                return self
            gaps = np.isnan(stored_values(X))
            gaps &= by_feature(X, feature_sums(X, gaps) < X.shape[0])
            weights = np.where(np.isnan(stored_values(X)), 1, 1 if self.weights is None else self.weights) * ~gaps
            return replace(self, samples=filled(X, feature_means(X)), weights=weights)

        return self.once("completed", complete)

    def scaled(self, by: str, dtype: str) -> tuple[Matrix, float]:
        """The samples over one scalar, their RMS length (`norm`) or mean `sum`, and that scalar."""
        return self.once(("scaled", by, dtype), lambda: _scaled(self.samples, by, dtype))


def _scaled(samples: Matrix, by: str, dtype: str) -> tuple[Matrix, float]:
    largest = peak(samples)
    if largest == 0:
        raise InputError("every training sample is zero, so there is nothing to factorize")
    # Float64 squares hold any float32; a float64 matrix with extreme entries is brought near 1 first.
    unit = 1.0 if 1e-100 < largest < 1e100 else largest
    if unit != 1:
        samples = samples / unit
    if by == "sum":
        scale = float(stored_values(samples).sum(dtype=np.float64)) / samples.shape[0]
    else:
        scale = float(np.sqrt(squared_row_norms(samples).mean()))
    scaled = samples.astype(dtype) if is_sparse(samples) else np.empty(samples.shape, dtype)
    np.divide(stored_values(samples), np.float64(scale), out=stored_values(scaled), casting="same_kind")
    return scaled, scale * unit


@dataclass(frozen=True, eq=False)
class Problem:
    """X ≈ HᵀW. Solvers keep both factors with a component in each row: W is rank × features and H is
    rank × samples. The papers' W is the transpose of this one."""

    training: Training
    X: Matrix  # the scaled samples, samples × features
    rank: int
    params: Mapping[str, Any]
    init: str
    rng: np.random.Generator
    given: tuple[Array, Array] | None = None  # a start (W, H) to use instead of `init`
    loss: str = "frobenius"  # as --loss names it
    changing: bool = False  # X is filled in anew after each iteration, so nothing that depends on it may be kept

    @cached_property
    def weights(self) -> Array | None:
        """At X's entries."""
        return None if self.training.weights is None else self.training.weights.astype(self.X.dtype)

    def changed(self) -> None:
        vars(self).pop("squared_norm", None)

    @cached_property
    def squared_norm(self) -> float:
        return float(squared_row_norms(self.X).sum())

    @cached_property
    def product_cost(self) -> int:
        """Of a product with X, in dense entries. It goes by X's values and not by how X is stored, so that dense and
        sparse give one result."""
        X = self.X
        return min(int(X.shape[0] * X.shape[1]), SPARSE_COST * int(np.count_nonzero(stored_values(X) != 0)))

    @cached_property
    def classes(self) -> Classes:
        if self.training.labels is None:
            raise InputError("this method is supervised, so it needs labels")
        return Classes(self.training.labels, self.X.dtype)

    def mix(self, weights: Array) -> Array:
        """weights·X: k × features, from k × samples."""
        return np.ascontiguousarray(weights @ self.X)

    def project(self, basis: Array) -> Array:
        """basis·Xᵀ: k × samples, from k × features."""
        return np.ascontiguousarray((self.X @ basis.T).T)


class Iterate(NamedTuple):
    """A solver's state after one iteration. Its arrays may be overwritten by the next."""

    basis: Array  # W, rank × features
    coefficients: Array  # H, rank × samples
    terms: tuple[float, ...]  # the data term, then each penalty; the objective is their sum
    inner: tuple[Array, ...] = ()  # the factors whose product is the basis, if there are several
    kept: tuple[Array, ...] = ()  # products that the solver's next step can use


Solver = Callable[[Problem], Iterator[Iterate]]


def inner(left: Array, right: Array) -> float:
    """The sum of the products of matching entries: short sums in the arrays' type, the long one in float64."""
    return float(np.vecdot(left, right).sum(dtype=np.float64))
