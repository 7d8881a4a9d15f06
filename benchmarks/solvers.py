"""Time to the same error, from the same start, on one thread."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat
from scipy.special import kl_div
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.common import RUNS, load_dataset, load_samples, median_time, raw_file, table, timed, unit_samples
from nmfcli.core.arrays import Array, Matrix, squared_row_norms, unit_rows
from nmfcli.core.hashing import random_stream
from nmfcli.methods.fitting import Factorization, factorize, pose, settled, solve
from nmfcli.methods.guide import Guide
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.report.figures import style
from nmfcli.solvers.training import Training

METHOD_BY_NAME = {method.name: method for method in METHODS}
MAX_STEPS = 600  # after which a target counts as not reached
NEAR_TARGET = 1.0001  # times the target: once the solver's objective is this low, the error is recomputed
ROUNDING_SHARE = 1e-5  # objectives this near differ by float32's rounding
RULE_METHODS = ("dsnmf", "nedmf", "drnmf", "lwnmf", "dmnmf", "cf", "lccf", "l21-nmf", "semi-nmf", "dnmf", "pnmf")
# Title: the data set, its size, and the rank.
DENSE_SETS = {
    "ORL, 40": ("orl", None, 40),
    "ORL, 100": ("orl", None, 100),
    "ORL full size, 40": ("orl", "native", 40),
    "COIL-20, 36": ("coil20", None, 36),
    "PIE, 68": ("pie", None, 68),
    "Yale B, 38": ("yaleb", None, 38),
    "Fashion-MNIST, 32": ("fashion", None, 32),
}
SPARSE_PEER = "scikit-learn cd, float64"  # the only one that is raced on sparse data
MINI_BATCH_PEER = "scikit-learn MiniBatchNMF"
MINI_BATCH_SET = "Fashion-MNIST, 32"  # the only set on which MiniBatchNMF is raced


class Start(NamedTuple):
    basis: Array  # rank × features
    codes: Array  # samples × rank


class Criterion(NamedTuple):
    """The error by which a race is judged."""

    error: Callable[[Matrix, Array, Array], float]  # of X, the basis and the codes
    loss: str | None  # our option for it. None is the method's default
    # The solver's first term is this error on scaled data, and the scale to this power undoes that. With None, the
    # error is recomputed at every step instead.
    scale_power: int | None


class Timing(NamedTuple):
    their_seconds: float
    our_seconds: float
    speedup: float  # 0 if we never reach their error


def squared_error(X: Matrix, basis: Array, codes: Array) -> float:
    """Return ‖X − codes·basis‖² in float64, without forming the product."""
    basis = basis.astype(np.float64)
    codes = codes.astype(np.float64)
    return float(squared_row_norms(X).sum() + np.sum((codes @ (basis @ basis.T) - 2 * (X @ basis.T)) * codes))


def kl_error(X: Array, basis: Array, codes: Array) -> float:
    fitted = codes.astype(np.float64) @ basis.astype(np.float64)
    return float(kl_div(X, np.maximum(fitted, 1e-300)).sum())


def itakura_saito_error(X: Array, basis: Array, codes: Array) -> float:
    ratio = X / (codes.astype(np.float64) @ basis.astype(np.float64))
    return float(np.sum(ratio - np.log(ratio) - 1))


SQUARED = Criterion(squared_error, loss=None, scale_power=2)
KULLBACK_LEIBLER = Criterion(kl_error, loss=None, scale_power=1)
ITAKURA_SAITO = Criterion(itakura_saito_error, loss="is", scale_power=None)


def random_start(X: Matrix, rank: int, seed: int) -> Start:
    """Return a start drawn as scikit-learn draws its random one."""
    rng = np.random.default_rng(seed)
    size = math.sqrt(X.mean() / rank)
    basis = size * np.abs(rng.standard_normal((rank, X.shape[1])))
    codes = size * np.abs(rng.standard_normal((X.shape[0], rank)))
    return Start(basis, codes)


def our_fit(
    name: str,
    X: Matrix,
    rank: int,
    iterations: int,
    start: Start | None = None,
    labels: Array | None = None,
    solver: str = "auto",
    loss: str | None = None,
) -> Factorization:
    """Run a whole fit of the method `name`: scaling, graphs, exactly so many iterations, and the final checks."""
    solving = SolverOptions(solver, max_iter=iterations, tol=0, loss=loss)
    guide = Guide(basis=start.basis, codes=start.codes) if start else Guide()
    return factorize(METHOD_BY_NAME[name], Training(X, labels), rank, {}, solving, random_stream(0), guide)


def time_to(name: str, X: Matrix, start: Start, target: float, criterion: Criterion, solver: str = "auto") -> float:
    """Return the seconds of the shortest fit whose error, recomputed in float64, is no more than `target`.

    An untimed run finds the number of iterations, and then a whole fit of that length is timed.
    """
    method = METHOD_BY_NAME[name]
    rank = len(start.basis)
    solving = settled(method, SolverOptions(solver, loss=criterion.loss))
    problem, scale = pose(method, Training(X), rank, {}, solving, random_stream(0))
    problem = replace(problem, given=(start.basis, start.codes.T / scale))
    iterates, _ = solve(method, problem, solving)
    steps = 0
    for iterations, iterate in enumerate(iterates, 1):
        steps += iterate.steps
        if steps > MAX_STEPS:
            break
        is_near = True
        if criterion.scale_power is not None:
            is_near = iterate.terms[0] * scale**criterion.scale_power <= NEAR_TARGET * target
        if is_near and criterion.error(X, iterate.basis, scale * iterate.coefficients.T) <= target:
            seconds, fit = timed(partial(our_fit, name, X, rank, iterations, start, solver=solver, loss=solving.loss))
            if criterion.error(X, fit.basis, fit.coefficients) <= target:
                return seconds
    return math.inf


def _run_peer(peer: peers.Peer, X: Matrix, start: Start) -> tuple[float, Array, Array]:
    """Return the peer's seconds, its basis and its codes."""
    arguments = [array.astype(peer.dtype) for array in (X, *start)]
    seconds, result = timed(partial(peer.solve, *arguments))
    basis, codes, *reported_seconds = result
    if reported_seconds:
        seconds = reported_seconds[0]
    return seconds, basis, codes


