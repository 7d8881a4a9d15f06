"""Paired significance tests of two configurations' scores, and tests of many methods' ranks.

Each paired `Test` gives a two-sided p-value and a 95% interval. SciPy is imported only when a test is run.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import random_stream
from nmfcli.evaluation.results import Result

SIGNIFICANCE_LEVEL = 0.05  # of significance
NORMAL_QUANTILE = 1.96  # for a two-sided interval at that level
RESAMPLES = 10_000  # random draws, where a test can't go through all cases
MAX_EXACT_DIFFERENCES = 32  # up to here, the sign-flip test lists the 2¹⁶ sums of each half
MAX_EXACT_GROUPS = 16  # up to here, its interval lists all 2¹⁶ subsets
TIE_TOLERANCE = 1e-9  # sums that differ by less than this differ only by rounding
MIN_STANDARD_ERROR = 1e-12  # below this, the differences count as constant

Interval = tuple[float, float]


class Scores(Protocol):
    """One configuration's scores and results, split by split."""

    @property
    def scores(self) -> list[float]: ...

    @property
    def done(self) -> list[Result]: ...

    def details(self, limit: int | None = None, /) -> list[Result]:
        """Return the first `limit` results, with their predictions."""


@dataclass(frozen=True)
class Test(ABC):
    """A paired test of two configurations, on the splits that both have."""

    wording: str

    @abstractmethod
    def p(self, first: Scores, second: Scores) -> float:
        """Return the two-sided p-value."""

    @abstractmethod
    def interval(self, first: Scores, second: Scores) -> Interval | None:
        """Return the 95% interval of the first score minus the second, or None if there is too little to go on."""


def _differences(first: Scores, second: Scores) -> Array:
    """Return the first score minus the second, on each split that both have."""
    return np.array([one - other for one, other in zip(first.scores, second.scores, strict=False)])


def _first_result(scores: Scores) -> Result:
    return scores.details(1)[0]


def _is_right_on_first_split(scores: Scores) -> Array:
    """Return a mask of the first split's test samples that were predicted correctly."""
    result = _first_result(scores)
    return np.asarray(np.equal(result.truth, result.predictions))


# t-tests, for scores on several splits or repeats


def corrected_error(values: Array, test_over_train: float) -> float:
    """Return the standard error of a mean over overlapping splits (Nadeau and Bengio 2003).

    `test_over_train` is the ratio of the two sets' sizes. With 0, this is the usual standard error.
    """
    return float(np.sqrt((1 / len(values) + test_over_train) * values.var(ddof=1)))


def corrected_t_test(differences: Array, test_over_train: float) -> float:
    """Return the p-value of a mean difference over overlapping splits."""
    return _t_p_value(differences.mean(), corrected_error(differences, test_over_train), len(differences))


def corrected_half_width(values: Array, test_over_train: float) -> float:
    """Return half the width of the 95% interval of a mean over overlapping splits."""
    return _t_quantile(len(values)) * corrected_error(values, test_over_train)


def size_ratio(scores: Scores) -> float:
    """Return the number of test samples over the number of training samples, in all finished splits together."""
    return sum(result.tested for result in scores.done) / sum(result.trained for result in scores.done)


def _t_p_value(mean: float, standard_error: float, count: int) -> float:
    from scipy import special

    if standard_error < MIN_STANDARD_ERROR:
        return 1.0 if abs(mean) < MIN_STANDARD_ERROR else 0.0
    return float(2 * special.stdtr(count - 1, -abs(mean) / standard_error))


def _t_quantile(count: int) -> float:
    from scipy import special

    return float(special.stdtrit(count - 1, 1 - SIGNIFICANCE_LEVEL / 2))


class CorrectedTTest(Test):
    """A paired t-test for splits whose training sets overlap."""

    def p(self, first: Scores, second: Scores) -> float:
        return corrected_t_test(_differences(first, second), size_ratio(first))

    def interval(self, first: Scores, second: Scores) -> Interval:
        differences = _differences(first, second)
        half_width = corrected_half_width(differences, size_ratio(first))
        return float(differences.mean() - half_width), float(differences.mean() + half_width)


class MeanDifference(NamedTuple):
    mean: float
    standard_error: float
    repeats: int


@dataclass(frozen=True)
class TTest(Test):
    """A t-test of the mean difference over repeats. With fewer than `min_repeats`, it finds no difference."""

    standard_error: Callable[[Array, Array], float]  # of the mean difference, from the two series of scores
    min_repeats: int

    def p(self, first: Scores, second: Scores) -> float:
        difference = self._mean_difference(first, second)
        if difference is None:
            return 1.0
        return _t_p_value(difference.mean, difference.standard_error, difference.repeats)

    def interval(self, first: Scores, second: Scores) -> Interval | None:
        difference = self._mean_difference(first, second)
        if difference is None:
            return None
        half_width = _t_quantile(difference.repeats) * difference.standard_error
        return difference.mean - half_width, difference.mean + half_width

    def _mean_difference(self, first: Scores, second: Scores) -> MeanDifference | None:
        repeats = min(len(first.scores), len(second.scores))
        if repeats < self.min_repeats:
            return None
        first_scores = np.array(first.scores[:repeats])
        second_scores = np.array(second.scores[:repeats])
        mean = float(np.mean(first_scores - second_scores))
        return MeanDifference(mean, self.standard_error(first_scores, second_scores), repeats)


