"""Constraints on a factor F, which has a component in each row. All of them include F ≥ 0."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from nmfcli.core import backend
from nmfcli.core.backend import Array, namespace, row_lengths, row_sums
from nmfcli.solvers.epsilons import FLOOR, SHORTEST, TINY
from nmfcli.solvers.sweeps import Quadratic, sweep

GRADIENT_STEPS_PER_SWEEP = 4  # a gradient step moves all rows at once, but less far than a sweep moves each
MIN_CURVATURE_SHARE = 1e-3  # of the whole. A longer step would lose the sum of 1 to float32's rounding


class Constraint(ABC):
    """A set that a factor must stay in. For the solvers `hals` and `sketch`, a convex set needs only `project`."""

    @abstractmethod
    def project(self, F: Array) -> Array:
        """Return the allowed factor that is nearest to F. F may be overwritten."""

    def lower(self, F: Array, quadratic: Quadratic, sweeps: int) -> Array:
        """Return an allowed factor at which the quadratic is no higher than at F, which is allowed too.

        By default this takes projected gradient steps with momentum (FISTA; Beck and Teboulle 2009).
        """
        quadratic = quadratic.without_shrink(F)
        curvature = self.curvature(quadratic.gram) + TINY
        ahead = F
        for step in range(GRADIENT_STEPS_PER_SWEEP * sweeps):
            previous = F
            F = self.project(ahead - (quadratic.times(ahead) - quadratic.cross) / curvature)
            ahead = F + step / (step + 3) * (F - previous)
        return F

    def curvature(self, gram: Array) -> Array:
        """Return a bound on the Gram matrix's eigenvalues, along the directions in which a factor can move."""
        xp = namespace(gram)
        return xp.max(xp.sum(xp.abs(gram), axis=-1))


class Scalable(Constraint):
    """A constraint that the multiplicative rules can take too."""

    def balance(self, F: Array, pull: Array, push: Array) -> tuple[Array, Array]:
        """Return the two parts of the gradient along the set, from those of the whole gradient."""
        return pull, push

    @abstractmethod
    def rescale(self, F: Array) -> Array:
        """Return a positive factor, moved back into the set after a multiplicative step. F may be overwritten."""


class NonNegative(Scalable):
    """F ≥ 0, and nothing else."""

    def project(self, F: Array) -> Array:
        return backend.at_least_in_place(F, 0.0)

    def lower(self, F: Array, quadratic: Quadratic, sweeps: int) -> Array:
        return sweep(F, quadratic, sweeps)

    def rescale(self, F: Array) -> Array:
        return F


class UnitLength(Scalable):
    """Each row has length 1."""

    def project(self, F: Array) -> Array:
        F = backend.at_least_in_place(F, 0.0)
        F /= backend.at_least(row_lengths(F), SHORTEST)
        return F

    def lower(self, F: Array, quadratic: Quadratic, sweeps: int) -> Array:
        return sweep(F, quadratic, sweeps, unit=True)

    def balance(self, F: Array, pull: Array, push: Array) -> tuple[Array, Array]:
        """Take out the gradient's part along each row (Le Roux, Weninger and Hershey 2015)."""
        return pull + F * row_sums(F * push), push + F * row_sums(F * pull)

    def rescale(self, F: Array) -> Array:
        return backend.at_least_in_place(F / row_lengths(F), FLOOR)


@dataclass(frozen=True)
class SumToOne(Scalable):
    """Each row sums to 1 (`axis=1`), as a topic does, or each column (`axis=0`), as a sample's shares do."""

    axis: int

    def project(self, F: Array) -> Array:
        """Subtract the threshold that leaves a sum of 1 once negative values are cut (Held et al. 1974)."""
        xp = namespace(F)
        vectors = F if self.axis == 1 else F.T
        descending = -xp.sort(-vectors, axis=1, stable=False)
        counts = xp.arange(1, vectors.shape[1] + 1, dtype=F.dtype, device=F.device)
        thresholds = (xp.cumulative_sum(descending, axis=1) - 1) / counts
        threshold = xp.max(thresholds, axis=1)
        return backend.at_least_in_place(F - xp.expand_dims(threshold, axis=self.axis), 0.0)

    def curvature(self, gram: Array) -> Array:
        """Leave out what all components have in common, since a column that keeps its sum can't move along that."""
        if self.axis == 1 or gram.shape[-1] == 1:
            return super().curvature(gram)
        xp = namespace(gram)
        centred = gram - xp.mean(gram, axis=-1, keepdims=True)
        centred = centred - xp.mean(centred, axis=-2, keepdims=True)
        return super().curvature(centred) + MIN_CURVATURE_SHARE * super().curvature(gram)

    def balance(self, F: Array, pull: Array, push: Array) -> tuple[Array, Array]:
        return pull + self._sums(F * push), push + self._sums(F * pull)

    def rescale(self, F: Array) -> Array:
        F /= self._sums(F) + TINY
        return backend.at_least_in_place(F, FLOOR)

    def _sums(self, F: Array) -> Array:
        return namespace(F).sum(F, axis=self.axis, keepdims=True)


NON_NEGATIVE = NonNegative()
UNIT_LENGTH = UnitLength()


@dataclass(frozen=True)
class FixedRows(Scalable):
    """The first rows keep these values. Any further rows are under the constraint `others`."""

    rows: Array  # in the factor's dtype and on its device, as `Problem.beside` gives them
    others: Scalable = NON_NEGATIVE

    def project(self, F: Array) -> Array:
        return self._joined(self.others.project(self._free(F)))

    def lower(self, F: Array, quadratic: Quadratic, sweeps: int) -> Array:
        fixed_count = self.rows.shape[0]
        if fixed_count == F.shape[0]:
            return self.rows
        gram = quadratic.gram
        coupling = Quadratic(gram[..., fixed_count:, :fixed_count], quadratic.cross)
        cross = self._free(quadratic.cross) - coupling.times(self.rows)
        free_quadratic = Quadratic(gram[..., fixed_count:, fixed_count:], cross, quadratic.shrink)
        return self._joined(self.others.lower(self._free(F), free_quadratic, sweeps))

    def balance(self, F: Array, pull: Array, push: Array) -> tuple[Array, Array]:
        return self.others.balance(F, pull, push)

    def rescale(self, F: Array) -> Array:
        positive_rows = backend.at_least(self.rows, FLOOR)
        return namespace(F).concat([positive_rows, self.others.rescale(self._free(F))])

    def _free(self, F: Array) -> Array:
        fixed_count = self.rows.shape[0]
        return F[fixed_count:, :] if fixed_count < F.shape[0] else F[:0, :]

    def _joined(self, free_rows: Array) -> Array:
        return namespace(free_rows).concat([self.rows, free_rows])
