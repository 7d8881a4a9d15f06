"""Sparse, symmetric graphs over the rows of a matrix."""

from collections.abc import Iterable, Iterator

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, peak, squared_row_norms
from nmfcli.solvers.neighbours import nearest
from nmfcli.solvers.nnls import solve_gram
from nmfcli.solvers.problem import Training

Edges = tuple[Array, Array, Array]  # from, to, weight
# A coded sample draws on its nearest classmates only, so that a huge class stays affordable.
CODED_CANDIDATES = 100


def _graph(edges: Iterable[Edges], size: int) -> Matrix:
    from scipy.sparse import csr_array

    none = (np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))
    rows, columns, weights = (np.concatenate([a.ravel() for a in part]) for part in zip(none, *edges, strict=True))
    return csr_array((weights, (rows, columns)), shape=(size, size))


def _neighbourhoods(X: Matrix, k: int, labels: Array | None) -> Iterator[tuple[Array, Matrix, Array]]:
    """For each class, or for all rows: its indices, its rows, and each row's nearest others among them."""
    labels = np.zeros(X.shape[0], int) if labels is None else labels
    for label in np.unique(labels[labels >= 0]):
        members = np.flatnonzero(labels == label)
        if len(members) > 1:
            rows = X if len(members) == X.shape[0] else X[members]
            yield members, rows, nearest(rows, rows, min(k, len(members) - 1), own=True)


def knn_graph(X: Matrix, k: int, labels: Array | None = None) -> Matrix:
    """Samples × samples, CSR: 1 where either row of X is among the other's k nearest by Euclidean distance.

    Args:
        X: Samples × features, dense or CSR.
        k: The number of neighbours.
        labels: One for each sample. With them, only classmates are neighbours, and a negative label has none.
    """
    graph = _graph(
        (
            (np.repeat(members, near.shape[1]), members[near], np.ones(near.shape))
            for members, _, near in _neighbourhoods(X, k, labels)
        ),
        X.shape[0],
    )
    return graph.maximum(graph.T)


def shared_graph(training: Training, k: int) -> Matrix:
    """The label-free `knn_graph` of the samples, which all fits on them share."""
    return training.once(("graph", k), lambda: knn_graph(training.samples, k))


def self_tuned_graph(X: Matrix, k: int) -> Matrix:
    """`knn_graph` with the weights exp(−d²/(s_i·s_j)), where s is a sample's distance to its k-th neighbour."""
    X = X.astype(np.float64) / (peak(X) or 1)
    near = nearest(X, X, min(k, X.shape[0] - 1), own=True) if X.shape[0] > 1 else np.zeros((1, 1), int)
    squares = np.column_stack([squared_row_norms(X - X[column]) for column in near.T])
    scales = np.sqrt(np.maximum(squares[:, -1], 1e-12))
    weights = np.exp(-np.minimum(squares / scales[:, None] / scales[near], 20))
    graph = _graph([(np.repeat(np.arange(len(near)), near.shape[1]), near, weights)], len(near))
    return graph.maximum(graph.T)


def normalised(graph: Matrix) -> Matrix:
    """D^(−1/2)·S·D^(−1/2), for a graph S in which every sample has a neighbour."""
    roots = graph.sum(axis=1) ** -0.5
    return (graph * roots[:, None] * roots).tocsr()


def coded_graph(X: Matrix, labels: Array) -> Matrix:
    """Each row's non-negative least-squares weights over its classmates, added to their mirror image."""

    def edges() -> Iterator[Edges]:
        for members, rows, near in _neighbourhoods(X, CODED_CANDIDATES, labels):
            rows = rows.astype(np.float64) / (peak(rows) or 1.0)
            whole = dense(rows @ rows.T) if len(members) <= 4 * CODED_CANDIDATES else None
            for i, others in enumerate(near):
                both = np.append(others, i)
                gram = dense(rows[both] @ rows[both].T) if whole is None else whole[np.ix_(both, both)]
                weights = solve_gram(gram[:-1, :-1], gram[-1:, :-1])[0]
                # A nearly black classmate can get a huge weight, which says nothing about closeness.
                weights /= max(1.0, weights.sum())
                used = weights > 0
                yield np.full(used.sum(), members[i]), members[others[used]], weights[used]

    graph = _graph(edges(), X.shape[0])
    return graph + graph.T


def time_graph(clips: Array, lags: dict[int, float]) -> Matrix:
    """Joins the frames of one clip that lie each lag apart, with that lag's weight."""

    def edges(lag: int, weight: float) -> Edges:
        earlier = np.flatnonzero(clips[:-lag] == clips[lag:])
        return earlier, earlier + lag, np.full(len(earlier), weight)

    graph = _graph((edges(lag, weight) for lag, weight in lags.items()), len(clips))
    return graph + graph.T
