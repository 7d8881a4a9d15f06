"""Fits on a GPU: whether they agree with the CPU's, and a race against the CPU and two other GPU solvers.

Every time of ours is that of an estimator's `fit` of a NumPy or SciPy matrix, so it includes the copies both ways.
"""

import contextlib
import importlib.util
import io
import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse

import nmfcli
from benchmarks.common import RUNS, fashion, live_table, load_dataset, timed
from nmfcli.core import devices
from nmfcli.core.arrays import Array, Matrix, is_sparse, unit_rows
from nmfcli.core.environment import allowed_cpus
from nmfcli.core.errors import Unavailable
from nmfcli.solvers.diagnostics import relative_error
from nmfcli.solvers.placing import matrix_beside

RANK = 32
SIDE = 28  # of an image
MILLION = 1_000_000
CELL_COPIES = 30  # of pbmc3k, each with a random half of its counts
CHECKED_SAMPLES = 4000
MAX_ITERATIONS = 100  # of ours, in a race
CHECKED_ESTIMATORS = ("NMF", "KLNMF", "MinVolNMF", "GNMF", "DSNMF", "NEDMF", "DRNMF", "LWNMF", "DMNMF")
# The estimator, its options, and the form of the data.
CHECKS = [
    *((name, {}, "whole") for name in CHECKED_ESTIMATORS),
    *(("NMF", {"loss": loss}, "whole") for loss in ("beta:0.5", "huber", "cauchy")),
    *((name, {"missing": "ignore"}, "gaps") for name in ("NMF", "KLNMF")),
    *((name, {}, "sparse") for name in ("NMF", "KLNMF", "GNMF")),
]
Peer = Callable[[Matrix], tuple[Array, Array]]  # returns the basis and the codes


def images() -> tuple[str, Array]:
    """Return Fashion-MNIST's training images, or else mixtures of blurred spots with noise, in its shape."""
    with contextlib.suppress(Unavailable):
        return "Fashion-MNIST", np.ascontiguousarray(fashion().samples, np.float32)
    rng = np.random.default_rng(0)
    pixels = np.indices((SIDE, SIDE)).reshape(2, -1).T
    centres = rng.uniform(0, SIDE, (100, 1, 2))
    spots = np.exp(-np.sum((pixels - centres) ** 2, axis=2) / 8)
    mixtures = rng.gamma(0.3, size=(60_000, 100)) @ spots
    return "stand-in images", (mixtures * rng.uniform(0.5, 1.5, mixtures.shape)).astype(np.float32)


def shifted_copies(X: Array) -> Array:
    """Return a million images: all of X, again and again, moved by up to two pixels each way."""
    result = np.empty((MILLION, X.shape[1]), X.dtype)
    padded = np.pad(X.reshape(-1, SIDE, SIDE), ((0, 0), (2, 2), (2, 2)))
    offsets = product(range(5), range(5))
    for first, (down, across) in zip(range(0, MILLION, len(X)), offsets, strict=False):
        part = result[first : first + len(X)]
        part[:] = padded[: len(part), down : down + SIDE, across : across + SIDE].reshape(part.shape)
    return result


def counts() -> tuple[str, Matrix]:
    """Return thinned copies of pbmc3k's cells, or of as many planted documents."""
    rng = np.random.default_rng(0)
    try:
        title = "pbmc3k, thinned copies"
        cells = load_dataset("pbmc3k").samples
    except Unavailable:
        topics = rng.dirichlet(np.full(10_000, 0.02), 40)
        rates = 2000 * rng.dirichlet(np.full(40, 0.1), 2700) @ topics
        title = "stand-in counts"
        cells = sparse.csr_array(rng.poisson(rates))
    copies = sparse.vstack([cells] * CELL_COPIES, "csr")
    copies.data = rng.binomial(copies.data.astype(int), 0.5).astype(np.float32)
    copies.eliminate_zeros()
    return title, copies


def error_of(X: Matrix, basis: Array, codes: Array) -> float:
    """Return ‖X − codes·basis‖ / ‖X‖, in float64 on the GPU."""
    like = devices.find("cuda").like.double()
    W = matrix_beside(np.asarray(basis), like).values
    H = matrix_beside(np.asarray(codes.T), like).values
    return relative_error(matrix_beside(X, like), W, H)


def timed_fit(name: str, device: str, X: Matrix, y: Array | None = None, **options: Any) -> tuple[float, Any]:
    """Return the seconds that the estimator of this name takes to fit, and the fitted estimator."""
    model = getattr(nmfcli, name)(RANK, device=device, encoder="pinv", **options)
    return timed(partial(model.fit, X, y))


def agreement(X: Array, cells: Matrix) -> Iterator[list[object]]:
    """Yield each check's default fit on the CPU and on the GPU. The classes are those of k-means."""
    from sklearn.cluster import KMeans

    whole = unit_rows(X[:CHECKED_SAMPLES])
    labels = KMeans(10, random_state=0).fit_predict(whole)
    is_gap = np.random.default_rng(0).random(whole.shape) < 0.2
    forms = {"whole": whole, "gaps": np.where(is_gap, np.nan, whole), "sparse": cells[:CHECKED_SAMPLES].log1p()}
    for name, options, form in CHECKS:
        timed_fit(name, "cuda", forms[form], labels, **options, max_iter=2)  # so that its kernels are loaded
        cpu_seconds, on_cpu = timed_fit(name, "cpu", forms[form], labels, **options)
        gpu_seconds, on_gpu = timed_fit(name, "cuda", forms[form], labels, **options)
        error_gap = on_gpu.reconstruction_err_ / on_cpu.reconstruction_err_ - 1
        objective_gap = on_gpu.objective_[-1] / on_cpu.objective_[-1] - 1
        title = on_cpu.method.name
        if "loss" in options:
            title += f", {options['loss']}"
        title += f", {form}"
        yield [title, f"{error_gap:+.3%}", f"{objective_gap:+.3%}", f"{cpu_seconds:.2f}", f"{gpu_seconds:.2f}"]


