"""Penalties on a factor F, which has a component in each row. Each is written once, for every solver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.solvers.classes import Classes
from nmfcli.solvers.problem import inner

Part = Array | float
SMALLEST_NORM = 1e-10


@dataclass
class Quadratic:
    """tr(FᵀGF) − 2·tr(BᵀF) + 2·shrink·Σ‖row of F‖, which a sweep lowers."""

    gram: Array
    cross: Array
    shrink: float = 0

    def stiffen(self, curvature: Part) -> None:
        self.gram = self.gram + curvature * np.eye(len(self.gram), dtype=self.gram.dtype)


class Penalty(ABC):
    """A term in one factor F: rank × features for the basis, or rank × samples for the coefficients."""

    unbounded = False  # whether it can fall without limit

    @abstractmethod
    def value(self, F: Array) -> float: ...

    @abstractmethod
    def split(self, F: Array) -> tuple[Part, Part]:
        """Non-negative (pull, push) with push − pull equal to half the gradient."""

    def slope(self, F: Array) -> tuple[Part, Part]:
        """For the KL rule: (a, b) such that a·f + b is, entry by entry, the gradient of a bound that touches at F."""
        pull, push = self.split(F)
        return 2 * push / F, -2 * pull


class JointPenalty(ABC):
    """A term of a least-squares fit that involves X or both factors. It works on WXᵀ and WWᵀ, which solvers have."""

    @abstractmethod
    def value(self, H: Array, projected: Array, gram: Array) -> float: ...

    @abstractmethod
    def split_basis(self, W: Array, H: Array) -> tuple[Part, Part]: ...

    def split_codes(self, H: Array, gram: Array) -> tuple[Part, Part]:
        return 0, 0

    @abstractmethod
    def bound_basis(self, H: Array, projected: Array, A: Array, B: Array, c: float) -> tuple[Array, Array, float]:
        """Add its bound to the quadratic in W that has gram AHᵀ + cI and cross BX + cW."""

    def bound_codes(self, H: Array, quadratic: Quadratic) -> None:  # noqa: B027
        """As `Sweepable.bound`, given the quadratic of the loss alone."""


class Sweepable(Penalty):
    """A penalty that the fast solver can take."""

    @abstractmethod
    def bound(self, F: Array, quadratic: Quadratic) -> None:
        """Add to `quadratic` a bound on this penalty that touches it at F."""


class Smooth(Sweepable):
    """A penalty that is bounded by its tangent plus curvature·‖change‖²."""

    @abstractmethod
    def curvature(self, F: Array) -> Part:
        """One number, or one for each row in a column."""

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        (pull, push), curvature = self.split(F), self.curvature(F)
        quadratic.cross = quadratic.cross + (curvature * F - push + pull)
        quadratic.stiffen(curvature)


@dataclass(frozen=True)
class L1(Sweepable):
    """weight·ΣF, the L1 norm of a non-negative factor."""

    weight: float

    def value(self, F: Array) -> float:
        return self.weight * float(F.sum(dtype=np.float64))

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

    def value(self, F: Array) -> float:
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

    def value(self, F: Array) -> float:
        return self.weight * inner(F, F.sum(axis=0) - F)

    def split(self, F: Array) -> tuple[Part, Part]:
        return 0, self.weight * (F.sum(axis=0) - F)

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        quadratic.gram = quadratic.gram + self.weight * (1 - np.eye(len(F), dtype=F.dtype))


@dataclass(frozen=True)
class L21(Sweepable):
    """weight·Σ‖row of F‖, the L2,1 norm, which switches whole components off."""

    weight: float

    def value(self, F: Array) -> float:
        return self.weight * float(np.sqrt(np.vecdot(F, F)).sum(dtype=np.float64))

    def split(self, F: Array) -> tuple[Part, Part]:
        return 0, F * (self.weight / 2 / np.maximum(np.sqrt(np.vecdot(F, F)), SMALLEST_NORM))[:, None]

    def bound(self, F: Array, quadratic: Quadratic) -> None:
        quadratic.shrink += self.weight / 2


@dataclass(frozen=True)
class ColumnL21(Smooth):
    """weight·Σ‖column of F‖, which shrinks whole samples."""

    weight: float

    def value(self, F: Array) -> float:
        return L21(self.weight).value(F.T)

    def split(self, F: Array) -> tuple[Part, Part]:
        return 0, np.transpose(L21(self.weight).split(F.T)[1])

    def curvature(self, F: Array) -> Part:
        """That of a column a tenth as long as most. It is no bound for a shorter one, so the step must be checked."""
        return self.weight / 2 / max(0.1 * (inner(F, F) / F.shape[1]) ** 0.5, SMALLEST_NORM)


class GraphLaplacian(Smooth):
    """weight·tr(F·L·Fᵀ), with L = D − S the Laplacian of the graph S over F's columns.

    `graph` is sparse and symmetric, as `knn_graph` gives it, and `like` is any matrix of the factor's dtype.
    """

    def __init__(self, weight: float, graph: Matrix, like: Matrix) -> None:
        self._graph = (weight * graph).astype(like.dtype).tocsr()
        self._degrees: Array = np.asarray(self._graph.sum(axis=1, dtype=np.float64)).astype(like.dtype)

    @cached_property
    def _curvature(self) -> float:
        """A bound on L's top eigenvalue: that of D + S, by the Collatz–Wielandt formula."""
        vector = np.ones(len(self._degrees))
        for _ in range(10):
            image = self._degrees * vector + self._graph @ vector
            bound = float((image / vector).max())
            vector = image / (image.max() or 1) + 1e-6
        return bound

    def value(self, F: Array) -> float:
        # L ignores a constant, and taking it out keeps a smooth row's value from drowning in rounding.
        F = np.ascontiguousarray((F - F.mean(axis=1, keepdims=True)).T)
        return inner(F, self._degrees[:, None] * F - self._graph @ F)

    def split(self, F: Array) -> tuple[Array, Array]:
        return (self._graph @ F.T).T, F * self._degrees

    def curvature(self, F: Array) -> Part:
        return self._curvature


