"""One line of advice, where the data calls for another choice than the default and the user has made none."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nmfcli.core.arrays import stored_values
from nmfcli.data.dataset import Dataset
from nmfcli.methods.method import Method
from nmfcli.options.fitting import Recipe
from nmfcli.pipelines.catalogue import declaration
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.weights.gaps import without_gaps

DECIDING_OPTIONS = ("loss", "preprocess", "normalize")  # whoever types one of these has thought about the matter
MAX_ENTRIES = 2**20  # that are looked at, in evenly spaced samples
# Least squares suits counts while their noise is nearly even. It does not once the largest is this many times a typical
# one that is not 0, so that its noise is three times as large.
MIN_COUNT_RATIO = 10
# A feature this many times the size of the median one counts 100 times as much in a squared error.
MIN_SIZE_RATIO = 10
MIN_FILLED_SHARE = 0.5  # of a feature's values that are not 0. A rarer feature's size says nothing of its unit


def advice(data: Dataset, recipe: Recipe, typed: Mapping[str, Any]) -> str | None:
    """Return advice against a least-squares fit of raw counts or of features in very different units, or None."""
    method = declaration(recipe.method)
    if not isinstance(method, Method) or method.loss == "kl":
        return None
    if any(name in typed for name in DECIDING_OPTIONS):
        return None
    if data.kind != "matrices" or data.uncertainty is not None or recipe.basis:
        return None
    kl_option = "--loss kl" if "kl" in method.losses else "--method kl-nmf"
    return data.once(("advice", kl_option), lambda: _advice_from_values(data, kl_option))


def _advice_from_values(data: Dataset, kl_option: str) -> str | None:
    stride = max(1, stored_values(data.samples).size // MAX_ENTRIES)
    X = as_matrix(data.samples[::stride])
    X = X.with_values(without_gaps(X.values))
    values = X.values[X.values != 0]
    if not values.size:
        return None
    if _are_raw_counts(values):
        return f"{data.name} looks like raw counts, whose largest values dominate least squares; try {kl_option}"

    X = X.in_unit(X.peak())
    nonzero_counts = X.with_values(X.values != 0).feature_sums()
    is_filled = nonzero_counts > MIN_FILLED_SHARE * X.shape[0]
    squared_sums = X.with_values(X.values**2).feature_sums()
    sizes = np.sqrt(squared_sums[is_filled] / nonzero_counts[is_filled])
    if len(sizes) < 2 or _is_a_curve(sizes):
        return None
    ratio = sizes.max() / np.median(sizes)
    if ratio < MIN_SIZE_RATIO:
        return None
    return (
        f"the largest feature of {data.name} is {ratio:,.0f} times the median one, and will dominate the fit; "
        "if the features' units differ, try --preprocess scale"
    )


def _are_raw_counts(values: np.ndarray) -> bool:
    are_whole = values.min() > 0 and np.array_equal(values, np.round(values))
    return bool(are_whole and values.max() >= MIN_COUNT_RATIO * np.median(values))


def _is_a_curve(sizes: np.ndarray) -> bool:
    """Return whether neighbouring features have like sizes, as in a spectrum, whose peaks are all in one unit."""
    logs = np.log(sizes)
    mean_squared_step = np.mean(np.diff(logs) ** 2)  # in a random order it is twice the variance
    return bool(mean_squared_step < logs.var() / 2)
