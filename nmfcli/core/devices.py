"""The device that a command works on.

The numerical code runs wherever its input lies. So choosing a device only decides where samples are put.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from nmfcli.core import backend
from nmfcli.core.errors import NmfError, Unavailable, require_extra


@dataclass(frozen=True, eq=False)
class Device:
    """The CPU or one GPU."""

    name: str  # as --device takes it
    model: str  # what a result records
    like: backend.Array  # an empty array on this device

    @property
    def is_host(self) -> bool:
        return backend.is_on_host(self.like)


HOST = Device("cpu", "cpu", np.zeros(0, np.float32))
_CURRENT = ContextVar("device", default=HOST)


def current() -> Device:
    return _CURRENT.get()


def for_encoders() -> Device:
    """Return the device for encoders and the neighbour search. They need float64, so mps leaves them to the host."""
    return current() if backend.has_float64(current().like) else HOST


def expand_name(name: str) -> list[str]:
    """Return the names of the devices that `name` stands for: for `cuda`, all the GPUs. Raise if there is none."""
    if name == HOST.name:
        return [name]
    require_extra("gpu", "torch", f"the device {name}")
    import torch

    if name == "mps":
        if not torch.backends.mps.is_available():
            raise Unavailable("PyTorch finds no Apple GPU (mps) here; use --device cpu")
        return [name]
    if not torch.backends.cuda.is_built():
        raise Unavailable(
            f"PyTorch {torch.__version__} was built without CUDA, so it can't use {name}; install a CUDA build of "
            "PyTorch, or use --device cpu"
        )
    names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if not names:
        raise Unavailable(
            "PyTorch finds no NVIDIA GPU here; check nvidia-smi and CUDA_VISIBLE_DEVICES, on a cluster add "
            "--backend slurm, or use --device cpu"
        )
    if name == "cuda":
        return names
    if name not in names:
        raise Unavailable(f"there is no GPU {name} here; use {' or '.join(names)}")
    return [name]


def find(name: str) -> Device:
    """Return the device of this name, or the first of those that it stands for."""
    if name == HOST.name:
        return HOST
    name = expand_name(name)[0]
    import torch

    model = "mps" if name == "mps" else f"cuda ({torch.cuda.get_device_name(name)})"
    return Device(name, model, torch.empty(0, dtype=torch.float32, device=name))


@contextmanager
def using(name: str | None) -> Iterator[Device]:
    """Make this the current device. Running out of its memory becomes an error that names the remedies."""
    try:
        device = find(name or HOST.name)
        token = _CURRENT.set(device)
        try:
            with _full_precision(device):
                yield device
        finally:
            _CURRENT.reset(token)
    except RuntimeError as error:
        if "out of memory" not in str(error):  # PyTorch has a class for this on CUDA only, and not for every call
            raise
        raise NmfError(
            "the GPU has too little free memory for this; use a larger or an idle one, fewer --jobs, fewer "
            "samples or features, or --device cpu"
        ) from error


@contextmanager
def _full_precision(device: Device) -> Iterator[None]:
    """Turn off TF32 products, which a caller may have allowed. The objective is a difference of large sums."""
    torch = sys.modules.get("torch")
    if device.is_host or not torch:
        yield
        return
    products = torch.backends.cuda.matmul
    # PyTorch 2.9 replaced the older switch, and refuses to read it once the newer one was set.
    full_precision: str | bool
    if hasattr(products, "fp32_precision"):
        switch = "fp32_precision"
        full_precision = "ieee"
    else:
        switch = "allow_tf32"
        full_precision = False
    before = getattr(products, switch)
    setattr(products, switch, full_precision)
    try:
        yield
    finally:
        setattr(products, switch, before)
