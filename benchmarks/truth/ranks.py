"""Whether the suggested rank is the true one."""

from dataclasses import replace

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.data.dataset import build_dataset
from nmfcli.data.known import planted
from nmfcli.methods.method import Method
from nmfcli.pipelines.catalogue import declaration
from nmfcli.selection.defaults import choose_candidates
from nmfcli.selection.rank_choice import RESTARTS, auto_rank

SCALING_ROUNDS = 100


def suggestion(samples: Array, method: str = "nmf", restarts: int = RESTARTS) -> int:
    """Return what `nmf rank` suggests."""
    data = replace(build_dataset(samples), name="planted")
    declared = declaration(method)
    assert isinstance(declared, Method)
    return auto_rank(declared, choose_candidates(method, {}, {}, data, len(data)).recipe, data, (0,), restarts)


def variances(clean: Array, noise: str, level: float) -> Array:
    if noise == "even":
        return np.full_like(clean, level**2 * np.mean(clean**2))
    if noise == "proportional":
        return (level * clean) ** 2
    return clean + planted.DISPERSION * clean**2 if noise == "overdispersed" else clean


def weakest_over_noise(draw: planted.Draw, noise: str, level: float = 0) -> float:
    """Return the clean matrix's last singular value over the noise's first, once the true noise is evened out."""
    variance = variances(draw.clean, noise, level)
    by_feature = np.ones(variance.shape[1])
    for _ in range(SCALING_ROUNDS):
        by_sample = np.mean(variance / by_feature, axis=1, keepdims=True)
        by_feature = np.maximum(np.mean(variance / by_sample, axis=0), np.finfo(float).tiny)
    values = np.linalg.svd(draw.clean / np.sqrt(by_sample * by_feature), compute_uv=False)
    return float(values[len(draw.basis) - 1] / np.sqrt(variance.shape).sum())
