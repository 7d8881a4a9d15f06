"""The sweep: block coordinate descent over the rows of one factor.

It is the only part with compiled forms. `portable_sweep` states what they compute, and serves wherever they can't.
"""

import importlib.util
import os
import shutil
import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from nmfcli.core import backend
from nmfcli.core.backend import Array, Scalar, namespace
from nmfcli.core.threads import map_in_threads, thread_slices
from nmfcli.solvers.epsilons import SHORTEST, TINY

COMPILED = importlib.util.find_spec("nmfcli.solvers._sweep64") is not None
if COMPILED:
    from nmfcli.solvers import _sweep, _sweep64

THREADED_FROM = 2e7  # multiplications; below this, starting threads costs more than they save
# While the shrinkage takes less than this share of every row's length, a quadratic bounds it closely.
MAX_SHRINK_SHARE = 0.05
UNIT_NEWTON_STEPS = 6  # each doubles the digits that are right


@dataclass
class Quadratic:
    """The function tr(FᵀGF) − 2·tr(BᵀF) + 2·shrink·Σ‖row of F‖ of a factor F, which a sweep lowers."""

    gram: Array  # G, rank × rank. Under weights each column of F has its own: columns × rank × rank
    cross: Array  # B, of F's shape
    shrink: float = 0

    def stiffen(self, curvature: Array | Scalar) -> None:
        """Add curvature·‖F‖². The curvature is one number, or a column with one for each row of F."""
        self.gram = self.gram + curvature * backend.identity(self.gram.shape[-1], self.gram)

    def times(self, F: Array) -> Array:
        """Return GF."""
        if self.gram.ndim == 2:
            return self.gram @ F
        return (self.gram @ F.T[:, :, None])[:, :, 0].T

    def without_shrink(self, F: Array) -> "Quadratic":
        """Return a bound that touches this function at F, with a square in place of each row's length."""
        if not self.shrink:
            return self
        bound = Quadratic(self.gram, self.cross)
        bound.stiffen(self.shrink / backend.at_least(backend.row_lengths(F), SHORTEST))
        return bound


def sweep(F: Array, quadratic: Quadratic, sweeps: int, unit: bool = False) -> Array:
    """Return F after `sweeps` rounds in which each row in turn takes its best non-negative value.

    With `unit`, each row has length 1. A row that nothing determines keeps its value, so that a component that died
    in the other factor can come back.
    """
    kind = kind_of_sweep(F)
    if quadratic.gram.ndim == 3:
        form = _sweep_in_c if kind == "compiled" and not unit else _sweep_stacked
        return form(F, quadratic.without_shrink(F), sweeps, unit)
    if quadratic.shrink and not unit and _shrinks_little(F, quadratic):
        quadratic = quadratic.without_shrink(F)  # the columns are then independent, which is much faster
    if kind == "compiled":
        return _sweep_in_c(F, quadratic, sweeps, unit)
    if kind == "triton" and not quadratic.shrink:
        from nmfcli.solvers.triton_sweep import triton_sweep

        return triton_sweep(F, quadratic.gram, quadratic.cross, sweeps, unit)
    return portable_sweep(F, quadratic, sweeps, unit)


@cache
def _has_triton() -> bool:
    """Return whether Triton can run. It comes with PyTorch on Linux, and builds its launcher from C."""
    has_compiler = any(shutil.which(name) for name in (os.environ.get("CC", "gcc"), "clang"))
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    return has_compiler and has_headers and importlib.util.find_spec("triton") is not None


def kind_of_sweep(like: Array) -> str:
    """Return the name of the form that serves this device."""
    if backend.is_on_host(like):
        return "compiled" if COMPILED else "numpy"
    return "triton" if backend.is_tensor(like) and like.is_cuda and _has_triton() else "portable"


def _shrinks_little(F: Array, quadratic: Quadratic) -> bool:
    """Return whether no row is near being shrunk to 0. A device is not asked, since that would mean waiting for it.

    If one is near, the bound takes it towards 0 over several steps, where the exact sweep takes one.
    """
    if not backend.is_on_host(F):
        return True
    least_pull = backend.row_lengths(F).min() * quadratic.gram.diagonal().min()
    return bool(quadratic.shrink < MAX_SHRINK_SHARE * least_pull)


def portable_sweep(F: Array, quadratic: Quadratic, sweeps: int, unit: bool) -> Array:
    """Do `sweep` on the arrays of any library."""
    gram = backend.cast(quadratic.gram, F.dtype)
    cross = backend.cast(quadratic.cross, F.dtype)
    if unit or quadratic.shrink:
        return _sweep_coupled(backend.copy(F), Quadratic(gram, cross, quadratic.shrink), sweeps, unit)
    return _sweep_independent(backend.copy(F), gram, cross, sweeps)