def race(name: str, X: Matrix, rank: int, peer: peers.Peer, criterion: Criterion, starts: int) -> Timing:
    """Time the peer, and the method `name` to the peer's error. Return the medians over the starts."""
    timings = []
    for seed in range(starts):
        start = random_start(X, rank, seed)
        their_seconds, basis, codes = _run_peer(peer, X, start)
        our_seconds = time_to(name, X, start, criterion.error(X, basis, codes), criterion)
        timings.append(Timing(their_seconds, our_seconds, their_seconds / our_seconds))
    return Timing(
        median(timing.their_seconds for timing in timings),
        median(timing.our_seconds for timing in timings),
        median(timing.speedup for timing in timings),
    )


def _cell(timing: Timing | None) -> str:
    if timing is None:
        return "–"
    if not timing.speedup:
        return "not reached"
    return f"{timing.speedup:.1f}× ({timing.their_seconds:.2f} / {timing.our_seconds:.3f})"


def _dense_mean_cell(timings: dict[str, Timing]) -> str:
    """Return the geometric mean of the speedups on the dense sets, if the peer was raced on them all."""
    if not set(DENSE_SETS) <= set(timings):
        return "–"
    speedups = [timings[title].speedup for title in DENSE_SETS]
    if min(speedups) > 0:
        return f"**{geometric_mean(speedups):.1f}×**"
    return "not reached"


def _dense_set(title: str) -> tuple[Array, int]:
    """Return the samples and the rank of one of DENSE_SETS."""
    name, size, rank = DENSE_SETS[title]
    return load_samples(name, size), rank


def _is_raced(peer_name: str, title: str) -> bool:
    if title not in DENSE_SETS:
        return peer_name == SPARSE_PEER
    return peer_name != MINI_BATCH_PEER or title == MINI_BATCH_SET


@threadpool_limits.wrap(1)
def least_squares(out: Path) -> str:
    """Race `nmf` against every installed peer.

    scikit-learn's cd runs from three starts, and on sparse data too. The others take longer, and run from one.
    """
    contenders = peers.available()
    contenders[MINI_BATCH_PEER] = peers.Peer(peers.mini_batch, np.float32)
    sets = {title: _dense_set(title) for title in DENSE_SETS}
    sets["pbmc3k, 12"] = (unit_rows(load_dataset("pbmc3k").samples.log1p()), 12)
    sets["TDT2, 30"] = (load_samples("TDT2.mat"), 30)

    timings: dict[str, dict[str, Timing]] = {name: {} for name in contenders}
    for title, (X, rank) in sets.items():
        for name, peer in contenders.items():
            if not _is_raced(name, title):
                continue
            starts = RUNS if name.startswith("scikit-learn cd") else 1
            timings[name][title] = race("nmf", X, rank, peer, SQUARED, starts)
            print(f"{title}, {name}: {_cell(timings[name][title])}", file=sys.stderr, flush=True)

    rows = []
    for title in sets:
        cells = [_cell(timings[name].get(title)) for name in contenders]
        rows.append([title, *cells])
    rows.append(["all dense sets", *map(_dense_mean_cell, timings.values())])
    _draw_error_against_time(out / "error-against-time.png")
    return table(["data, rank", *contenders], rows)


