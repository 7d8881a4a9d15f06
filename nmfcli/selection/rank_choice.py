"""Chooses the rank from the errors on held-out entries. The constants were chosen on the planted suite's first half."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import FitError
from nmfcli.core.progress import track
from nmfcli.data.dataset import Dataset
from nmfcli.methods.method import Method
from nmfcli.options.fitting import DEFAULT_RANK, Recipe
from nmfcli.pipelines.base import Seed
from nmfcli.selection.held_out import HeldOut, relative_error

RESTARTS = 20
# Without --rank, these ranges are tried in turn, for as long as the suggested rank is among a range's last two.
RANK_RANGES = (range(1, 11), range(11, 21), range(21, DEFAULT_RANK + 1))
# A component's price is how much it must lower the squared error: this share of what the noise's strongest direction
# holds. A fainter component, such as the offset that clipping noise at 0 leaves, does not stand above the noise.
PRICE_SHARE = 0.75
NEGLIGIBLE_ERROR = 0.02  # in percent; below it a fit is as good as exact
MEDIAN_ERROR_FACTOR = 1.86  # a median's standard error is this times the median absolute deviation over √count
CLEAR_PRICES = 2  # a rank is evident if its last component gains this many times its price,
CLEAR_GAIN_RATIO = 5  # and this many times what all later components gain
# The data has structure if the best rank gains this many prices over the features' means. On pure noise it loses.
STRUCTURE_PRICES = 0.25
NEAR_BEST_RATIO = 1.05  # where no rank is evident, those within this factor of the least error are named

Errors = Mapping[int, Sequence[float]]  # by rank: the held-out error of each start, in percent


@dataclass(frozen=True)
class Choice:
    """The suggested rank, and how strongly the errors support it."""

    rank: int
    is_clear: bool  # whether it is the one evident rank
    has_structure: bool  # whether any rank predicts better than the features' means
    near_best: list[int]  # the ranks whose errors are about as low as any


def _costs(errors: Sequence[float]) -> Array:
    """Return the logarithms of the squared errors, so that a difference of costs is a relative change."""
    return np.asarray(np.log(np.square(errors) + NEGLIGIBLE_ERROR**2))


def _difficulty(errors: Errors) -> Array:
    """Return how much harder to predict each start's hidden entries are than the usual ones, as a cost."""
    costs = np.median([_costs(values) for values in errors.values()], axis=0)
    is_known = np.isfinite(costs)
    if not is_known.any():
        return np.zeros(len(costs))
    return np.where(is_known, costs - np.median(costs[is_known]), 0)


def _is_as_good(costs: Array, best_costs: Array) -> bool:
    """Return whether a rank's costs are within two standard errors of the best rank's, compared start by start."""
    is_paired = np.isfinite(costs) & np.isfinite(best_costs)
    if 2 * is_paired.sum() <= len(is_paired):  # too many starts failed
        return False
    differences = costs[is_paired] - best_costs[is_paired]
    median = np.median(differences)
    deviation = np.median(np.abs(differences - median))
    standard_error = MEDIAN_ERROR_FACTOR * deviation / np.sqrt(len(differences))
    return bool(median <= 2 * standard_error)


def suggested_rank(errors: Errors, noise_share: float) -> int:
    """Return the smallest rank that can't be told from the best, once each component has paid its price.

    Medians keep a start in a poor minimum from deciding.
    """
    price = PRICE_SHARE * noise_share
    difficulty = _difficulty(errors)
    costs = {rank: _costs(values) - difficulty + price * rank for rank, values in errors.items()}
    best = min(costs, key=lambda rank: float(np.median(costs[rank])))
    good_ranks = [rank for rank in costs if _is_as_good(costs[rank], costs[best])]
    return min(good_ranks, default=best)


def assess_ranks(errors: Errors, errors_of_means: Sequence[float], noise_share: float) -> Choice:
    """Return the suggested rank, and what the errors say of it. The features' means count as rank 0."""
    rank = suggested_rank(errors, noise_share)
    price = PRICE_SHARE * noise_share
    difficulty = _difficulty(errors)
    all_errors = {0: errors_of_means, **errors}
    costs = {tried: float(np.median(_costs(values) - difficulty)) for tried, values in all_errors.items()}
    least_cost = min(costs[tried] for tried in errors)
    has_structure = costs[0] - least_cost > STRUCTURE_PRICES * price

    later_costs = [cost for tried, cost in costs.items() if tried > rank]
    is_clear = False
    if has_structure and later_costs and rank - 1 in costs:
        gain = costs[rank - 1] - costs[rank]
        later_gain = costs[rank] - min(later_costs)
        is_clear = gain > max(CLEAR_PRICES * price, CLEAR_GAIN_RATIO * later_gain)

    medians = {tried: float(np.median(values)) for tried, values in sorted(errors.items())}
    least_error = min(medians.values())
    near_best = [tried for tried, error in medians.items() if error <= NEAR_BEST_RATIO * least_error]
    return Choice(rank, is_clear, has_structure, near_best)


def search_ranks(measure: Callable[[list[int]], Errors], limit: int, noise_share: float) -> Errors:
    """Return the errors of the usual ranks up to `limit`, going on only while more components may help."""
    errors: dict[int, Sequence[float]] = {}
    for rank_range in RANK_RANGES:
        ranks = [rank for rank in rank_range if rank <= limit]
        if ranks:
            errors |= measure(ranks)
        if not errors or suggested_rank(errors, noise_share) < rank_range[-2]:
            break
    return errors


def auto_rank(method: Method, recipe: Recipe, data: Dataset, seed: Seed, restarts: int = RESTARTS) -> int:
    """Return what `nmf rank` suggests for these samples."""

    def error(rank: int, start: int) -> float:
        try:
            held_out = HeldOut(replace(recipe, rank=rank), data, (*seed, start))
            sizes, errors = held_out.errors(method)
        except FitError:
            return np.inf
        return 100 * relative_error(sizes, errors)

    def measure(ranks: list[int]) -> Errors:
        errors: dict[int, list[float]] = {rank: [] for rank in ranks}
        with track(f"trying ranks {ranks[0]} to {ranks[-1]}", restarts) as advance:
            for start in range(restarts):  # the outer loop, since one start's hidden entries serve all ranks
                for rank in ranks:
                    errors[rank].append(error(rank, start))
                advance()
        return errors

    noise_share = HeldOut(recipe, data, seed).noise_share
    errors = search_ranks(measure, rank_limit(data), noise_share)
    return suggested_rank(errors, noise_share)


def rank_limit(data: Dataset) -> int:
    """Return the highest rank to try. A sample's other entries must outnumber its coefficients."""
    return max(1, 3 * min(data.samples.shape) // 4)
