"""Compares found components with true ones. They are matched one to one, by their cosines."""

from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core.arrays import Array, dense, unit_rows
from nmfcli.data.dataset import Dataset, Truth
from nmfcli.learners import amounts
from nmfcli.learners.encoders import NonNegative
from nmfcli.methods.outside.transformer import Transformed
from nmfcli.pipelines.matrix import MatrixModel, with_units


@dataclass(frozen=True)
class Match:
    """True and found components, with a pair in each row. A true one that has no partner is paired with zeros."""

    true_basis: Array
    found_basis: Array
    true_shares: Array | None  # samples × components, with zeros for the found ones that have no partner
    found_shares: Array

    @property
    def cosines(self) -> Array:
        return np.asarray(np.vecdot(unit_rows(self.true_basis), unit_rows(self.found_basis)))


def components_of(model: MatrixModel, data: Dataset) -> tuple[Array, Array]:
    """Return the basis of a model of this data in the data's own units, and the samples' codes for it.

    A component is taken back through a step such as log1p at the largest size that it has in any sample.
    """
    encoder = model.encoder.encoder
    if model.basis is None or model.coefficients is None:
        assert isinstance(encoder, NonNegative | Transformed)
        model = replace(model, basis=encoder.basis, coefficients=dense(model.encode(data)))
        model = with_units(model, data)
    assert model.coefficients is not None
    peaks = model.coefficients.max(axis=0)
    peaks = np.where(peaks > 0, peaks, 1)
    basis = peaks[:, None] * model.components
    for step in reversed(model.units.front):
        basis = step.undo(basis, basis)  # type: ignore[attr-defined]
    return basis, model.coefficients / peaks


def shares(basis: Array, codes: Array) -> Array:
    """Return each component's part of each sample's fitted total. Negative values count by their sizes."""
    return amounts.shares(amounts.amounts(np.abs(codes), np.abs(basis)))


def matched(truth: Truth, basis: Array, codes: Array) -> Match:
    from scipy.optimize import linear_sum_assignment

    true_rank = len(truth.basis)
    size = max(true_rank, len(basis))

    def padded(rows: Array) -> Array:
        return np.pad(rows, ((0, size - len(rows)), (0, 0)))

    cosines = padded(unit_rows(truth.basis)) @ padded(unit_rows(basis)).T
    _, partners = linear_sum_assignment(cosines, maximize=True)
    true_shares = None if truth.codes is None else padded(shares(truth.basis, truth.codes).T).T
    found_shares = padded(shares(basis, codes).T)[partners].T
    return Match(truth.basis, padded(basis)[partners[:true_rank]], true_shares, found_shares)


def cosine(match: Match) -> float:
    return float(match.cosines.mean())


def angle(match: Match) -> float:
    """Return the mean angle between partners once each has lost its mean, as a share of π."""
    true, found = (unit_rows(rows - rows.mean(axis=1, keepdims=True)) for rows in (match.true_basis, match.found_basis))
    return float(np.arccos(np.clip(np.vecdot(true, found), -1, 1)).mean() / np.pi)


def misassigned(match: Match) -> float:
    """Return the mean share of a sample that would have to move to another component."""
    assert match.true_shares is not None
    return float(np.abs(match.true_shares - match.found_shares).sum(axis=1).mean() / 2)
