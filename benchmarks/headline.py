"""The default solver against scikit-learn's `cd`, from the same starts and on one thread."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.cases import DEVELOPMENT, SET_ASIDE, Case
from benchmarks.common import show, table, timed
from benchmarks.solvers import METHOD_BY_NAME, SQUARED, random_start, squared_error, time_to
from nmfcli.core.arrays import Matrix
from nmfcli.core.hashing import random_stream
from nmfcli.methods.fitting import factorize
from nmfcli.methods.guide import Guide
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.training import Training

STARTS = 5
PEER_ITERATIONS = 200  # scikit-learn's default cap
MARGIN = 1.001  # times the peer's error ‖X − WH‖


class Race(NamedTuple):
    """The race from one start. Each lead is scikit-learn's time over ours."""

    peer_seconds: float
    lead: float
    has_arrived: bool  # at scikit-learn's error
    lead_of_hals: float
    lead_of_default_fit: float
    default_error: float  # over scikit-learn's, less 1


def _lead(peer_seconds: float, our_seconds: float) -> float:
    """Return the peer's time over ours, or 1 if we never reach its error."""
    return peer_seconds / our_seconds if math.isfinite(our_seconds) else 1


def race(X: Matrix, rank: int, seed: int) -> Race:
    start = random_start(X, rank, seed)
    peer_seconds, factors = timed(partial(peers.scikit_learn, X, *start, solver="cd", max_iter=PEER_ITERATIONS))
    peer_error = squared_error(X, *factors)
    target = MARGIN**2 * peer_error
    auto_seconds = time_to("nmf", X, start, target, SQUARED, "auto")
    hals_seconds = time_to("nmf", X, start, target, SQUARED, "hals")

    guide = Guide(basis=start.basis, codes=start.codes)
    default_fit = partial(
        factorize, METHOD_BY_NAME["nmf"], Training(X), rank, {}, SolverOptions(), random_stream(0), guide
    )
    default_seconds, fit = timed(default_fit)
    return Race(
        peer_seconds,
        lead=_lead(peer_seconds, auto_seconds),
        has_arrived=math.isfinite(auto_seconds),
        lead_of_hals=_lead(peer_seconds, hals_seconds),
        lead_of_default_fit=peer_seconds / default_seconds,
        default_error=math.sqrt(squared_error(X, fit.basis, fit.coefficients) / peer_error) - 1,
    )


def _summary(races: Sequence[Race]) -> list[object]:
    return [
        f"{geometric_mean(each.lead for each in races):.1f}×",
        sum(not each.has_arrived for each in races),
        f"{geometric_mean(each.lead_of_hals for each in races):.1f}×",
        f"{geometric_mean(each.lead_of_default_fit for each in races):.1f}×",
        f"{median(each.default_error for each in races):+.2%}",
    ]


@threadpool_limits.wrap(1)
def _table(cases: Sequence[Case]) -> str:
    rows = []
    every_race = []
    for case in cases:
        X = case.samples()
        races = [race(X, case.rank, seed) for seed in range(STARTS)]
        every_race += races
        peer_seconds = median(each.peer_seconds for each in races)
        shape = f"{X.shape[0]:,} × {X.shape[1]:,}"
        row = [case.title, shape, case.rank, f"{peer_seconds:.2f}", *_summary(races)]
        show(row)
        rows.append(row)
    rows.append(["all", "", "", "", *_summary(every_race)])
    header = ["data", "shape", "rank", "cd, s", "sooner", "never arrive", "`hals`", "a default fit", "its error"]
    return table(header, rows)


def set_aside(out: Path) -> str:
    return _table(SET_ASIDE)


def development(out: Path) -> str:
    return _table(DEVELOPMENT)
