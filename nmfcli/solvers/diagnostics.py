"""What a finished fit is worth: its error, its sparseness, and whether it collapsed."""

import numpy as np

from nmfcli.core.arrays import Array, Matrix, is_sparse, squared_row_norms, stored_values
from nmfcli.core.blocks import row_blocks
from nmfcli.core.errors import FitError
from nmfcli.core.text import counted
from nmfcli.solvers.entries import fitted_at
from nmfcli.solvers.spectrum import top_singular

# A direction weaker than this share of the strongest is rounding noise, or too faint to encode with.
FAINT = 1e-4


def relative_error(X: Matrix, basis: Array, codes: Array, weights: Array | None = None) -> float:
    """‖X − codes·basis‖ / ‖X‖, under the `weights` at X's entries."""
    total = float(squared_row_norms(X).sum())
    if is_sparse(X):
        basis, codes = basis.astype(np.float64), codes.astype(np.float64)
        error = total + float(np.sum((codes @ (basis @ basis.T) - 2 * (X @ basis.T)) * codes))
    else:
        blocks = (slice(first, first + 256) for first in range(0, len(X), 256))
        error = sum(float(squared_row_norms(X[rows] - codes[rows] @ basis).sum()) for rows in blocks)
    if weights is not None:
        values = stored_values(X).astype(np.float64)
        error -= float(np.sum((1 - weights) * (values - fitted_at(X, basis, codes.T)) ** 2))
        total -= float(np.sum((1 - weights) * values**2))
    return float(np.sqrt(max(error, 0) / total))


def sparseness(rows: Array) -> float:
    """Hoyer's measure, averaged over the non-zero rows: 0 for equal entries, 1 for a single one."""
    rows = np.abs(rows, dtype=np.result_type(rows, np.float32))
    rows /= rows.max(initial=0) or 1
    lengths, root = np.sqrt(np.vecdot(rows, rows)), np.sqrt(rows.shape[1])
    if root == 1 or not lengths.any():
        return 0.0
    ratio = rows.sum(axis=1)[lengths > 0] / lengths[lengths > 0]
    return float(np.clip(np.mean((root - ratio) / (root - 1)), 0, 1))


def live_components(basis: Array, codes: Array) -> Array:
    """Those that add more than rounding noise to the reconstruction of data whose RMS length is at most 1."""
    return np.asarray(squared_row_norms(basis) * squared_row_norms(codes.T) > 1e-14 * len(codes))


def require_sound(X: Matrix, basis: Array, codes: Array, rank: int) -> None:
    """Refuse factors that hold far fewer directions than were asked for and the data has."""
    if not (np.isfinite(basis).all() and np.isfinite(codes).all()):
        raise FitError("the fit diverged; lower the penalties' weights")
    live = live_components(basis, codes)
    if not live.any():
        raise FitError("the fit collapsed: every component is zero; lower the penalties' weights")
    spans = {"basis": _directions(basis[live]), "coefficients": _directions(codes.T[live])}
    name = min(spans, key=lambda name: spans[name])
    rank = min(rank, len(basis))
    if _enough(spans[name], rank):
        return
    values = top_singular(X, rank)[1]
    available = int((values > 100 * FAINT * values[0]).sum())
    if not _enough(spans[name], available):
        raise FitError(
            f"the fit collapsed: of {rank} components, the {name} kept "
            f"only {counted(spans[name], 'independent one')}; lower the penalties' weights"
        )


def _enough(directions: int, wanted: int) -> bool:
    return directions >= max(wanted / 4, min(wanted, 2))


def _directions(rows: Array) -> int:
    parts = (rows[:, some].astype(np.float64) for some in row_blocks(*rows.T.shape))
    gram = np.sum([part @ part.T for part in parts], axis=0)
    squares = np.linalg.eigvalsh(gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal())))
    return int((squares > FAINT**2 * squares[-1]).sum())
