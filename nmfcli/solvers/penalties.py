"""Penalties on a factor F, which has a component in each row. Each is written once, for every solver."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix
from nmfcli.core.backend import Array, Scalar, at_least, inner, namespace, row_lengths
from nmfcli.solvers.classes import Classes
from nmfcli.solvers.epsilons import SHORTEST
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.placing import matrix_beside
from nmfcli.solvers.sweeps import Quadratic

Part: TypeAlias = Array | float  # a number, or an array that broadcasts to the factor's shape


class Penalty(ABC):
    """A term in one factor F: rank × features for the basis, or rank × samples for the coefficients."""

    unbounded = False  # whether it can fall without limit

    @abstractmethod
    def value(self, F: Array) -> Scalar: ...

    @abstractmethod
    def split(self, F: Array) -> tuple[Part, Part]:
        """Return non-negative (pull, push), where push − pull is half the gradient."""

    def slope(self, F: Array) -> tuple[Part, Part]:
        """Return (a, b) such that a·f + b is, entry by entry, the gradient of a bound that touches at F."""
        pull, push = self.split(F)
        return 2 * push / F, -2 * pull


def row_values(penalties: Sequence[Penalty], F: Array) -> Array:
    """Return what penalties that are quadratic in each row charge for each row of F, as a column."""
    values = backend.zeros(F.shape[0], F)
    for penalty in penalties:
        pull, push = penalty.split(F)
        values = values + backend.row_products(F, push - pull)
    return at_least(values, 0.0)[:, None]


class Sweepable(Penalty):
    """A penalty that the solvers `hals` and `sketch` can take."""

    @abstractmethod
    def bound(self, F: Array, quadratic: Quadratic) -> None:
        """Add to `quadratic` a bound on this penalty that touches it at F."""


class Smooth(Sweepable):
    """A penalty that is bounded by its tangent plus curvature·‖change‖²."""

    @abstractmethod
    def curvature(self, F: Array) -> Part:
        """Return one number, or a column with one for each row."""

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        pull, push = self.split(F)
        curvature = self.curvature(F)
        quadratic.cross = quadratic.cross + (curvature * F - push + pull)
        quadratic.stiffen(curvature)


@dataclass
class BasisBound:
    """The quadratic in W whose Gram matrix is weighted·Hᵀ + curvature·I, with the cross term mixed·X + curvature·W.

    Joint penalties add to it before the product with X is taken, so that they need no product of their own.
    """

    weighted: Array
    mixed: Array
    curvature: float = 0


class JointPenalty(ABC):
    """A term of a least-squares fit that involves X or both factors.

    It works on `projected` = WXᵀ and `gram` = WWᵀ, which solvers have anyway.
    """

    @abstractmethod
    def value(self, H: Array, projected: Array, gram: Array) -> Scalar: ...

    @abstractmethod
    def split_basis(self, W: Array, H: Array) -> tuple[Part, Part]:
        """Return `Penalty.split` for W."""

    def split_codes(self, H: Array, gram: Array) -> tuple[Part, Part]:
        """Return `Penalty.split` for H."""
        return 0, 0

    @abstractmethod
    def bound_basis(self, H: Array, projected: Array, bound: BasisBound) -> None:
        """Add this term's bound in W."""

    def bound_codes(self, H: Array, quadratic: Quadratic) -> None:  # noqa: B027
        """Add this term's bound in H to the quadratic of the squared error."""


@dataclass(frozen=True)
class L1(Sweepable):
    """weight·ΣF, the L1 norm of a non-negative factor."""

    weight: float

    def value(self, F: Array) -> Scalar:
        return self.weight * backend.total(F)

    def split(self, F: Array) -> tuple[Part, Part]:
        return 0, self.weight / 2

    def slope(self, F: Array) -> tuple[Part, Part]:
        return 0, self.weight

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        quadratic.cross = quadratic.cross - self.weight / 2


