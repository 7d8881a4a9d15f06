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
from benchmarks.common import shown, table, timed
from benchmarks.solvers import BY_NAME, squared_error, start_of, time_to
from nmfcli.core.arrays import Matrix
from nmfcli.core.hashing import stream
from nmfcli.methods.fitting import factorize
from nmfcli.methods.guide import Guide
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.training import Training

STARTS = 5
PEER_ITERATIONS = 200  # scikit-learn's default cap
MARGIN = 1.001  # times the peer's error ‖X − WH‖


class Race(NamedTuple):
    """From one start. Each lead is the peer's time over ours."""

    peer_seconds: float
    lead: float  # 1 where we never arrive
    has_arrived: bool
    lead_of_hals: float
    lead_of_default_fit: float
    default_error: float  # over the peer's, less 1


def race(X: Matrix, rank: int, seed: int) -> Race:
    start = start_of(X, rank, seed)
    peer_seconds, factors = timed(partial(peers.scikit_learn, X, *start, solver="cd", max_iter=PEER_ITERATIONS))
    peer_error = squared_error(X, *factors)
    auto, hals = (time_to("nmf", X, start, MARGIN**2 * peer_error, squared_error, name) for name in ("auto", "hals"))

    guide = Guide(basis=start[0], codes=start[1])
    seconds, fit = timed(partial(factorize, BY_NAME["nmf"], Training(X), rank, {}, SolverOptions(), stream(0), guide))
    return Race(
        peer_seconds,
        lead=peer_seconds / auto if math.isfinite(auto) else 1,
        has_arrived=math.isfinite(auto),
        lead_of_hals=peer_seconds / hals if math.isfinite(hals) else 1,
        lead_of_default_fit=peer_seconds / seconds,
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
        rows.append(shown([case.title, shape, case.rank, f"{peer_seconds:.2f}", *_summary(races)]))
    rows.append(["all", "", "", "", *_summary(every_race)])
    header = ["data", "shape", "rank", "cd, s", "sooner", "never arrive", "`hals`", "a default fit", "its error"]
    return table(header, rows)


def set_aside(out: Path) -> str:
    return _table(SET_ASIDE)


def development(out: Path) -> str:
    return _table(DEVELOPMENT)
