"""Comparing the components that a fit found with the true ones. They are matched one to one, by their cosines."""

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
    """True and found components, in the same order. A component that has no partner is paired with zeros."""

    true_basis: Array  # true components × features
    found_basis: Array  # the partner of each true component
    # Samples × components: each component's share of each sample. Found components with no partner come last.
    true_shares: Array | None
    found_shares: Array

    @property
    def cosines(self) -> Array:
        """The cosine between each true component and its partner."""
        return np.asarray(np.vecdot(unit_rows(self.true_basis), unit_rows(self.found_basis)))


def components_of(model: MatrixModel, data: Dataset) -> tuple[Array, Array]:
    """Return the basis of a model of this data in the data's units, and the samples' codes for that basis.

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


def match_components(truth: Truth, basis: Array, codes: Array) -> Match:
    """Pair the found components with the true ones, so that the sum of the pairs' cosines is largest."""
    from scipy.optimize import linear_sum_assignment

    true_rank = len(truth.basis)
    larger_rank = max(true_rank, len(basis))

    def padded(components: Array) -> Array:
        """Return the rows, followed by rows of zeros up to the larger rank."""
        return np.pad(components, ((0, larger_rank - len(components)), (0, 0)))

    cosines = padded(unit_rows(truth.basis)) @ padded(unit_rows(basis)).T
    _, partners = linear_sum_assignment(cosines, maximize=True)
    true_shares = None
    if truth.codes is not None:
        true_shares = padded(_shares(truth.basis, truth.codes).T).T
    found_shares = padded(_shares(basis, codes).T)[partners].T
    found_basis = padded(basis)[partners[:true_rank]]
    return Match(truth.basis, found_basis, true_shares, found_shares)


def _shares(basis: Array, codes: Array) -> Array:
    """Return each component's share of each sample's fitted total. Negative values count by their absolute size."""
    return amounts.shares(amounts.amounts(np.abs(codes), np.abs(basis)))


def cosine(match: Match) -> float:
    """Return the mean cosine between partners."""
    return float(match.cosines.mean())


def angle(match: Match) -> float:
    """Return the mean angle between partners, as a share of π. Each component's mean is subtracted first."""
    correlations = np.vecdot(_centred_unit_rows(match.true_basis), _centred_unit_rows(match.found_basis))
    angles = np.arccos(np.clip(correlations, -1, 1))
    return float(angles.mean() / np.pi)


def _centred_unit_rows(basis: Array) -> Array:
    return np.asarray(unit_rows(basis - basis.mean(axis=1, keepdims=True)))


def misassigned(match: Match) -> float:
    """Return the mean share of a sample that would have to move to another component for the shares to be right."""
    assert match.true_shares is not None
    return float(np.abs(match.true_shares - match.found_shares).sum(axis=1).mean() / 2)