def _paired_error(first: Array, second: Array) -> float:
    return corrected_error(first - second, 0)


def _error_over_seeds(first: Array, second: Array) -> float:
    """Return the larger of the paired and the unpaired standard error.

    Scores that fall on a few local optima can have equal differences by chance, so the paired error may be too small.
    """
    unpaired_error = math.hypot(corrected_error(first, 0), corrected_error(second, 0))
    return max(_paired_error(first, second), unpaired_error)


# McNemar's test, for the predictions on one split


def mcnemar(first_right: Array, second_right: Array) -> float:
    """Return the p-value of McNemar's exact test, from masks of the samples that each method gets right."""
    from scipy import special

    only_first = int((first_right & ~second_right).sum())
    only_second = int((second_right & ~first_right).sum())
    if only_first == only_second:
        return 1.0
    one_tail = float(special.bdtr(min(only_first, only_second), only_first + only_second, 0.5))
    return min(1.0, 2 * one_tail)


def mcnemar_interval(first_right: Array, second_right: Array) -> Interval:
    """Return Agresti and Min's (2005) interval for the difference in accuracy, in percentage points."""
    gains = (first_right & ~second_right).sum() + 0.5
    losses = (second_right & ~first_right).sum() + 0.5
    count = len(first_right) + 2
    net_gain = gains - losses
    half_width = NORMAL_QUANTILE * np.sqrt(gains + losses - net_gain**2 / count)
    return float(100 * (net_gain - half_width) / count), float(100 * (net_gain + half_width) / count)


class McNemarTest(Test):
    """McNemar's test on the test samples of the first split."""

    def p(self, first: Scores, second: Scores) -> float:
        return mcnemar(_is_right_on_first_split(first), _is_right_on_first_split(second))

    def interval(self, first: Scores, second: Scores) -> Interval:
        return mcnemar_interval(_is_right_on_first_split(first), _is_right_on_first_split(second))


# The sign-flip test, for samples that come in groups


def sign_flip(differences: Array) -> float:
    """Return the share of all ways to flip the differences' signs under which their sum is at least as far from 0.

    Past MAX_EXACT_DIFFERENCES, the share is estimated from random flips.
    """
    differences = differences[np.abs(differences) > TIE_TOLERANCE]
    threshold = abs(differences.sum()) - TIE_TOLERANCE
    if threshold <= 0:
        return 1.0
    if len(differences) > MAX_EXACT_DIFFERENCES:
        return _estimated_sign_flip(differences, threshold)

    # List the sums of each half. For each sum of one half, a search counts those of the other that reach the threshold.
    first_sums = _sorted_signed_sums(differences[0::2])
    second_sums = _sorted_signed_sums(differences[1::2])
    upper_tail = np.sum(len(second_sums) - np.searchsorted(second_sums, threshold - first_sums))
    return float(2 * upper_tail / 2 ** len(differences))


def _sorted_signed_sums(values: Array) -> Array:
    """Return the sum of the values under each choice of their signs, in rising order."""
    sums: Array = np.zeros(1)
    for value in values:
        sums = np.append(sums + value, sums - value)
    return np.sort(sums)


def _estimated_sign_flip(differences: Array, threshold: float) -> float:
    rng = random_stream("sign flips")
    extreme_count = 0
    for _ in range(RESAMPLES):
        signs = rng.choice((-1, 1), len(differences))
        if abs(signs @ differences) >= threshold:
            extreme_count += 1
    return (1 + extreme_count) / (1 + RESAMPLES)


def sign_flip_interval(gains: Array, sizes: Array) -> Interval | None:
    """Return the mean gains that the sign-flip test would not reject, or None if so few groups can reject none.

    Flipping a subset of the groups ties with the data when the mean that is tested equals that subset's mean. So the
    interval's ends are among the subsets' means.
    """
    gains = gains[sizes > 0]
    sizes = sizes[sizes > 0]
    group_count = len(gains)
    smallest_p_value = 2 ** (1 - group_count)
    if smallest_p_value >= SIGNIFICANCE_LEVEL:
        return None
    # Each row is a subset, with 1 for the groups in it.
    if group_count <= MAX_EXACT_GROUPS:
        subsets = (np.arange(1, 2**group_count)[:, None] >> np.arange(group_count)) & 1
    else:
        subsets = random_stream("subsets").integers(2, size=(RESAMPLES, group_count))
    means = np.sort(subsets @ gains / np.maximum(subsets @ sizes, 1))
    tail_count = math.ceil(SIGNIFICANCE_LEVEL / 2 * (len(means) + 1)) - 2
    return float(means[tail_count]), float(means[-1 - tail_count])


