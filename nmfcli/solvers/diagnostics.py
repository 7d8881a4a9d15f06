"""What a finished fit is worth: its error, its sparseness, and whether it collapsed."""

import math

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, inner, namespace, to_wide_dtype
from nmfcli.core.blocks import row_blocks
from nmfcli.core.errors import FitError
from nmfcli.core.text import counted
from nmfcli.solvers.matrices import DataMatrix, Dense
from nmfcli.solvers.spectrum import top_singular

DEAD_SHARE = 1e-14  # of ‖X‖². A component that adds less to the fit is float32's rounding
FAINT_SHARE = 1e-4  # of the strongest direction. A weaker one is too faint to encode with
ROUNDING_SHARE = 1e-6  # and one below this is float32's rounding
CLEAR_SHARE = 1e-2  # of the data's strongest direction. One above this is surely there to be found
MIN_DIRECTION_SHARE = 0.25  # of the rank. Fewer is a collapse, and no mere pruning by a penalty
ERROR_ARRAYS = 2  # of a block's size
MIN_ERROR_ROWS = 64


def relative_error(X: DataMatrix, W: Array, H: Array, weights: Array | None = None) -> float:
    """Return ‖X − HᵀW‖ / ‖X‖, under the `weights` at X's entries."""
    size = backend.total(X.squared_lengths())
    if X.is_sparse:
        exact_basis = to_wide_dtype(W)
        exact_codes = to_wide_dtype(H)
        projected = X.widened().project(exact_basis)
        error = size + inner(exact_basis @ exact_basis.T @ exact_codes - 2 * projected, exact_codes)
    else:
        error = 0.0
        for rows, _ in X.blocks(ERROR_ARRAYS, MIN_ERROR_ROWS):
            residual = X.rows(rows).values - H[:, rows].T @ W
            error = error + backend.total(Dense(residual).squared_lengths())
    if weights is not None:
        values = to_wide_dtype(X.values)
        lacking = 1 - to_wide_dtype(weights)
        error = error - backend.total(lacking * (values - to_wide_dtype(X.fitted(W, H))) ** 2)
        size = size - backend.total(lacking * values**2)
    return math.sqrt(max(float(error), 0) / float(size))


def sparseness(rows: Array) -> float:
    """Return Hoyer's measure, averaged over the rows that are not zero: 0 for equal entries, 1 for a single one."""
    xp = namespace(rows)
    sizes = xp.abs(rows)
    sizes /= backend.positive_or_one(xp.max(sizes))
    lengths = backend.row_lengths(sizes)
    is_used = lengths > 0
    root = math.sqrt(rows.shape[1])
    if root == 1 or not xp.any(is_used):
        return 0.0
    ratio = float(xp.mean(backend.row_sums(sizes)[is_used] / lengths[is_used]))
    return min(max((root - ratio) / (root - 1), 0.0), 1.0)


def live_components(W: Array, H: Array) -> Array:
    """Return whether each component adds more than rounding noise to a fit of scaled data."""
    return Dense(W).squared_lengths() * Dense(H).squared_lengths() > DEAD_SHARE * H.shape[1]


def require_sound(X: DataMatrix, W: Array, H: Array, rank: int) -> None:
    """Raise if the factors hold far fewer directions than were asked for and the data has."""
    xp = namespace(W)
    if not (xp.all(xp.isfinite(W)) and xp.all(xp.isfinite(H))):
        raise FitError("the fit diverged; lower the penalties' weights")
    is_live = backend.to_host(live_components(W, H))
    if not is_live.any():
        raise FitError("the fit collapsed: every component is zero; lower the penalties' weights")
    basis_directions = int(np.sum(_strengths(W, is_live) > FAINT_SHARE))
    code_strengths = _strengths(H, is_live)
    code_directions = int(np.sum(code_strengths > FAINT_SHARE))
    if code_directions > 1:  # codes that are nearly constant still cluster by their faint differences
        code_directions = int(np.sum(code_strengths > ROUNDING_SHARE))
    directions, factor_name = min((basis_directions, "basis"), (code_directions, "coefficients"))
    rank = min(rank, W.shape[0])
    if _are_enough(directions, rank):
        return
    singular_values = backend.to_host(top_singular(X, rank)[1])
    if not _are_enough(directions, int((singular_values > CLEAR_SHARE * singular_values[0]).sum())):
        raise FitError(
            f"the fit collapsed: of {rank} components, the {factor_name} kept "
            f"only {counted(directions, 'independent one')}; lower the penalties' weights"
        )


def _are_enough(directions: int, wanted: int) -> bool:
    """Return whether a factor with so many independent directions has not collapsed, where `wanted` were sought."""
    return directions >= max(MIN_DIRECTION_SHARE * wanted, min(wanted, 2))


def _strengths(F: Array, is_live: Array) -> Array:
    """Return the singular values of the factor's live rows at length 1, as shares of the largest."""
    rank, width = F.shape
    parts = (to_wide_dtype(F[:, columns]) for columns in row_blocks(width, rank, like=F))
    gram = backend.to_host(sum(part @ part.T for part in parts))[np.ix_(is_live, is_live)]
    lengths = np.sqrt(gram.diagonal())
    squares = np.linalg.eigvalsh(gram / np.outer(lengths, lengths))
    return np.sqrt(np.maximum(squares, 0) / squares[-1])
