"""Content hashes, and random streams that depend on what a thing is rather than on when it runs."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import Matrix, is_sparse

DIGEST_LENGTH = 32  # hex digits, which is 128 bits of SHA-256


def digest(*parts: object) -> str:
    """Return a hash of these JSON values, in hex."""
    text = json.dumps(parts, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def digest_arrays(*arrays: Matrix | None) -> str:
    """Return a hash of the dtypes, shapes and contents of dense or CSR arrays, in hex."""
    state = hashlib.sha256()
    for array in arrays:
        if array is None:
            state.update(b"none")
            continue
        state.update(f"{array.dtype.str}{array.shape}".encode())
        if is_sparse(array):
            state.update(array.indptr.astype(np.int64))
            state.update(array.indices.astype(np.int64))
            array = array.data
        state.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return state.hexdigest()[:DIGEST_LENGTH]


def digest_path(path: str | Path) -> str:
    """Return a hash of where a file lies, which can be stored without giving the path away."""
    return digest(os.path.realpath(path))


def random_stream(*parts: object) -> np.random.Generator:
    """Return the random generator that is seeded by these JSON values, such as ("split", seed, index)."""
    return np.random.default_rng(int(digest(*parts), 16))
