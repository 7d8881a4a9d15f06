"""Time to the same error, from the same start, on one thread."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from scipy.io import loadmat
from scipy.special import kl_div
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.common import DENSE, RUNS, load, median_time, raw_file, table, timed
from nmfcli.core.arrays import Array, Matrix, squared_row_norms, unit_rows
from nmfcli.core.hashing import stream
from nmfcli.methods.fitting import Factorization, factorize, pose, settled, solve
from nmfcli.methods.guide import Guide
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.report.figures import style
from nmfcli.solvers.training import Training

BY_NAME = {method.name: method for method in METHODS}
PATIENCE = 600  # steps
SAME = 1e-5  # objectives this near differ by float32's rounding
RULES = ("dsnmf", "nedmf", "drnmf", "lwnmf", "dmnmf", "cf", "lccf", "l21-nmf", "semi-nmf", "dnmf", "pnmf")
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
        Guide(basis=start[0], codes=start[1]) if start else Guide(),
    )


def time_to(name: str, X: Matrix, start: Start, target: float, error: Error, solver: str = "auto") -> float:
    """Seconds for the shortest fit whose error, recomputed in float64, is no more than `target`."""
    solving = settled(BY_NAME[name], SolverOptions(solver, loss="is" if error is is_error else None))
    problem, scale = pose(BY_NAME[name], Training(X), len(start[0]), {}, solving, stream(0))
    steps = solve(BY_NAME[name], replace(problem, given=(start[0], start[1].T / scale)), solving)[0]
    taken = 0
    for count, step in enumerate(steps, 1):
        if (taken := taken + step.steps) > PATIENCE:
            break
        near = error is is_error or step.terms[0] * scale ** (1 if error is kl_error else 2) <= 1.0001 * target
        if near and error(X, step.basis, scale * step.coefficients.T) <= target:
            seconds, fit = timed(partial(ours, name, X, len(start[0]), count, start, solver=solver, loss=solving.loss))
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
        seconds, own = (*factors[2:], seconds)[0], time_to(name, X, start, error(X, *factors[:2]), error)
        runs.append((seconds, own, seconds / own))
    theirs, own, ratio = map(median, zip(*runs, strict=True))
    return theirs, own, ratio


def _shown(result: tuple[float, float, float] | None) -> str:
    if result is None:
        return "–"
    return f"{result[2]:.1f}× ({result[0]:.2f} / {result[1]:.3f})" if result[2] else "not reached"


def _mean(ratios: list[float]) -> str:
    return f"**{geometric_mean(ratios):.1f}×**" if min(ratios) > 0 else "not reached"


def dense_sets() -> Iterator[tuple[str, Array, int]]:
    for title, (name, size, rank) in DENSE.items():
        yield title, load(name, size)[0], rank


@threadpool_limits.wrap(1)
def least_squares(out: Path) -> str:
    """cd runs from three starts, and on sparse data too. The others take longer, and run from one."""
    found = peers.available() | {"scikit-learn MiniBatchNMF": (peers.mini_batch, np.float32)}
    results: dict[str, dict[str, tuple[float, float, float]]] = {name: {} for name in found}
    sparse = {"pbmc3k, 12": (unit_rows(load("pbmc3k")[1].samples.log1p()), 12), "TDT2, 30": (load("TDT2.mat")[0], 30)}
    for title, X, rank in [*dense_sets(), *((title, *own) for title, own in sparse.items())]:
        for name, peer in found.items():
            if ("cd, float64" in name or title not in sparse) and ("Batch" not in name or "Fashion" in title):
                results[name][title] = race("nmf", X, rank, *peer, squared_error, RUNS if " cd" in name else 1)
                print(f"{title}, {name}: {_shown(results[name][title])}", file=sys.stderr, flush=True)

    def mean(own: dict[str, tuple[float, float, float]], titles: Iterable[str]) -> str:
        return _mean([own[title][2] for title in titles]) if set(titles) <= set(own) else "–"

    lines = [[title, *(_shown(own.get(title)) for own in results.values())] for title in (*DENSE, *sparse)]
    lines.append(["all dense sets", *(mean(own, DENSE) for own in results.values())])
    _draw(out / "error-against-time.png")
    return table(["data, rank", *results], lines)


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
        counts = (1, 2, 3, 5, 10, 20) if name == "nmfcli" else (3, 5, 10, 20, 50, 100, 200, 500)
        errors = [math.sqrt(squared_error(X, *fit_for(count)) / len(X)) for count in counts]
        axes.plot([median_time(partial(fit_for, count), 1) for count in counts], errors, label=name, **look)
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
    peer = partial(peers.scikit_learn, solver="mu", beta_loss="kullback-leibler", max_iter=200)
    sets = [(title, X, rank) for title, X, rank in dense_sets() if title in ("ORL, 40", "COIL-20, 36", "Yale B, 38")]
    rows = [[title, _shown(race("kl-nmf", X, rank, peer, np.float64, kl_error, 1))] for title, X, rank in sets]
    return table(["data, rank", "kl-nmf against KL mu"], rows)


@threadpool_limits.wrap(1)
def itakura_saito(out: Path) -> str:
    X, rows = np.ascontiguousarray(loadmat(raw_file("piano_Mary.mat"))["X"].T), []
    peer = partial(peers.scikit_learn, solver="mu", beta_loss="itakura-saito", max_iter=200)
    for rank in (3, 4, 6, 8, 12):
        rows.append([rank, *(_shown(race("nmf", X, rank, peer, own, is_error, 9)) for own in (np.float64, np.float32))])
    return table(["rank", "against mu in float64", "in float32"], rows)


def _against_rule(name: str, X: Array, labels: Array) -> str:
    rank = len(set(labels)) if BY_NAME[name].rank == "classes" else 36
    fit = partial(ours, name, X, rank, labels=labels)
    seconds, rule = timed(partial(fit, 300, solver="mu"))
    usual, end = (
        factorize(BY_NAME[name], Training(X, labels), rank, {}, SolverOptions(), stream(0)).summary,
        rule.summary.objective[-1],
    )
    reached = np.flatnonzero(np.array(fit(120).summary.objective) <= end + SAME * abs(end))
    own = median_time(partial(fit, int(reached[0]) + 1)) if len(reached) else math.inf
    return f"{_shown((seconds, own, seconds / own))}; {usual.iterations if usual.converged else 'cap'}"


@threadpool_limits.wrap(1)
def rules(out: Path) -> str:
    """The time to the objective of 300 iterations of a method's rule, and the iterations of its default fit."""
    sets = {f"half of {title}": load(name) for title, name in (("COIL-20", "coil20"), ("Yale B", "yaleb"))}
    halves = [(X[::2].copy(), data.labels[::2]) for X, data in sets.values()]
    return table(["method", *sets], [[name, *(_against_rule(name, *half) for half in halves)] for name in RULES])
