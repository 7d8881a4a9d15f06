"""How well gaps are filled, at the true rank and with spare components."""

import warnings

import numpy as np

from benchmarks.truth.suite import drawn
from nmfcli import NMF
from nmfcli.core.arrays import Array
from nmfcli.core.hashing import random_stream
from nmfcli.data.known.planted import Design
from nmfcli.options.fitting import default_rank


def spare_ranks(design: Design) -> list[int]:
    """Return the true rank, the next two, the default rank, and the one halfway there."""
    default = max(default_rank(design.samples, design.features), design.rank)
    ranks = {design.rank, design.rank + 1, design.rank + 2, (design.rank + default) // 2, default}
    return sorted(rank for rank in ranks if rank <= default)


def gap_errors(design: Design, share: float, ranks: list[int], loss: str | None = None) -> list[float]:
    """Return the error in the gaps against the clean matrix at each rank, in percent."""
    planted = drawn(design)
    is_gap = random_stream("gaps", repr(design), share).random(planted.samples.shape) < share
    samples = np.where(is_gap, np.nan, planted.samples)
    return [filling_error(samples, planted.clean, rank, loss) for rank in ranks]


def filling_error(samples: Array, truth: Array, rank: int, loss: str | None = None, seed: int = 0) -> float:
    """Return the error in the samples' gaps, in percent."""
    is_gap = np.isnan(samples)
    model = NMF(rank, missing="ignore", loss=loss, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        fitted = model.inverse_transform(model.fit_transform(samples))
    return 100 * float(np.linalg.norm((fitted - truth)[is_gap]) / np.linalg.norm(truth[is_gap]))
