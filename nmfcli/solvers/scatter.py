"""The Fisher term of a least-squares factorization, with the scatter of the samples or with that of the codes."""

from functools import cached_property

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.backend import Array, Scalar, at_least, inner, namespace
from nmfcli.core.errors import InputError
from nmfcli.solvers.losses import SQUARED_ERROR
from nmfcli.solvers.matrices import Products
from nmfcli.solvers.penalties import BasisBound, JointPenalty
from nmfcli.solvers.problem import Problem
from nmfcli.solvers.spectrum import leading, shared_sketch
from nmfcli.solvers.sweeps import Quadratic

# Where classes barely differ, this share of S_W's top eigenvalue sets the unit, or its term would be unbounded.
MIN_BETWEEN_SHARE = 0.1
NO_SCATTER = 1e-6  # an eigenvalue below this is float32's rounding: all samples are the same

# S_W's top eigenvalue is found by power iteration on a few rows: mostly on the sketch, which is cheap, and then on X.
POWER_ROWS = 4
SKETCH_PASSES = 6
EXACT_PASSES = 2
POWER_MARGIN = 1.2  # since the estimate comes from below

SCATTER_BYTES_PER_ENTRY = 40  # five matrices in float64


class DataScatter(JointPenalty):
    """weight·tr(W(S_W − S_B)Wᵀ), with the scatter matrices of the samples.

    S_W − S_B is XᵀMX for the M of `Classes.contrast`, so the term and its gradient follow from WXᵀ, which solvers
    have anyway. `beta` states the weight in units of σ²/λ, where σ is X's rank-th singular value and λ is S_B's top
    eigenvalue. Below 1, turning a basis row towards S_B's leading direction gains less than the fit loses with the
    row, so the rows stay apart at any size and rank.
    """

    def __init__(self, problem: Problem, beta: float) -> None:
        self._problem = problem
        self.classes = problem.classes

        # The scatter matrices are not formed here. They follow from the class means, times the roots of the sizes.
        sizes = backend.to_wide_dtype(self.classes.sizes)
        means = backend.to_wide_dtype(problem.mix(self.classes.member.T / self.classes.sizes[:, None]))
        roots = namespace(sizes).sqrt(sizes)[:, None]
        self._weighted_means = roots * means
        self._between_rows = roots * (means - sizes @ means / self.classes.labelled)  # S_B is their Gram matrix

        # Turn `beta` from its unit σ²/λ into a plain weight. The term's curvature comes from S_W alone.
        top_within = self._top_within()
        top_between = _top_eigenvalue(self._between_rows)
        top = max(top_between, MIN_BETWEEN_SHARE * top_within)
        _, singular_values, _ = leading(problem)
        self.weight = beta * float(singular_values[-1]) ** 2 / top if top > NO_SCATTER else 0.0
        self.curvature = self.weight * top_within

    def _top_within(self) -> float:
        """Return a bound on S_W's top eigenvalue."""
        problem = self._problem
        classes = self.classes
        passes: list[Products] = [shared_sketch(problem)] * SKETCH_PASSES
        passes += [problem] * EXACT_PASSES
        rows = np.random.default_rng(0).standard_normal((POWER_ROWS, problem.shape[1]))
        for X in passes:
            axes, _ = np.linalg.qr(rows.T)
            projected = X.project(problem.beside(axes.T))
            deviations = projected * classes.known - classes.spread(classes.means(projected))
            rows = backend.to_host(X.mix(deviations)).astype(np.float64)
        return POWER_MARGIN * _top_eigenvalue(deviations)

    def value(self, H: Array, projected: Array, gram: Array) -> Scalar:
        return self.weight * inner(self.classes.contrast(projected), projected)

    def split_basis(self, W: Array, H: Array) -> tuple[Array, Array]:
        pull, push = self._signed_parts
        return W @ pull, W @ push

    def bound_basis(self, H: Array, projected: Array, bound: BasisBound) -> None:
        bound.mixed = bound.mixed - self.weight * self.classes.contrast(projected)
        bound.curvature += self.curvature

    @cached_property
    def _signed_parts(self) -> tuple[Array, Array]:
        """weight·(S_W⁻ + S_B⁺) and weight·(S_W⁺ + S_B⁻), which the multiplicative rule needs in full."""
        X = self._problem.matrix
        require_dense_scatter(X.shape[1])
        features = X.rows(np.flatnonzero(self.classes.labels >= 0)).widened().transposed()
        within = features.overlaps(features) - self._weighted_means.T @ self._weighted_means
        between = self._between_rows.T @ self._between_rows
        pull = at_least(-within, 0.0) + at_least(between, 0.0)
        push = pull + within - between
        return backend.cast(self.weight * pull, X.like.dtype), backend.cast(self.weight * push, X.like.dtype)


def _top_eigenvalue(rows: Array) -> float:
    """Return the largest eigenvalue of the rows' Gram matrix."""
    exact = backend.to_wide_dtype(rows)
    return float(np.linalg.eigvalsh(backend.to_host(exact @ exact.T))[-1])


def require_dense_scatter(features: int) -> None:
    if features > limits.MAX_DENSE_SCATTER_FEATURES:
        raise InputError(
            f"the multiplicative rule stores features × features scatter matrices, so its limit is "
            f"{limits.MAX_DENSE_SCATTER_FEATURES:,} features, not {features:,}; use --solver hals"
        )
    limits.require_memory(SCATTER_BYTES_PER_ENTRY * features**2, "the multiplicative rule's scatter matrices")


class CodeScatter(JointPenalty):
    """beta·tr(Wᵀ(S_W − S_B)W), with the scatter matrices of the codes. That is the scatter of the reconstructions.

    With the data term it turns ‖HᵀW‖² into tr(WWᵀ·H(I + beta·M)Hᵀ), which is positive for beta < 1.
    """

    def __init__(self, problem: Problem, beta: float) -> None:
        if beta and (problem.loss is not SQUARED_ERROR or problem.weights is not None):
            raise InputError(
                "the scatter of the codes can grow without bound unless every entry has a squared error, so it takes "
                "no other loss and no missing values; dsnmf's own scatter=data does"
            )
        self.classes = problem.classes
        self.beta = beta

    def _contrast(self, H: Array) -> Array:
        """Return H·beta·M."""
        return self.beta * self.classes.contrast(H)

    def _split_contrast(self, H: Array) -> tuple[Array, Array]:
        """Return non-negative (pull, push), where push − pull is `_contrast`."""
        classes = self.classes
        pull = 2 * self.beta * classes.spread(classes.means(H))
        push = self.beta * (H + classes.centre(H)) * classes.known
        return pull, push

    def value(self, H: Array, projected: Array, gram: Array) -> Scalar:
        return inner(gram @ H, self._contrast(H))

    def split_basis(self, W: Array, H: Array) -> tuple[Array, Array]:
        pull, push = self._split_contrast(H)
        return pull @ H.T @ W, push @ H.T @ W

    def split_codes(self, H: Array, gram: Array) -> tuple[Array, Array]:
        pull, push = self._split_contrast(H)
        return gram @ pull, gram @ push

    def bound_basis(self, H: Array, projected: Array, bound: BasisBound) -> None:
        bound.weighted = bound.weighted + self._contrast(H)

    def bound_codes(self, H: Array, quadratic: Quadratic) -> None:
        """Add the bound that follows from M ≤ I."""
        quadratic.cross = quadratic.cross + quadratic.gram @ (self.beta * H - self._contrast(H))
        quadratic.gram = (1 + self.beta) * quadratic.gram
