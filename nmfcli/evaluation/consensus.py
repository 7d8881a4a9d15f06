"""How well the starts at one rank agree (Brunet, Tamayo, Golub and Mesirov 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from nmfcli.core.arrays import Array, unit_rows
from nmfcli.core.hashing import random_stream

MAX_CONSENSUS_SAMPLES = 2000  # in a consensus matrix, which has an entry for each pair of samples


@dataclass(frozen=True)
class Agreement:
    """The consensus matrix of several starts, and the measures of how well the starts agree."""

    clusters: Array  # each sample's cluster, counted from 1, in the start with the lowest objective
    samples: Array  # the indices of the samples in the consensus matrix
    consensus: Array  # for each pair of those samples, the share of starts that put both in one cluster
    order: Array  # the order of the matrix's rows in its average-linkage tree
    cophenetic: float
    dispersion: float
    stability: float


def measure_agreement(fits: Sequence[tuple[Array, Array]]) -> Agreement:
    """Measure how well several starts agree.

    `fits` has each start's basis (rank × features) and coefficients (samples × rank), with the best start first.
    """
    clusters = np.array([_largest_components(basis, coefficients) for basis, coefficients in fits])
    shuffled_samples = random_stream("consensus").permutation(clusters.shape[1])
    samples = np.sort(shuffled_samples[:MAX_CONSENSUS_SAMPLES])

    indicators = np.eye(clusters.max() + 1, dtype=np.float32)
    memberships = indicators[clusters[:, samples].T].reshape(len(samples), -1)  # samples × (starts · clusters)
    consensus = memberships @ memberships.T / len(fits)

    distances = squareform(1 - consensus, checks=False).astype(np.float64)
    tree = hierarchy.linkage(distances, "average")
    cophenetic = 1.0  # where all distances are equal, they have no correlation to measure
    if np.ptp(distances):
        cophenetic = float(hierarchy.cophenet(tree, distances)[0])
    return Agreement(
        clusters=clusters[0] + 1,
        samples=samples,
        consensus=consensus,
        order=hierarchy.leaves_list(tree),
        cophenetic=cophenetic,
        dispersion=float(np.mean(4 * (consensus - 0.5) ** 2)),
        stability=_stability([basis for basis, _ in fits]),
    )


def _largest_components(basis: Array, coefficients: Array) -> Array:
    """Return each sample's largest component, once the basis vectors are scaled to length 1."""
    return np.asarray((coefficients * np.linalg.norm(basis, axis=1)).argmax(axis=1))


def _stability(bases: Sequence[Array]) -> float:
    """Return the mean cosine of matched basis vectors, over all pairs of starts. For a single start it is 1."""
    if len(bases) < 2:
        return 1.0
    mean_cosines = []
    for first, second in combinations(map(unit_rows, bases), 2):
        cosines = first @ second.T
        matches = linear_sum_assignment(cosines, maximize=True)
        mean_cosines.append(cosines[matches].mean())
    return float(np.mean(mean_cosines))
