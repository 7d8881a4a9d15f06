"""Controls that show what the neighbour graph alone achieves."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, narrow_indices, unit_rows
from nmfcli.core.params import Param
from nmfcli.learners.encoders import Lookup
from nmfcli.methods.method import Control
from nmfcli.solvers.classes import Classes
from nmfcli.solvers.graphs import normalised, self_tuned_graph
from nmfcli.solvers.neighbours import nearest
from nmfcli.solvers.training import Training

NEIGHBOURS = Param("neighbours", 4, "neighbours of each sample", low=1, high=1000)
SPREADING_STEPS = 300  # at the default alpha, later ones would add under 5% to the scores
MIN_SAMPLES_PER_VECTOR = 5  # with fewer, scikit-learn's sparse eigensolver is not reliable


def graph_of(training: Training, k: int) -> Matrix:
    return training.once(("self-tuned graph", k), lambda: self_tuned_graph(training.samples, k))


def embedding_of(training: Training, k: int, rank: int) -> Array:
    """Return samples × rank: the normalised graph's leading eigenvectors, with each sample's row at length 1."""
    return training.once(("embedding", k, rank), lambda: _embedding(graph_of(training, k), rank))


def _embedding(graph: Matrix, count: int) -> Array:
    from sklearn.manifold import spectral_embedding

    if graph.shape[0] <= MIN_SAMPLES_PER_VECTOR * count:
        _, vectors = np.linalg.eigh(normalised(graph).toarray())
        return np.asarray(unit_rows(vectors[:, -count:]))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a graph in pieces
        vectors = spectral_embedding(narrow_indices(graph), n_components=count, drop_first=False, random_state=0)
    return np.asarray(unit_rows(vectors))


def spread(training: Training, rank: int, params: Mapping[str, Any]) -> Lookup:
    """Spread the labels over the graph. A sample that no label reaches copies the nearest sample that one does."""
    assert training.labels is not None
    X = training.samples
    one_hot: Array = Classes(training.labels).member
    graph = params["alpha"] * normalised(graph_of(training, params["neighbours"]))
    scores = one_hot
    for _ in range(SPREADING_STEPS):
        scores = graph @ scores + one_hot
    scores = np.where(one_hot.any(axis=1, keepdims=True), one_hot, scores)

    is_reached = scores.any(axis=1)
    if not is_reached.all():
        reached = np.flatnonzero(is_reached)
        unreached = np.flatnonzero(~is_reached)
        scores[unreached] = scores[reached[nearest(X[unreached], X[reached], 1)[:, 0]]]
    return Lookup(X, np.eye(one_hot.shape[1])[scores.argmax(axis=1)])


SPECTRAL = Control(
    name="spectral",
    title="Control: spectral clustering",
    objective="the leading eigenvectors of the normalised, self-tuned graph of nearest neighbours",
    source="Ng, Jordan and Weiss, NIPS 2001, with the local scales of Zelnik-Manor and Perona, NIPS 2004.",
    params=(NEIGHBOURS,),
    rank="fixed",
    only_clusters=True,
    fit=lambda training, rank, params: Lookup(training.samples, embedding_of(training, params["neighbours"], rank)),
)
LABEL_SPREADING = Control(
    name="label-spreading",
    title="Control: labels spread over the neighbour graph",
    objective="the largest entry of (I − alpha·A)⁻¹Y, with A the normalised graph of spectral and Y the known labels",
    source="Zhou, Bousquet, Lal, Weston and Schölkopf, NIPS 2003. Ours: a new sample is its nearest training sample.",
    params=(NEIGHBOURS, Param("alpha", 0.99, "how far labels spread", high=1, open_low=True, open_high=True)),
    supervised=True,
    fit=spread,
)
