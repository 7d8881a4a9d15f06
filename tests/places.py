"""Where a test's arrays can lie: with NumPy, as PyTorch tensors on the CPU or on a GPU if there is one, or on a device
that refuses to give them to NumPy."""

import shutil
from dataclasses import replace

import array_api_strict
import numpy as np
import pytest

from nmfcli.core.backend import to_host
from nmfcli.solvers.placing import placed
from tests.conftest import skip_outside_ci

DEVICES = ("torch", "strict", "cuda") if shutil.which("nvidia-smi") else ("torch", "strict")
STRICT = {"strict": "device1", "no float64": "no_float64"}  # the second is like Apple's GPUs
every_device = pytest.mark.parametrize("place", DEVICES)


def put(samples, place):
    """Return a NumPy or SciPy matrix at this place."""
    if place == "numpy":
        return samples
    empty = np.zeros(0, np.float32)
    if place in STRICT:
        like = array_api_strict.asarray(empty, device=array_api_strict.Device(STRICT[place]))
    else:
        try:
            import torch
        except ImportError:
            skip_outside_ci("PyTorch is not installed: make deep")
        if place == "cuda" and not torch.cuda.is_available():
            pytest.skip("PyTorch can't use this machine's GPU")
        like = torch.asarray(empty, device="cuda" if place == "cuda" else "cpu")
    return placed(samples, like)


def fetched(fit):
    """Return a Factorization or an Iterate with its factors as NumPy arrays."""
    fit = replace(fit, basis=to_host(fit.basis), coefficients=to_host(fit.coefficients))
    if hasattr(fit, "inner"):
        fit.inner = tuple(map(to_host, fit.inner))
    return fit
