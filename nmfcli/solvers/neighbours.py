"""Nearest neighbours, found in blocks so that memory stays linear."""

from collections.abc import Iterator

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense, is_sparse, peak, squared_row_norms, stored_values, unit_rows

BLOCK_ENTRIES = 2**21


def distance_blocks(queries: Matrix, gallery: Matrix, distance: str) -> Iterator[tuple[slice, Array]]:
    """For each block of queries, 1 − cosine, or the squared distance in units of the gallery's largest entry."""
    limits.require_memory(
        16 * (stored_values(queries).size + stored_values(gallery).size), "this search for neighbours"
    )
    queries, gallery = queries.astype(np.float64), gallery.astype(np.float64)
    if distance == "cosine":
        queries, gallery = unit_rows(queries), unit_rows(gallery)
    else:
        unit = peak(gallery) or 1.0
        queries /= unit
        gallery /= unit
    query_norms, gallery_norms = squared_row_norms(queries), squared_row_norms(gallery)
    gallery *= -1 if distance == "cosine" else -2
    columns = gallery.T.tocsr() if is_sparse(gallery) else gallery.T
    step = max(64, BLOCK_ENTRIES // gallery.shape[0])
    for first in range(0, queries.shape[0], step):
        rows = slice(first, first + step)
        block = dense(queries[rows] @ columns)
        if distance == "cosine":
            block += 1
        else:
            block += gallery_norms
            block += query_norms[rows, None]
        yield rows, block


def nearest(queries: Matrix, gallery: Matrix, k: int, distance: str = "euclidean", own: bool = False) -> Array:
    """Each query's k nearest gallery rows, nearest first. With `own`, query i is gallery row i and is left out.

    Distances that agree to float32's precision are equal, and the earlier row then comes first. So rounding,
    and with it the data's units, doesn't decide ties.
    """
    found = np.empty((queries.shape[0], k), np.intp)
    for rows, exact in distance_blocks(queries, gallery, distance):
        block = np.maximum(exact, 1e-11, out=exact).astype(np.float32)
        each = np.arange(len(block))
        if own:
            block[each, each + rows.start] = np.inf
        if k > 32:
            found[rows] = np.argsort(block, axis=1, kind="stable")[:, :k]
            continue
        for place in range(k):
            found[rows, place] = best = block.argmin(axis=1)
            block[each, best] = np.inf
    return found
