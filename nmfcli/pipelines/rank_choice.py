"""Choosing the rank by held-out entries. Held-out samples can't do it: their error falls with every component."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nmfcli.core import backend, devices
from nmfcli.core.arrays import Array
from nmfcli.core.errors import FitError
from nmfcli.core.hashing import stream
from nmfcli.core.progress import track
from nmfcli.data.dataset import Dataset
from nmfcli.learners.steps import fit_steps
from nmfcli.methods.method import Method
from nmfcli.options.fitting import DEFAULT_RANK, Recipe
from nmfcli.pipelines.interface import Seed
from nmfcli.pipelines.maps import divided
from nmfcli.pipelines.matrix import represent, training_of
from nmfcli.solvers.gaps import hiding

HELD_OUT = 0.1
MIN_HIDDEN = 1e6  # places that may be hidden however few are stored
RESTARTS = 20
# Without --rank, these are tried in turn, while the best rank is among the last two.
STRETCHES = (range(2, 11), range(11, 21), range(21, DEFAULT_RANK + 1))
# A rank can't be told from the best if its error is within two standard errors, or within this many points.
NEGLIGIBLE = 0.05
Errors = Mapping[int, Sequence[float]]  # by rank: the held-out error of each start, in percent


def held_out(method: Method, recipe: Recipe, data: Dataset, seed: Seed) -> tuple[Array, Array]:
    """Hide a tenth of the preprocessed entries and fit the rest. For each sample, over its hidden entries: the sum of
    their squares, and of the squared errors. Every rank meets the same entries under one seed.

    Of very sparse data it hides no more entries than are stored.
    """
    if step := divided(recipe):
        recipe, data = step.after, step.front(data).maps(data)
    training = fit_steps(recipe, training_of(data))[1].on(devices.current())
    X = training.matrix
    share = min(HELD_OUT, max(X.entries, MIN_HIDDEN) / math.prod(X.shape)) if X.is_sparse else HELD_OUT
    whole, rest = hiding(X, share, stream("held-out", *seed))
    found = represent(method, recipe, replace(training, samples=rest.raw), seed, preprocess=False)
    assert found.basis is not None and found.coefficients is not None

    xp = backend.namespace(X.like)
    truth = backend.widened(whole.values)
    is_scored = xp.isnan(rest.values) & ~xp.isnan(truth)
    residual = truth - rest.fitted(backend.beside(found.basis, truth), backend.beside(found.coefficients, truth).T)
    sizes = rest.with_values(xp.where(is_scored, truth, 0.0)).squared_lengths()
    errors = rest.with_values(xp.where(is_scored, residual, 0.0)).squared_lengths()
    return backend.to_host(sizes), backend.to_host(errors)


def relative_error(sizes: Array, errors: Array) -> float:
    return float(np.sqrt(np.sum(errors) / (np.sum(sizes) or 1)))


def best_rank(errors: Errors) -> int:
    return min(errors, key=lambda rank: float(np.median(errors[rank])))


def suggested(errors: Errors) -> int:
    """The smallest rank that can't be told from the best. Medians keep a start in a poor minimum from deciding."""
    best = np.array(errors[best_rank(errors)])

    def is_level(rank: int) -> bool:
        gaps = np.array(errors[rank]) - np.where(np.isinf(best), np.nan, best)
        gaps = gaps[np.isfinite(gaps)] if 2 * np.isfinite(gaps).sum() > len(gaps) else np.ones(1)
        spread = 1.86 * np.median(np.abs(gaps - np.median(gaps))) / np.sqrt(len(gaps))  # of a median, from the MAD
        return bool(np.median(gaps) <= max(2 * spread, NEGLIGIBLE))

    return min(filter(is_level, errors), default=best_rank(errors))


def search(measure: Callable[[list[int]], Errors], limit: int) -> Errors:
    """The errors of the usual ranks up to `limit`, going on only while more components may help."""
    errors: dict[int, Sequence[float]] = {}
    for stretch in STRETCHES:
        if ranks := [rank for rank in stretch if rank <= limit] or ([] if errors else [1]):
            errors |= measure(ranks)
        if not errors or suggested(errors) < stretch[-2]:
            break
    return errors


def auto_rank(method: Method, recipe: Recipe, data: Dataset, seed: Seed) -> int:
    """What `nmf rank` suggests for these samples."""

    def error(rank: int, start: int) -> float:
        try:
            return 100 * relative_error(*held_out(method, replace(recipe, rank=rank), data, (*seed, start)))
        except FitError:
            return np.inf

    def measure(ranks: list[int]) -> Errors:
        errors = {}
        with track(f"trying ranks {ranks[0]} to {ranks[-1]}", len(ranks)) as advance:
            for rank in ranks:
                errors[rank] = [error(rank, start) for start in range(RESTARTS)]
                advance()
        return errors

    return suggested(search(measure, rank_limit(data)))


def rank_limit(data: Dataset) -> int:
    """A sample's other entries must outnumber its coefficients, or they say nothing of the hidden ones."""
    return max(1, 3 * min(data.samples.shape) // 4)
