"""Time to the same error, from the same start, on one thread."""

import cProfile
import math
import pstats
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from scipy.io import loadmat
from scipy.special import kl_div
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.common import DENSE, RUNS, load, median_time, raw_file, table, timed
from nmfcli.core.arrays import Array, Matrix, squared_row_norms
from nmfcli.core.hashing import stream
from nmfcli.methods.fitting import Factorization, factorize, pose, settled, solve
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.report import style
from nmfcli.solvers.problem import Training

BY_NAME = {method.name: method for method in METHODS}
PATIENCE = 600
SPARSE = "TDT2, 30"
Start = tuple[Array, Array]
Error = Callable[[Matrix, Array, Array], float]


def squared_error(X: Matrix, basis: Array, codes: Array) -> float:
    basis, codes = basis.astype(np.float64), codes.astype(np.float64)
    return float(squared_row_norms(X).sum() + np.sum((codes @ (basis @ basis.T) - 2 * (X @ basis.T)) * codes))


def kl_error(X: Array, basis: Array, codes: Array) -> float:
    return float(kl_div(X, np.maximum(codes.astype(np.float64) @ basis.astype(np.float64), 1e-300)).sum())


def is_error(X: Array, basis: Array, codes: Array) -> float:
    ratio = X / (codes.astype(np.float64) @ basis.astype(np.float64))
    return float(np.sum(ratio - np.log(ratio) - 1))


def start_of(X: Matrix, rank: int, seed: int) -> Start:
    """Drawn as scikit-learn draws its random start."""
    rng, size = np.random.default_rng(seed), math.sqrt(X.mean() / rank)
    return size * np.abs(rng.standard_normal((rank, X.shape[1]))), size * np.abs(
        rng.standard_normal((X.shape[0], rank))
    )


def ours(
    name: str,
    X: Matrix,
    rank: int,
    iterations: int,
    start: Start | None = None,
    labels: Array | None = None,
    solver: str = "auto",
    loss: str | None = None,
) -> Factorization:
    """A whole fit: scaling, graphs, iterations and the final checks."""
    return factorize(
        BY_NAME[name],
        Training(X, labels),
        rank,
        {},
        SolverOptions(solver, max_iter=iterations, tol=0, loss=loss),
        stream(0),
        start,
    )


def time_to(name: str, X: Matrix, start: Start, target: float, error: Error) -> float:
    """Seconds for the shortest fit whose error, recomputed in float64, is no more than `target`."""
    solving = settled(BY_NAME[name], SolverOptions(loss="is" if error is is_error else None))
    problem, scale = pose(BY_NAME[name], Training(X), len(start[0]), {}, solving, stream(0))
    steps = solve(BY_NAME[name], replace(problem, given=(start[0], start[1].T / scale)), solving)[0]
    for count, step in enumerate(islice(steps, PATIENCE), 1):
        near = error is is_error or step.terms[0] * scale ** (1 if error is kl_error else 2) <= 1.0001 * target
        if near and error(X, step.basis, scale * step.coefficients.T) <= target:
            seconds, fit = timed(partial(ours, name, X, len(start[0]), count, start, loss=solving.loss))
            if error(X, fit.basis, fit.coefficients) <= target:
                return seconds
    return math.inf


def race(
    name: str, X: Matrix, rank: int, peer: peers.Peer, dtype: type, error: Error, starts: int = RUNS
) -> tuple[float, float, float]:
    """Medians over the starts: the peer's seconds, ours, and their ratio. Never reaching its error is a ratio of 0."""
    runs = []
    for seed in range(starts):
        start = start_of(X, rank, seed)
        seconds, factors = timed(partial(peer, X.astype(dtype), *(factor.astype(dtype) for factor in start)))
        own = time_to(name, X, start, error(X, *factors), error)
        runs.append((seconds, own, seconds / own))
    theirs, own, ratio = map(median, zip(*runs, strict=True))
    return theirs, own, ratio


def _shown(result: tuple[float, float, float] | None) -> str:
    if result is None:
        return "–"
    return f"{result[2]:.1f}× ({result[0]:.2f} / {result[1]:.3f})" if result[2] else "not reached"


def _mean(ratios: list[float]) -> str:
    return f"**{geometric_mean(ratios):.1f}×**" if min(ratios) > 0 else "not reached"


def dense_sets() -> Iterator[tuple[str, Array, Array | None, int]]:
    for title, (name, size, rank) in DENSE.items():
        X, data = load(name, size)
        yield title, X, data.labels, rank


