"""Other NMFs. Each takes X, the basis and the coefficients to start from, and gives the final two."""

import contextlib
import importlib
import io
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn.decomposition import MiniBatchNMF, non_negative_factorization

from benchmarks.common import call
from nmfcli.core.arrays import Array, Matrix

# A peer that runs in another process adds its own seconds.
Peer = Callable[[Matrix, Array, Array], tuple[Any, ...]]
RCPPML = """given <- commandArgs(TRUE); place <- function(name) file.path(given[1], name)
A <- matrix(readBin(place("X"), "double", file.size(place("X")) / 8), as.integer(given[2]))
RcppML::setRcppMLthreads(1)
cat(system.time(fit <- RcppML::nmf(A, as.integer(given[3]), verbose = FALSE, seed = 1))[["elapsed"]])
writeBin(as.vector(fit$w), place("w")); writeBin(as.vector(fit$h * fit$d), place("h"))"""


def scikit_learn(X: Matrix, basis: Array, codes: Array, **options: Any) -> tuple[Array, Array]:
    with warnings.catch_warnings(action="ignore"):
        codes, basis, _ = non_negative_factorization(
            X, codes.copy(), basis.copy(), len(basis), init="custom", tol=0, **options
        )
    return basis, codes


def nmf_torch(X: Array, basis: Array, codes: Array) -> tuple[Array, Array]:
    """With its default stopping rule. It takes no start, so its own starting routine is replaced."""
    import torch
    from nmf import run_nmf

    def start(model: Any) -> None:
        model.W, model.H = torch.tensor(basis), torch.tensor(codes)

    with (
        mock.patch("nmf.nmf_models._nmf_base.NMFBase._initialize_H_W", start),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        codes, basis, _ = run_nmf(X, len(basis), algo="hals", n_jobs=1)
    return basis, codes


def planc(X: Array, basis: Array, codes: Array, algo: str, iterations: int) -> tuple[Array, Array]:
    import pyplanc

    X, codes, columns = map(np.asfortranarray, (X, codes, basis.T))
    found = pyplanc.nmf(X, len(basis), iterations, algo, 1, Winit=codes, Hinit=columns)
    return found.H.T, found.W


def nmf_rs(X: Array, basis: Array, codes: Array) -> tuple[Array, Array]:
    from nmf_rs import nmf

    found = nmf(X, len(basis), "ehals", W0=codes, H0=basis, max_iter=100, num_threads=1)
    return found.H, found.W


def rcppml(X: Array, basis: Array, codes: Array) -> tuple[Array, Array, float]:
    """With its default stopping rule and a start of its own, since it takes none. R times the fit alone."""
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(f"{folder}/X")
        seconds = call("Rscript", "-e", RCPPML, folder, X.shape[1], len(basis), OPENBLAS_NUM_THREADS="1")
        return (
            np.fromfile(f"{folder}/w").reshape(basis.shape),
            np.fromfile(f"{folder}/h").reshape(codes.shape),
            float(seconds),
        )


def mini_batch(X: Array, basis: Array, codes: Array) -> tuple[Array, Array]:
    """With its defaults."""
    model = MiniBatchNMF(len(basis), init="custom")
    with warnings.catch_warnings(action="ignore"):
        codes = model.fit_transform(X, W=codes.copy(), H=basis.copy())
    return model.components_, codes


def available() -> dict[str, tuple[Peer, Any]]:
    """Each package's best solvers, with the type that they compute in. Their imports are over when this returns."""
    found: dict[str, tuple[Peer, Any]] = {
        f"scikit-learn {solver}, {dtype.__name__}": (partial(scikit_learn, solver=solver, max_iter=iterations), dtype)
        for solver, iterations, dtype in (("cd", 200, np.float64), ("cd", 200, np.float32), ("mu", 500, np.float32))
    }
    others = {
        "PLANC hals": ("pyplanc", partial(planc, algo="hals", iterations=200), np.float64),
        "PLANC admm": ("pyplanc", partial(planc, algo="admm", iterations=100), np.float64),
        "nmf-rs ehals": ("nmf_rs", nmf_rs, np.float64),
        "nmf-torch hals": ("nmf", nmf_torch, np.float32),
    }
    for name, (module, peer, dtype) in others.items():
        # PLANC has an OpenBLAS built in, which neither its own option nor threadpoolctl limits.
        with contextlib.suppress(ImportError), mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):
            importlib.import_module(module)
            found[name] = peer, dtype
    if shutil.which("Rscript") and "TRUE" in call("Rscript", "-e", 'cat(requireNamespace("RcppML"))'):
        found["RcppML"] = rcppml, np.float64
    return found
