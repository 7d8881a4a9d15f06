"""Marks values as unknown: a file's zeros, and the features that new samples lack."""

from dataclasses import replace

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data.dataset import Dataset
from nmfcli.options.reading import ReadOptions

BYTES_PER_ENTRY = 24  # a dense copy in float64, its mask, and the copy with NaN


def require_something_to_ignore(data: Dataset, options: ReadOptions) -> None:
    """Raise where --missing ignore would do nothing, though the user probably means what a sparse file omits."""
    rows = data.rows
    if options.missing == "ignore" and not options.zeros and is_sparse(rows.samples) and not rows.has_gaps:
        raise InputError(
            f"{data.name} is sparse and has no NaN, so --missing ignore leaves nothing out. Use --zeros missing if the "
            "entries that it omits are unknown, as ratings are, or --zeros keep if they are 0, as counts are."
        )


def without_zeros(data: Dataset) -> Dataset:
    """Return the data as a dense matrix with NaN for each zero. Its models read new samples in the same way."""
    if not data.layout.features:
        raise InputError(f"--zeros missing is for matrices and images, not for {data.kind}")
    count, width = data.samples.shape
    limits.require_memory(BYTES_PER_ENTRY * count * width, f"--zeros missing on {count:,} × {width:,} entries")
    samples = dense(data.samples)
    is_zero = samples == 0
    if is_zero.all():
        raise InputError(f"every value in {data.name} is 0, so --zeros missing leaves nothing")
    return replace(
        data,
        samples=np.where(is_zero, np.nan, samples),
        layout=replace(data.layout, reading=data.layout.reading | {"zeros": "missing"}),
        notes=(*data.notes, f"{counted(int(is_zero.sum()), 'zero')}, taken as unknown"),
    )


def with_features(data: Dataset, places: list[int | None], filler: float) -> Dataset:
    """Return the data with the features at these places, and with `filler` in each feature whose place is None."""
    is_absent = np.array([place is None for place in places])
    columns = [place or 0 for place in places]  # an absent feature gets column 0, and is then overwritten
    samples = data.samples[:, columns]
    uncertainty = None if data.uncertainty is None else data.uncertainty[:, columns]
    notes = data.notes
    if is_absent.any():
        samples = _with_constant_features(samples, is_absent, filler)
        fate = "left out" if np.isnan(filler) else "set to 0"
        notes += (f"lacks {is_absent.sum():,} of the model's {len(places):,} features, which are {fate}",)
    layout = replace(data.layout, features=len(places), feature_names=())
    return replace(data, samples=samples, uncertainty=uncertainty, layout=layout, notes=notes)


def _with_constant_features(samples: Matrix, is_chosen: Array, value: float) -> Matrix:
    """Return the samples with this value in all of the chosen features. Sparse samples stay sparse."""
    if not is_sparse(samples):
        return np.where(is_chosen, value, samples)
    from scipy.sparse import csr_array

    limits.require_memory(BYTES_PER_ENTRY * samples.shape[0] * is_chosen.sum(), "marking the absent features")
    samples.data[is_chosen[samples.indices]] = 0
    row = csr_array(np.where(is_chosen, value, 0)[None, :].astype(samples.dtype))
    row_for_each_sample = row[np.zeros(samples.shape[0], int)]
    return samples + row_for_each_sample
