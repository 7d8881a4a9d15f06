"""What a solver is given, and what it yields."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, Scalar
from nmfcli.core.errors import InputError
from nmfcli.solvers.classes import Classes
from nmfcli.solvers.losses import SQUARED_ERROR, Loss
from nmfcli.solvers.matrices import DataMatrix, Products
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights.shrinkage import Shrinkage

SPARSE_ENTRY_COST = 12  # the time that SciPy takes for an entry of a sparse product, in entries of a dense one
DENSITY_ROWS = 256  # samples that the share of zeros is estimated from

Factors = tuple[Array, Array]  # W and H


@dataclass(eq=False)
class Problem:
    """The task of finding X ≈ HᵀW.

    Solvers keep both factors with a component in each row: W is rank × features and H is rank × samples. The papers'
    W is the transpose of this one.
    """

    training: Training
    matrix: DataMatrix  # X: the training samples, divided by their scale
    rank: int
    params: Mapping[str, Any]
    init: str
    rng: np.random.Generator
    given: Factors | None = None  # a start to use instead of `init`
    loss: Loss = SQUARED_ERROR
    changing: bool = False  # whether X is filled in anew after each iteration, so that nothing of it may be kept
    settling: bool = False  # whether a robust loss is still finding its scales
    shrinkage: Shrinkage | None = None  # in a least-squares fit with gaps
    products: Products | None = None  # a quicker way to take products with `matrix`
    known: Array | None = None  # the first rows of W, which an `Objective` holds fixed

    @property
    def X(self) -> Matrix:
        """The scaled samples as an array, or as a sparse matrix in CSR form."""
        return self.matrix.raw

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def views(self) -> list[slice]:
        """Each view's columns of X. Data without views counts as a single view."""
        layout = self.training.layout
        return list(layout.view_columns.values()) if layout and layout.views else [slice(0, self.shape[1])]

    @property
    def like(self) -> Array:
        """An array with the factors' dtype, on their device."""
        return self.matrix.like

    @property
    def squared_norm(self) -> Scalar:
        return self.matrix.squared_norm

    def mix(self, weights: Array) -> Array:
        """Return weights·X: k × features, from k × samples."""
        return (self.products or self.matrix).mix(weights)

    def project(self, basis: Array) -> Array:
        """Return basis·Xᵀ: k × samples, from k × features."""
        return (self.products or self.matrix).project(basis)

    def damped(self, gram: Array) -> Array:
        """Return WWᵀ or HHᵀ as a least-squares step should take it. With gaps, that includes their penalty."""
        if not self.shrinkage or self.shrinkage.damping is None:
            return gram
        return backend.add_to_diagonal(backend.copy(gram), self.shrinkage.damping * backend.diagonal(gram))

    def beside(self, array: Array) -> Array:
        """Return a NumPy array in the factors' dtype, on their device."""
        return backend.beside(array, self.like)

    def of(self, samples: DataMatrix, rank: int, given: Factors | None = None) -> "Problem":
        """Return the least-squares problem of other samples, with this problem's settings."""
        training = Training(samples.raw, clips=self.training.clips)
        return Problem(training, samples, rank, self.params, self.init, self.rng, given)

    @cached_property
    def weights(self) -> Array | None:
        """The weight of each of X's entries, or None if all count fully."""
        if self.training.weights is None:
            return None
        return self.beside(self.training.weights)

    @cached_property
    def classes(self) -> Classes:
        if self.training.labels is None:
            raise InputError("this method is supervised, so it needs labels")
        return Classes(self.training.labels, self.like)

    @property
    def has_sparse_products(self) -> bool:
        """Whether X has so many zeros that its products are quicker in sparse form."""
        return self.product_cost < math.prod(self.shape)

    @cached_property
    def product_cost(self) -> int:
        """The cost of a product with X, in dense entries.

        It goes by X's values and not by how X is stored, so that dense and sparse data give one result.
        """
        samples = self.shape[0]
        probe = self.matrix.rows(slice(0, samples, max(1, samples // DENSITY_ROWS)))
        sparse_cost = SPARSE_ENTRY_COST * probe.count_nonzero() * samples // probe.shape[0]
        return min(math.prod(self.shape), sparse_cost)


@dataclass
class Iterate:
    """A solver's state after one iteration. Its arrays may be overwritten by the next."""

    basis: Array  # W, rank × features
    coefficients: Array  # H, rank × samples
    terms: tuple[Scalar, ...]  # the data term, then each penalty. They are fetched from a device in one copy
    inner: tuple[Array, ...] = ()  # the factors whose product is the basis, if there are several
    kept: tuple[Array, ...] = ()  # products that the solver's next step can use
    steps: int = 1  # that this iteration took

    def __post_init__(self) -> None:
        self.terms = backend.to_floats(self.terms)

    @property
    def factors(self) -> Factors:
        return self.basis, self.coefficients

    @property
    def objective(self) -> float:
        return float(sum(self.terms))


Solver = Callable[[Problem], Iterator[Iterate]]
