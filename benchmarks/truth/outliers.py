"""How near a robust loss comes to the clean matrix, with and without outliers."""

import warnings

import numpy as np

from benchmarks.truth.suite import drawn
from nmfcli import NMF
from nmfcli.core.hashing import random_stream
from nmfcli.data.known.planted import Design


def clean_error(design: Design, loss: str | None, share: float) -> float:
    """Return the fit's error against the clean matrix, in percent.

    This share of the entries is first replaced by values that are spread evenly up to the largest one.
    """
    planted = drawn(design)
    rng = random_stream("outliers", repr(design))
    is_outlier = rng.random(planted.samples.shape) < share
    samples = np.where(is_outlier, rng.uniform(0, planted.samples.max(), is_outlier.shape), planted.samples)
    with warnings.catch_warnings(action="ignore"):
        model = NMF(design.rank, loss=loss).fit(samples)
    residual = model.coefficients_ @ model.components_ - planted.clean
    return 100 * float(np.linalg.norm(residual) / np.linalg.norm(planted.clean))
