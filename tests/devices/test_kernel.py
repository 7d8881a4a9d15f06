"""The Triton kernel against the portable sweep: on a GPU if there is one, and otherwise under Triton's interpreter."""

import importlib.util
import os

import numpy as np
import pytest

from nmfcli.solvers.sweeps import Quadratic, portable_sweep
from tests.conftest import skip_outside_ci


@pytest.fixture
def kernel(torch, monkeypatch):
    """Return the kernel's module, and the device that it takes its arrays on."""
    if not importlib.util.find_spec("triton"):
        skip_outside_ci("Triton is not installed")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and "TRITON_INTERPRET" not in os.environ:
        pytest.skip("PyTorch can't use this machine's GPU")
    from nmfcli.solvers import triton_sweep

    monkeypatch.setattr(triton_sweep, "UNIT_TILE_ENTRIES", 1024)  # so that a row has several tiles
    return triton_sweep, device


@pytest.mark.parametrize("unit", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("rank", "width"), [(1, 1), (1, 131), (3, 7), (5, 257), (16, 128), (33, 65), (67, 3)])
def test_the_kernel_is_the_portable_sweep(torch, kernel, rank, width, dtype, unit):
    module, device = kernel
    rng = np.random.default_rng(rank * width)
    other = rng.random((rank, 3 * rank)) ** 4
    other[2:3] = 0  # nothing determines this row
    F, gram, cross = rng.random((rank, width)), other @ other.T, other @ rng.random((3 * rank, width)) ** 4 * rank
    expected = portable_sweep(F, Quadratic(gram, cross), 2, unit)
    given = [torch.asarray(array.T.astype(dtype, order="C"), device=device).T for array in (F, gram, cross)]
    found = module.triton_sweep(*given, 2, unit).cpu().numpy()
    assert found.dtype == dtype and np.array_equal(given[0].cpu().numpy(), F.astype(dtype))
    np.testing.assert_allclose(found, expected, atol=(1e-4 if dtype == "float32" else 1e-11) * expected.max())
    assert not np.allclose(found, F) and np.array_equal(found[2:3], F[2:3].astype(dtype))
