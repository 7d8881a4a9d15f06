"""Nearest neighbours, found in blocks so that memory stays linear. The search runs on the gallery's device."""

import math
from collections.abc import Iterator

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Matrix, narrow_indices
from nmfcli.core.backend import Array, namespace
from nmfcli.core.blocks import cache_blocks, row_blocks
from nmfcli.solvers.matrices import DataMatrix, as_matrix

BYTES_PER_ENTRY = 16  # for copies of the samples in float64
MIN_QUERIES = 64  # in a block, since each block reads the whole gallery
SAME_PLACE = 1e-11  # a distance below this is float64's rounding, so samples that near are tied
ROUNDINGS = 4  # a sum of n products is off by less than this many times √n roundings of their size
MAX_SCANS = 32  # for more neighbours than this, sorting is quicker than finding the least again and again


def _at_length_one(X: DataMatrix) -> DataMatrix:
    X = X.in_unit(X.peak() or 1.0)
    lengths = namespace(X.like).sqrt(X.squared_lengths())
    return X.with_values(X.values / X.by_sample(backend.positive_or_one(lengths)))


def _require_memory(queries: DataMatrix, gallery: DataMatrix) -> None:
    gallery.require_memory(BYTES_PER_ENTRY * (queries.entries + gallery.entries), "this search for neighbours")


