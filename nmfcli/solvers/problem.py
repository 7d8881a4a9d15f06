"""What a solver is given, and what it yields."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, is_sparse, peak, squared_row_norms, stored_values
from nmfcli.core.blocks import by_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.memo import Memo
from nmfcli.core.threads import in_threads, shares
from nmfcli.solvers.classes import Classes
from nmfcli.solvers.entries import by_feature, feature_means, feature_sums, filled, like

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
            if not np.isnan(self.lengths[0]).any():
                return self
            X = self.samples
            limits.require_memory(40 * stored_values(X).size, "leaving out missing values")
            gaps = np.isnan(stored_values(X))
            gaps &= by_feature(X, feature_sums(X, gaps) < X.shape[0])
            weights = np.where(np.isnan(stored_values(X)), 1, 1 if self.weights is None else self.weights) * ~gaps
            return replace(self, samples=filled(X, feature_means(X)), weights=weights)

        return self.once("completed", complete)

    @cached_property
    def lengths(self) -> tuple[Array, float]:
        """Each sample's squared length, in a unit that is 1 but for extreme values, and that unit."""
        X, unit = self.samples, 1.0
        with np.errstate(over="ignore"):
            squares = squared_row_norms(X, exact=False)
        if not 1e-15 < float(squares.mean()) < 1e30 and not np.isnan(squares).any():
            unit = peak(X) or 1.0
            squares = by_blocks(lambda rows: squared_row_norms(rows.astype(np.float64) / unit), X)
        return squares, unit

    def scale(self, by: str) -> float:
        """The samples' RMS length (`norm`) or mean `sum`."""
        squares, unit = self.lengths
        if not squares.any():
            raise InputError("every training sample is zero, so there is nothing to factorize")
        if by == "norm":
            return float(np.sqrt(squares.mean())) * unit
        values = stored_values(self.samples)
        return float((values if unit == 1 else values / unit).sum(dtype=np.float64)) / len(squares) * unit

    def scaled(self, by: str, dtype: str) -> tuple[Matrix, float]:
        """The samples over their `scale`, and that scalar."""
        scale = self.scale(by)

        def divided(rows: Matrix) -> Matrix:
            values = stored_values(rows)
            return like(
                rows, np.divide(values, np.float64(scale), out=np.empty(values.shape, dtype), casting="same_kind")
            )

        return self.once(("scaled", by, dtype), lambda: by_blocks(divided, self.samples)), scale


class Products(Protocol):
    """X, or a stand-in for it."""

    def mix(self, weights: Array) -> Array: ...

    def project(self, basis: Array) -> Array: ...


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
    unit: float = 1  # for a method `by_products`, X may be the samples themselves, and this their scale
    # ‖X‖², if it is known without a pass over X. It goes with its X, since `replace` may give the problem another.
    norm_of: tuple[Matrix, float] | None = None

    @cached_property
    def weights(self) -> Array | None:
        """At X's entries."""
        return None if self.training.weights is None else self.training.weights.astype(self.X.dtype)

    def changed(self) -> None:
        vars(self).pop("squared_norm", None)

    @cached_property
    def squared_norm(self) -> float:
        if self.norm_of and self.norm_of[0] is self.X:
            return self.norm_of[1]
        return float(squared_row_norms(self.X, exact=False).sum()) / self.unit**2

    @cached_property
    def product_cost(self) -> int:
        """Of a product with X, in dense entries. It goes by X's values and not by how X is stored, so that dense and
        sparse give one result."""
        X = self.X
        size, step = int(X.shape[0] * X.shape[1]), max(1, X.shape[0] // 256)
        some = X[::step]
        return min(size, SPARSE_COST * int(np.count_nonzero(stored_values(some) != 0)) * X.shape[0] // some.shape[0])

    @cached_property
    def classes(self) -> Classes:
        if self.training.labels is None:
            raise InputError("this method is supervised, so it needs labels")
        return Classes(self.training.labels, self.X.dtype)

    def mix(self, weights: Array) -> Array:
        """weights·X: k × features, from k × samples."""
        return self._product(lambda rows: rows @ self.X, weights)

    def project(self, basis: Array) -> Array:
        """basis·Xᵀ: k × samples, from k × features."""
        X = self._for_projecting
        return self._product(lambda rows: (X @ rows.T).T if is_sparse(X) else rows @ X.T, basis)

    @cached_property
    def _for_projecting(self) -> Matrix:
        """SciPy gives the same sums up to twice as fast from a copy by columns."""
        X = self.X
        return X.tocsc() if is_sparse(X) and not self.changing and limits.fits(4 * X.data.nbytes) else X

    def _product(self, multiply: Callable[[Array], Array], F: Array) -> Array:
        """BLAS shares a dense product among the fit's threads, but SciPy does not share a sparse one."""
        if is_sparse(self.X):
            return np.ascontiguousarray(np.concatenate(in_threads(multiply, [F[rows] for rows in shares(len(F))])))
        product = multiply(F)
        return product if self.unit == 1 else np.divide(product, self.unit, out=product)


class Iterate(NamedTuple):
    """A solver's state after one iteration. Its arrays may be overwritten by the next."""

    basis: Array  # W, rank × features
    coefficients: Array  # H, rank × samples
    terms: tuple[float, ...]  # the data term, then each penalty; the objective is their sum
    inner: tuple[Array, ...] = ()  # the factors whose product is the basis, if there are several
    kept: tuple[Array, ...] = ()  # products that the solver's next step can use
    steps: int = 1  # that this iteration took


Solver = Callable[[Problem], Iterator[Iterate]]


def inner(left: Array, right: Array) -> float:
    """The sum of the products of matching entries: short sums in the arrays' type, the long one in float64."""
    return float(np.vecdot(left, right).sum(dtype=np.float64))