def against_the_cpu(X: Matrix) -> list[str]:
    """Return the medians of default fits from several seeds: both times, their ratio, and the errors' largest gap."""
    cpu_times = []
    gpu_times = []
    gaps = []
    for seed in range(RUNS):
        cpu_seconds, on_cpu = timed_fit("NMF", "cpu", X, random_state=seed)
        gpu_seconds, on_gpu = timed_fit("NMF", "cuda", X, random_state=seed)
        cpu_error = error_of(X, on_cpu.components_, on_cpu.coefficients_)
        gpu_error = error_of(X, on_gpu.components_, on_gpu.coefficients_)
        cpu_times.append(cpu_seconds)
        gpu_times.append(gpu_seconds)
        gaps.append(gpu_error / cpu_error - 1)
    cpu = median(cpu_times)
    gpu = median(gpu_times)
    return [f"{cpu:.2f}", f"{gpu:.3f}", f"{cpu / gpu:.1f}×", f"{max(gaps, key=abs):+.3%}"]


def nmf_torch(X: Array, algorithm: str) -> tuple[Array, Array]:
    from nmf import run_nmf

    with contextlib.redirect_stdout(io.StringIO()):
        codes, basis, _ = run_nmf(X, RANK, algo=algorithm, use_gpu=True)
    return basis, codes


def torchnmf(X: Matrix) -> tuple[Array, Array]:
    import torch
    from torchnmf.nmf import NMF

    if is_sparse(X):
        entries = X.tocoo()
        data = torch.sparse_coo_tensor(np.array(entries.coords), entries.data, X.shape, device="cuda").coalesce()
    else:
        data = torch.as_tensor(X, device="cuda")
    torch.manual_seed(0)
    model = NMF(X.shape, rank=RANK).cuda()
    model.fit(data, beta=2)
    return model.W.detach().T.cpu().numpy(), model.H.detach().cpu().numpy()


def time_to(X: Matrix, target: float, seed: int) -> float:
    """Return the seconds of our shortest fit on the GPU whose error is no more than `target`."""
    _, long_fit = timed_fit("NMF", "cuda", X, random_state=seed, tol=0, max_iter=MAX_ITERATIONS)
    estimates = np.sqrt(long_fit.objective_ / X.shape[0])  # the scaled data's squared norm is its number of samples
    for index in np.flatnonzero(estimates <= target):
        seconds, fit = timed_fit("NMF", "cuda", X, random_state=seed, tol=0, max_iter=int(index) + 1)
        if error_of(X, fit.components_, fit.coefficients_) <= target:
            return seconds
    return math.inf


def against_a_peer(X: Matrix, peer: Peer) -> list[str]:
    """Return the peer's seconds and error under its defaults, and our median time to that error over several seeds."""
    peer(X[:200])  # so that its kernels are loaded
    seconds, factors = timed(partial(peer, X))
    error = error_of(X, *factors)
    ours = median(time_to(X, error, seed) for seed in range(RUNS))
    return [f"{seconds:.2f}", f"{error:.5f}", f"{ours:.3f}", f"{seconds / ours:.1f}×"]


def peers_for(X: Matrix) -> dict[str, Peer]:
    peers: dict[str, Peer] = {}
    if importlib.util.find_spec("nmf") and not is_sparse(X):  # it takes no sparse data
        for algorithm in ("halsvar", "hals"):
            peers[f"nmf-torch {algorithm}"] = partial(nmf_torch, algorithm=algorithm)
    if importlib.util.find_spec("torchnmf"):
        peers["torchnmf"] = torchnmf
    return peers


def _cpu_race_rows(sets: dict[str, Matrix]) -> Iterator[list[object]]:
    for title, X in sets.items():
        yield [title, *against_the_cpu(X)]


def _peer_race_rows(sets: dict[str, Matrix]) -> Iterator[list[object]]:
    for title, X in sets.items():
        for name, peer in peers_for(X).items():
            yield [title, name, *against_a_peer(X, peer)]


def gpu(out: Path) -> str:
    warnings.simplefilter("ignore")  # of fits that stop at their cap
    opening_seconds, device = timed(partial(devices.find, "cuda"))
    image_title, X = images()
    count_title, cells = counts()
    first_fit_seconds, _ = timed_fit("NMF", "cuda", X)
    sets = {image_title: X, f"{image_title}, shifted copies": shifted_copies(X), count_title: cells}
    sets = {f"{title}, {data.shape[0]:,} × {data.shape[1]:,}": data for title, data in sets.items()}

    introduction = (
        f"{device.model}, against {allowed_cpus()} CPUs, at rank {RANK}. Opening the GPU took {opening_seconds:.1f} s, "
        f"and the first fit {first_fit_seconds:.1f} s."
    )
    check_header = [f"{CHECKED_SAMPLES:,} samples", "error, GPU against CPU", "objective", "CPU, s", "GPU, s"]
    cpu_header = ["nmf", "CPU, s", "GPU, s", "sooner", "error, GPU against CPU"]
    peer_header = ["data", "peer", "its seconds", "its error", "our seconds to that", "sooner"]
    parts = [
        introduction,
        live_table(check_header, agreement(X, cells)),
        live_table(cpu_header, _cpu_race_rows(sets)),
        live_table(peer_header, _peer_race_rows(sets)),
    ]
    return "\n\n".join(parts)
