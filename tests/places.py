"""Where a test's arrays can lie: with NumPy, as PyTorch tensors, or on a device that refuses to give them to NumPy."""

from dataclasses import replace

import array_api_strict
import numpy as np
import pytest

from nmfcli.core.backend import to_host
from nmfcli.solvers.matrices import matrix_beside
from tests.conftest import skip_outside_ci

DEVICES = ("torch", "strict")
every_place = pytest.mark.parametrize("place", ["numpy", *DEVICES])
every_device = pytest.mark.parametrize("place", DEVICES)


def put(samples, place):
    """Return a NumPy or SciPy matrix at this place."""
    if place == "numpy":
        return samples
    empty = np.zeros(0, samples.dtype)
    if place == "strict":
        like = array_api_strict.asarray(empty, device=array_api_strict.Device("device1"))
    else:
        try:
            import torch
        except ImportError:
            skip_outside_ci("PyTorch is not installed: make deep")
        like = torch.asarray(empty)
    return matrix_beside(samples, like).raw


def fetched(fit):
    """Return a Factorization or an Iterate with its factors as NumPy arrays."""
    fit = replace(fit, basis=to_host(fit.basis), coefficients=to_host(fit.coefficients))
    if hasattr(fit, "inner"):
        fit.inner = tuple(map(to_host, fit.inner))
    return fit
