"""How much of each component a sample has. A coefficient does not say, since it depends on the component's scale."""

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError


def amounts(codes: Array, basis: Array) -> Array:
    """Return samples × rank: the part of each sample's fitted total that each component gives."""
    return np.asarray(codes * basis.sum(axis=1, dtype=np.float64))


def shares(amounts: Array) -> Array:
    """Return each row over its sum. A row of zeros stays as it is."""
    totals = amounts.sum(axis=1, keepdims=True)
    return np.asarray(amounts / np.where(totals > 0, totals, 1))


def require_additive(basis: Array, encoder: str | None) -> None:
    """Raise unless the basis and the encoder's codes are non-negative, so that no component cancels another."""
    if basis.min() < 0:
        raise InputError("this model's components have negative values, so they have no amounts or shares")
    if encoder in ("pinv", "regression"):
        raise InputError(f"the encoder {encoder} gives codes that can be negative, and so no amounts; use nnls")
