"""Drawing a share or a count of each class."""

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.data.dataset import Dataset
from nmfcli.data.labels import HIDDEN

ROUNDING_SLACK = 1e-9  # so that 0.29 of 100 samples, which is 28.999… in floating point, rounds down to 29


def draw_from_each_class(labels: Array, amount: float, rng: np.random.Generator, spare: int = 0) -> Array:
    """Return a mask of a random draw from each class. All samples that have no label are in the mask too.

    An `amount` of type int is a count of each class, and a float is a share. A share rounds down and leaves `spare`
    samples of each class, but takes one sample at least.
    """
    is_labelled = labels != HIDDEN
    is_drawn = np.ones(len(labels), bool)
    if is_labelled.any():
        is_drawn[is_labelled] = _draw_labelled(labels[is_labelled], amount, rng, spare)
    return is_drawn


def _draw_labelled(labels: Array, amount: float, rng: np.random.Generator, spare: int) -> Array:
    """Shuffle each class, and return a mask of the samples that come first in it."""
    order = np.lexsort((rng.random(len(labels)), labels))
    class_sizes = np.bincount(labels)
    class_starts = np.cumsum(class_sizes) - class_sizes
    position_in_class = np.empty(len(labels), int)
    position_in_class[order] = np.arange(len(labels)) - np.repeat(class_starts, class_sizes)
    quotas = _quotas(class_sizes, amount, spare)
    return np.asarray(position_in_class < quotas[labels])


def _quotas(class_sizes: Array, amount: float, spare: int) -> Array:
    """Return how many samples to draw from each class."""
    if isinstance(amount, int):
        return np.full_like(class_sizes, amount)
    quotas = np.floor(class_sizes * amount + ROUNDING_SLACK)
    quotas = np.minimum(quotas, class_sizes - spare)
    return np.asarray(np.maximum(quotas, 1), int)


def draw_classes(data: Dataset, count: int, rng: np.random.Generator) -> Array:
    """Return a mask of the samples of `count` random classes."""
    assert data.labels is not None
    classes = rng.permutation(len(data.class_names))[:count]
    return np.isin(data.labels, classes)


def hide_labels(train: Dataset, share: float, rng: np.random.Generator) -> Dataset:
    """Return the training set with the labels of only this share of each class, and of one sample at least.

    The other labels are gone from the copy that is returned, so no fit can see them.
    """
    assert train.labels is not None
    if share == 1:
        return train
    keeps_label = draw_from_each_class(train.labels, share, rng)
    return train.with_hidden_labels(~keeps_label)