@dataclass(frozen=True)
class L2(Sweepable):
    """weight·‖F‖²."""

    weight: float

    def value(self, F: Array) -> Scalar:
        return self.weight * inner(F, F)

    def split(self, F: Array) -> tuple[Part, Part]:
        return 0, self.weight * F

    def slope(self, F: Array) -> tuple[Part, Part]:
        return 2 * self.weight, 0

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        quadratic.stiffen(self.weight)


@dataclass(frozen=True)
class Orthogonality(Sweepable):
    """weight·Σ_{i≠j} f_i·f_j over F's rows, which is 0 once no two of them overlap."""

    weight: float

    def value(self, F: Array) -> Scalar:
        return self.weight * inner(F, _sums_of_other_rows(F))

    def split(self, F: Array) -> tuple[Part, Part]:
        return 0, self.weight * _sums_of_other_rows(F)

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        quadratic.gram = quadratic.gram + self.weight * (1 - backend.identity(F.shape[0], F))


def _sums_of_other_rows(F: Array) -> Array:
    return namespace(F).sum(F, axis=0) - F


@dataclass(frozen=True)
class LogDeterminant(Sweepable):
    """weight·log det(I + FFᵀ/delta), which grows with the volume that F's rows span. It is concave in FFᵀ."""

    weight: float
    delta: float

    def value(self, F: Array) -> Scalar:
        _, logarithm = namespace(F).linalg.slogdet(self._gram(F) / self.delta)
        return self.weight * backend.as_scalar(logarithm)

    def split(self, F: Array) -> tuple[Part, Part]:
        tangent = self._tangent(F)
        return at_least(-tangent, 0.0) @ F, at_least(tangent, 0.0) @ F

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        quadratic.gram = quadratic.gram + self._tangent(F)

    def _gram(self, F: Array) -> Array:
        exact = backend.to_wide_dtype(F)
        return exact @ exact.T + self.delta * backend.identity(F.shape[0], exact)

    def _tangent(self, F: Array) -> Array:
        """Return the penalty's gradient in FFᵀ, which is weight·(FFᵀ + delta·I)⁻¹."""
        return backend.cast(self.weight * namespace(F).linalg.inv(self._gram(F)), F.dtype)


@dataclass(frozen=True)
class L21(Sweepable):
    """weight·Σ‖row of F‖, the L2,1 norm, which switches whole components off."""

    weight: float

    def value(self, F: Array) -> Scalar:
        return self.weight * backend.total(row_lengths(F))

    def split(self, F: Array) -> tuple[float, Array]:
        return 0, F * (self.weight / 2 / at_least(row_lengths(F), SHORTEST))

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        quadratic.shrink += self.weight / 2


@dataclass(frozen=True)
class ColumnL21(Smooth):
    """weight·Σ‖column of F‖, which shrinks whole samples."""

    weight: float

    SHORT_SHARE = 0.1  # of a typical column's length. The true curvature is that of the shortest, and would stall all

    def value(self, F: Array) -> Scalar:
        return L21(self.weight).value(F.T)

    def split(self, F: Array) -> tuple[Part, Part]:
        _, push = L21(self.weight).split(F.T)
        return 0, push.T

    def curvature(self, F: Array) -> Part:
        """Return the curvature at a short column. It is no bound for a shorter one, so the step must be checked."""
        typical_length = (inner(F, F) / F.shape[1]) ** 0.5
        curvature = self.weight / 2 / at_least(self.SHORT_SHARE * typical_length, SHORTEST)
        return backend.scalar_like(curvature, F)


