"""Fills in the gaps of X at a cost that goes by their number, and not by that of all entries. It runs on the host.

The filled matrix is Z = X + a sparse correction, and only the correction changes. So a product with Z that is repeated
after the gaps were filled anew needs no second pass over X.
"""

from collections.abc import Callable

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, flat
from nmfcli.solvers.frobenius import squared_error
from nmfcli.solvers.matrices import DataMatrix, sparse_at

GAP_COST = 20  # the time that a gap takes here, over that of an entry in a pass over all of a dense X


class LastProduct:
    """A product with X that is not taken again while its argument has the same values."""

    def __init__(self, multiply: Callable[[Array], Array]) -> None:
        self._multiply = multiply
        self._argument = self._product = np.zeros(0)

    def __call__(self, argument: Array) -> Array:
        if not np.array_equal(argument, self._argument):
            self._argument = argument.copy()
            self._product = self._multiply(argument)
        return self._product


class Filling:
    """Z = w∘X + (1 − w)∘HᵀW, for weights w that are 1 at most of X's entries."""

    def __init__(self, X: DataMatrix, weights: Array) -> None:
        self._X = X
        self._mix = LastProduct(X.mix)
        self._project = LastProduct(X.project)

        self._entries = np.flatnonzero(weights != 1)  # the gaps, as indices into the flat values
        self._lacking = 1 - flat(weights)[self._entries]
        self._values = flat(X.values).copy()  # Z's
        # X's values at the gaps alone, as a sparse matrix, so that a fit can be computed only there.
        self._gaps = sparse_at(X.places_of(self._entries), self._values[self._entries], X.shape)

        # Until the first `refill`, Z is X.
        self._correction: DataMatrix | None = None  # Z − X
        self.matrix = X

    @staticmethod
    def suits(X: DataMatrix, weights: Array) -> bool:
        """Return whether this is quicker than a pass over all entries."""
        if not backend.is_on_host(X.like):
            return False
        return X.is_sparse or GAP_COST * int(np.count_nonzero(weights != 1)) < X.entries

    def mix(self, weights: Array) -> Array:
        if self._correction:
            return self._mix(weights) + self._correction.mix(weights)
        return self._mix(weights) + 0  # a new array, so that the caller can't change the kept one

    def project(self, basis: Array) -> Array:
        if self._correction:
            return self._project(basis) + self._correction.project(basis)
        return self._project(basis) + 0  # a new array, as in `mix`

    def refill(self, W: Array, H: Array) -> float:
        """Fill the gaps from these factors, and return their weighted squared error."""
        values = self._gaps.values
        excess = self._gaps.fitted(W, H) - values
        correction = self._lacking * excess
        self._correction = self._gaps.with_values(correction)
        self._values[self._entries] = values + correction
        self.matrix = self._X.with_values(self._values.reshape(self._X.values.shape))
        self.matrix.squared_norm = self._X.squared_norm + backend.total(correction * (2 * values + correction))

        whole_error = squared_error(self._X, H, self._project(W), W @ W.T)
        return max(float(whole_error - backend.total(correction * excess)), 0.0)
