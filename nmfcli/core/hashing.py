"""Content hashes, and random streams that depend on what a thing is rather than on when it runs."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Matrix, is_sparse


def digest(*parts: object) -> str:
    """128 bits of SHA-256 over JSON values, as hex."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def digest_arrays(*arrays: Matrix | None) -> str:
    """The same over the types, shapes and contents of dense or CSR arrays."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(b"none" if array is None else f"{array.dtype.str}{array.shape}".encode())
        if array is None:
            continue
        if is_sparse(array):
            state.update(array.indptr.astype(np.int64))
            state.update(array.indices.astype(np.int64))
            array = array.data
        state.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return state.hexdigest()[:32]


def place_of(path: str | Path) -> str:
    """Return a hash of where a file lies, which can be stored without giving the path away."""
    return digest(os.path.realpath(path))


def stream(*parts: object) -> np.random.Generator:
    """The random stream that belongs to these JSON values, such as ("split", seed, index)."""
    return np.random.default_rng(int(digest(*parts), 16))
