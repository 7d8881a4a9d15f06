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
# Without --rank, these are tried in turn, while the suggested rank is among the last two.
STRETCHES = (range(1, 11), range(11, 21), range(21, DEFAULT_RANK + 1))
# A component must lower the squared error by this share of what the noise's strongest direction holds. A fainter one,
# such as the offset that clipping noise at 0 leaves, does not stand above the noise.
PRICE_SHARE = 0.75
NEGLIGIBLE = 0.02  # points of error, below which a fit is as good as exact
MEDIAN_ERROR = 1.86  # a median's standard error, over the median absolute deviation and times the root of the count
# A rank is evident if its last component gains this many times its price, and this many times what all later ones do.
CLEAR_PRICES = 2
CLEAR_DROP = 5
STRUCTURE_PRICES = 0.25  # that it must gain over the features' means. On pure noise it does worse than they do
NEAR_BEST = 1.05  # times the least error: the ranks that are named where none is evident

Errors = Mapping[int, Sequence[float]]  # by rank: the held-out error of each start, in percent


@dataclass(frozen=True)
class Choice:
    rank: int
    is_clear: bool  # whether it is the one evident rank
    has_structure: bool  # whether any rank predicts better than the features' means
    near_best: list[int]  # the ranks whose errors are about as low as any


def _costs(errors: Sequence[float]) -> Array:
    """Return the logarithms of the squared errors, whose differences are shares."""
    return np.asarray(np.log(np.square(errors) + NEGLIGIBLE**2))


def _luck(errors: Errors) -> Array:
    """Return how much harder to predict each start's hidden entries are than the usual ones, as a cost."""
    costs = np.median([_costs(values) for values in errors.values()], axis=0)
    is_known = np.isfinite(costs)
    return np.where(is_known, costs - np.median(costs[is_known]), 0) if is_known.any() else np.zeros(len(costs))


def suggested(errors: Errors, noise_share: float) -> int:
    """Return the smallest rank that can't be told from the best, once each component has paid its price.

    Medians keep a start in a poor minimum from deciding.
    """
    luck = _luck(errors)
    costs = {rank: _costs(values) - luck + PRICE_SHARE * noise_share * rank for rank, values in errors.items()}
    best = min(costs, key=lambda rank: float(np.median(costs[rank])))

    def is_level(rank: int) -> bool:
        is_paired = np.isfinite(costs[rank]) & np.isfinite(costs[best])
        if 2 * is_paired.sum() <= len(is_paired):
            return False
        gaps = costs[rank][is_paired] - costs[best][is_paired]
        standard_error = MEDIAN_ERROR * np.median(np.abs(gaps - np.median(gaps))) / np.sqrt(len(gaps))
        return bool(np.median(gaps) <= 2 * standard_error)

    return min(filter(is_level, errors), default=best)


def choice(errors: Errors, errors_of_means: Sequence[float], noise_share: float) -> Choice:
    """Return the suggested rank, and what the errors say of it. The features' means count as rank 0."""
    rank = suggested(errors, noise_share)
    price = PRICE_SHARE * noise_share
    luck = _luck(errors)
    costs = {tried: float(np.median(_costs(values) - luck)) for tried, values in {0: errors_of_means, **errors}.items()}
    has_structure = costs[0] - min(costs[tried] for tried in errors) > STRUCTURE_PRICES * price

    later_costs = [cost for tried, cost in costs.items() if tried > rank]
    is_clear = False
    if has_structure and later_costs and rank - 1 in costs:
        gain = costs[rank - 1] - costs[rank]
        is_clear = gain > max(CLEAR_PRICES * price, CLEAR_DROP * (costs[rank] - min(later_costs)))

    medians = {tried: float(np.median(values)) for tried, values in sorted(errors.items())}
    near_best = [tried for tried, error in medians.items() if error <= NEAR_BEST * min(medians.values())]
    return Choice(rank, is_clear, has_structure, near_best)


def search(measure: Callable[[list[int]], Errors], limit: int, noise_share: float) -> Errors:
    """Return the errors of the usual ranks up to `limit`, going on only while more components may help."""
    errors: dict[int, Sequence[float]] = {}
    for stretch in STRETCHES:
        ranks = [rank for rank in stretch if rank <= limit]
        if ranks:
            errors |= measure(ranks)
        if not errors or suggested(errors, noise_share) < stretch[-2]:
            break
    return errors


def auto_rank(method: Method, recipe: Recipe, data: Dataset, seed: Seed, restarts: int = RESTARTS) -> int:
    """Return what `nmf rank` suggests for these samples."""

    def error(rank: int, start: int) -> float:
        try:
            return 100 * relative_error(*HeldOut(replace(recipe, rank=rank), data, (*seed, start)).errors(method))
        except FitError:
            return np.inf

    def measure(ranks: list[int]) -> Errors:
        errors: dict[int, list[float]] = {rank: [] for rank in ranks}
        with track(f"trying ranks {ranks[0]} to {ranks[-1]}", restarts) as advance:
            for start in range(restarts):  # whose hidden entries serve all ranks
                for rank in ranks:
                    errors[rank].append(error(rank, start))
                advance()
        return errors

    noise_share = HeldOut(recipe, data, seed).noise_share
    return suggested(search(measure, rank_limit(data), noise_share), noise_share)


def rank_limit(data: Dataset) -> int:
    """Return the highest rank to try. A sample's other entries must outnumber its coefficients."""
    return max(1, 3 * min(data.samples.shape) // 4)
