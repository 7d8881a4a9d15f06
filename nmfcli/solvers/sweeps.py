"""Block coordinate descent over the rows of one factor."""

import importlib.util

import numpy as np

from nmfcli.core.arrays import Array

COMPILED = importlib.util.find_spec("nmfcli.solvers._sweep") is not None
if COMPILED:
    from nmfcli.solvers import _sweep


def sweep(factor: Array, gram: Array, cross: Array, sweeps: int, shrink: float = 0, unit: bool = False) -> None:
    """Lower tr(FᵀGF) − 2·tr(BᵀF) + 2·shrink·Σ‖row of F‖ over F ≥ 0, in place, one exact row at a time.

    F is `factor` (C-ordered), G `gram` and B `cross`. With `unit`, each row has length 1. A row that nothing
    determines keeps its value, so a component that died in the other factor can come back.
    """
    diagonal = np.where(gram.diagonal() > 1e-20, gram.diagonal(), 0).astype(factor.dtype)
    off = np.array(gram, dtype=factor.dtype, order="C")
    np.fill_diagonal(off, 0)
    run = _sweep.sweep if COMPILED and factor.dtype == np.float32 else sweep_in_numpy
    run(factor, off, diagonal, np.ascontiguousarray(cross, dtype=factor.dtype), sweeps, shrink, unit)


def sweep_in_numpy(
    factor: Array, off: Array, diagonal: Array, cross: Array, sweeps: int, shrink: float, unit: bool, /
) -> None:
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
