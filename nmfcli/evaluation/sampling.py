"""Drawing a share or a count of each class."""

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.data.dataset import HIDDEN, Dataset


def _quota(sizes: Array, amount: float, spare: int) -> Array:
    """A count is an int. A share rounds down, but takes one at least and leaves `spare`."""
    if isinstance(amount, int):
        return np.full_like(sizes, amount)
    return np.asarray(np.maximum(np.minimum(np.floor(sizes * amount + 1e-9), sizes - spare), 1), int)


def of_each_class(labels: Array, amount: float, rng: np.random.Generator, spare: int = 0) -> Array:
    """A mask of a random share or count of each class, and of all samples that have no class."""
    if (hidden := labels == HIDDEN).any():
        hidden[~hidden] = of_each_class(labels[~hidden], amount, rng, spare) if not hidden.all() else []
        return np.asarray(hidden)
    order, sizes = np.lexsort((rng.random(len(labels)), labels)), np.bincount(labels)
    places = np.empty(len(labels), int)
    places[order] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.asarray(places < _quota(sizes, amount, spare)[labels])


def of_some_classes(data: Dataset, count: int, rng: np.random.Generator) -> Array:
    """A mask of the samples of this many random classes."""
    assert data.labels is not None
    return np.isin(data.labels, rng.permutation(len(data.class_names))[:count])


def hide_labels(train: Dataset, share: float, rng: np.random.Generator) -> Dataset:
    """Keep the labels of a share of each class, one at least. The rest are gone from the copy that fits see."""
    assert train.labels is not None
    if share == 1:
        return train
    return train.hiding(~of_each_class(train.labels, share, rng))
