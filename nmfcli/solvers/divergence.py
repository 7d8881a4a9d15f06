"""The solvers `mu` and `emu` for a divergence: multiplicative steps, plain or extrapolated."""

from collections.abc import Iterator
from typing import Protocol

from nmfcli.core.backend import Array, Scalar
from nmfcli.solvers.constraints import Scalable
from nmfcli.solvers.epsilons import TINY
from nmfcli.solvers.extrapolation import STEADY, Extrapolator, MomentumSchedule, descend
from nmfcli.solvers.gradients import gradients_of
from nmfcli.solvers.losses import Divergence
from nmfcli.solvers.multiplicative import added, floored, scalable_constraints
from nmfcli.solvers.objective import Objective
from nmfcli.solvers.penalties import Part
from nmfcli.solvers.problem import Factors, Iterate, Problem
from nmfcli.solvers.starts import start
from nmfcli.solvers.warm_start import from_least_squares
from nmfcli.solvers.weights.shrinkage import for_divergence


class Rule(Protocol):
    """How each factor steps, given the divergence's gradient as (pull, push)."""

    problem: Problem
    loss: Divergence
    schedule: MomentumSchedule
    unit: float  # the first term is twice this times the divergence

    def start(self, is_warm: bool) -> Factors:
        """Return positive factors. A warm start may come from a short least-squares fit."""

    def basis_step(self, W: Array, H: Array, pull: Array, push: Array, extrapolator: Extrapolator) -> Array: ...

    def code_step(self, W: Array, H: Array, pull: Array, push: Array, extrapolator: Extrapolator) -> Array: ...

    def terms(self, W: Array, H: Array, divergence: Scalar) -> tuple[Scalar, ...]: ...


def minimise(rule: Rule, extrapolate: bool) -> Iterator[Iterate]:
    """Take the rule's steps in turn. Every fit under a divergence runs here."""
    problem = rule.problem
    gradients = gradients_of(problem, rule.loss)
    shrinkage = for_divergence(problem.matrix, problem.weights, rule.loss.beta, rule.unit)
    problem.shrinkage = shrinkage

    def step(last: Iterate, extrapolator: Extrapolator) -> Iterate:
        W, H = last.factors
        pull, push = last.kept
        W = rule.basis_step(W, H, pull, push, extrapolator)
        pull, push = gradients.for_codes(W, H)
        H = rule.code_step(W, H, pull, push, extrapolator)
        pull, push, divergence = gradients.for_basis(W, H)
        terms = rule.terms(W, H, divergence)
        if shrinkage:
            terms += (shrinkage.value(W, H),)
        return Iterate(W, H, terms, kept=(pull, push))

    def with_shrinkage_updates(iterations: Iterator[Iterate]) -> Iterator[Iterate]:
        for fit in iterations:
            yield fit
            assert shrinkage
            shrinkage.follow(*fit.factors, fit.terms[0])

    def first_iterate(is_warm: bool) -> Iterate:
        W, H = rule.start(is_warm)
        pull, push, divergence = gradients.for_basis(W, H)
        return Iterate(W, H, (divergence,), kept=(pull, push))

    is_warm = extrapolate and problem.known is None
    first = first_iterate(is_warm)
    if is_warm and problem.given:  # the given start may be better than what least squares makes of it
        first = min(first, first_iterate(is_warm=False), key=lambda fit: fit.objective)
    iterations = descend(step, first, extrapolate, rule.schedule)
    if not shrinkage:
        return iterations
    shrinkage.follow(*first.factors, 0.0)
    return with_shrinkage_updates(iterations)


def ratio_unit(problem: Problem, loss: Divergence) -> float:
    """Return the factor by which a `RatioRule` scales the divergence, so that it matches the squared error."""
    return float(problem.shape[1] ** (loss.beta / 2 - 1))


class RatioRule:
    """Févotte and Idier's rule (2011), for a divergence in the place of a `Frobenius` objective's squared error.

    The divergence is scaled to equal the squared error near a fit of typical entries, so that a penalty's weight
    means what it means under least squares.
    """

    schedule = STEADY

    def __init__(self, objective: Objective, loss: Divergence) -> None:
        self.problem = objective.problem
        self.loss = loss
        self._objective = objective
        self._basis_constraint, self._code_constraint = scalable_constraints(objective)
        self.unit = ratio_unit(self.problem, loss)

    def start(self, is_warm: bool) -> Factors:
        is_plain = not (self._objective.has_penalties or self._objective.constraints or self.problem.shrinkage)
        # With gaps, the spare components of a plain least-squares fit would hold the means that stand in for them.
        # Below β = 1, quiet entries count for so much that least squares leads to worse minima.
        if is_warm and is_plain and self.loss.beta >= 1:
            W, H = from_least_squares(self.problem, self.loss.beta)
        else:
            W, H = start(self.problem)
        return self._basis_constraint.rescale(floored(W)), self._code_constraint.rescale(floored(H))

    def basis_step(self, W: Array, H: Array, pull: Array, push: Array, extrapolator: Extrapolator) -> Array:
        parts = [penalty.split_basis(W, H) for penalty in self._objective.on_both]
        parts += [penalty.split(W) for penalty in self._objective.on_basis]
        if self.problem.shrinkage:
            parts.append((0, self.problem.shrinkage.on_basis(H) * W))
        return self._step("W", W, (pull, push), parts, self._basis_constraint, extrapolator)

    def code_step(self, W: Array, H: Array, pull: Array, push: Array, extrapolator: Extrapolator) -> Array:
        parts = [penalty.split_codes(H, W @ W.T) for penalty in self._objective.on_both]
        parts += [penalty.split(H) for penalty in self._objective.on_codes]
        if self.problem.shrinkage:
            parts.append((0, self.problem.shrinkage.on_codes(W) * H))
        return self._step("H", H, (pull, push), parts, self._code_constraint, extrapolator)

    def _step(
        self,
        name: str,
        F: Array,
        gradient: tuple[Array, Array],
        penalty_parts: list[tuple[Part, Part]],
        constraint: Scalable,
        extrapolator: Extrapolator,
    ) -> Array:
        """Return F after one multiplicative step. `name` is what the extrapolator remembers the factor by."""
        pull, push = gradient
        pull, push = added(self.unit * pull, self.unit * push, penalty_parts)
        pull, push = constraint.balance(F, pull, push)
        ratio = pull / (push + TINY)
        # An extrapolated step is checked anyway, and below β = 2 it is safe enough without the exponent.
        if self.loss.exponent != 1 and not (extrapolator.active and self.loss.beta < 2):
            ratio **= self.loss.exponent
        F = extrapolator.geometric(name, constraint.rescale(floored(F * ratio)))
        return constraint.rescale(F) if extrapolator.active else F

    def terms(self, W: Array, H: Array, divergence: Scalar) -> tuple[Scalar, ...]:
        projected = gram = None
        if self._objective.on_both:
            projected = self.problem.project(W)
            gram = W @ W.T
        return 2 * self.unit * divergence, *self._objective.penalties(W, H, projected, gram)
