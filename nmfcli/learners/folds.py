"""Folds for cross-validation inside a training set."""

import numpy as np

from nmfcli.core.arrays import Array


def folds(labels: Array, groups: Array | None, most: int, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Up to `most` (training, validation) pairs: by group where there are several, or else stratified.

    A sample with a hidden label is never validated, nor is the only labelled sample of a class.
    """
    fold = np.full(len(labels), -1)
    if groups is not None and len(names := np.unique(groups[labels >= 0])) > 1:
        for place, name in enumerate(rng.permutation(names)):
            fold[groups == name] = place % most
    else:
        dealt = 0
        for label in np.unique(labels[labels >= 0]):
            members = rng.permutation(np.flatnonzero(labels == label))
            if len(members) > 1:
                fold[members] = (dealt + np.arange(len(members))) % most
                dealt += len(members)
    return [
        (np.flatnonzero(fold != i), np.flatnonzero((fold == i) & (labels >= 0))) for i in np.unique(fold[fold >= 0])
    ]