@threadpool_limits.wrap(1)
def least_squares(out: Path) -> str:
    results: dict[str, dict[str, tuple[float, float, float]]] = {name: {} for name in peers.available(True)}
    sets = [(title, X, rank) for title, X, _, rank in dense_sets()] + [(SPARSE, load("TDT2.mat")[0], 30)]
    for title, X, rank in sets:
        for name, peer in peers.available(title != SPARSE).items():
            if name in peers.SLOWER and title != sets[0][0]:
                continue
            starts = 1 if title == SPARSE and name.startswith("mu") else RUNS  # each takes minutes
            results[name][title] = race("nmf", X, rank, *peer, squared_error, starts)
            print(f"{title}, {name}: {_shown(results[name][title])}", file=sys.stderr, flush=True)
    rows = [
        [
            name,
            *(_shown(found.get(title)) for title in DENSE),
            "–" if name in peers.SLOWER else _mean([found[title][2] for title in DENSE]),
            _shown(found.get(SPARSE)),
        ]
        for name, found in results.items()
    ]
    _draw(out / "error-against-time.png")
    return table(["peer", *DENSE, "geometric mean", SPARSE], rows)


@threadpool_limits.wrap(1)
def minima(out: Path) -> str:
    """Where the default fit and cd end on TDT2, whose topics give it many local minima."""
    X, rows = load("TDT2.mat")[0], []
    peer = peers.available(False)["cd float32"][0]
    for seed in range(2 * RUNS):
        start = start_of(X, 30, seed)
        theirs, factors = timed(partial(peer, *(A.astype(np.float32) for A in (X, *start))))
        own, fit = timed(partial(factorize, BY_NAME["nmf"], Training(X), 30, {}, SolverOptions(), stream(0), start))
        errors = squared_error(X, *factors), squared_error(X, fit.basis, fit.coefficients)
        reached = time_to("nmf", X, start, errors[0], squared_error)
        cells = (errors[0], theirs, errors[1], own, reached)
        rows.append([seed, *(f"{value:.1f}" if value < math.inf else "not reached" for value in cells)])
    header = ["start", "cd's squared error", "seconds", "our default fit's", "seconds", "seconds to cd's error"]
    return table(header, rows)


def _draw(path: Path) -> None:
    X = load("orl")[0]
    start, figure = start_of(X, 40, 0), style.canvas(3.2)
    axes = figure.subplots()

    def own(count: int) -> Start:
        fit = ours("nmf", X, 40, count, start)
        return fit.basis, fit.coefficients

    def theirs(solver: str, dtype: type, count: int) -> Start:
        return peers.scikit_learn(*(A.astype(dtype) for A in (X, *start)), solver=solver, max_iter=count)

    curves = {"nmfcli": (own, style.look("nmf") | {"linestyle": "-"})} | {
        f"scikit-learn {solver}, {dtype.__name__}": (
            partial(theirs, solver, dtype),
            {"color": colour, "marker": ".", "linestyle": dashes},
        )
        for solver, colour in (("cd", style.ORANGE), ("mu", style.PINK))
        for dtype, dashes in ((np.float64, "-"), (np.float32, "--"))
    }
    for name, (fit_for, look) in curves.items():
        counts = (3, 5, 10, 20, 50, 100, 200, 500)
        errors = [math.sqrt(squared_error(X, *fit_for(count)) / len(X)) for count in counts]
        axes.plot([median_time(partial(fit_for, count)) for count in counts], errors, label=name, **look)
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
    style.save(figure, path)


def per_iteration(name: str, X: Matrix, rank: int, labels: Array | None, solver: str, count: int = 20) -> float:
    problem, _ = pose(BY_NAME[name], Training(X, labels), rank, {}, SolverOptions(), stream(0))
    steps = BY_NAME[name].solvers[solver](problem)
    next(steps)
    return median(timed(lambda: next(steps))[0] for _ in range(count))


@threadpool_limits.wrap(1)
def divergence(out: Path) -> str:
    peer, rows = partial(peers.scikit_learn, solver="mu", beta_loss="kullback-leibler", max_iter=200), []
    ratios: list[list[float]] = []
    for title, X, labels, rank in dense_sets():
        result = race("kl-nmf", X, rank, peer, np.float64, kl_error)
        cost, *plain = (
            per_iteration(name, X, rank, labels, solver)
            for name, solver in (("nedmf", "mu"), ("kl-nmf", "mu"), ("kl-nmf", "emu"))
        )
        ratios.append([result[2], *(cost / other for other in plain)])
        rows.append([title, _shown(result), *(f"{ratio:.2f}×" for ratio in ratios[-1][1:])])
    means = [_mean(list(column)) for column in zip(*ratios, strict=True)]
    return table(
        ["data, rank", "kl-nmf against KL mu", "a nedmf iteration over kl-nmf's mu", "over its emu"],
        [*rows, ["geometric mean", *means]],
    )


