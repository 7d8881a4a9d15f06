"""Nearest neighbours, found in blocks so that memory stays linear. The search runs on the gallery's device."""

import math
from collections.abc import Iterator

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix, narrow_indices
from nmfcli.core.backend import Array, namespace
from nmfcli.core.blocks import row_blocks
from nmfcli.solvers.matrices import DataMatrix, as_matrix

BYTES_PER_ENTRY = 16  # for copies of the samples in float64
MIN_QUERIES = 64  # in a block, since each block reads the whole gallery
SAME_PLACE = 1e-11  # a distance below this is float64's rounding, so samples that near are tied
MAX_SCANS = 32  # for more neighbours than this, sorting is quicker than finding the least again and again


def _at_length_one(X: DataMatrix) -> DataMatrix:
    X = X.in_unit(X.peak() or 1.0)
    lengths = namespace(X.like).sqrt(X.squared_lengths())
    return X.with_values(X.values / X.by_sample(backend.or_one(lengths)))


def distance_blocks(queries: Matrix, gallery: Matrix, distance: str) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of queries, with their distances to each gallery row in float64.

    A distance is 1 − cosine, or the squared Euclidean or the Manhattan distance in units of the gallery's peak.
    """
    queries = as_matrix(queries)
    gallery = as_matrix(gallery)
    gallery.require_memory(BYTES_PER_ENTRY * (queries.entries + gallery.entries), "this search for neighbours")
    if distance == "manhattan":
        yield from _manhattan_blocks(queries, gallery)
        return
    if distance == "cosine":
        queries = _at_length_one(queries)
        gallery = _at_length_one(gallery)
        gallery_terms = 1.0
        factor = -1.0
    else:
        unit = gallery.peak() or 1.0
        queries = queries.in_unit(unit)
        gallery = gallery.in_unit(unit)
        gallery_terms = gallery.squared_lengths()
        factor = -2.0
    for rows in row_blocks(queries.shape[0], gallery.shape[0], MIN_QUERIES, like=gallery.like):
        some = queries.rows(rows)
        block = gallery.overlaps(some.with_values(factor * some.values))
        block += gallery_terms
        if distance != "cosine":
            block += some.squared_lengths()[:, None]
        yield rows, block


def _manhattan_blocks(queries: DataMatrix, gallery: DataMatrix) -> Iterator[tuple[slice, Array]]:
    """These distances are no matrix product, so a device takes them one feature at a time."""
    unit = gallery.peak() or 1.0
    gallery = gallery.in_unit(unit)
    for rows in row_blocks(queries.shape[0], gallery.shape[0], MIN_QUERIES, like=gallery.like):
        some = queries.rows(rows).in_unit(unit)
        if backend.on_host(gallery.like):
            from sklearn.metrics.pairwise import manhattan_distances

            yield rows, manhattan_distances(narrow_indices(some.raw), narrow_indices(gallery.raw))
        else:
            pairs = zip(backend.rows_of(some.dense().T), backend.rows_of(gallery.dense().T), strict=True)
            yield rows, sum(abs(of_queries[:, None] - of_gallery) for of_queries, of_gallery in pairs)


def rounded(distances: Array) -> Array:
    """Return the distances in float32, in which those that differ by rounding alone are equal. They are overwritten."""
    return backend.cast(backend.raised(distances, SAME_PLACE), namespace(distances).float32)


def nearest(queries: Matrix, gallery: Matrix, k: int, distance: str = "euclidean", others: bool = False) -> Array:
    """Return a NumPy array of each query's k nearest gallery rows, nearest first.

    With `others`, query i is gallery row i and is left out. Distances that agree to float32's precision are equal,
    and the earlier row then comes first. So neither rounding nor the data's units decide a tie.
    """
    neighbours = np.empty((queries.shape[0], k), np.intp)
    for rows, exact in distance_blocks(queries, gallery, distance):
        xp = namespace(exact)
        block = rounded(exact)
        if others:
            block = backend.set_in_rows(block, xp.arange(rows.start, rows.stop, device=block.device), math.inf)
        neighbours[rows] = backend.to_host(_least(block, k))
    return neighbours


def _least(block: Array, k: int) -> Array:
    """Return the columns of each row's k least values. The block may be overwritten."""
    xp = namespace(block)
    if k > MAX_SCANS:
        return xp.argsort(block, axis=1, stable=True)[:, :k]
    columns = [xp.argmin(block, axis=1)]
    while len(columns) < k:
        block = backend.set_in_rows(block, columns[-1], math.inf)
        columns.append(xp.argmin(block, axis=1))
    return xp.stack(columns, axis=1)
