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
    samples: Array  # the places of those that the consensus is measured on
    consensus: Array  # for each pair of those, the share of starts that put them together
    order: Array  # of its rows in its tree
    cophenetic: float
    dispersion: float
    stability: float


def clusters_of(basis: Array, coefficients: Array) -> Array:
    """Each sample's largest component, with the basis vectors at length 1."""
    return np.asarray((coefficients * np.linalg.norm(basis, axis=1)).argmax(axis=1))


def stability(bases: Sequence[Array]) -> float:
    """Return the mean cosine of matched basis vectors, over all pairs of starts."""
    means = []
    for first, second in combinations(map(unit_rows, bases), 2):
        cosines = first @ second.T
        means.append(cosines[linear_sum_assignment(cosines, maximize=True)].mean())
    return float(np.mean(means or [1]))


def agreement(fits: Sequence[tuple[Array, Array]]) -> Agreement:
    """Measure it from each start's basis (rank × features) and coefficients (samples × rank), the best start first."""
    clusters = np.array([clusters_of(*fit) for fit in fits])
    samples = np.sort(stream("consensus").permutation(clusters.shape[1])[:MOST_SAMPLES])
    indicators = np.eye(clusters.max() + 1, dtype=np.float32)
    memberships = indicators[clusters[:, samples].T].reshape(len(samples), -1)  # samples × (starts · clusters)
    consensus = memberships @ memberships.T / len(fits)
    distances = squareform(1 - consensus, checks=False).astype(np.float64)
    tree = hierarchy.linkage(distances, "average")
    return Agreement(
        clusters=clusters[0] + 1,
        samples=samples,
        consensus=consensus,
        order=hierarchy.leaves_list(tree),
        cophenetic=float(hierarchy.cophenet(tree, distances)[0]) if np.ptp(distances) else 1.0,
        dispersion=float(np.mean(4 * (consensus - 0.5) ** 2)),
        stability=stability([basis for basis, _ in fits]),
    )
