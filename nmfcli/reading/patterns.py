"""Patterns in a row or a column of numbers, which the stages of reading decide by."""

import numpy as np

from nmfcli.core.arrays import Array, is_monotone

# A pattern is looked for in about this many rows, spread over the table.
SAMPLED_ROWS = 2000
# The share that makes a rule hold for a table, so that a few odd rows or columns don't hide it.
NEARLY_ALL = 0.8
# So many numbers in even steps are no accident.
MIN_EVEN_RUN = 5
# So many numbers in order are no accident: chance gives them once in 20,000 tries.
MIN_ORDERED_RUN = 8
# Steps that differ by this share are even, as those of rounded wavelengths are.
STEP_TOLERANCE = 0.02
# More whole numbers than so many are classes only if they are balanced. Those of a measurement thin out at its ends.
FEW_CLASSES = 10
MIN_BALANCE = 0.2  # the rarest value's count, as a share of the commonest's


def spread(count: int, start: int = 0) -> slice:
    """Return about SAMPLED_ROWS of `count` rows, evenly spread."""
    return slice(start, None, max(1, count // SAMPLED_ROWS))


def most(flags: Array | list[bool]) -> bool:
    """Tell whether more than half of the flags are set."""
    return bool(2 * np.count_nonzero(flags) > np.size(flags))


def nearly_all(flags: Array | list[bool]) -> bool:
    return bool(np.count_nonzero(flags) > NEARLY_ALL * np.size(flags))


def whole(values: Array) -> Array:
    """Tell for each column whether it holds whole numbers only. Gaps don't count."""
    return np.asarray(((values == np.floor(values)) | np.isnan(values)).all(axis=0))


def even(values: Array) -> Array:
    """Tell for each column whether it runs in even steps, for long enough to be no accident."""
    if len(values) < MIN_EVEN_RUN:
        return np.zeros(values.shape[1:], bool)
    with np.errstate(invalid="ignore"):
        steps = np.diff(values, axis=0)
        alike = np.isclose(steps, steps[0], rtol=STEP_TOLERANCE, atol=0)
    return np.asarray(alike.all(axis=0) & (steps[0] != 0))


def ordered(values: Array) -> Array:
    """Tell for each column whether it rises or falls throughout, for long enough to be no accident."""
    if len(values) < MIN_ORDERED_RUN:
        return np.zeros(values.shape[1:], bool)
    return is_monotone(values)


def is_counter(values: Array) -> bool:
    """Tell whether the numbers are 0, 1, 2, … or 1, 2, 3, …."""
    if not len(values) or values[0] not in (0, 1):
        return False
    return np.array_equal(values, values[0] + np.arange(len(values)))


def is_numbering(values: Array) -> bool:
    """Tell whether the values are consecutive whole numbers, in any order, and too many to be so by accident."""
    if len(values) < MIN_EVEN_RUN or not whole(values):
        return False
    return bool(np.ptp(values) + 1 == len(values) and all_differ(values))


def all_differ(values: Array) -> bool:
    return len(np.unique(values)) == len(values)


def is_balanced(values: Array) -> bool:
    """Tell whether every value repeats, and none is far rarer than another."""
    sizes = np.unique(values, return_counts=True)[1]
    return bool(sizes.min() > 1 and sizes.min() >= MIN_BALANCE * sizes.max())


def are_class_numbers(values: Array) -> bool:
    """Tell whether the values are whole numbers that repeat and fill half of their range, and are few or balanced."""
    values = values[~np.isnan(values)]
    classes = np.unique(values)
    if len(classes) < 2 or 2 * len(classes) > len(values):
        return False
    if not np.isfinite(classes).all() or not whole(classes):
        return False
    is_compact = len(classes) == 2 or np.ptp(classes) < 2 * len(classes)
    return bool(is_compact) and (len(classes) <= FEW_CLASSES or is_balanced(values))


def come_in_runs(values: Array) -> bool:
    """Tell whether equal values stand together, as those of a sorted column do, and are balanced."""
    runs = 1 + np.count_nonzero(np.diff(values))
    return bool(runs == len(np.unique(values))) and is_balanced(values)
