"""The losses. Each is defined here once, and serves both a fit and the encoding of new samples, under any weights.

A loss gives its value, and a bound that an algorithm can lower. There are two kinds of bound, and so two subclasses:
a `ResidualLoss` is bounded by a weighted squared error, and a `Divergence` by the multiplicative rule's bound.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeVar

from nmfcli.core.backend import Array, at_least, at_most, namespace, positive_or_one


class Loss:
    """A measure of how far a fit is from the data, entry by entry."""

    name: str  # as --loss takes it
    defined_at_zero = True


class ResidualLoss(Loss, ABC):
    """A loss that is a function of u, the squared residual in units of a scale. Near 0 it must equal u."""

    is_convex = False  # in the residual

    @abstractmethod
    def value(self, u: Array) -> Array: ...

    @abstractmethod
    def weight(self, u: Array) -> Array:
        """Return the slope of `value`, which must never rise. It is what the entry weighs in least squares."""


@dataclass(frozen=True)
class Divergence(Loss):
    """The β-divergence (Févotte and Idier 2011) of a positive fit Y from the data X."""

    name: str
    beta: float

    @property
    def defined_at_zero(self) -> bool:  # type: ignore[override]
        return self.beta > 0

    @property
    def exponent(self) -> float:
        """The power of the multiplicative rule's ratio under which the divergence never rises."""
        if self.beta < 1:
            return 1 / (2 - self.beta)
        if self.beta > 2:
            return 1 / (self.beta - 1)
        return 1.0

    def value(self, X: Array, Y: Array) -> Array:
        """Return the divergence at each entry."""
        beta = self.beta
        if beta == 1:
            return X * namespace(X).log(positive_or_one(X / Y)) - X + Y
        if beta == 0:
            ratio = X / Y
            return ratio - 1 - namespace(X).log(ratio)
        return (X**beta + ((beta - 1) * Y - beta * X) * Y ** (beta - 1)) / (beta * (beta - 1))

    def split(self, X: Array, Y: Array, weights: Array | None) -> tuple[Array, Array]:
        """Return non-negative (pull, push), where push − pull is the weighted divergence's gradient in Y."""
        push = 1 / Y if self.beta == 0 else Y ** (self.beta - 1)
        if weights is not None:
            push = push * weights
        return X / Y * push, push


KL = Divergence("kl", 1.0)
ITAKURA_SAITO = Divergence("is", 0.0)
ROBUST_LOSSES: dict[str, ResidualLoss] = {}
LOSS_NAMES = ["frobenius", "kl", "is", "beta:0.5"]  # that --loss offers; a β is given by example
Robust = TypeVar("Robust", bound=type[ResidualLoss])


def robust_loss(kind: Robust) -> Robust:
    """Offer a loss to --loss, in every method that takes weights."""
    ROBUST_LOSSES[kind.name] = kind()
    LOSS_NAMES.append(kind.name)
    return kind


class SquaredError(ResidualLoss):
    name = "frobenius"
    is_convex = True

    def value(self, u: Array) -> Array:
        return u

    def weight(self, u: Array) -> Array:
        return namespace(u).ones_like(u)


SQUARED_ERROR = SquaredError()


@robust_loss
class Huber(ResidualLoss):
    name = "huber"
    is_convex = True

    def value(self, u: Array) -> Array:
        xp = namespace(u)
        return xp.where(u > 1, 2 * xp.sqrt(u) - 1, u)

    def weight(self, u: Array) -> Array:
        return 1 / namespace(u).sqrt(at_least(u, 1.0))


@robust_loss
class Cauchy(ResidualLoss):
    name = "cauchy"

    def value(self, u: Array) -> Array:
        return namespace(u).log1p(u)

    def weight(self, u: Array) -> Array:
        return 1 / (1 + u)


@robust_loss
class Correntropy(ResidualLoss):
    name = "correntropy"
    MAX_SQUARE = 80.0  # past this the weight is as good as 0, and its products would be subnormal, which is slow

    def value(self, u: Array) -> Array:
        return -2 * namespace(u).expm1(-u / 2)

    def weight(self, u: Array) -> Array:
        return namespace(u).exp(-at_most(u, self.MAX_SQUARE) / 2)


def loss_named(name: str) -> Loss:
    """Return the loss that has this name, in the spelling of `options.losses.loss_name`."""
    for loss in (SQUARED_ERROR, KL, ITAKURA_SAITO, *ROBUST_LOSSES.values()):
        if loss.name == name:
            return loss
    return Divergence(name, float(name.removeprefix("beta:")))


def is_robust(loss: Loss) -> bool:
    return loss.name in ROBUST_LOSSES