def distance_blocks(queries: Matrix, gallery: Matrix, distance: str) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of queries, with their distances to each gallery row in float64.

    A distance is 1 − cosine, or the squared Euclidean or the Manhattan distance in units of the gallery's peak.
    """
    queries = as_matrix(queries)
    gallery = as_matrix(gallery)
    _require_memory(queries, gallery)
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
        block_queries = queries.rows(rows)
        block = gallery.overlaps(block_queries.with_values(factor * block_queries.values))
        block += gallery_terms
        if distance != "cosine":
            block += block_queries.squared_lengths()[:, None]
        yield rows, block


def _manhattan_blocks(queries: DataMatrix, gallery: DataMatrix) -> Iterator[tuple[slice, Array]]:
    """Yield Manhattan `distance_blocks`. They are no matrix product, so a device takes one feature at a time."""
    unit = gallery.peak() or 1.0
    gallery = gallery.in_unit(unit)
    for rows in row_blocks(queries.shape[0], gallery.shape[0], MIN_QUERIES, like=gallery.like):
        block_queries = queries.rows(rows).in_unit(unit)
        if backend.is_on_host(gallery.like):
            from sklearn.metrics.pairwise import manhattan_distances

            yield rows, manhattan_distances(narrow_indices(block_queries.raw), narrow_indices(gallery.raw))
        else:
            pairs = zip(backend.rows_of(block_queries.dense().T), backend.rows_of(gallery.dense().T), strict=True)
            yield rows, sum(abs(query_feature[:, None] - gallery_feature) for query_feature, gallery_feature in pairs)


def rounded(distances: Array) -> Array:
    """Return the distances in float32, in which those that differ by rounding alone are equal. They are overwritten."""
    return backend.cast(backend.at_least_in_place(distances, SAME_PLACE), namespace(distances).float32)


def nearest(queries: Matrix, gallery: Matrix, k: int, distance: str = "euclidean", exclude_self: bool = False) -> Array:
    """Return a NumPy array of each query's k nearest gallery rows, nearest first.

    With `exclude_self`, query i is gallery row i and is left out. Distances that agree to float32's precision are
    equal, and the earlier row then comes first. So neither rounding nor the data's units decide a tie.
    """
    queries = as_matrix(queries)
    gallery = as_matrix(gallery)
    neighbours = np.empty((queries.shape[0], k), np.intp)
    undecided = np.arange(queries.shape[0])
    if _can_be_screened(queries, gallery, k, distance):
        neighbours, is_sure = _screened(queries, gallery, k, distance, exclude_self)
        undecided = undecided[~is_sure]
        if not len(undecided):
            return neighbours
        queries = queries.rows(undecided)
    for rows, exact in distance_blocks(queries, gallery, distance):
        block = rounded(exact)
        if exclude_self:
            block = backend.set_in_rows(block, backend.to_device_of(undecided[rows], block), math.inf)
        neighbours[undecided[rows]] = backend.to_host(_least(block, k))
    return neighbours


def _can_be_screened(queries: DataMatrix, gallery: DataMatrix, k: int, distance: str) -> bool:
    """Return whether a first search in float32 is possible and worth its cost.

    A GPU is quick in float64 as it is, and a few queries don't repay a copy of the gallery.
    """
    is_dense = not (queries.is_sparse or gallery.is_sparse)
    is_worthwhile = queries.shape[0] >= MIN_QUERIES and k < min(MAX_SCANS, gallery.shape[0] - 1)
    return is_dense and is_worthwhile and distance != "manhattan" and backend.is_on_host(gallery.like)


def _screened(
    queries: DataMatrix, gallery: DataMatrix, k: int, distance: str, exclude_self: bool
) -> tuple[Array, Array]:
    """Search in float32. Return the neighbours, and for each query whether rounding can't have changed them.

    At length 1, the squared Euclidean distance is twice the cosine distance, so that serves for both.
    """
    _require_memory(queries, gallery)
    unit = gallery.peak() or 1.0
    terms, centre = _gallery_terms(gallery, distance, unit)

    neighbours = np.empty((queries.shape[0], k + 1), np.intp)
    distances = np.empty(neighbours.shape)
    squares = np.empty((queries.shape[0], 1))
    with np.errstate(over="ignore", invalid="ignore"):  # such a query is not sure
        for rows in cache_blocks(queries.shape[0], gallery.shape[0], max(MIN_QUERIES, gallery.shape[1] // 2)):
            centred = _points(queries.rows(rows), distance, unit) - centre
            squares[rows, 0] = backend.row_products(centred, centred)
            block = _with_column(centred, 1) @ terms.T
            places = np.arange(len(block))
            if exclude_self:
                block[places, rows.start + places] = math.inf
            for number in range(k + 1):
                columns = block.argmin(axis=1)
                neighbours[rows, number] = columns
                distances[rows, number] = block[places, columns] + squares[rows, 0]
                block[places, columns] = math.inf

        # A point that is about as near as the last is no longer than the query and that distance together.
        sizes = 4 * squares + np.abs(distances[:, -1:])
        margins = ROUNDINGS * math.sqrt(terms.shape[1]) * np.finfo(np.float32).eps * sizes + 2 * SAME_PLACE
        is_sure = np.all(np.diff(distances, axis=1) > margins, axis=1)
    return neighbours[:, :k].copy(), is_sure


def _points(samples: DataMatrix, distance: str, unit: float) -> Array:
    """Return a copy in float64: at length 1 for the cosine distance, or else divided by `unit`."""
    if distance == "cosine":
        return _at_length_one(samples).values
    return samples.in_unit(unit).values


def _gallery_terms(gallery: DataMatrix, distance: str, unit: float) -> tuple[Array, Array]:
    """Return a row in float32 for each gallery sample, and the centre that the queries must be measured from.

    A row's product with a centred query and a 1 is their squared distance, less the query's squared length.
    """
    points = _points(gallery, distance, unit)
    # A sample of zeros can't be scaled to length 1, so what its squared length lacks is added to its distances.
    lacking = 1 - backend.row_products(points, points) if distance == "cosine" else 0
    centre = points.mean(axis=0)  # near which float32 has the most digits
    points -= centre
    terms = _with_column(points, -0.5 * (backend.row_products(points, points) + lacking))
    terms *= -2
    return terms, centre


def _with_column(rows: Array, column: Array | float) -> Array:
    """Return the rows in float32, with one more column."""
    result = np.empty((rows.shape[0], rows.shape[1] + 1), np.float32)
    result[:, :-1] = rows
    result[:, -1] = column
    return result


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
