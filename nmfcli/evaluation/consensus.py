"""How well the starts at one rank agree (Brunet, Tamayo, Golub and Mesirov 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from nmfcli.core.arrays import Array, unit_rows
from nmfcli.core.hashing import stream

MOST_SAMPLES = 2000  # in a consensus matrix


@dataclass(frozen=True)
class Agreement:
    clusters: Array  # each sample's, from 1, in the start with the lowest objective
    consensus: Array  # samples × samples, in the order of its tree: the share of starts that put two together
    cophenetic: float
    dispersion: float
    stability: float


def clusters_of(basis: Array, coefficients: Array) -> Array:
    """Each sample's largest component, with the basis vectors at length 1."""
    return np.asarray((coefficients * np.linalg.norm(basis, axis=1)).argmax(axis=1))


def stability(bases: Sequence[Array]) -> float:
    """The mean cosine of matched basis vectors, over all pairs of starts."""
    cosines = (first @ second.T for first, second in combinations(map(unit_rows, bases), 2))
    return float(np.mean([own[linear_sum_assignment(own, maximize=True)].mean() for own in cosines] or [1]))


def agreement(fits: Sequence[tuple[Array, Array]]) -> Agreement:
    """From each start's basis (rank × features) and coefficients (samples × rank), the best start first."""
    clusters = np.array([clusters_of(*fit) for fit in fits])
    some = clusters[:, np.sort(stream("consensus").permutation(clusters.shape[1])[:MOST_SAMPLES])]
    consensus = np.asarray(sum((own[:, None] == own).astype(np.float32) for own in some)) / len(some)
    distances = squareform(1 - consensus, checks=False).astype(np.float64)
    tree = hierarchy.linkage(distances, "average")
    cophenetic = hierarchy.cophenet(tree, distances)[0] if np.ptp(distances) else 1.0
    order, dispersion = hierarchy.leaves_list(tree), float(np.mean(4 * (consensus - 0.5) ** 2))
    steady = stability([basis for basis, _ in fits])
    return Agreement(clusters[0] + 1, consensus[np.ix_(order, order)], float(cophenetic), dispersion, steady)
