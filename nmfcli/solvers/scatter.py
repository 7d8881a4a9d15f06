"""The two readings of a Fisher term in a least-squares factorization."""

from functools import cached_property

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, dense
from nmfcli.core.errors import InputError
from nmfcli.solvers.penalties import JointPenalty, Quadratic
from nmfcli.solvers.problem import Problem, Products, inner
from nmfcli.solvers.spectrum import leading, shared_sketch


class DataScatter(JointPenalty):
    """weight·tr(W(S_W − S_B)Wᵀ), with the scatter matrices of the samples.

    S_W − S_B is XᵀMX for the M of `Classes.contrast`, so the term and its gradient follow from WXᵀ, which
    solvers have anyway. `beta` states the weight in units of σ²/λ: σ is X's rank-th singular value and λ is
    S_B's top eigenvalue. Below 1, turning a basis row towards S_B's leading direction gains less than the fit
    loses with the row, so the rows stay apart at any size and rank.
    """

    def __init__(self, problem: Problem, beta: float) -> None:
        self._problem, self.classes = problem, problem.classes
        classes = self.classes
        means = problem.mix(classes.member.T / classes.sizes[:, None]).astype(np.float64)
        gaps = means - classes.sizes @ means / classes.sizes.sum()
        self._means, self._between = means, gaps * np.sqrt(classes.sizes)[:, None]
        top = float(np.linalg.eigvalsh(self._between @ self._between.T)[-1])
        # Where classes barely differ, S_W sets the unit, or its share of the term would be unbounded.
        top = max(top, 0.1 * self._top_within)
        self.weight = beta * float(leading(problem)[1][-1]) ** 2 / top if top > 1e-6 else 0.0
        self.curvature = self.weight * self._top_within

    @cached_property
    def _top_within(self) -> float:
        """S_W's top eigenvalue by block power iteration, with a margin since that comes from below."""
        problem, classes = self._problem, self.classes
        rows = np.random.default_rng(0).standard_normal((4, problem.X.shape[1]))
        passes: list[Products] = [shared_sketch(problem)] * 6
        for X in (*passes, problem, problem):
            projected = X.project(np.linalg.qr(rows.T)[0].T.astype(problem.X.dtype))
            gaps = projected * classes.known - classes.spread(classes.means(projected))
            rows = X.mix(gaps).astype(np.float64)
        return 1.2 * float(np.linalg.norm(gaps.astype(np.float64), 2)) ** 2

    def value(self, H: Array, projected: Array, gram: Array) -> float:
        return self.weight * inner(self.classes.contrast(projected), projected)

    def split_basis(self, W: Array, H: Array) -> tuple[Array, Array]:
        return W @ self.signed_parts[0], W @ self.signed_parts[1]

    def bound_basis(self, H: Array, projected: Array, A: Array, B: Array, c: float) -> tuple[Array, Array, float]:
        return A, B - self.weight * self.classes.contrast(projected), c + self.curvature

    @cached_property
    def signed_parts(self) -> tuple[Array, Array]:
        """weight·(S_W⁻ + S_B⁺) and weight·(S_W⁺ + S_B⁻), which the multiplicative rule needs in full."""
        X, classes = self._problem.X, self.classes
        require_dense_scatter(X.shape[1])
        labelled = X[np.flatnonzero(classes.known)].astype(np.float64)
        sums = self._means * np.sqrt(classes.sizes)[:, None]
        within, between = dense(labelled.T @ labelled) - sums.T @ sums, self._between.T @ self._between
        pull = np.maximum(-within, 0) + np.maximum(between, 0)
        return (self.weight * pull).astype(X.dtype), (self.weight * (pull + within - between)).astype(X.dtype)


def require_dense_scatter(features: int) -> None:
    if features > limits.DENSE_SCATTER_FEATURES:
        raise InputError(
            f"the multiplicative rule stores features × features scatter matrices, so its limit is "
            f"{limits.DENSE_SCATTER_FEATURES:,} features, not {features:,}; use --solver hals"
        )
    limits.require_memory(40 * features**2, "the multiplicative rule's scatter matrices")


class CodeScatter(JointPenalty):
    """beta·tr(Wᵀ(S_W − S_B)W), with the scatter matrices of the codes: those of the reconstructions.

    With the data term it turns ‖HᵀW‖² into tr(WWᵀ·H(I + beta·M)Hᵀ), which is positive for beta < 1.
    """

    def __init__(self, problem: Problem, beta: float) -> None:
        if beta and (problem.loss != "frobenius" or problem.weights is not None):
            raise InputError(
                "the scatter of the codes can grow without bound unless every entry has a squared error, so it takes "
                "no other loss and no missing values; dsnmf's own scatter=data does"
            )
        self.classes, self.beta = problem.classes, beta

    def contrast(self, H: Array) -> Array:
        """H·beta·M."""
        return self.beta * self.classes.contrast(H)

    def split(self, H: Array) -> tuple[Array, Array]:
        """Non-negative (pull, push) with push − pull equal to `contrast`."""
        classes = self.classes
        pull = 2 * self.beta * classes.spread(classes.means(H))
        return pull, self.beta * (H + classes.centre(H)) * classes.known

    def value(self, H: Array, projected: Array, gram: Array) -> float:
        return inner(gram @ H, self.contrast(H))

    def split_basis(self, W: Array, H: Array) -> tuple[Array, Array]:
        pull, push = self.split(H)
        return pull @ H.T @ W, push @ H.T @ W

    def split_codes(self, H: Array, gram: Array) -> tuple[Array, Array]:
        pull, push = self.split(H)
        return gram @ pull, gram @ push

    def bound_basis(self, H: Array, projected: Array, A: Array, B: Array, c: float) -> tuple[Array, Array, float]:
        return A + self.contrast(H), B, c

    def bound_codes(self, H: Array, quadratic: Quadratic) -> None:
        """Through M ≤ I."""
        quadratic.cross = quadratic.cross + quadratic.gram @ (self.beta * H - self.contrast(H))
        quadratic.gram = (1 + self.beta) * quadratic.gram