@dataclass(frozen=True)
class Target(Smooth):
    """weight·‖F − target‖² over the columns where `mask` is 1."""

    weight: float
    target: Array
    mask: Part = 1.0

    def value(self, F: Array) -> float:
        gap = (F - self.target) * self.mask
        return self.weight * inner(gap, gap)

    def split(self, F: Array) -> tuple[Part, Part]:
        weight = self.weight * self.mask
        return weight * np.maximum(self.target, 0), weight * (F + np.maximum(-self.target, 0))

    def curvature(self, F: Array) -> Part:
        return self.weight


@dataclass(frozen=True)
class WeightedSquares(Smooth):
    """Σ weights∘F∘F."""

    weights: Array

    def value(self, F: Array) -> float:
        return inner(self.weights * F, F)

    def split(self, F: Array) -> tuple[Part, Part]:
        return 0, self.weights * F

    def curvature(self, F: Array) -> Part:
        return np.asarray(self.weights.max(axis=1, keepdims=True))


@dataclass(frozen=True)
class Within(Smooth):
    """Σ_r weights[r]·Σ_{j in r}‖f_j − μ_r‖², with μ_r the mean of class r's columns."""

    classes: Classes
    weights: Array

    def value(self, F: Array) -> float:
        gap = F - self.classes.spread(self.classes.means(F))
        return inner(gap, gap * self.classes.spread(self.weights))

    def split(self, F: Array) -> tuple[Array, Array]:
        return self.classes.spread(self.classes.means(F) * self.weights), F * self.classes.spread(self.weights)

    def curvature(self, F: Array) -> Part:
        return float(self.weights.max())

    def slope(self, F: Array) -> tuple[Part, Part]:
        return 2 * self.classes.spread(self.weights), -2 * self.split(F)[0]


@dataclass(frozen=True)
class Between(Smooth):
    """−Σ_{i,r} weights[i, r]·‖μ_i − μ_r‖² over ordered pairs of classes; `weights` is symmetric."""

    classes: Classes
    weights: Array

    unbounded = True

    def value(self, F: Array) -> float:
        means = self.classes.means(F)
        means -= means.mean(axis=1, keepdims=True)
        return -2 * inner(means, means * self.weights.sum(axis=0) - means @ self.weights)

    def split(self, F: Array) -> tuple[Array, Array]:
        means, share = self.classes.means(F), 2 / self.classes.sizes
        pull, push = means * self.weights.sum(axis=0), means @ self.weights
        return self.classes.spread(pull * share), self.classes.spread(push * share)

    def curvature(self, F: Array) -> Part:
        return 0

    def slope(self, F: Array) -> tuple[Part, Part]:
        pull, push = self.split(F)
        return 0, 2 * (push - pull)
