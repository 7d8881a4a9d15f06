"""What a user gives a fit beside the samples: components to hold fixed, and factors to start from."""

from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core import backend
from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.methods.method import Declaration, Method
from nmfcli.solvers.problem import Factors, Problem
from nmfcli.solvers.starts import start_with


@dataclass(frozen=True, eq=False)
class Guide:
    """The known components and the start of a fit, as NumPy arrays in the samples' units.

    The fit's first components are `known`, the next start from `basis`, and the fit finds a start for any further ones.
    """

    known: Array | None = None  # components × features, held fixed
    basis: Array | None = None  # components × features, where free components start
    codes: Array | None = None  # samples × rank, where the coefficients start
    names: tuple[str, ...] = ()  # of the known components and then the free ones; empty for one that has no name

    @property
    def known_count(self) -> int:
        return 0 if self.known is None else len(self.known)

    @property
    def count(self) -> int:
        """The number of components that the guide gives, known and free."""
        free_count = 0 if self.basis is None else len(self.basis)
        return self.known_count + free_count

    @property
    def rows(self) -> Array:
        """The known components and then the free ones, in float64."""
        return np.vstack([rows for rows in (self.known, self.basis) if rows is not None]).astype(np.float64)

    def with_rows(self, rows: Array) -> "Guide":
        """Return the guide with other values for the known and the free components."""
        known = None if self.known is None else rows[: self.known_count]
        basis = None if self.basis is None else rows[self.known_count :]
        return replace(self, known=known, basis=basis)


NO_GUIDE = Guide()


def require_components(rows: Array, source: str) -> None:
    """Raise unless these rows can be the components of a non-negative basis."""
    faults = {
        "a missing or infinite value": ~np.isfinite(rows).all(axis=1),
        "a negative value": (rows < 0).any(axis=1),
        "only zeros": ~rows.any(axis=1),
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise InputError(f"component {is_faulty.argmax() + 1} of {source} has {fault}")


def require_guidable(method: Declaration, what: str) -> None:
    """Raise unless the method declares its objective, and so can hold components fixed and start from any."""
    if not isinstance(method, Method) or not method.minimises:
        raise InputError(f"{method.name} can't take {what}; nmf, kl-nmf, minvol-nmf, gnmf and dsnmf can")


def guided_rank(guide: Guide, typed: int | None, samples: int, features: int) -> int:
    """Return the rank of a fit with this guide. Only its free components are limited by the size of the data."""
    rank = typed or guide.count
    if rank < guide.count:
        raise InputError(f"the rank is {rank}, but {counted(guide.count, 'component')} are given; leave the rank out")
    limit = guide.known_count + min(samples, features)
    if rank > limit:
        size = f"{counted(samples, 'sample')} of {counted(features, 'feature')}"
        raise InputError(f"rank {rank} is impossible with {size}; the limit is {limit:,}")
    return rank


def row_units(method: Method, rows: Array, scale: float) -> Array:
    """Return, as a column, what divides each basis vector to give it the size that the method's solvers work with."""
    if method.units_in_basis:
        return np.full((len(rows), 1), scale)
    peaks = backend.positive_or_one(np.abs(rows).max(axis=1, keepdims=True))
    sizes = backend.row_sums(rows / peaks) if method.loss == "kl" else backend.row_lengths(rows / peaks)
    return np.asarray(peaks * backend.positive_or_one(sizes))


def with_known(problem: Problem, method: Method, guide: Guide, scale: float) -> Problem:
    """Return the problem with the guide's known components, for samples that were divided by `scale`."""
    if guide.known is None:
        return problem
    return replace(problem, known=problem.beside(guide.known / row_units(method, guide.known, scale)))


def first_factors(problem: Problem, method: Method, guide: Guide, scale: float) -> Factors | None:
    """Return one start, or None to leave it to the solver."""
    if not guide.count:
        if method.start and problem.init == "random":
            return method.start(problem)
        return None
    rows = guide.rows
    units = row_units(method, rows, scale)
    if guide.codes is None:
        return start_with(problem, problem.beside(rows / units))
    return rows / units, guide.codes.T * (units / scale)
