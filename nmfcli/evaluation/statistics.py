"""Paired tests. Each gives a two-sided p-value, and an interval."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import stream
from nmfcli.evaluation.results import Result

LEVEL = 0.05
RESAMPLES = 10_000
EXACT = 32
Interval = tuple[float, float]


class Scores(Protocol):
    """One configuration's, split by split."""

    @property
    def scores(self) -> list[float]: ...

    @property
    def done(self) -> list[Result]: ...

    def details(self, most: int | None = None) -> list[Result]: ...


@dataclass(frozen=True)
class Test:
    wording: str
    p: Callable[[Scores, Scores], float]  # on the splits that both have
    interval: Callable[[Scores, Scores], Interval | None]  # at 95%, of the first's score less the second's


def corrected_error(values: Array, test_over_train: float) -> float:
    """The standard error of a mean over overlapping splits (Nadeau and Bengio 2003)."""
    return float(np.sqrt((1 / len(values) + test_over_train) * values.var(ddof=1)))


def _t_p(mean: float, error: float, count: int) -> float:
    from scipy import special

    if error < 1e-12:
        return float(abs(mean) < 1e-12)
    return float(2 * special.stdtr(count - 1, -abs(mean) / error))


def _t_quantile(count: int) -> float:
    from scipy import special

    return float(special.stdtrit(count - 1, 1 - LEVEL / 2))


def corrected_t_test(differences: Array, test_over_train: float) -> float:
    return _t_p(differences.mean(), corrected_error(differences, test_over_train), len(differences))


def corrected_interval(values: Array, test_over_train: float) -> float:
    """Half the width of the mean's 95% interval."""
    return _t_quantile(len(values)) * corrected_error(values, test_over_train)


def mcnemar(first_right: Array, second_right: Array) -> float:
    """The exact form, on the samples that only one of the two gets right."""
    from scipy import special

    only_first, only_second = (int((first_right & ~second_right).sum()), int((second_right & ~first_right).sum()))
    if only_first == only_second:
        return 1.0
    return min(1.0, 2 * float(special.bdtr(min(only_first, only_second), only_first + only_second, 0.5)))


def sign_flip(differences: Array) -> float:
    """The share of all ways to flip the signs under which the sum is as far from 0 as it is.

    Each half's sums are listed and matched by a search. Past EXACT differences, random flips estimate it.
    """
    differences = differences[np.abs(differences) > 1e-9]
    if (size := abs(differences.sum()) - 1e-9) <= 0:
        return 1.0
    if len(differences) > EXACT:
        rng = stream("sign flips")
        far = sum(abs(rng.choice((-1, 1), len(differences)) @ differences) >= size for _ in range(RESAMPLES))
        return float((1 + far) / (1 + RESAMPLES))
    halves = (reduce(lambda sums, d: np.append(sums + d, sums - d), differences[i::2], np.zeros(1)) for i in (0, 1))
    first, second = map(np.sort, halves)
    return float(2 * np.sum(len(second) - np.searchsorted(second, size - first)) / 2 ** len(differences))


def size_ratio(own: Scores) -> float:
    return sum(result.tested for result in own.done) / sum(result.trained for result in own.done)


def _differences(first: Scores, second: Scores) -> Array:
    return np.array([one - other for one, other in zip(first.scores, second.scores, strict=False)])


def _by_groups(first: Scores, second: Scores) -> tuple[Array, Array]:
    """Each group's gain in points times samples, and its samples."""
    differences = _differences(first, second)
    groups, sizes = np.array([(result.group, result.tested) for result in first.done[: len(differences)]]).T
    return np.bincount(groups, differences * sizes), np.bincount(groups, sizes)


def _right(first: Scores, second: Scores) -> list[Array]:
    return [np.equal(task.truth, task.predictions) for own in (first, second) for task in own.details(1)]


def _by_tested_groups(first: Scores, second: Scores) -> tuple[Array, Array]:
    (one, other), groups = _right(first, second), first.details(1)[0].groups or second.details(1)[0].groups
    return np.bincount(groups, 100.0 * one - 100.0 * other), np.bincount(groups)


def mcnemar_interval(first_right: Array, second_right: Array) -> Interval:
    """Agresti and Min's (2005), in points."""
    gains, losses, count = (
        (first_right & ~second_right).sum() + 0.5,
        (second_right & ~first_right).sum() + 0.5,
        len(first_right) + 2,
    )
    half = 1.96 * np.sqrt(gains + losses - (gains - losses) ** 2 / count)
    return float(100 * (gains - losses - half) / count), float(100 * (gains - losses + half) / count)


