"""The Kullback–Leibler objective, whose basis rows sum to 1."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, at_least, namespace, row_lengths, row_sums
from nmfcli.solvers.constraints import NON_NEGATIVE, FixedRows, NonNegative, Scalable, SumToOne, UnitLength
from nmfcli.solvers.divergence import minimise
from nmfcli.solvers.epsilons import TINY
from nmfcli.solvers.extrapolation import Extrapolator, MomentumSchedule
from nmfcli.solvers.losses import KL
from nmfcli.solvers.multiplicative import added, floored
from nmfcli.solvers.objective import Objective, refuse
from nmfcli.solvers.problem import Factors, Iterate
from nmfcli.solvers.starts import start
from nmfcli.solvers.warm_start import from_least_squares

_NAME = "the KL loss, whose basis sums to 1,"
ROWS_SUM_TO_ONE = SumToOne(axis=1)
# Newton's method usually takes two or three steps. A device takes a fixed number, since asking it would mean waiting.
MAX_NEWTON_STEPS = 50
DEVICE_NEWTON_STEPS = 8
SUM_ROUNDINGS = 100  # by which a row's sum may miss 1


@dataclass
class KullbackLeibler(Objective):
    """KL(X ‖ HᵀW) plus penalties on H, with each row of W summing to 1, but for any `FixedRows`.

    Under that constraint an L1 term only shrinks H. So `sparsity` weighs the sum of the coefficients that a basis of
    unit length would have (Le Roux, Weninger and Hershey 2015): √features·Σ_k ‖row k of W‖·Σ(row k of H).
    """

    sparsity: float = field(default=0, kw_only=True)

    def multiplicative(self, factors: Factors | None = None) -> Iterator[Iterate]:
        objective = self
        if factors:
            objective = replace(self, problem=replace(self.problem, given=factors))
        yield from minimise(BoundRule(objective), extrapolate=False)


class BoundRule:
    """Each factor in turn takes the exact minimiser of Lee and Seung's bound plus the penalties' bounds.

    Unlike a ratio of the gradient's parts, that never raises the objective, whatever the penalties.
    """

    loss = KL
    unit = 0.5
    schedule = MomentumSchedule(0.85, 1.01, 1.2)  # between those for sweeps and for other multiplicative steps

    def __init__(self, objective: KullbackLeibler) -> None:
        refuse(_NAME, [*objective.on_basis, *objective.on_both])
        self.problem = objective.problem
        self._objective = objective
        self._constraint = _basis_constraint(objective)
        self._sample_sums = backend.cast(self.problem.matrix.sample_sums(), self.problem.like.dtype)
        # Where a penalty can fall without limit, no coefficient may pass its sample's sum.
        self._is_capped = any(penalty.unbounded for penalty in objective.on_codes)

    def start(self, is_warm: bool) -> Factors:
        """Return factors whose product has each sample's own sum."""
        if is_warm:
            W, H = from_least_squares(self.problem, KL.beta)
        else:
            W, H = start(self.problem, fitted=False)
        H *= row_sums(W)
        H *= self._sample_sums / at_least(namespace(H).sum(H, axis=0), TINY)
        return self._constraint.rescale(W), floored(H)

    def basis_step(self, W: Array, H: Array, pull: Array, push: Array, extrapolator: Extrapolator) -> Array:
        """Take Lee and Seung's step, which with its scaling minimises their bound among rows that sum to 1."""
        counts = W * pull
        curvatures = []
        if self._objective.sparsity:
            curvatures.append(self._prices(W) * row_sums(H) / row_lengths(W) ** 2)
        if self.problem.shrinkage:
            curvatures.append(2 * self.problem.shrinkage.on_basis(H))
        if curvatures:
            counts = _shrunk_rows(counts, sum(curvatures), W)
        W = extrapolator.geometric("W", self._constraint.rescale(counts))
        return self._constraint.rescale(W) if extrapolator.active else W

    def code_step(self, W: Array, H: Array, pull: Array, push: Array, extrapolator: Extrapolator) -> Array:
        """Give each entry h the positive root of a·h² + b·h − counts, where a·h + b bounds the rest of the gradient."""
        counts = H * pull
        if self._objective.sparsity:
            push = push + self._prices(W)
        slopes = [penalty.slope(H) for penalty in self._objective.on_codes]
        if self.problem.shrinkage:
            slopes.append((2 * self.problem.shrinkage.on_codes(W), 0))
        if slopes:
            a, b = added(0, push, slopes)
            H = _positive_root(a, b, counts)
        else:
            H = counts / push
        H = extrapolator.geometric("H", self._capped(H))
        return self._capped(H) if extrapolator.active and self._is_capped else H

    def terms(self, W: Array, H: Array, divergence: Scalar) -> tuple[Scalar, ...]:
        terms = [divergence, *(penalty.value(H) for penalty in self._objective.on_codes)]
        if self._objective.sparsity:
            terms.append(backend.total(self._prices(W) * row_sums(H)))
        return tuple(terms)

    def _prices(self, W: Array) -> Array:
        """Return what the sparsity term charges for a unit of each component, as a column."""
        return self._objective.sparsity * W.shape[1] ** 0.5 * row_lengths(W)

    def _capped(self, H: Array) -> Array:
        """Return H above the floor and, where a penalty is unbounded, no higher than each sample's sum."""
        if self._is_capped:
            H = namespace(H).where(self._sample_sums > H, H, self._sample_sums)
        return floored(H)


