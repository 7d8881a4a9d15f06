"""Checks that matter only once a data set is scored: its classes, its subjects, and copies of its samples."""

import shlex

import numpy as np

from nmfcli.core.arrays import Array, Matrix, dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.data.dataset import HIDDEN, Dataset
from nmfcli.reading.checks.features import NARROW, require_real_features
from nmfcli.reading.words import GROUP, ID, NAMELESS, POSSIBLE_ID, is_named

# Repeats count once they are more than two, and more than this share of the samples.
FEW = 0.05
CHANCE_MARGIN = 1.25  # on the copies that one shuffle gives, which vary from shuffle to shuffle


def _many(repeats: float, samples: int) -> bool:
    return repeats > max(2, FEW * samples)


def _repeats(values: Array) -> int:
    return len(values) - len(np.unique(values))


def require_scorable(data: Dataset) -> None:
    """Refuse labels that give nothing to score."""
    if data.labels is None:
        example = f", such as --labels {shlex.quote(next(iter(data.columns)))}" if data.columns else ""
        raise InputError(f"{data.name} has no labels to score against; give them with --labels{example}")
    sizes = np.bincount(data.labels[data.labels != HIDDEN], minlength=len(data.class_names))
    if len(sizes) < 2:
        raise InputError(f"{data.name} has only one class, {data.class_names[0]!r}, so there is nothing to score")
    if len(sizes) > max(2, sizes.sum() / 2):
        raise InputError(
            f"{data.name} has {len(sizes):,} classes for {sizes.sum():,} labelled samples, such as "
            f"{data.class_names[0]!r}. Those are names or measurements, and a score on them would mean nothing; give "
            "the classes with --labels"
        )
    require_real_features(data)


def ungrouped(data: Dataset) -> list[str]:
    """Return the columns that may say which samples share a subject, where the user has said nothing of groups."""
    if data.groups is not None or data.independent or data.labels is None:
        return []
    names = [name for name, (codes, _) in data.columns.items() if _repeats_within_classes(name, codes, data.labels)]
    return sorted(names, key=lambda name: not is_named(name, GROUP))


def _pairs(codes: Array) -> float:
    """Return the number of ordered pairs of samples that have the same code."""
    sizes = np.unique(codes, return_counts=True)[1].astype(float)
    return float((sizes * (sizes - 1)).sum())


def _repeats_within_classes(name: str, codes: Array, labels: Array) -> bool:
    known = (codes != HIDDEN) & (labels != HIDDEN)
    codes, labels = codes[known], labels[known]
    combined = codes * (labels.max(initial=0) + 1) + labels
    values, classes = len(np.unique(codes)), len(np.unique(labels))
    if classes < 2 or not _many(_repeats(combined), len(known)):
        return False
    if is_named(name, GROUP, ID, POSSIBLE_ID, NAMELESS):
        is_the_labels_again = values == classes == len(np.unique(combined))
        return not is_the_labels_again
    # Of the pairs that share a value, more must share a class than halfway between chance and all.
    chance = _pairs(labels) / (len(labels) * (len(labels) - 1))
    return values >= 2 * classes and _pairs(combined) / _pairs(codes) > (1 + chance) / 2


def require_grouped(data: Dataset, sides: list[tuple[Array, Array]] | None) -> None:
    """Refuse splits that would put one subject on both sides: these fixed ones, or random ones for None."""
    for name in ungrouped(data):
        codes, values = data.columns[name]
        if sides is None:
            shared = np.flatnonzero(np.bincount(codes[codes != HIDDEN]) > 1)
        else:
            on_both = [np.intersect1d(codes[train], codes[test]) for train, test in sides]
            shared = np.setdiff1d(np.concatenate(on_both), HIDDEN)
        if len(shared):
            raise InputError(
                f"{data.name}: values of {name!r}, such as {values[shared[0]]!r}, repeat within classes, so one "
                f"subject could be on both sides of a split. Use --groups {shlex.quote(name)} to keep each on one "
                "side, or --groups none if the samples are independent."
            )


def originals(data: Dataset) -> Array | None:
    """Return each sample's first identical one, or None unless there are many more copies than chance makes."""
    if data.duplicates_apart:
        return None
    return data.once("originals", lambda: _originals(data))


def _originals(data: Dataset) -> Array | None:
    """With few features of few values, samples often coincide. Shuffling each feature on its own shows how often."""
    firsts = _first_identical(np.array(data.digests)[:, None] if data.digests else data.samples)
    copies: float = _repeats(firsts)
    if _many(copies, len(data)) and 0 < data.layout.features <= NARROW:
        shuffled = stream("check").permuted(dense(data.samples), axis=0)
        copies -= CHANCE_MARGIN * _repeats(_first_identical(shuffled))
    return firsts if _many(copies, len(data)) else None


def _first_identical(samples: Matrix) -> Array:
    if is_sparse(samples):
        rows = map(slice, samples.indptr[:-1], samples.indptr[1:])
        keys = [hash((samples.indices[row].tobytes(), samples.data[row].tobytes())) for row in rows]
    else:
        keys = [hash(row.tobytes()) for row in samples]
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(firsts[inverse])
