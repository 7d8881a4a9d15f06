"""Least squares with a weight for each entry, which serves missing values, uncertainties and the robust losses.

After each iteration the weights w are taken anew. An exact solver, from `exact.py`, reads them as they are. Any
other gets Z = w∘X + (1 − w)∘HᵀW in X's place. Since ‖Z − HᵀW‖² bounds the weighted error and touches it, that keeps the
fast sweeps and every penalty, and never raises the objective.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from nmfcli.core import backend, limits
from nmfcli.core.backend import Array, Scalar, flat, inner, namespace
from nmfcli.core.blocks import cache_blocks
from nmfcli.solvers.losses import ResidualLoss, is_robust
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.problem import Iterate, Problem, Solver
from nmfcli.solvers.weights.filling import Filling
from nmfcli.solvers.weights.gaps import is_graded
from nmfcli.solvers.weights.outliers import EVENED_STEPS, SETTLING_STEPS, Outliers
from nmfcli.solvers.weights.shrinkage import Shrinkage, gap_count, spread_of

BYTES_PER_ENTRY = 32  # for X, Z, the fit, the weights and the scales
FILL_ARRAYS = 16  # of a block's size: the temporaries of one block of Z
GRAM_BYTES = 16  # for each entry of an exact solver's Gram matrices, which a penalty copies

# Filling in moves a fit by about the weights' share of an exact step, which costs about rank/2 times as much.
MAX_FILLED_SHARE = 0.5  # of the entries. With more gaps, exact steps are worth their cost
MAX_EXACT_COST = 3  # rank × evenness, under a robust loss. Above it, filling in gets about as far for far less work


def needs_exact_steps(X: DataMatrix, weights: Array | None) -> bool:
    """Return whether these weights at X's entries call for an exact solver."""
    return weights is not None and (is_graded(weights) or gap_count(weights) > MAX_FILLED_SHARE * math.prod(X.shape))


