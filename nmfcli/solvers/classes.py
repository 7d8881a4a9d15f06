"""Class structure, applied to matrices that have a column per sample."""

from typing import Any

import numpy as np

from nmfcli.core.arrays import Array


class Classes:
    """The classes of the labelled samples. A sample with a negative label belongs to none."""

    def __init__(self, labels: Array, dtype: Any) -> None:
        self.labels, known = labels, labels >= 0
        names, index = np.unique(labels[known], return_inverse=True)
        self.count = len(names)
        self.member: Array = np.zeros((len(labels), self.count), dtype)  # samples × classes, 0 or 1
        self.member[np.flatnonzero(known), index] = 1
        self.sizes: Array = self.member.sum(axis=0)
        self.known: Array = known.astype(dtype)
        self._index = np.zeros(len(labels), np.intp)
        self._index[known] = index

    def means(self, values: Array) -> Array:
        """A column per class."""
        return np.asarray(values @ self.member / self.sizes)

    def spread(self, per_class: Array) -> Array:
        """Each sample's class's column; zero for a sample with no class."""
        return np.asarray(per_class.take(self._index, axis=-1) * self.known)

    def centre(self, values: Array) -> Array:
        """The mean of the labelled columns, as one column."""
        return np.asarray(values @ self.known / self.sizes.sum())[:, None]

    def contrast(self, values: Array) -> Array:
        """V·M, for the M that makes V·M·Vᵀ the within-class minus the between-class scatter of V."""
        return np.asarray(values * self.known + self.spread(self.centre(values) - 2 * self.means(values)))
