"""Each check prints its figures, and returns whether its target is met."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.datasets import load_breast_cancer
from sklearn.impute import KNNImputer

from benchmarks.truth import gaps, outliers, ranks, signatures
from benchmarks.truth.suite import drawn, title
from nmfcli import NMF
from nmfcli.core.hashing import random_stream
from nmfcli.core.threads import use_one_thread
from nmfcli.data.known.planted import Design

NEEDED_SHARE = 0.9  # of the planted problems
ROBUST_LOSSES = ("huber", "cauchy", "correntropy")
SIGNATURE_COUNTS = (4, 6, 8, 10, 12, 15)
SEEDS = range(5)


def _in_parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with ProcessPoolExecutor(initializer=use_one_thread) as pool:
        return list(pool.map(function, items))


def _verdict(is_met: bool, text: str) -> bool:
    print(f"{'met   ' if is_met else 'MISSED'} {text}", flush=True)
    return is_met


def _most(are_met: Sequence[bool], text: str) -> bool:
    return _verdict(np.mean(are_met) >= NEEDED_SHARE, f"{text}: {sum(are_met)} of {len(are_met)}")


def _spread(values: Sequence[float]) -> str:
    return f"median {np.median(values):.2f}, most {max(values):.2f}"


def _spoiling(share: float, design: Design) -> float:
    errors = gaps.gap_errors(design, share, gaps.spare_ranks(design))
    return max(errors) / errors[0]


def planted_gaps(designs: Sequence[Design]) -> bool:
    """With 60% missing there is no target."""
    designs = [design for design in designs if design.noise == "even"]
    ratios = {share: _in_parallel(partial(_spoiling, share), designs) for share in (0.1, 0.3, 0.6)}
    for share, values in ratios.items():
        print(f"{share:.0%} missing, the worst rank's error over the true rank's: {_spread(values)}")
    return _most([ratio <= 3 for ratio in ratios[0.1] + ratios[0.3]], "gaps within 3 times the true rank's error")


def real_gaps(designs: Sequence[Design]) -> bool:
    truth = load_breast_cancer().data
    truth = truth / truth.std(axis=0)
    errors, neighbour_errors = [], []
    for seed in SEEDS:
        is_gap = random_stream("cancer", seed).random(truth.shape) < 0.3
        samples = np.where(is_gap, np.nan, truth)
        errors.append(gaps.filling_error(samples, truth, 15, seed=seed))
        residual = KNNImputer().fit_transform(samples) - truth
        neighbour_errors.append(100 * np.linalg.norm(residual[is_gap]) / np.linalg.norm(truth[is_gap]))
    text = f"breast cancer, rank 15, 30% missing: {np.mean(errors):.2f} (KNNImputer {np.mean(neighbour_errors):.2f})"
    return _verdict(np.mean(errors) <= 13.5, f"{text}, target 13.5 or less")


def uncertainties(designs: Sequence[Design]) -> bool:
    paths = (signatures.located(rf"Dataset-Baltimore_{part}\.txt") for part in ("con", "unc"))
    samples, deviations = (pd.read_csv(path, sep="\t", index_col=0).dropna().to_numpy() for path in paths)
    losses = [NMF(6, random_state=seed).fit(samples, uncertainty=deviations).weighted_loss_ for seed in SEEDS]
    text = f"Baltimore, rank 6: weighted losses of {min(losses):,.0f} to {max(losses):,.0f}, target 18,000 or less"
    return _verdict(max(losses) <= 18_000, text)


def _robust_ratios(design: Design) -> list[list[float]]:
    plain = outliers.clean_error(design, None, 0)
    return [[outliers.clean_error(design, loss, share) / plain for loss in ROBUST_LOSSES] for share in (0, 0.05)]


def planted_outliers(designs: Sequence[Design]) -> bool:
    ratios = np.array(_in_parallel(_robust_ratios, designs))
    are_met = []
    for row, (what, limit) in enumerate((("no outliers", 1.5), ("5% outliers", 3))):
        for column, loss in enumerate(ROBUST_LOSSES):
            values = ratios[:, row, column]
            for design, value in zip(designs, values, strict=True):
                if value > limit:
                    print(f"       {loss}, {what}: {value:.1f} on {title(design)}")
            text = f"{loss}, {what}, within {limit} times least squares' clean error (median {np.median(values):.2f})"
            are_met.append(_most(list(values <= limit), text))
    return all(are_met)


def _planted_rank(design: Design) -> tuple[str, int, int, float]:
    planted = drawn(design)
    margin = ranks.weakest_over_noise(planted, design.noise, design.level)
    return title(design), design.rank, ranks.suggestion(planted.samples), margin


def _signature_rank(count: int) -> tuple[str, int, int, float]:
    tumours = signatures.tumours(count, seed=0)
    margin = ranks.weakest_over_noise(tumours, "poisson")
    return f"tumours of {count} of COSMIC's signatures", count, ranks.suggestion(tumours.samples), margin


def planted_ranks(designs: Sequence[Design]) -> bool:
    """A problem counts if its weakest component stands above the noise."""
    outcomes = _in_parallel(_planted_rank, designs) + _in_parallel(_signature_rank, SIGNATURE_COUNTS)
    for name, true_rank, rank, margin in outcomes:
        if rank != true_rank or margin <= 1:
            print(f"       {rank} for {name}; its weakest component is {margin:.1f} times the noise")
    return _most([rank == true_rank for _, true_rank, rank, margin in outcomes if margin > 1], "the exact rank")


def real_ranks(designs: Sequence[Design]) -> bool:
    swimmer = loadmat(signatures.located(r"Swimmer\.mat"))["X"].T.astype(np.float64)
    of_tumours, of_swimmer = _in_parallel(ranks.suggestion, [signatures.synthetic_tumours(), swimmer])
    is_right = _verdict(of_tumours == 3, f"the synthetic tumours' rank: {of_tumours}, target 3")
    return _verdict(of_swimmer in (16, 17), f"Swimmer's rank: {of_swimmer}, target 16 or 17") and is_right


CHECKS = {
    check.__name__: check
    for check in (planted_gaps, real_gaps, uncertainties, planted_outliers, planted_ranks, real_ranks)
}
