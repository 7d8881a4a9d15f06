"""Checks that matter only once a data set is scored: its classes, its subjects, and copies of its samples."""

import shlex
from itertools import pairwise

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.data.dataset import Dataset
from nmfcli.data.labels import HIDDEN
from nmfcli.reading.checks.features import MAX_NARROW_WIDTH, require_real_features
from nmfcli.reading.words import GROUP, ID, NAMELESS, POSSIBLE_ID, is_named

# Repeats matter only if there are more than both of these.
MAX_HARMLESS_REPEATS = 2
MAX_HARMLESS_SHARE = 0.05  # of the samples
CHANCE_MARGIN = 1.25  # a factor on the copies that one shuffle gives, since they vary from shuffle to shuffle


def require_scorable(data: Dataset) -> None:
    """Raise if the labels give nothing to score, or if a feature would make a score false."""
    if data.labels is None:
        message = f"{data.name} has no labels to score against; give them with --labels"
        if data.columns:
            first_column = next(iter(data.columns))
            message += f", such as --labels {shlex.quote(first_column)}"
        raise InputError(message)
    sizes = np.bincount(data.labels[data.labels != HIDDEN], minlength=len(data.class_names))
    if len(sizes) < 2:
        raise InputError(f"{data.name} has only one class, {data.class_names[0]!r}, so there is nothing to score")
    if len(sizes) > max(2, sizes.sum() / 2):
        raise InputError(
            f"{data.name} has {len(sizes):,} classes for {sizes.sum():,} labelled samples, such as "
            f"{data.class_names[0]!r}. Those are names or measurements, and a score on them would mean nothing; give "
            "the classes with --labels"
        )
    require_real_features(data)


def possible_group_columns(data: Dataset) -> list[str]:
    """Return the columns that may say which samples share a subject, where the user has said nothing of groups."""
    if data.groups is not None or data.independent or data.labels is None:
        return []
    names = []
    for name, (codes, _) in data.columns.items():
        if _may_hold_subjects(name, codes, data.labels):
            names.append(name)
    return sorted(names, key=lambda name: not is_named(name, GROUP))


def _may_hold_subjects(name: str, codes: Array, labels: Array) -> bool:
    """Tell whether a column's values repeat within the classes, as the ids of subjects would."""
    sample_count = len(codes)
    is_known = (codes != HIDDEN) & (labels != HIDDEN)
    codes = codes[is_known]
    labels = labels[is_known]
    combined = codes * (labels.max(initial=0) + 1) + labels  # a code for each pair of a value and a class
    value_count = len(np.unique(codes))
    class_count = len(np.unique(labels))
    if class_count < 2 or not _are_many(_count_repeats(combined), sample_count):
        return False
    if is_named(name, GROUP, ID, POSSIBLE_ID, NAMELESS):
        is_the_labels_again = value_count == class_count == len(np.unique(combined))
        return not is_the_labels_again
    if value_count < 2 * class_count:
        return False
    # Of the pairs that share a value, the share that also share a class must be nearer to 1 than to chance.
    chance = _count_equal_pairs(labels) / (len(labels) * (len(labels) - 1))
    same_class_share = _count_equal_pairs(combined) / _count_equal_pairs(codes)
    return same_class_share > (1 + chance) / 2


def _count_equal_pairs(codes: Array) -> float:
    """Return the number of ordered pairs of samples that have the same code."""
    sizes = np.unique(codes, return_counts=True)[1].astype(float)
    return float((sizes * (sizes - 1)).sum())


def _count_repeats(values: Array) -> int:
    return len(values) - len(np.unique(values))


def _are_many(repeats: float, sample_count: int) -> bool:
    return repeats > max(MAX_HARMLESS_REPEATS, MAX_HARMLESS_SHARE * sample_count)


def require_grouped(data: Dataset, sides: list[tuple[Array, Array]] | None) -> None:
    """Raise if a split could put one subject in both the training set and the test set.

    `sides` holds the training and test indices of fixed splits, or is None for random splits.
    """
    for name in possible_group_columns(data):
        codes, values = data.columns[name]
        if sides is None:
            shared = np.flatnonzero(np.bincount(codes[codes != HIDDEN]) > 1)
        else:
            on_both = [np.intersect1d(codes[train], codes[test]) for train, test in sides]
            shared = np.setdiff1d(np.concatenate(on_both), HIDDEN)
        if len(shared):
            raise InputError(
                f"{data.name}: values of {name!r}, such as {values[shared[0]]!r}, repeat within classes, so one "
                f"subject could be in both the training set and the test set. Use --groups {shlex.quote(name)} to "
                "keep each subject in one of them, or --groups none if the samples are independent."
            )


def first_identical_samples(data: Dataset) -> Array | None:
    """Return, for each sample, the index of the first sample that is identical to it.

    Return None unless there are many more copies than chance would make.
    """
    if data.duplicates_apart:
        return None
    return data.once("originals", lambda: _find_originals(data))


def _find_originals(data: Dataset) -> Array | None:
    content = np.array(data.digests)[:, None] if data.digests else data.samples
    firsts = _first_identical(content)
    copies: float = _count_repeats(firsts)
    if _are_many(copies, len(data)) and 0 < data.layout.features <= MAX_NARROW_WIDTH:
        # With few features of few values, samples often coincide. Shuffling each feature separately shows how often.
        shuffled = random_stream("check").permuted(dense(data.samples), axis=0)
        copies -= CHANCE_MARGIN * _count_repeats(_first_identical(shuffled))
    return firsts if _are_many(copies, len(data)) else None


def _first_identical(samples: Matrix) -> Array:
    """Return, for each row, the index of the first row that has the same hash."""
    if is_sparse(samples):
        keys = []
        for start, end in pairwise(samples.indptr):
            columns = samples.indices[start:end].tobytes()
            values = samples.data[start:end].tobytes()
            keys.append(hash((columns, values)))
    else:
        keys = [hash(row.tobytes()) for row in samples]
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(firsts[inverse])
