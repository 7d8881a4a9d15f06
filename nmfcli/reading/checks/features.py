"""Refuses features that would make any score false: ids, and copies of the labels."""

import shlex
from collections.abc import Callable

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, is_monotone, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.core.text import abbreviated_list
from nmfcli.data.dataset import Dataset
from nmfcli.data.labels import HIDDEN
from nmfcli.reading.patterns import MIN_ORDERED_RUN, even, is_numbering, spread, whole

# A feature's agreement with the labels counts once chance would give it less than once in 2 ** this many tries.
MIN_EVIDENCE_BITS = 6
MAX_NARROW_WIDTH = 64  # features; in a wider table, ids are looked for only at the edges
EDGE_COLUMNS = 4  # at each end
MIN_RISING_RUN = 20  # values that rise in uneven steps; fewer are often a table sorted by a measurement
DISTINCT_SHARE = 0.9  # of an id's values; some samples may be listed twice
MIN_CODE = 10_000  # named codes of one length have at least five digits
PEER_SHARE = 0.25  # where so many other features are in order too, the samples are merely sorted
PEER_RATIO = 5  # whole numbers that are at most this many times smaller than a code are of its kind
FIRST_BLOCK = 16  # samples; nearly all features differ within a class after so few


def require_real_features(data: Dataset, reference: Callable[[int], str] | None = None) -> None:
    """Refuse a feature that is an id or a copy of the labels. `reference` gives a feature's name for --drop."""
    if data.kind != "matrices" or not data.layout.features:
        return
    copies = _label_copies(data)
    columns = copies or _id_columns(data)
    if not columns:
        return
    if reference:
        references = [reference(column) for column in columns]
    else:
        names = data.layout.feature_names or [str(number) for number in range(1, data.layout.features + 1)]
        references = [names[column] for column in columns]
    shown = abbreviated_list([repr(name) for name in references])
    subject = f"the feature {shown} looks" if len(columns) == 1 else f"the features {shown} look"
    listed = shlex.quote(",".join(references))
    remedy = f"--drop {listed}"
    if not copies and len(columns) == 1:
        remedy += f", --names {listed} or --groups {listed}"
    suspicion = "a copy of the labels" if copies else "an id"
    raise InputError(
        f"{data.name}: {subject} like {suspicion}, which would make any score "
        f"false. Use {remedy}, or --keep {listed} for a real measurement."
    )


def _evidence(labels: Array, free: int) -> float:
    """Return the bits that it takes to get the labels right by chance, given those of `free` samples."""
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    entropy = -(shares * np.log2(shares)).sum()
    return float((len(labels) - free) * entropy)


def _label_copies(data: Dataset) -> list[int]:
    """Return the features that are constant in each class, if together they tell all classes apart."""
    if data.labels is None:
        return []
    known = np.flatnonzero(data.labels != HIDDEN)
    _, firsts, labels = np.unique(data.labels[known], return_index=True, return_inverse=True)
    if len(firsts) < 2 or _evidence(labels, len(firsts)) < MIN_EVIDENCE_BITS + np.log2(data.layout.features):
        return []
    first_of_class = known[firsts][labels]
    columns = np.setdiff1d(np.arange(data.layout.features), data.kept)
    order = random_stream("check").permutation(len(known))
    # Compare samples with the first of their class, in ever larger blocks, and drop the features that differ.
    start = 0
    stop = FIRST_BLOCK
    while start < len(known) and len(columns):
        rows = order[start:stop]
        differences = _block(data.samples, known[rows], columns) != _block(data.samples, first_of_class[rows], columns)
        columns = columns[np.asarray(differences.sum(axis=0)).ravel() == 0]
        start = stop
        stop *= 4
    by_class = dense(_block(data.samples, known[firsts], columns))
    varies = np.ptp(by_class, axis=0) > 0
    if varies.any() and len(np.unique(by_class, axis=0)) == len(firsts):
        return list(columns[varies].tolist())
    return []


def _block(samples: Matrix, rows: Array, columns: Array) -> Matrix:
    return samples[rows][:, columns] if is_sparse(samples) else samples[np.ix_(rows, columns)]


