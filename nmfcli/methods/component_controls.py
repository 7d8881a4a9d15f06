"""Ways to find components with no NMF in them. A sample's code is its non-negative least-squares fit by them."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense, max_abs, scale_rows, squared_row_norms, stored_values, unit_rows
from nmfcli.core.hashing import random_stream
from nmfcli.learners.clusters import kmeans
from nmfcli.learners.encoders import NonNegative
from nmfcli.methods.method import Control
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.training import Training

ICA_BYTES_PER_ENTRY = 40  # the dense samples in float64, and the copies that whitening makes
ICA_ITERATIONS = 500


def _encoder(basis: Array) -> NonNegative:
    return NonNegative(unit_rows(basis), "frobenius")


def cluster_centres(training: Training, rank: int, params: Mapping[str, Any]) -> NonNegative:
    """Cluster the samples by their directions, and take each cluster's mean."""
    clusters = kmeans(unit_rows(training.samples), rank, random_stream("centres"))
    members = (clusters == np.arange(rank)[:, None]).astype(np.float64)
    return _encoder(training.matrix.widened().mix(members))


def purest_rows(samples: Matrix, count: int) -> list[int]:
    """Return the samples that successive projection takes: each time the farthest from the span of those before."""
    distances = squared_row_norms(samples).copy()
    axes = np.zeros((count, samples.shape[1]))
    chosen = []
    for k in range(count):
        chosen.append(int(distances.argmax()))
        sample = dense(samples[chosen[-1:]])
        axes[k] = unit_rows(sample - sample @ axes.T @ axes)
        distances -= (samples @ axes[k]) ** 2
    return chosen


def purest_samples(training: Training, rank: int, params: Mapping[str, Any]) -> NonNegative:
    """Take the corners of the samples' cone.

    Samples are scaled to one sum, so that a large mixture is not taken for pure. One below the median sum is scaled
    only as far as that is, since it is mostly noise that would make it stand out.
    """
    samples = training.samples.astype(np.float64) / (max_abs(training.samples) or 1)
    sums = as_matrix(abs(samples)).sample_sums()
    scaled = scale_rows(samples, 1 / np.maximum(sums, np.median(sums[sums > 0])))
    return _encoder(dense(samples[purest_rows(scaled, rank)]))


def independent_components(training: Training, rank: int, params: Mapping[str, Any]) -> NonNegative:
    """Take FastICA's mixing vectors, each with the sign that makes its sum positive.

    For non-negative data, their negative entries become 0.
    """
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    count, width = training.samples.shape
    limits.require_memory(ICA_BYTES_PER_ENTRY * count * width, "ica, which makes the samples dense,")
    samples = dense(training.samples).astype(np.float64) / (max_abs(training.samples) or 1)
    samples -= samples.mean(axis=0)
    basis = np.zeros((rank, width))
    independent_count = min(rank, int(np.linalg.matrix_rank(samples)))  # FastICA divides by each direction's variance
    if independent_count:
        model = FastICA(independent_count, max_iter=ICA_ITERATIONS, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), np.errstate(all="ignore"):
            basis[:independent_count] = model.fit(samples).mixing_.T
    basis[basis.sum(axis=1) < 0] *= -1
    if stored_values(training.samples).min(initial=0) >= 0:
        basis = np.maximum(basis, 0)
    return _encoder(basis)


KMEANS = Control(
    name="kmeans",
    title="Control: the centres of k-means",
    objective="the means of the clusters that k-means finds among the samples at length 1",
    source="Lloyd, 1982.",
    rank="fixed",
    has_components=True,
    fit=cluster_centres,
)
PUREST = Control(
    name="purest",
    title="Control: the purest samples",
    objective="the samples that successive projection takes",
    source="Araújo et al., 2001; Gillis and Vavasis, 2014. Ours: small samples are not scaled up fully.",
    rank="fixed",
    has_components=True,
    fit=purest_samples,
)
ICA = Control(
    name="ica",
    title="Control: independent component analysis",
    objective="the mixing vectors of independent coefficients",
    source="Hyvärinen, 1999, as scikit-learn's FastICA has it. Ours: the signs, and no negative entries.",
    rank="fixed",
    has_components=True,
    fit=independent_components,
)
