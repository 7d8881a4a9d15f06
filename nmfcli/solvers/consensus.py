"""What the starts of one fit agree on. It works on the host, on bases of rank × features."""

from collections.abc import Sequence

import numpy as np

from nmfcli.core.arrays import Array, unit_rows

MATCHING_ROUNDS = 3  # after the first, few components change their partners


def matched(basis: Array, reference: Array) -> Array:
    """Return the basis with its rows in the order of their one-to-one partners in the reference."""
    from scipy.optimize import linear_sum_assignment

    _, partners = linear_sum_assignment(unit_rows(reference) @ unit_rows(basis).T, maximize=True)
    return np.asarray(basis[partners])


def aligned(bases: Sequence[Array], reference: Array) -> Array:
    """Return starts × rank × features, with each start matched to the reference."""
    return np.array([matched(basis, reference) for basis in bases])


def median_basis(bases: Sequence[Array], best: Array) -> Array:
    """Return the median of the starts' matched components. They are matched to the best start, then to the median."""
    median = best
    for _ in range(MATCHING_ROUNDS):
        median = np.median(aligned(bases, median), axis=0)
    return median


def stabilities(bases: Sequence[Array], reference: Array) -> Array:
    """Return, for each row of the reference, the mean cosine between its partners in any two starts."""
    directions = np.array([unit_rows(matched(basis, reference).astype(np.float64)) for basis in bases])
    all_products = np.sum(directions.sum(axis=0) ** 2, axis=1)
    squares = np.sum(directions**2, axis=(0, 2))
    return np.asarray(np.minimum((all_products - squares) / (len(bases) * (len(bases) - 1)), 1))
