"""Other packages' NMF solvers. Each takes X and the basis and codes to start from, and returns the fitted two."""

import contextlib
import importlib
import io
import os
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from sklearn.decomposition import MiniBatchNMF, non_negative_factorization

from benchmarks.common import call, has_r_package
from nmfcli.core.arrays import Array, Matrix

RCPPML = """arguments <- commandArgs(TRUE)
path <- function(name) file.path(arguments[1], name)
A <- matrix(readBin(path("X"), "double", file.size(path("X")) / 8), as.integer(arguments[2]))
RcppML::setRcppMLthreads(1)
cat(system.time(fit <- RcppML::nmf(A, as.integer(arguments[3]), verbose = FALSE, seed = 1))[["elapsed"]])
writeBin(as.vector(fit$w), path("w"))
writeBin(as.vector(fit$h * fit$d), path("h"))"""


class Peer(NamedTuple):
    # One that runs in another process returns the seconds that it measured there, after the basis and the codes.
    solve: Callable[[Matrix, Array, Array], tuple[Any, ...]]
    dtype: type  # that it computes in


def scikit_learn(X: Matrix, basis: Array, codes: Array, **options: Any) -> tuple[Array, Array]:
    with warnings.catch_warnings(action="ignore"):
        codes, basis, _ = non_negative_factorization(
            X, codes.copy(), basis.copy(), len(basis), init="custom", tol=0, **options
        )
    return basis, codes


def nmf_torch(X: Array, basis: Array, codes: Array) -> tuple[Array, Array]:
    """Run nmf-torch with its default stopping rule. It takes no start, so its starting routine is replaced."""
    import torch
    from nmf import run_nmf

    def start(model: Any) -> None:
        model.W = torch.tensor(basis)
        model.H = torch.tensor(codes)

    with (
        mock.patch("nmf.nmf_models._nmf_base.NMFBase._initialize_H_W", start),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        codes, basis, _ = run_nmf(X, len(basis), algo="hals", n_jobs=1)
    return basis, codes


def planc(X: Array, basis: Array, codes: Array, algo: str, iterations: int) -> tuple[Array, Array]:
    import pyplanc

    X, codes, columns = map(np.asfortranarray, (X, codes, basis.T))
    result = pyplanc.nmf(X, len(basis), iterations, algo, 1, Winit=codes, Hinit=columns)
    return result.H.T, result.W


def nmf_rs(X: Array, basis: Array, codes: Array) -> tuple[Array, Array]:
    from nmf_rs import nmf

    result = nmf(X, len(basis), "ehals", W0=codes, H0=basis, max_iter=100, num_threads=1)
    return result.H, result.W


def rcppml(X: Array, basis: Array, codes: Array) -> tuple[Array, Array, float]:
    """Run RcppML with its default stopping rule and its own start, since it takes none. R times the fit alone."""
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(f"{folder}/X")
        seconds = call("Rscript", "-e", RCPPML, folder, X.shape[1], len(basis), OPENBLAS_NUM_THREADS="1")
        basis = np.fromfile(f"{folder}/w").reshape(basis.shape)
        codes = np.fromfile(f"{folder}/h").reshape(codes.shape)
    return basis, codes, float(seconds)


def mini_batch(X: Array, basis: Array, codes: Array) -> tuple[Array, Array]:
    """Run scikit-learn's MiniBatchNMF with its defaults."""
    model = MiniBatchNMF(len(basis), init="custom")
    with warnings.catch_warnings(action="ignore"):
        codes = model.fit_transform(X, W=codes.copy(), H=basis.copy())
    return model.components_, codes


def available() -> dict[str, Peer]:
    """Return each installed package's best solvers. It imports the packages, so that no race times an import."""
    cd = partial(scikit_learn, solver="cd", max_iter=200)
    mu = partial(scikit_learn, solver="mu", max_iter=500)
    peers = {
        "scikit-learn cd, float64": Peer(cd, np.float64),
        "scikit-learn cd, float32": Peer(cd, np.float32),
        "scikit-learn mu, float32": Peer(mu, np.float32),
    }
    if _try_import("pyplanc"):
        peers["PLANC hals"] = Peer(partial(planc, algo="hals", iterations=200), np.float64)
        peers["PLANC admm"] = Peer(partial(planc, algo="admm", iterations=100), np.float64)
    if _try_import("nmf_rs"):
        peers["nmf-rs ehals"] = Peer(nmf_rs, np.float64)
    if _try_import("nmf"):
        peers["nmf-torch hals"] = Peer(nmf_torch, np.float32)
    if has_r_package("RcppML"):
        peers["RcppML"] = Peer(rcppml, np.float64)
    return peers


def _try_import(module: str) -> bool:
    """Import a module with one thread for its OpenBLAS, and return whether that worked.

    PLANC has an OpenBLAS built in, which neither PLANC's option nor threadpoolctl limits.
    """
    try:
        with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):
            importlib.import_module(module)
    except ImportError:
        return False
    return True
