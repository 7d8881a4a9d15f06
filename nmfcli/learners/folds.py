"""Folds for cross-validation inside a training set."""

import numpy as np

from nmfcli.core.arrays import Array

NO_FOLD = -1


def folds(labels: Array, groups: Array | None, max_folds: int, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Return up to `max_folds` (training, validation) pairs: by group where there are several, or else stratified.

    A sample with a hidden label is never validated, nor is the only labelled sample of a class.
    """
    is_labelled = labels >= 0
    if groups is not None and len(np.unique(groups[is_labelled])) > 1:
        sample_folds = _by_group(groups, is_labelled, max_folds, rng)
    else:
        sample_folds = _stratified(labels, max_folds, rng)
    pairs = []
    for fold in np.unique(sample_folds[sample_folds != NO_FOLD]):
        training = np.flatnonzero(sample_folds != fold)
        validation = np.flatnonzero((sample_folds == fold) & is_labelled)
        pairs.append((training, validation))
    return pairs


def _by_group(groups: Array, is_labelled: Array, count: int, rng: np.random.Generator) -> Array:
    """Return each sample's fold. The groups that have a labelled sample are dealt to the folds in random order."""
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