class GraphLaplacian(Smooth):
    """weight·tr(F·L·Fᵀ), with L = D − S the Laplacian of the graph S over F's columns.

    Args:
        weight: The penalty's weight.
        graph: Sparse and symmetric, as `knn_graph` gives it.
        like: Any matrix with the factor's dtype and device, such as `problem.matrix`.
    """

    POWER_STEPS = 10  # each of them gives a bound, and later ones gain little
    LEAST_ENTRY = 1e-6  # of the vector, which must stay positive where a sample has no neighbour

    def __init__(self, weight: float, graph: Matrix, like: Matrix) -> None:
        array = as_matrix(like).like
        # The curvature is bounded on the host, and the steps use copies on the factor's device.
        self._host_graph = (weight * graph).tocsr()
        self._host_degrees = np.asarray(self._host_graph.sum(axis=1)).ravel()
        self._graph = matrix_beside(self._host_graph, array)
        self._degrees = backend.beside(self._host_degrees, array)

    @cached_property
    def _curvature(self) -> float:
        """A bound on L's top eigenvalue: that of D + S, by the Collatz–Wielandt formula."""
        vector = np.ones(len(self._host_degrees))
        for _ in range(self.POWER_STEPS):
            image = self._host_degrees * vector + self._host_graph @ vector
            bound = float((image / vector).max())
            vector = image / (image.max() or 1) + self.LEAST_ENTRY
        return bound

    def value(self, F: Array) -> Scalar:
        # L ignores a constant, and taking it out keeps a smooth row's value from drowning in rounding.
        centred = F - backend.row_sums(F) / F.shape[1]
        pull, push = self.split(centred)
        push -= pull
        return inner(centred, push)

    def split(self, F: Array) -> tuple[Array, Array]:
        return self._graph.project(F), F * self._degrees

    def curvature(self, F: Array) -> Part:
        return self._curvature


@dataclass(frozen=True)
class Target(Smooth):
    """weight·‖F − target‖² over the columns where `mask` is 1."""

    weight: float
    target: Array
    mask: Part = 1.0

    def value(self, F: Array) -> Scalar:
        gap = (F - self.target) * self.mask
        return self.weight * inner(gap, gap)

    def split(self, F: Array) -> tuple[Part, Part]:
        weight = self.weight * self.mask
        return weight * at_least(self.target, 0.0), weight * (F + at_least(-self.target, 0.0))

    def curvature(self, F: Array) -> Part:
        return self.weight


@dataclass(frozen=True)
class WeightedSquares(Smooth):
    """Σ weights∘F∘F."""

    weights: Array

    def value(self, F: Array) -> Scalar:
        return inner(self.weights * F, F)

    def split(self, F: Array) -> tuple[Part, Part]:
        return 0, self.weights * F

    def curvature(self, F: Array) -> Part:
        return namespace(F).max(self.weights, axis=1, keepdims=True)


@dataclass(frozen=True)
class Within(Smooth):
    """Σ_r weights[r]·Σ_{j in r}‖f_j − μ_r‖², with μ_r the mean of class r's columns."""

    classes: Classes
    weights: Array

    @cached_property
    def _sample_weights(self) -> Array:
        return self.classes.spread(self.weights)

    def value(self, F: Array) -> Scalar:
        gap = F - self.classes.spread(self.classes.means(F))
        return inner(gap, gap * self._sample_weights)

    def split(self, F: Array) -> tuple[Array, Array]:
        pull = self.classes.spread(self.classes.means(F) * self.weights)
        return pull, F * self._sample_weights

    def curvature(self, F: Array) -> Part:
        return backend.as_scalar(namespace(F).max(self.weights))

    def slope(self, F: Array) -> tuple[Part, Part]:
        pull, _ = self.split(F)
        return 2 * self._sample_weights, -2 * pull


@dataclass(frozen=True)
class Between(Smooth):
    """−Σ_{i,r} weights[i, r]·‖μ_i − μ_r‖² over ordered pairs of classes. `weights` is symmetric."""

    classes: Classes
    weights: Array

    unbounded = True

    @cached_property
    def _degrees(self) -> Array:
        return namespace(self.weights).sum(self.weights, axis=0)

    def value(self, F: Array) -> Scalar:
        means = self.classes.means(F)
        means -= backend.row_sums(means) / self.classes.count
        return -2 * inner(means, means * self._degrees - means @ self.weights)

    def split(self, F: Array) -> tuple[Array, Array]:
        means = self.classes.means(F)
        share = 2 / self.classes.sizes
        pull = self.classes.spread(means * self._degrees * share)
        push = self.classes.spread(means @ self.weights * share)
        return pull, push

    def curvature(self, F: Array) -> Part:
        return 0

    def slope(self, F: Array) -> tuple[Part, Part]:
        pull, push = self.split(F)
        return 0, 2 * (push - pull)