class GroupGains(NamedTuple):
    """How far the first configuration is ahead of the second in each group."""

    gains: Array  # in percentage points times test samples
    sizes: Array  # in test samples


def _gains_of_left_out_groups(first: Scores, second: Scores) -> GroupGains:
    """Return the gains where each split tests one group."""
    differences = _differences(first, second)
    results = first.done[: len(differences)]
    groups = np.array([result.group for result in results])
    sizes = np.array([result.tested for result in results])
    return GroupGains(np.bincount(groups, differences * sizes), np.bincount(groups, sizes))


def _gains_of_tested_groups(first: Scores, second: Scores) -> GroupGains:
    """Return the gains of the groups in the first split's test set."""
    sample_gains = 100.0 * _is_right_on_first_split(first) - 100.0 * _is_right_on_first_split(second)
    groups = _first_result(first).groups or _first_result(second).groups
    return GroupGains(np.bincount(groups, sample_gains), np.bincount(groups))


@dataclass(frozen=True)
class SignFlipTest(Test):
    """A sign-flip test that takes each group as one observation."""

    group_gains: Callable[[Scores, Scores], GroupGains]

    def p(self, first: Scores, second: Scores) -> float:
        return sign_flip(self.group_gains(first, second).gains)

    def interval(self, first: Scores, second: Scores) -> Interval | None:
        gains, sizes = self.group_gains(first, second)
        return sign_flip_interval(gains, sizes)


# The tests that splitters name

CORRECTED_T = CorrectedTTest("a paired t-test with the Nadeau–Bengio correction for overlapping splits")
MCNEMAR = McNemarTest("McNemar's exact test on the first shared split")
OVER_DRAWS = TTest("a paired t-test over the draws", _paired_error, min_repeats=2)
# With fewer than three repeats, scores that have few possible values raise up to 13% false alarms.
OVER_SEEDS = TTest("a t-test over the seeds, which holds for these samples only", _error_over_seeds, min_repeats=3)
OVER_REPEATS = TTest(
    "a paired t-test over the repeats, which holds for these samples only", _paired_error, min_repeats=3
)
ON_THESE_SAMPLES = (OVER_SEEDS, OVER_REPEATS)
OVER_GROUPS = SignFlipTest("an exact sign-flip test over the groups", _gains_of_left_out_groups)
OVER_TESTED_GROUPS = SignFlipTest(
    "an exact sign-flip test over the groups in the first shared split", _gains_of_tested_groups
)


def suitable_test(usual: Test, first: Scores, second: Scores) -> Test:
    """Return the test for these two configurations: the splitter's `usual` one, unless there is only one split.

    One split is tested over its samples. If those are in groups it is tested over the groups, since the errors within a
    group go together.
    """
    if usual in (OVER_DRAWS, *ON_THESE_SAMPLES):
        return usual
    has_several_splits = min(len(first.done), len(second.done)) > 1
    if has_several_splits and usual is not MCNEMAR:
        return usual
    if _first_result(first).groups or _first_result(second).groups:
        return OVER_TESTED_GROUPS
    return MCNEMAR


# Comparing many methods


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's correction for multiple comparisons, in the same order."""
    order = np.argsort(p_values)
    factors = np.arange(len(order), 0, -1)
    scaled = np.minimum(np.array(p_values)[order] * factors, 1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(scaled)
    return [float(p) for p in adjusted]


def ranks(scores: Sequence[float] | Array) -> Array:
    """Return each score's rank, where the highest has rank 1. Equal scores share the mean of their ranks."""
    negated = -np.round(scores, 9)
    best_first = np.sort(negated)
    first_rank = np.searchsorted(best_first, negated, "left") + 1
    last_rank = np.searchsorted(best_first, negated, "right")
    return np.asarray((first_rank + last_rank) / 2)


def friedman(table: Array) -> float:
    """Return the p-value of Friedman's test, for a table of ranks (data sets × methods).

    The usual χ² form is off with few data sets, so this shuffles the ranks within each data set.
    """
    shuffled_tables = random_stream("friedman").permuted(np.tile(table, (RESAMPLES, 1, 1)), axis=2)
    is_as_extreme = _squared_rank_sums(shuffled_tables) >= _squared_rank_sums(table) - TIE_TOLERANCE
    return float((1 + np.sum(is_as_extreme)) / (1 + RESAMPLES))


def _squared_rank_sums(tables: Array) -> Array:
    """Return, for each table, the sum over the methods of their squared rank sums. Friedman's χ² rises with it."""
    return np.asarray(np.sum(tables.sum(axis=-2) ** 2, axis=-1))


def critical_difference(sets: int, methods: int) -> float:
    """Return Nemenyi's critical difference between two mean ranks, for these numbers of data sets and methods."""
    from scipy.stats import studentized_range

    quantile = studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, methods, np.inf)
    return float(quantile * np.sqrt(methods * (methods + 1) / (12 * sets)))