class Reweighting:
    """Gives a solver new weights, or a new Z, after each iteration. Work on single entries uses flat arrays.

    Args:
        problem: Its data must be dense if it `needs_exact_steps` and can have them, or is robust and not mostly zeros.
        can_be_exact: Whether the method has an exact solver.
    """

    def __init__(self, problem: Problem, can_be_exact: bool) -> None:
        X = problem.matrix
        X.require_memory(BYTES_PER_ENTRY * X.entries, "a fit with weights")
        assert isinstance(problem.loss, ResidualLoss)
        self._X = X
        self._values = flat(X.values)
        self._given_weights = None if problem.weights is None else flat(problem.weights)
        self._blocks = cache_blocks(X.entries, FILL_ARRAYS, like=X.like)
        self.outliers = Outliers(X, problem.weights, problem.loss) if is_robust(problem.loss) else None

        # Choose between exact steps and filling in. Only exact steps let the shrinkage measure sizes under weights.
        has_graded_weights = problem.weights is not None and is_graded(problem.weights)
        self.is_exact = can_be_exact and self._calls_for_exact_steps(problem, has_graded_weights)
        self._size_weights = problem.weights if self.is_exact and has_graded_weights else None

        # The solver gets a copy of the problem, whose data or weights are replaced after each iteration.
        self.problem = replace(problem, changing=True, shrinkage=self._shrinkage(problem.weights))

        self.problem.settling = self.outliers is not None

        self._filling = None
        if not self.outliers and not self.is_exact and Filling.suits(X, problem.weights):
            self._filling = Filling(X, problem.weights)
            self.problem.products = self._filling
        else:
            self._start_output()

    def _start_output(self) -> None:
        """Make the array that `_reweigh` writes to, and give the solver its first Z or its first weights."""
        self._output = backend.copy(self._values)
        if self.outliers:
            self._reweigh(flat(self.outliers.first_fit), step=0)
        elif self.is_exact:
            self._output = backend.copy(self._given_weights)
        self._hand_over()

    def iterations(self, solver: Solver) -> Iterator[Iterate]:
        """Run the solver, and yield its iterations with the true loss. Those that settle the scales are hidden."""
        shrinkage = self.problem.shrinkage
        for step, fit in enumerate(solver(self.problem), 1):
            W, H = fit.factors
            loss, error = self._follow(W, H, step)
            terms = (loss, *fit.terms[1:])
            if shrinkage:
                if self.outliers and self.is_exact and step <= EVENED_STEPS:
                    size_weights = self.problem.weights if step < EVENED_STEPS else self._size_weights
                    shrinkage.weigh(size_weights)
                shrinkage.follow(W, H, error, fit.steps)
                terms += (shrinkage.value(W, H),)
            if not self.problem.settling:
                yield replace(fit, terms=terms)
            self.problem.settling = self.outliers is not None and step < SETTLING_STEPS

    def _follow(self, W: Array, H: Array, step: int) -> tuple[Scalar, Scalar]:
        """Bring the solver's problem up to date with the fit after this step, and return what `_reweigh` does."""
        if self._filling:
            error = self._filling.refill(W, H)
            self.problem.matrix = self._filling.matrix
            return error, error
        fitted = self._X.fitted(W, H)
        if self.outliers and self.problem.shrinkage:
            self.outliers.follow(fitted, step, self.is_exact, self.problem.shrinkage.free_share)
        loss, error = self._reweigh(flat(fitted), step)
        if not self._X.is_sparse:
            return loss, error
        unstored_error = backend.at_least(inner(W @ W.T @ H, H) - backend.total(fitted * fitted), 0.0)
        return loss + unstored_error, error + unstored_error

    def _calls_for_exact_steps(self, problem: Problem, has_graded_weights: bool) -> bool:
        """Return whether to take exact steps. Only graded weights can't do without them where memory is short."""
        size = GRAM_BYTES * problem.rank**2 * max(problem.shape)
        if has_graded_weights:
            self._X.require_memory(size, f"a weighted fit of rank {problem.rank:,}")
            return True
        if backend.is_on_host(problem.like) and not limits.fits_in_memory(size):
            return False
        if needs_exact_steps(self._X, problem.weights):
            return True
        if not self.outliers or self.outliers.trusts_zeros:
            return False
        return problem.rank * self.outliers.evenness <= MAX_EXACT_COST

    def _shrinkage(self, weights: Array | None) -> Shrinkage | None:
        """Return the penalty on the components' sizes, if there are gaps or may be outliers."""
        known_count = math.prod(self._X.shape) - gap_count(weights)
        if self.outliers:
            counted = self._X.count_nonzero() if self.outliers.trusts_zeros else known_count
            spread = counted * self.outliers.scales.overall**2
        elif gap_count(weights):
            spread = self._X.once("spread", lambda: spread_of(self._X, weights))
        else:
            return None
        shrinkage = Shrinkage(self._X.shape, known_count, spread)
        shrinkage.weigh(self._size_weights)
        return shrinkage

    def _reweigh(self, fitted: Array, step: int) -> tuple[Scalar, Scalar]:
        """Give the solver the weights or the Z for the fit after this step.

        Returns the loss at X's entries, and their squared error once outliers are cut back by their weights.
        """
        add = backend.with_out_argument(namespace(fitted).add, fitted)
        loss = error = 0.0
        for part in self._blocks:
            residual = self._values[part] - fitted[part]
            data_weights = None if self._given_weights is None else self._given_weights[part]
            if self.outliers:
                weights, cut_residual, losses = self.outliers.weigh(part, residual, step, self.is_exact)
                weights = _weighted(weights, data_weights)
                error = error + inner(_weighted(cut_residual, data_weights), cut_residual)
                if losses is not None:
                    loss = loss + _weighted_sum(losses, data_weights)
            else:
                weights = data_weights
                loss = loss + _weighted_sum(residual * residual, data_weights)
                error = loss
            if self.is_exact:
                self._output[part] = weights
            else:
                residual *= weights
                add(fitted[part], residual, out=self._output[part])
        self._hand_over()
        return loss, error

    def _hand_over(self) -> None:
        """Put the output into the solver's problem: as its weights for an exact solver, or else as its data."""
        output = namespace(self._output).reshape(self._output, self._X.values.shape)
        if self.is_exact:
            self.problem.weights = output
        else:
            self.problem.matrix = self._X.with_values(output)


def _weighted(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


def _weighted_sum(values: Array, weights: Array | None) -> Scalar:
    return backend.as_scalar(backend.row_sums(_weighted(values, weights))[0])