def _draw_error_against_time(path: Path) -> None:
    X = load_samples("orl")
    start = random_start(X, 40, 0)
    figure = style.canvas(3.2)
    axes = figure.subplots()

    def fit_ours(iterations: int) -> tuple[Array, Array]:
        fit = our_fit("nmf", X, 40, iterations, start)
        return fit.basis, fit.coefficients

    def fit_theirs(solver: str, dtype: type, iterations: int) -> tuple[Array, Array]:
        arguments = [array.astype(dtype) for array in (X, *start)]
        return peers.scikit_learn(*arguments, solver=solver, max_iter=iterations)

    def plot(label: str, fit: Callable[[int], tuple[Array, Array]], counts: tuple[int, ...], look: dict) -> None:
        errors = [math.sqrt(squared_error(X, *fit(count)) / len(X)) for count in counts]
        seconds = [median_time(partial(fit, count), 1) for count in counts]
        axes.plot(seconds, errors, label=label, **look)

    plot("nmfcli", fit_ours, (1, 2, 3, 5, 10, 20), style.look("nmf") | {"linestyle": "-"})
    for solver, colour in (("cd", style.ORANGE), ("mu", style.PINK)):
        for dtype, dashes in ((np.float64, "-"), (np.float32, "--")):
            label = f"scikit-learn {solver}, {dtype.__name__}"
            look = {"color": colour, "marker": ".", "linestyle": dashes}
            plot(label, partial(fit_theirs, solver, dtype), (3, 5, 10, 20, 50, 100, 200, 500), look)
    axes.set(
        xscale="log",
        xlabel="seconds, one thread",
        ylabel="relative error",
        ylim=(0.105, 0.16),
        title="ORL, 32 × 32, rank 40, one start",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(True)
    figure.legend(loc="outside right upper")
    path.write_bytes(style.rendered(figure, "png"))


@threadpool_limits.wrap(1)
def divergence(out: Path) -> str:
    """Race `kl-nmf` against scikit-learn's multiplicative updates."""
    mu = partial(peers.scikit_learn, solver="mu", beta_loss="kullback-leibler", max_iter=200)
    rows = []
    for title in ("ORL, 40", "COIL-20, 36", "Yale B, 38"):
        X, rank = _dense_set(title)
        timing = race("kl-nmf", X, rank, peers.Peer(mu, np.float64), KULLBACK_LEIBLER, starts=1)
        rows.append([title, _cell(timing)])
    return table(["data, rank", "kl-nmf against KL mu"], rows)


@threadpool_limits.wrap(1)
def itakura_saito(out: Path) -> str:
    """Race `nmf --loss is` against scikit-learn's multiplicative updates, on a piano's spectrogram."""
    X = np.ascontiguousarray(loadmat(raw_file("piano_Mary.mat"))["X"].T)
    mu = partial(peers.scikit_learn, solver="mu", beta_loss="itakura-saito", max_iter=200)
    rows = []
    for rank in (3, 4, 6, 8, 12):
        row: list[object] = [rank]
        for dtype in (np.float64, np.float32):
            timing = race("nmf", X, rank, peers.Peer(mu, dtype), ITAKURA_SAITO, starts=9)
            row.append(_cell(timing))
        rows.append(row)
    return table(["rank", "against mu in float64", "in float32"], rows)


def _against_rule(name: str, X: Array, labels: Array) -> str:
    """Return one cell of the table of `rules`."""
    method = METHOD_BY_NAME[name]
    rank = len(set(labels)) if method.rank == "classes" else 36
    fit = partial(our_fit, name, X, rank, labels=labels)
    rule_seconds, rule_fit = timed(partial(fit, 300, solver="mu"))
    rule_objective = rule_fit.summary.objective[-1]
    default = factorize(method, Training(X, labels), rank, {}, SolverOptions(), random_stream(0)).summary

    objectives = np.array(fit(120).summary.objective)
    reached = np.flatnonzero(objectives <= rule_objective + ROUNDING_SHARE * abs(rule_objective))
    our_seconds = math.inf
    if len(reached):
        our_seconds = median_time(partial(fit, int(reached[0]) + 1))
    timing = Timing(rule_seconds, our_seconds, rule_seconds / our_seconds)
    default_iterations = default.iterations if default.converged else "cap"
    return f"{_cell(timing)}; {default_iterations}"


@threadpool_limits.wrap(1)
def rules(out: Path) -> str:
    """Time each method's default solver to the objective of 300 iterations of its multiplicative rule.

    A cell also has the iterations of a default fit.
    """
    halves = {}
    for title, name in (("COIL-20", "coil20"), ("Yale B", "yaleb")):
        data = load_dataset(name)
        halves[f"half of {title}"] = (unit_samples(data)[::2].copy(), data.labels[::2])
    rows = []
    for name in RULE_METHODS:
        cells = [_against_rule(name, X, labels) for X, labels in halves.values()]
        rows.append([name, *cells])
    return table(["method", *halves], rows)
