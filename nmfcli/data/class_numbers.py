"""Columns of numbers that look like classes. They are never taken as labels unasked, only asked about."""

import numpy as np

from nmfcli.core.arrays import Array


def few_classes(values: Array, balance: float = 0.0) -> bool:
    """Whole numbers that repeat and fill their range. `balance` is the least ratio of the rarest to the commonest."""
    values = values[~np.isnan(values)]
    classes, sizes = np.unique(values, return_counts=True)
    if not 1 < len(classes) <= len(values) / 2 or not np.isfinite(classes).all() or (classes % 1).any():
        return False
    compact = len(classes) == 2 or (np.ptp(classes) < 2 * len(classes) and (len(classes) <= 10 or sizes.min() > 1))
    return bool(compact and sizes.min() >= max(balance, 0.2 if len(classes) > 10 else 0) * sizes.max())


def unlike_the_rest(rows: Array, column: int, named: bool) -> bool:
    """Class numbers among fractions, or evenly spread ones among whole numbers of other ranges.

    A name speaks for a measurement, so a named column must be the only one of whole numbers.
    """
    own, others = rows[:, column], np.nan_to_num(np.delete(rows, column, axis=1), posinf=0, neginf=0)
    others = others[:, others.min(axis=0) < others.max(axis=0)]
    if not others.size or not few_classes(own):
        return False
    whole = (others % 1 == 0).all(axis=0)
    if named:
        return not whole.any()
    if whole.mean() <= 0.5 and 4 * sum(map(few_classes, others.T[whole][:200])) <= min(len(whole), 400):
        return True
    same_range = (others.min(axis=0) == np.nanmin(own)) & (others.max(axis=0) == np.nanmax(own))
    even = few_classes(own, balance=0.25 if len(own) >= 4 * len(np.unique(own)) else 1)
    return even and bool(same_range.mean() < 0.1)


def one_hot_edges(rows: Array) -> list[list[int]]:
    """The first or the last columns, if each sample has a 1 in exactly one of them."""
    found = []
    for order in (np.arange(rows.shape[1])[::-1][:1000], np.arange(rows.shape[1])[:1000]):
        edge = rows[:, order]
        binary = np.logical_and.accumulate(((edge == 0) | (edge == 1)).all(axis=0) & (edge == 1).any(axis=0))
        ends = np.flatnonzero(binary & (np.cumsum(edge, axis=1) == 1).all(axis=0))
        if len(ends) and 1 <= ends[0] < min(rows.shape[1] - 1, len(rows) / 2) and len(rows) > 7:
            found.append(sorted(order[: ends[0] + 1].tolist()))
    return found
