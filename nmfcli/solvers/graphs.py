"""Sparse, symmetric graphs over the rows of a matrix. They are SciPy matrices, wherever the rows lie."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, max_abs, squared_row_norms
from nmfcli.solvers.epsilons import FLOOR
from nmfcli.solvers.matrices import DataMatrix, as_matrix
from nmfcli.solvers.neighbours import nearest
from nmfcli.solvers.nnls import solve_gram
from nmfcli.solvers.training import Training

CODED_CANDIDATES = 100  # a coded sample draws on its nearest classmates only, so that a huge class stays affordable
MAX_WHOLE_GRAM = 400  # samples. A class up to this size has one Gram matrix, which is quicker than one for each sample
MAX_DECAY = 20  # an edge weighs at least exp(−this), so that an outlier stays connected


class Edges(NamedTuple):
    sources: Array
    targets: Array
    weights: Array


def _graph(parts: Iterable[Edges], size: int) -> Matrix:
    """Return the size × size matrix, in CSR form, that holds all these edges."""
    from scipy.sparse import csr_array

    no_edges = Edges(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))
    sources, targets, weights = map(np.concatenate, zip(no_edges, *parts, strict=True))
    return csr_array((weights, (sources, targets)), shape=(size, size))


def _to_neighbours(samples: Array, neighbours: Array, weights: Array) -> Edges:
    """Return the edges from each sample to its row of neighbours."""
    return Edges(np.repeat(samples, neighbours.shape[1]), neighbours.ravel(), weights.ravel())


def _neighbourhoods(X: DataMatrix, k: int, labels: Array | None) -> Iterator[tuple[Array, DataMatrix, Array]]:
    """Yield, for each class or for all rows: its indices, its rows, and each row's nearest others among them."""
    if labels is None:
        labels = np.zeros(X.shape[0], int)
    for label in np.unique(labels[labels >= 0]):
        members = np.flatnonzero(labels == label)
        if len(members) > 1:
            rows = X if len(members) == X.shape[0] else X.rows(members)
            yield members, rows, nearest(rows, rows, min(k, len(members) - 1), exclude_self=True)


def knn_graph(X: Matrix, k: int, labels: Array | None = None) -> Matrix:
    """Return samples × samples in CSR form: 1 where either row is among the other's k nearest by Euclidean distance.

    Args:
        X: Samples × features, dense or CSR.
        k: The number of neighbours.
        labels: One for each sample. With them, only classmates are neighbours, and a negative label has none.
    """
    edges = (
        _to_neighbours(members, members[near], np.ones(near.shape))
        for members, _, near in _neighbourhoods(as_matrix(X), k, labels)
    )
    graph = _graph(edges, X.shape[0])
    return graph.maximum(graph.T)


def shared_graph(training: Training, k: int) -> Matrix:
    """Return the label-free `knn_graph` of the samples, which all fits on them share."""
    return training.once(("graph", k), lambda: knn_graph(training.matrix, k))


def self_tuned_graph(X: Matrix, k: int) -> Matrix:
    """Return `knn_graph` with the weights exp(−d²/(s_i·s_j)), where s is a sample's distance to its k-th neighbour."""
    count = X.shape[0]
    near = nearest(X, X, min(k, count - 1), exclude_self=True) if count > 1 else np.zeros((1, 1), int)
    samples = as_matrix(X).to_host()
    samples = samples.astype(np.float64) / (max_abs(samples) or 1)
    squares = np.column_stack([squared_row_norms(samples - samples[column]) for column in near.T])
    scales = np.sqrt(np.maximum(squares[:, -1], FLOOR))
    weights = np.exp(-np.minimum(squares / scales[:, None] / scales[near], MAX_DECAY))
    graph = _graph([_to_neighbours(np.arange(count), near, weights)], count)
    return graph.maximum(graph.T)


def normalised(graph: Matrix) -> Matrix:
    """Return D^(−1/2)·S·D^(−1/2), for a graph S in which every sample has a neighbour."""
    roots = graph.sum(axis=1) ** -0.5
    return (graph * roots[:, None] * roots).tocsr()


def coded_graph(X: Matrix, labels: Array) -> Matrix:
    """Return each row's non-negative least-squares weights over its classmates, added to their mirror image."""
    edges: list[Edges] = []
    for members, rows, near in _neighbourhoods(as_matrix(X), CODED_CANDIDATES, labels):
        weights = _coding_weights(rows.to_host(), near)
        edges.append(_to_neighbours(members, members[near], weights))
    graph = _graph(edges, X.shape[0])
    graph.eliminate_zeros()
    return graph + graph.T


def _coding_weights(rows: Matrix, near: Array) -> Array:
    """Return the weights with which each row's neighbours add up to it most closely."""
    rows = rows.astype(np.float64) / (max_abs(rows) or 1.0)
    whole_gram = dense(rows @ rows.T) if len(near) <= MAX_WHOLE_GRAM else None
    weights = np.empty(near.shape)
    for i, neighbours in enumerate(near):
        members = np.append(neighbours, i)  # the row itself comes last
        gram = dense(rows[members] @ rows[members].T) if whole_gram is None else whole_gram[np.ix_(members, members)]
        weights[i] = solve_gram(gram[:-1, :-1], gram[-1:, :-1])[0]
    # A nearly black classmate can get a huge weight, which says nothing about closeness.
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1))


def time_graph(clips: Array, lags: dict[int, float]) -> Matrix:
    """Return the graph that joins the frames of one clip that lie each lag apart, with that lag's weight."""
    edges = []
    for lag, weight in lags.items():
        earlier = np.flatnonzero(clips[:-lag] == clips[lag:])
        edges.append(Edges(earlier, earlier + lag, np.full(len(earlier), weight)))
    graph = _graph(edges, len(clips))
    return graph + graph.T