def sign_flip_interval(gains: Array, sizes: Array) -> Interval | None:
    """The mean gains that the sign-flip test would not reject, or None if so few groups can reject none.

    Flipping some groups ties with the data where their own mean is the one tested, so those means are its ends.
    """
    gains, sizes = gains[sizes > 0], sizes[sizes > 0]
    if 2 ** (1 - len(gains)) >= LEVEL:
        return None
    subsets = (
        (np.arange(1, 2 ** len(gains))[:, None] >> np.arange(len(gains))) & 1
        if len(gains) <= 16
        else stream("subsets").integers(2, size=(RESAMPLES, len(gains)))
    )
    means = np.sort(subsets @ gains / np.maximum(subsets @ sizes, 1))
    beyond = math.ceil(LEVEL / 2 * (len(means) + 1)) - 2
    return float(means[beyond]), float(means[-1 - beyond])


def _corrected_interval(first: Scores, second: Scores) -> Interval:
    half = corrected_interval(differences := _differences(first, second), size_ratio(first))
    return float(differences.mean() - half), float(differences.mean() + half)


def _paired_error(first: Array, second: Array) -> float:
    return corrected_error(first - second, 0)


def _error_over_seeds(first: Array, second: Array) -> float:
    """Scores that fall on a few local optima can differ alike by chance, so the unpaired error is a floor."""
    return max(_paired_error(first, second), math.hypot(corrected_error(first, 0), corrected_error(second, 0)))


def _t_test(wording: str, error: Callable[[Array, Array], float], fewest: int) -> Test:
    """Return a t-test of the mean difference, with this standard error. Under `fewest` repeats it finds nothing."""

    def estimate(first: Scores, second: Scores) -> tuple[float, float, int] | None:
        count = min(len(first.scores), len(second.scores))
        if count < fewest:
            return None
        one, other = np.array(first.scores[:count]), np.array(second.scores[:count])
        return float(np.mean(one - other)), error(one, other), count

    def p(first: Scores, second: Scores) -> float:
        found = estimate(first, second)
        return _t_p(*found) if found else 1.0

    def interval(first: Scores, second: Scores) -> Interval | None:
        found = estimate(first, second)
        if not found:
            return None
        mean, standard_error, count = found
        return mean - _t_quantile(count) * standard_error, mean + _t_quantile(count) * standard_error

    return Test(wording, p, interval)


def _over(wording: str, groups: Callable[[Scores, Scores], tuple[Array, Array]]) -> Test:
    return Test(wording, lambda *both: sign_flip(groups(*both)[0]), lambda *both: sign_flip_interval(*groups(*both)))


CORRECTED_T = Test(
    "a paired t-test with the Nadeau–Bengio correction for overlapping splits",
    lambda first, second: corrected_t_test(_differences(first, second), size_ratio(first)),
    _corrected_interval,
)
MCNEMAR = Test(
    "McNemar's exact test on the first shared split",
    lambda *both: mcnemar(*_right(*both)),
    lambda *both: mcnemar_interval(*_right(*both)),
)
OVER_DRAWS = _t_test("a paired t-test over the draws", _paired_error, 2)
# Under three repeats, scores with few possible values raise up to 13% false alarms.
OVER_SEEDS = _t_test("a t-test over the seeds, which holds for these samples only", _error_over_seeds, 3)
OVER_REPEATS = _t_test("a paired t-test over the repeats, which holds for these samples only", _paired_error, 3)
ON_THESE_SAMPLES = (OVER_SEEDS, OVER_REPEATS)
OVER_GROUPS = _over("an exact sign-flip test over the groups", _by_groups)
OVER_TESTED_GROUPS = _over("an exact sign-flip test over the groups in the first shared split", _by_tested_groups)


def suitable(usual: Test, first: Scores, second: Scores) -> Test:
    """One split is tested over its samples, or over their groups if they have any, within which errors go together."""
    has_several = min(len(first.done), len(second.done)) > 1
    if usual in (OVER_DRAWS, *ON_THESE_SAMPLES) or (usual is not MCNEMAR and has_several):
        return usual
    return OVER_TESTED_GROUPS if any(own.details(1)[0].groups for own in (first, second)) else MCNEMAR


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.minimum(np.array(p_values)[order] * np.arange(len(order), 0, -1), 1))
    return [float(p) for p in adjusted]


def ranks(scores: Sequence[float] | Array) -> Array:
    """1 for the highest; equal scores share the mean of their ranks."""
    values = np.round(scores, 9)
    return np.asarray(
        np.mean([np.searchsorted(np.sort(-values), -values, side) for side in ("left", "right")], axis=0) + 0.5
    )


def friedman(table: Array) -> float:
    """For ranks, data sets × methods. With few data sets the χ² form is off, so this shuffles each set's ranks."""
    shuffled = stream("friedman").permuted(np.tile(table, (RESAMPLES, 1, 1)), axis=2)
    spreads, seen = (np.sum(own.sum(axis=-2) ** 2, axis=-1) for own in (shuffled, table))
    return float((1 + np.sum(spreads >= seen - 1e-9)) / (1 + RESAMPLES))


def critical_difference(sets: int, methods: int) -> float:
    """Nemenyi's, between two average ranks."""
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(1 - LEVEL, methods, np.inf) * np.sqrt(methods * (methods + 1) / (12 * sets)))
