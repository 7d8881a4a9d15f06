"""Other NMFs. Each takes X, the basis and the coefficients to start from, and gives the final two."""

import contextlib
import importlib.util
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn.decomposition import non_negative_factorization

from nmfcli.core.arrays import Array, Matrix

# These trail nmf-torch's hals, so they run on the smallest set only.
SLOWER = ("nmf-torch halsvar", "torchnmf")
Peer = Callable[[Matrix, Array, Array], tuple[Array, Array]]


def scikit_learn(X: Matrix, basis: Array, codes: Array, **options: Any) -> tuple[Array, Array]:
    with warnings.catch_warnings(action="ignore"):
        codes, basis, _ = non_negative_factorization(
            X, codes.copy(), basis.copy(), len(basis), init="custom", tol=0, **options
        )
    return basis, codes


def nmf_torch(X: Array, basis: Array, codes: Array, algo: str) -> tuple[Array, Array]:
    """With its default stopping rule. It takes no start, so its own starting routine is replaced."""
    import torch
    from nmf import run_nmf

    def start(model: Any) -> None:
        model.W, model.H = torch.tensor(basis), torch.tensor(codes)

    with (
        mock.patch("nmf.nmf_models._nmf_base.NMFBase._initialize_H_W", start),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        codes, basis, _ = run_nmf(X, len(basis), algo=algo, n_jobs=1)
    return basis, codes


def torchnmf(X: Array, basis: Array, codes: Array) -> tuple[Array, Array]:
    """With its default stopping rule."""
    import torch
    from torchnmf.nmf import NMF

    model = NMF(W=torch.tensor(basis.T), H=torch.tensor(codes))
    model.fit(torch.tensor(X), beta=2)
    return model.W.detach().numpy().T, model.H.detach().numpy()


def available(dense: bool) -> dict[str, tuple[Peer, Any]]:
    """Each with the type that it computes in."""
    found: dict[str, tuple[Peer, Any]] = {
        f"{solver} {dtype.__name__}": (partial(scikit_learn, solver=solver, max_iter=iterations), dtype)
        for solver, iterations in (("cd", 200), ("mu", 500))
        for dtype in (np.float64, np.float32)
    }
    if dense and all(map(importlib.util.find_spec, ("torch", "nmf", "torchnmf"))):
        import nmf  # noqa: F401  (so that no timing includes the imports)
        import torch
        import torchnmf.nmf as _  # noqa: F401

        torch.set_num_threads(1)
        found |= {f"nmf-torch {algo}": (partial(nmf_torch, algo=algo), np.float32) for algo in ("hals", "halsvar")}
        found["torchnmf"] = (torchnmf, np.float32)
    return found
