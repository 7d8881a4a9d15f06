"""Drops the components that a sample's data does not support. Rows never affect each other.

Among many similar components, non-negative least squares spreads a little over dozens of absent ones. So the least
significant one is dropped, and the others are fitted again, until each that is left stands above the sample's noise.
"""

from nmfcli.core import backend
from nmfcli.core.backend import Array, namespace, positive_or_one, row_sums
from nmfcli.solvers import nnls
from nmfcli.solvers.epsilons import SINGULAR

# A component stays if its code is √12 ≈ 3.5 standard errors above 0. An absent one does that about once in 4,000
# tries, and so a catalogue of 100 gives a false component to a few samples in 100.
MIN_SQUARED_SCORE = 12


def dispersions(X: Array, weights: Array, fitted: Array, codes: Array, power: float) -> Array:
    """Return each sample's φ as a column, where an entry's variance is φ·fit^power / weight.

    It is a ratio of sums in which small fits count for little, since one stray count there would rule a mean of ratios.
    """
    xp = namespace(X)
    is_known = backend.cast(weights > 0, X.dtype)
    known_counts = row_sums(is_known)
    sizes = positive_or_one(fitted + row_sums(fitted * is_known) / positive_or_one(known_counts))
    squares = row_sums(weights * (X - fitted) ** 2 / sizes**power)
    expected = row_sums(is_known * backend.at_least(fitted / sizes, SINGULAR) ** power)
    used_counts = xp.sum(backend.cast(codes > 0, X.dtype), axis=1, keepdims=True)
    freedom = backend.at_least(known_counts - used_counts, 1.0)
    return squares / positive_or_one(expected) * known_counts / freedom


def pruned(grams: Array, cross: Array, codes: Array, dispersions: Array) -> Array:
    """Return the codes with 0 for each component that is not significant. A sample keeps one at least.

    Args:
        grams: Samples × rank × rank, under the inverse variances of each sample's entries, but for its dispersion.
        cross: Samples × rank, under the same weights.
        codes: The non-negative minimisers for these.
        dispersions: A column.
    """
    xp = namespace(codes)
    count, rank = codes.shape
    # Only positive codes matter from here on, and they are often few, so they are moved to the front.
    width = max(1, int(xp.max(xp.count_nonzero(codes, axis=1))))
    order = xp.argsort(-codes, axis=1)
    front = order[:, :width]
    rows = xp.take_along_axis(grams, xp.broadcast_to(front[:, :, None], (count, width, rank)), axis=1)
    grams = xp.take_along_axis(rows, xp.broadcast_to(front[:, None, :], (count, width, width)), axis=2)
    cross = xp.take_along_axis(cross, front, axis=1)
    kept = _eliminated(grams, cross, xp.take_along_axis(codes, front, axis=1), dispersions)
    padded = xp.concat([kept, backend.zeros((count, rank - width), kept)], axis=1)
    return xp.take_along_axis(padded, xp.argsort(order, axis=1), axis=1)


def _eliminated(grams: Array, cross: Array, codes: Array, dispersions: Array) -> Array:
    """Drop each sample's weakest component in turn, while it is not significant."""
    xp = namespace(codes)
    places = xp.arange(codes.shape[1], device=codes.device)
    is_unfinished = xp.ones(codes.shape[0], dtype=xp.bool, device=codes.device)
    while xp.any(is_unfinished):
        unfinished_grams = grams[is_unfinished]
        unfinished_codes = codes[is_unfinished]
        is_used = unfinished_codes > 0
        variances = backend.diagonal(xp.linalg.inv(_restricted(unfinished_grams, is_used)))
        rises = xp.where(is_used, unfinished_codes**2 / variances, xp.inf)  # of the squared error, if one is dropped
        is_weakest = places == xp.argmin(rises, axis=1, keepdims=True)
        is_spare = xp.count_nonzero(is_used, axis=1, keepdims=True) > 1
        is_dropped = is_weakest & is_spare & (rises < MIN_SQUARED_SCORE * dispersions[is_unfinished])

        stays = backend.cast(is_used & ~is_dropped, codes.dtype)
        codes[is_unfinished] = nnls.solve_gram(
            _restricted(unfinished_grams, stays > 0), cross[is_unfinished] * stays, stays
        )
        is_unfinished[backend.copy(is_unfinished)] = xp.any(is_dropped, axis=1)
    return codes


def _restricted(grams: Array, is_used: Array) -> Array:
    """Return invertible Gram matrices, in which the components that are not used overlap with no other."""
    used = backend.cast(is_used, grams.dtype)
    diagonals = positive_or_one(backend.diagonal(grams))
    return backend.add_to_diagonal(grams * used[:, :, None] * used[:, None, :], (1 - used + SINGULAR) * diagonals)