@threadpool_limits.wrap(1)
def itakura_saito(out: Path) -> str:
    X, rows = np.ascontiguousarray(loadmat(raw_file("piano_Mary.mat"))["X"].T), []
    peer = partial(peers.scikit_learn, solver="mu", beta_loss="itakura-saito", max_iter=200)
    for rank in (3, 4, 6, 8, 12):
        rows.append([rank, *(_shown(race("nmf", X, rank, peer, own, is_error, 9)) for own in (np.float64, np.float32))])
    return table(["rank", "against mu in float64", "in float32"], rows)


@threadpool_limits.wrap(1)
def discriminant(out: Path) -> str:
    rows, ratios = [], []
    for title, X, labels, rank in dense_sets():
        runs = []
        for seed in range(RUNS if X.shape[1] < 5000 else 1):  # the paper's rule takes minutes on large images
            start = start_of(X, rank, seed)
            lengths = np.linalg.norm(start[0], axis=1)
            fit = partial(
                ours, "dsnmf", X, rank, start=(start[0] / lengths[:, None], start[1] * lengths), labels=labels
            )
            seconds, paper = timed(partial(fit, 300, solver="mu"))
            reached = np.flatnonzero(np.array(fit(300).summary.objective) <= paper.summary.objective[-1])
            own = median_time(partial(fit, int(reached[0]) + 1)) if len(reached) else math.inf
            runs.append((seconds, own, seconds / own))
        theirs, own, ratio = map(median, zip(*runs, strict=True))
        ratios.append(ratio)
        rows.append([title, _shown((theirs, own, ratio))])
    return table(["data, rank", "hals against 300 iterations of mu"], [*rows, ["geometric mean", _mean(ratios)]])


def _plain_name(profiled: str) -> str:
    """From such as <method 'reduce' of 'numpy.ufunc' objects>."""
    return profiled.split("'")[1] if "'" in profiled else profiled.split(".")[-1].strip("<>_")


# Products of samples × features × rank in an iteration.
PRODUCTS = {"kl-nmf": 4, "nedmf": 4, "dnmf": 4, "cf": 4, "dmnmf": 5, "lwnmf": 5, "deep-dmnmf": 5}


@threadpool_limits.wrap(1)
def rates(out: Path) -> str:
    square = np.random.default_rng(0).random((2048, 2048), np.float32)
    peak = 2 * 2048**3 / min(timed(lambda: square @ square)[0] for _ in range(5))
    (X, data), rank, rows = load("coil20"), 36, []
    for method in METHODS:
        for solver in method.solvers:
            seconds = per_iteration(method.name, X, rank, data.labels, solver)
            width = len(data.class_names) if method.rank == "classes" else rank
            size = len(X) * 4 * rank / 3 if method.name == "deep-dmnmf" else X.size  # it iterates on its first layer
            share = PRODUCTS.get(method.name, 2) * 2 * size * width / seconds / peak
            problem, _ = pose(method, Training(X, data.labels), rank, {}, SolverOptions(), stream(0))
            steps, profile = method.solvers[solver](problem), cProfile.Profile()
            next(steps)
            profile.runcall(lambda steps=steps: list(islice(steps, 30)))
            own = {
                name: entry.tottime for name, entry in pstats.Stats(profile).get_stats_profile().func_profiles.items()
            }
            total, products = (
                sum(own.values()),
                sum(own.pop(name, 0) for name in ("mix", "project", "_blocks", "for_basis", "for_codes")),
            )
            rest = [
                f"{_plain_name(name)} {100 * own[name] / total:.0f}%"
                for name in sorted(own, key=lambda name: -own[name])[:2]
            ]
            rows.append(
                [
                    f"{method.name} {solver}",
                    f"{1000 * seconds:.1f}",
                    f"{100 * share:.0f}%",
                    f"{100 * products / total:.0f}%",
                    ", ".join(rest),
                ]
            )
    header = ["solver", "ms an iteration", "share of the rate", "time in passes over X", "largest other costs"]
    return f"A square float32 product runs at {peak / 1e9:.0f} GFLOP/s on one thread.\n\n{table(header, rows)}"
