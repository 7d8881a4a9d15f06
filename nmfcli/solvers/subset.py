"""A start for data with many samples: a rough fit of some of them, in which a step costs far less."""

from collections.abc import Callable, Iterator

import numpy as np

from nmfcli.core import backend, limits
from nmfcli.core.backend import Array, namespace
from nmfcli.solvers import work
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.loop import SHORT_WINDOW, after, until_settled
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.starts import CONVERGED_SWEEPS
from nmfcli.solvers.sweeps import Quadratic, sweep

SAMPLE_SHARE = 1 / 16  # a subset that is still large starts from a subset of its own
MIN_SAMPLES = 32  # for each component
MAX_SAMPLES = 1024  # for each component. More would lower the error by under 0.05%
BYTES_PER_ENTRY = 24  # of the subset, for its copies
MAX_WORK_SHARE = 0.55  # of a step on all samples: what one on the subset may cost
SKETCH_BURDEN = 4  # the same goes for a step on the sketch, counted so many times, since a sketch must first be made
# A basis from k samples has a squared error on the others that is too high by about rank/k. The rough fit stops once
# a step gains less than this share of that.
ROUGH_GAIN = 0.05
ROUGH_ITERATIONS = 20


def from_subset(objective: Frobenius, solver: Callable[[Frobenius], Iterator[Iterate]]) -> Iterate | None:
    """Fit the basis to some samples, and return it with the coefficients of all. Return None if that would not pay.

    Penalties, constraints and gaps are stated for all the samples, so they rule it out.
    """
    problem = objective.problem
    samples, _ = problem.shape
    count = int(np.clip(SAMPLE_SHARE * samples, MIN_SAMPLES * problem.rank, MAX_SAMPLES * problem.rank))
    if objective.has_penalties or objective.constraints or problem.changing or count >= samples:
        return None
    if backend.is_on_host(problem.like) and not limits.fits_in_memory(
        BYTES_PER_ENTRY * problem.matrix.entries * count / samples
    ):
        return None
    subset_work = work.exact_step(problem, problem.rank, count / samples).work
    whole_work = work.exact_step(problem, problem.rank).work
    sketch_work = work.cheap_step(problem, problem.rank).work
    if subset_work > MAX_WORK_SHARE * min(whole_work, SKETCH_BURDEN * sketch_work):
        return None

    rough_fit = solver(Frobenius(_subset(problem, count)))
    tol = ROUGH_GAIN * problem.rank / count
    W, H = after(ROUGH_ITERATIONS, until_settled(rough_fit, tol, SHORT_WINDOW)).factors
    xp = namespace(W)
    projected = problem.project(W)
    gram = W @ W.T
    mean_codes = xp.broadcast_to(xp.mean(H, axis=1, keepdims=True), projected.shape)
    H = sweep(mean_codes, Quadratic(gram, projected), CONVERGED_SWEEPS)
    return Iterate(W, H, objective.terms(W, H, projected, gram))


def _subset(problem: Problem, count: int) -> Problem:
    """Return the problem of about so many samples, scaled so that their squared error stands for that of all."""
    rows, scales = _drawn(backend.to_host(problem.training.lengths[0]), count, problem.rng)
    scales = problem.beside(scales)
    X = problem.matrix.rows(rows)
    subset = problem.of(X.with_values(X.values * X.by_sample(scales)), problem.rank)
    if problem.given:
        W, H = problem.given
        subset.given = W, problem.beside(namespace(H).take(H, backend.to_device_of(rows, H), axis=1)) * scales
    return subset


def _drawn(squared_lengths: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the indices of the samples that `count` draws hit, and the scale that makes up for each one's chance.

    Half of a sample's chance goes by its squared length, since a few long samples can hold most of the error.
    """
    samples = len(squared_lengths)
    chances = (squared_lengths / squared_lengths.sum() + 1 / samples) / 2
    order = rng.permutation(samples)
    draws = (np.arange(count) + rng.random()) / count  # evenly spaced, so that a sample is seldom hit twice
    bounds = np.cumsum(chances[order])
    rows, hits = np.unique(order[np.searchsorted(bounds[:-1], draws)], return_counts=True)
    return rows, np.sqrt(hits / (samples * chances[rows]))