def _basis_constraint(objective: KullbackLeibler) -> Scalable:
    """Return the constraint on W. A unit length only holds the scale, which the sum of 1 does in its place."""
    if objective.code_constraint is not NON_NEGATIVE:
        refuse(_NAME, [objective.code_constraint], " on the codes")
    constraint = objective.basis_constraint
    if isinstance(constraint, FixedRows):
        return FixedRows(constraint.rows, others=ROWS_SUM_TO_ONE)
    if not isinstance(constraint, NonNegative | UnitLength) and constraint != ROWS_SUM_TO_ONE:
        refuse(_NAME, [constraint])
    return ROWS_SUM_TO_ONE


def _positive_root(a: Array, b: Array, c: Array) -> Array:
    """Return the positive root of a·x² + b·x − c for a, c ≥ 0, without cancellation. Where none exists, it is huge."""
    xp = namespace(c)
    root = xp.sqrt(b * b + 4 * a * c)
    return xp.where(b > 0, 2 * c, root - b) / xp.where(b > 0, b + root, 2 * a + TINY)


def _shrunk_rows(counts: Array, curvatures: Array, W: Array) -> Array:
    """Return the rows w that sum to 1 and minimise Σ(curvature·w²/2 − counts·log w). W is a guess at them.

    Their entries are the roots of curvature·w² + λ·w − counts, and Newton's method finds each row's λ.
    """
    xp = namespace(counts)
    guessed_terms = row_sums(curvatures * W * W)
    size = row_sums(counts) + guessed_terms + TINY
    multipliers = (row_sums(counts) - guessed_terms) / size
    counts = counts / size
    curvatures = curvatures / size
    products = 4 * curvatures * counts
    tolerance = SUM_ROUNDINGS * float(xp.finfo(W.dtype).eps)
    max_steps = MAX_NEWTON_STEPS if backend.is_on_host(W) else DEVICE_NEWTON_STEPS
    for _ in range(max_steps):
        root = xp.sqrt(multipliers**2 + products) + TINY
        rows = 2 * counts / (root + xp.abs(multipliers)) + at_least(-multipliers, 0.0) / (curvatures + TINY)
        excess = row_sums(rows) - 1
        if backend.is_on_host(W) and abs(excess).max() < tolerance:
            break
        multipliers = multipliers + excess / (row_sums(rows / root) + TINY)
    return rows