def _id_columns(data: Dataset) -> list[int]:
    """Return the features that look like ids."""
    count, width = data.samples.shape
    if is_sparse(data.samples) or count < MIN_ORDERED_RUN or width < 2:
        return []
    columns = range(width) if width <= MAX_NARROW_WIDTH else [*range(EDGE_COLUMNS), *range(width - EDGE_COLUMNS, width)]
    rows = data.samples[spread(count)]
    has_names = not all(name.isdigit() for name in data.layout.feature_names)
    return [column for column in columns if column not in data.kept and _is_id(data, rows, column, has_names)]


def _is_id(data: Dataset, rows: Array, column: int, has_names: bool) -> bool:
    """Tell whether the feature counts the samples, is a first column of codes, or numbers their subjects.

    `rows` are some of the samples. All are looked at only if those leave a doubt.
    """
    sampled = rows[:, column]
    values = data.samples[:, column]
    are_whole = not (sampled % 1).any()
    are_distinct = are_whole and len(np.unique(sampled)) >= DISTINCT_SHARE * len(sampled)
    rises = is_monotone(sampled) and (len(data) >= MIN_RISING_RUN or even(sampled))
    # Under a name, a rise is a time or a dose, which is only a danger beside sorted labels.
    is_clock = rises and (data.labels is not None or (not has_names and even(values)))
    if is_clock or (are_distinct and is_numbering(values)):
        others_in_order = is_monotone(np.delete(rows, column, axis=1))
        return not (others_in_order.sum() > 1 and others_in_order.mean() > PEER_SHARE)
    if are_distinct and column == 0 and _are_codes(values, has_names):
        return not _has_peers(sampled, rows[:, 1:])
    if not are_whole or data.labels is None:
        return False
    return _has_one_class_each(sampled, data.labels[spread(len(data))]) and _numbers_subjects(values, data.labels)


def _rises(values: Array) -> Array:
    return np.asarray((np.diff(values, axis=0) > 0).all(axis=0))


def _are_codes(values: Array, has_names: bool) -> bool:
    """Tell whether distinct whole numbers are codes.

    Under a name that says nothing of an id, they must rise throughout or have one length.
    """
    low = values.min()
    high = values.max()
    have_one_length = low >= MIN_CODE and len(f"{low:.0f}") == len(f"{high:.0f}")
    return bool(low >= 0 and (not has_names or _rises(values) or have_one_length))


def _has_peers(codes: Array, other_features: Array) -> bool:
    """Tell whether other features are whole numbers of the codes' size. A lone rise has no peers."""
    if _rises(codes) and not _rises(other_features).any():
        return False
    is_whole = whole(other_features)
    is_as_large = PEER_RATIO * np.median(other_features, axis=0) > np.median(codes)
    all_counts = is_whole.all() and 2 * PEER_RATIO * other_features.max() > codes.max()
    return bool((is_whole & is_as_large).any() or all_counts)


def _has_one_class_each(values: Array, labels: Array) -> bool:
    """Tell whether each value belongs to one class."""
    known = labels != HIDDEN
    _, firsts, codes = np.unique(values[known], return_index=True, return_inverse=True)
    return np.array_equal(labels[known], labels[known][firsts][codes])


def _numbers_subjects(values: Array, labels: Array) -> bool:
    """Tell whether each number has one class and, unlike a measurement, they come in runs, count up or mix classes."""
    known = labels != HIDDEN
    values = values[known]
    labels = labels[known]
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    subject_count = len(firsts)
    class_count = len(np.unique(labels))
    is_plausible_count = 2 * class_count <= subject_count <= len(values) / 2  # two a class, with two samples each
    if class_count < 2 or not is_plausible_count or not _has_one_class_each(values, labels):
        return False
    come_in_runs = np.count_nonzero(np.diff(codes)) < subject_count
    mix_classes = np.count_nonzero(np.diff(labels[firsts])) >= 2 * class_count
    count_up = np.ptp(values) + 1 == subject_count
    return bool(come_in_runs or mix_classes or count_up) and _evidence(labels, subject_count) > MIN_EVIDENCE_BITS
