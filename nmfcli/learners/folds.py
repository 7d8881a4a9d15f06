"""Folds for cross-validation inside a training set."""

import numpy as np

from nmfcli.core.arrays import Array

NO_FOLD = -1


def folds(labels: Array, groups: Array | None, most: int, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Return up to `most` (training, validation) pairs: by group where there are several, or else stratified.

    A sample with a hidden label is never validated, nor is the only labelled sample of a class.
    """
    is_labelled = labels >= 0
    if groups is not None and len(np.unique(groups[is_labelled])) > 1:
        fold = _by_group(groups, is_labelled, most, rng)
    else:
        fold = _stratified(labels, most, rng)
    used_folds = np.unique(fold[fold != NO_FOLD])
    return [(np.flatnonzero(fold != i), np.flatnonzero((fold == i) & is_labelled)) for i in used_folds]


def _by_group(groups: Array, is_labelled: Array, count: int, rng: np.random.Generator) -> Array:
    fold = np.full(len(groups), NO_FOLD)
    for place, group in enumerate(rng.permutation(np.unique(groups[is_labelled]))):
        fold[groups == group] = place % count
    return fold


def _stratified(labels: Array, count: int, rng: np.random.Generator) -> Array:
    """Deal each class's samples to the folds in turn, going on where the last class stopped."""
    fold = np.full(len(labels), NO_FOLD)
    dealt = 0
    for label in np.unique(labels[labels >= 0]):
        members = rng.permutation(np.flatnonzero(labels == label))
        if len(members) > 1:
            fold[members] = (dealt + np.arange(len(members))) % count
            dealt += len(members)
    return fold
