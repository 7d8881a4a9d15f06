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


def _as_tensor(array: Array) -> torch.Tensor:
    """Return a tensor on the CPU that shares the array's memory, if that is in C order. Don't write to it."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # PyTorch warns of a read-only array
        return torch.from_numpy(np.require(array, requirements="C"))


def upload(array: Array, device: torch.device) -> torch.Tensor:
    """Return the array as a tensor on the device."""
    source = _as_tensor(array)
    if device.type != "cuda" or source.nbytes <= BUFFER_BYTES:
        return source.to(device)
    target = torch.empty_like(source, device=device)
    buffer_length = BUFFER_BYTES // source.itemsize
    buffers = [torch.empty(buffer_length, dtype=source.dtype, pin_memory=True) for _ in range(2)]
    read_events = [torch.cuda.Event() for _ in buffers]
    source_parts = source.view(-1).split(buffer_length)
    target_parts = target.view(-1).split(buffer_length)
    parts = zip(source_parts, target_parts, cycle(buffers), cycle(read_events))
    for source_part, target_part, buffer, was_read in parts:
        was_read.synchronize()
        pinned = buffer[: len(source_part)]
        pinned.copy_(source_part)
        target_part.copy_(pinned, non_blocking=True)
        was_read.record(torch.cuda.current_stream(device))
    return target


def download(tensor: torch.Tensor) -> Array:
    """Return the tensor as a NumPy array."""
    if not tensor.is_cuda or tensor.nbytes <= BUFFER_BYTES:
        return np.asarray(tensor.cpu().numpy())
    buffer_length = BUFFER_BYTES // tensor.itemsize
    buffer = torch.empty(buffer_length, dtype=tensor.dtype, pin_memory=True)
    target = np.empty(tensor.shape, buffer.numpy().dtype)
    source_parts = tensor.reshape(-1).split(buffer_length)
    target_parts = torch.from_numpy(target).view(-1).split(buffer_length)
    for source_part, target_part in zip(source_parts, target_parts, strict=True):
        pinned = buffer[: len(source_part)]
        pinned.copy_(source_part)
        target_part.copy_(pinned)
    return target