def _sweep_independent(F: Array, gram: Array, cross: Array, sweeps: int) -> Array:
    """Sweep in place. Row j becomes max(0, offset_j + mixing_j·F)."""
    xp = namespace(F)
    rank, width = F.shape
    identity = backend.identity(rank, F)
    curvatures = backend.diagonal(gram)[:, None]
    is_determined = curvatures > SHORTEST**2
    inverses = backend.cast(is_determined, F.dtype) / (curvatures + TINY)
    mixing = xp.where(is_determined, (identity - 1) * gram * inverses, identity)
    rows = list(zip(*map(backend.rows_of, (F, mixing, cross * inverses)), strict=True))

    multiply = backend.with_out_argument(xp.matmul, F)
    maximum = backend.with_out_argument(xp.maximum, F)
    target = backend.zeros(width, F)
    zero = backend.zeros(width, F)
    for row, weights, offset in rows * sweeps:
        multiply(weights, F, out=target)
        target += offset
        maximum(target, zero, out=row)
    return F


def _sweep_coupled(F: Array, quadratic: Quadratic, sweeps: int, unit: bool) -> Array:
    """Sweep in place, where a row's length couples its columns."""
    xp = namespace(F)
    rank, width = F.shape
    curvatures = backend.diagonal(quadratic.gram)
    mixing = (backend.identity(rank, F) - 1) * quadratic.gram
    zero = backend.zeros(width, F)
    rows = list(zip(*map(backend.rows_of, (F, mixing, quadratic.cross, curvatures)), strict=True))
    multiply = backend.with_out_argument(xp.matmul, F)
    maximum = backend.with_out_argument(xp.maximum, F)
    target = backend.zeros(width, F)
    for row, weights, offset, curvature in rows * sweeps:
        multiply(weights, F, out=target)
        target += offset
        maximum(target, zero, out=target)
        length = backend.as_scalar(target @ target) ** 0.5 + TINY
        if unit:
            is_determined = length**2 > TINY
            target /= length
        else:
            is_determined = curvature > SHORTEST**2
            target *= backend.at_least(length - quadratic.shrink, 0.0) / length / (curvature + TINY)
        row[...] = backend.select(is_determined, target, row)
    return F


def _sweep_stacked(F: Array, quadratic: Quadratic, sweeps: int, unit: bool) -> Array:
    """Sweep where each column has its own Gram matrix, on the arrays of any library."""
    xp = namespace(F)
    columns = backend.copy(F.T)
    curvatures = backend.copy(backend.diagonal(quadratic.gram).T) + SHORTEST**2
    for _ in range(sweeps):
        for k in range(F.shape[0]):
            row = columns[:, k]
            slope = backend.row_products(quadratic.gram[:, k, :], columns) - quadratic.cross[k, :]
            pull = backend.at_least(curvatures[k, :] * row - slope, 0.0)
            if unit:
                columns[:, k] = backend.select(xp.any(pull > 0), _unit_row(pull, curvatures[k, :]), row)
            else:
                columns[:, k] = pull / curvatures[k, :]
    return backend.copy(columns.T)


def _unit_row(pull: Array, curvatures: Array) -> Array:
    """Return pull / (curvatures + μ) for the μ that gives it length 1. Newton's method finds μ from below."""
    xp = namespace(pull)
    dtype = pull.dtype
    pull = backend.to_wide_dtype(pull)
    curvatures = backend.to_wide_dtype(curvatures)
    shift = xp.max(xp.where(pull > 0, pull - curvatures, -xp.max(curvatures)))
    for _ in range(UNIT_NEWTON_STEPS):
        shifted = backend.at_least(curvatures + shift, TINY)
        row = pull / shifted
        square = xp.sum(row * row) + TINY
        shift = shift + (xp.sqrt(square) - 1) * square / (xp.sum(row * row / shifted) + TINY)
    return backend.cast(row / xp.sqrt(square), dtype)


def _sweep_in_c(F: Array, quadratic: Quadratic, sweeps: int, unit: bool) -> Array:
    """Run the compiled sweep. Independent columns are shared among threads, where there is enough work for that."""
    start = np.ascontiguousarray(F)
    gram = np.ascontiguousarray(quadratic.gram, F.dtype)
    cross = np.ascontiguousarray(quadratic.cross, F.dtype)
    result = np.empty_like(start)
    rank, width = F.shape
    kernel = _sweep if F.dtype == np.float32 else _sweep64

    def run(columns: slice) -> None:
        kernel.sweep(result, start, gram, cross, sweeps, quadratic.shrink, unit, rank, columns.start, columns.stop)

    if unit or quadratic.shrink or sweeps * rank * F.size < THREADED_FROM:
        run(slice(0, width))
    else:
        map_in_threads(run, thread_slices(width))
    return result
