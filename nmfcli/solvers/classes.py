"""Class structure, applied to matrices that have a column for each sample."""

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, namespace


class Classes:
    """The classes of the labelled samples. A sample with a negative label belongs to none.

    Args:
        labels: A NumPy array.
        like: An array with the dtype and the device of those that this is applied to. By default, NumPy's float64.
    """

    def __init__(self, labels: Array, like: Array | None = None) -> None:
        if like is None:
            like = np.zeros(0)
        is_labelled = labels >= 0
        names, labelled_index = np.unique(labels[is_labelled], return_inverse=True)

        index = np.zeros(len(labels), np.int64)  # each sample's class; `known` masks the 0 of an unlabelled sample
        index[is_labelled] = labelled_index
        member = np.zeros((len(labels), len(names)), bool)
        member[is_labelled, labelled_index] = True

        self.labels = labels
        self.count = len(names)
        self.labelled = int(is_labelled.sum())
        self.member = backend.beside(member, like)  # samples × classes, 0 or 1
        self.sizes = backend.beside(member.sum(axis=0), like)
        self.known = backend.beside(is_labelled, like)  # for each sample, 0 or 1
        self._index = backend.to_device_of(index, like)

    def means(self, values: Array) -> Array:
        """Return the mean column of each class."""
        return values @ self.member / self.sizes

    def spread(self, by_class: Array) -> Array:
        """Return, for each sample, the column of its class, or zeros if it has no class."""
        return namespace(by_class).take(by_class, self._index, axis=by_class.ndim - 1) * self.known

    def centre(self, values: Array) -> Array:
        """Return the mean of the labelled columns, as one column."""
        return (values @ self.known / self.labelled)[:, None]

    def contrast(self, values: Array) -> Array:
        """Return V·M, for the M that makes V·M·Vᵀ the within-class minus the between-class scatter of V."""
        return values * self.known + self.spread(self.centre(values) - 2 * self.means(values))
