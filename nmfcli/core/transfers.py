"""Copies of large arrays between the host and an NVIDIA GPU.

The GPU can read only pinned memory directly, and a plain copy fills that with one thread. Here all of PyTorch's
threads fill one pinned buffer while the GPU reads the other.
"""

import warnings
from itertools import cycle

import numpy as np
import torch

from nmfcli.core.arrays import Array

BUFFER_BYTES = 2**25  # large enough for the bus's full speed, and small enough to pin quickly


def as_tensor(array: Array) -> torch.Tensor:
    """Return a tensor on the CPU that shares the array's memory, if that lies in order. It must not be written to."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the array is read-only
        return torch.from_numpy(np.require(array, requirements="C"))


def upload(array: Array, device: torch.device) -> torch.Tensor:
    source = as_tensor(array)
    if device.type != "cuda" or source.nbytes <= BUFFER_BYTES:
        return source.to(device)
    target = torch.empty_like(source, device=device)
    size = BUFFER_BYTES // source.itemsize
    buffers = [(torch.empty(size, dtype=source.dtype, pin_memory=True), torch.cuda.Event()) for _ in range(2)]
    parts = zip(source.view(-1).split(size), target.view(-1).split(size), cycle(buffers))
    for source_part, target_part, (buffer, was_read) in parts:
        was_read.synchronize()
        target_part.copy_(buffer[: len(source_part)].copy_(source_part), non_blocking=True)
        was_read.record(torch.cuda.current_stream(device))
    return target


def download(tensor: torch.Tensor) -> Array:
    if not tensor.is_cuda or tensor.nbytes <= BUFFER_BYTES:
        return np.asarray(tensor.cpu().numpy())
    size = BUFFER_BYTES // tensor.itemsize
    buffer = torch.empty(size, dtype=tensor.dtype, pin_memory=True)
    target = np.empty(tensor.shape, buffer.numpy().dtype)
    parts = zip(tensor.reshape(-1).split(size), torch.from_numpy(target).view(-1).split(size), strict=True)
    for source_part, target_part in parts:
        target_part.copy_(buffer[: len(source_part)].copy_(source_part))
    return target
