"""Block coordinate descent over the rows of one factor."""

import importlib.util
from functools import partial

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.threads import in_threads, shares

COMPILED = importlib.util.find_spec("nmfcli.solvers._sweep") is not None
if COMPILED:
    from nmfcli.solvers import _sweep


# A sweep of this many multiplications is shared among the fit's threads.
THREADED_FROM = 2e7


def sweep(
    factor: Array,
    gram: Array,
    cross: Array,
    sweeps: int,
    shrink: float = 0,
    unit: bool = False,
    start: Array | None = None,
) -> None:
    """Lower tr(FᵀGF) − 2·tr(BᵀF) + 2·shrink·Σ‖row of F‖ over F ≥ 0, in place, one exact row at a time.

    F is `factor` (C-ordered), G `gram` and B `cross`; F begins at `start`, if that is given. With `unit`, each row has
    length 1. A row that nothing determines keeps its value, so a component that died in the other factor can come back.
    """
    arrays = [np.ascontiguousarray(own, factor.dtype) for own in (factor if start is None else start, gram, cross)]
    start, gram, cross = arrays
    if shrink and not unit and (norms := np.sqrt(np.vecdot(start, start))).min() * gram.diagonal().min() > 20 * shrink:
        # No row is near 0, so a quadratic bounds the norms closely, and leaves the columns independent.
        gram, shrink = gram + np.diag(shrink / norms), 0
    if not COMPILED or factor.dtype != np.float32:
        factor[:] = start
        return sweep_in_numpy(factor, gram, cross, sweeps, shrink, unit)
    run, (rank, count) = partial(_sweep.sweep, factor, start, gram, cross, sweeps, shrink, unit), factor.shape
    if unit or shrink or sweeps * rank * factor.size < THREADED_FROM:
        return run(rank, 0, count)
    in_threads(lambda columns: run(rank, columns.start, columns.stop), shares(count))


def sweep_in_numpy(factor: Array, gram: Array, cross: Array, sweeps: int, shrink: float, unit: bool) -> None:
    diagonal, off = np.where(gram.diagonal() > 1e-20, gram.diagonal(), 0), gram - np.diag(gram.diagonal())
    coupled = unit or shrink > 0
    if not coupled:
        inverse = 1 / np.where(diagonal > 0, diagonal, 1)[:, None]
        off, cross = off * inverse, cross * inverse
    rows = [(factor[j], off[j], cross[j], diagonal[j]) for j in range(len(factor)) if unit or diagonal[j] > 0]
    step, zero = np.empty_like(factor[0]), np.zeros_like(factor[0])
    for row, weights, target, curvature in rows * sweeps:
        np.dot(weights, factor, out=step)
        np.subtract(target, step, out=step)
        np.maximum(step, zero, out=step if coupled else row)
        if not coupled:
            continue
        norm = float(step @ step) ** 0.5
        if not unit:
            np.multiply(step, (1 - shrink / norm) / curvature if norm > shrink else 0, out=row)
        elif norm > 1e-15:
            np.divide(step, norm, out=row)
