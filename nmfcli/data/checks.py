"""What would make a score false, whatever the data's format."""

import shlex
from collections.abc import Callable

import numpy as np

from nmfcli.core.arrays import Array, dense, is_sparse, monotone
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import stream
from nmfcli.core.text import some
from nmfcli.data.dataset import HIDDEN, Dataset
from nmfcli.data.vocabulary import GROUP, ID, POSSIBLE_ID, key

# Repeats count once they are more than two, and more than this share of the samples.
FEW = 0.05
# A pattern counts once chance would give it less than once in 2 ** BITS tries.
BITS = 12
EDGE = 4  # in a wide table, ids are looked for in this many columns at each end
NARROW = 64
SAMPLED_ROWS = 2000


def _many(repeats: float, samples: int) -> bool:
    return repeats > max(2, FEW * samples)


def _entropy(labels: Array) -> float:
    """In bits a sample."""
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return float(-(shares * np.log2(shares)).sum())


def require_real_features(data: Dataset, reference: Callable[[int], str] | None = None) -> None:
    """Refuse a feature that is an id or a copy of the labels. `reference` gives a feature's name for --drop."""
    if data.kind != "matrices" or not data.layout.features:
        return
    names = data.layout.feature_names
    refer = reference or (lambda column: names[column] if names else str(column + 1))
    for columns, what in ((_label_copies(data), "a copy of the labels"), (_ids(data), "an id")):
        if columns:
            listed = shlex.quote(",".join(map(refer, columns)))
            raise InputError(
                f"{data.name}: the feature{'s' if columns[1:] else ''} {some([repr(refer(c)) for c in columns])} "
                f"look{'' if columns[1:] else 's'} like {what}, which would make any score false. Use --drop {listed}"
                + ("" if columns[1:] or what != "an id" else f", --names {listed} or --groups {listed}")
                + f", or --keep {listed} for a real measurement."
            )


def _label_copies(data: Dataset) -> list[int]:
    """The features that are constant in each class, if together they tell all classes apart."""
    if data.labels is None:
        return []
    known = np.flatnonzero(data.labels != HIDDEN)
    _, first, labels = np.unique(data.labels[known], return_index=True, return_inverse=True)
    if len(first) < 2 or (len(known) - len(first)) * _entropy(labels) < BITS / 2 + np.log2(data.layout.features):
        return []
    peers, columns = known[first][labels], np.setdiff1d(np.arange(data.layout.features), data.kept)
    order, start = stream("check").permutation(len(known)), 0
    while start < len(known) and len(columns):  # nearly all columns are out after the first few samples
        rows = order[start : 4 * start + 16]
        own, other = (
            data.samples[some_rows][:, columns] if is_sparse(data.samples) else data.samples[np.ix_(some_rows, columns)]
            for some_rows in (known[rows], peers[rows])
        )
        columns, start = columns[np.asarray((own != other).sum(axis=0)).ravel() == 0], 4 * start + 16
    codes = dense(data.samples[known[first]][:, columns])
    varies = np.ptp(codes, axis=0) > 0
    return columns[varies].tolist() if varies.any() and len(np.unique(codes, axis=0)) == len(first) else []


def _ids(data: Dataset) -> list[int]:
    """Features that count the samples or name their subjects, and a first one of codes unlike all the rest."""
    count, width = data.samples.shape
    if is_sparse(data.samples) or count < 8 or width < 2:
        return []
    columns = np.arange(width) if width <= NARROW else np.r_[:EDGE, width - EDGE : width]
    rows = data.samples[:: (step := max(1, count // SAMPLED_ROWS))]
    found, named = [], not all(name.isdigit() for name in data.layout.feature_names)
    for column in (int(column) for column in columns if column not in data.kept):
        own = rows[:, column]
        whole, distinct = not (own % 1).any(), len(np.unique(own)) >= 0.9 * len(own)
        rising = bool(monotone(own)) and (count >= 20 or _even(own))
        if not whole and not rising:
            continue
        values = data.samples[:, column]
        counts = distinct and whole and np.ptp(values) + 1 == count == len(np.unique(values))
        # Under a name, other steps are a time or a dose, which is only a danger beside sorted labels.
        numbered = counts or (rising and (data.labels is not None or (not named and _even(values))))
        if numbered or (distinct and column == 0 and whole and _coded(values, named)):
            found += [column] if not _has_peers(rows, column, numbered) else []
        elif data.labels is not None and _pure(own, data.labels[::step]) and _names_subjects(values, data.labels):
            found.append(column)
    return found


def _even(values: Array) -> bool:
    steps = np.diff(values)
    return bool(steps[0] and np.allclose(steps, steps[0], rtol=1e-6, atol=0))


def _coded(values: Array, named: bool) -> bool:
    """Under a name that says nothing of an id, distinct whole numbers must rise throughout or have one length."""
    lengths = np.floor(np.log10(np.maximum(values, 1))) + 1
    return values.min() >= 0 and (not named or bool((np.diff(values) > 0).all() or lengths.min() == lengths.max() > 4))


def _has_peers(rows: Array, column: int, numbered: bool) -> bool:
    """Whether other features are of its kind: a quarter of them in order too, or any whole numbers of its size."""
    own, others = (
        rows[:, column],
        np.delete(rows[:, : 10 * NARROW], column, axis=1) if column < 10 * NARROW else rows[:, :NARROW],
    )
    if numbered:
        return bool(4 * monotone(others).sum() > max(others.shape[1], 4))
    similar = ~(others % 1).any(axis=0) & (np.median(others, axis=0) > np.median(own) / 5)
    rising = bool((np.diff(own) > 0).all()) and not (np.diff(others, axis=0) > 0).all(axis=0).any()
    return not rising and (similar.any() or (not (others % 1).any() and 10 * others.max() > own.max()))


def _pure(values: Array, labels: Array) -> bool:
    """Whether each value belongs to one class."""
    values, labels = values[labels != HIDDEN], labels[labels != HIDDEN]
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return bool((labels == labels[first][codes]).all())


def _names_subjects(values: Array, labels: Array) -> bool:
    """Numbers that each belong to one class and, unlike a measurement, come in runs, count up or mix the classes."""
    values, labels = values[labels != HIDDEN], labels[labels != HIDDEN]
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    classes = len(np.unique(labels))
    if classes < 2 or not 2 * classes <= len(first) <= len(values) / 2 or not _pure(values, labels):
        return False
    runs = np.count_nonzero(np.diff(codes)) < len(first)
    mixed = np.count_nonzero(np.diff(labels[first])) >= 2 * classes
    consecutive = np.ptp(values) + 1 == len(first)
    return bool(runs or mixed or consecutive) and (len(values) - len(first)) * _entropy(labels) > BITS / 2


def require_scorable(data: Dataset) -> None:
    """Refuse labels that give nothing to score."""
    if data.labels is None:
        columns = f", such as --labels {shlex.quote(next(iter(data.columns)))}" if data.columns else ""
        raise InputError(f"{data.name} has no labels to score against; give them with --labels{columns}")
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
    """The columns that may say which samples share a subject, where the user has said nothing of groups."""
    if data.groups is not None or data.independent or data.labels is None:
        return []
    found = [name for name, (codes, _) in data.columns.items() if _repeats_within_classes(name, codes, data.labels)]
    return sorted(found, key=lambda name: not GROUP.fullmatch(key(name)))


def _pairs(codes: Array) -> float:
    sizes = np.unique(codes, return_counts=True)[1].astype(float)
    return float((sizes * (sizes - 1)).sum())


def _repeats_within_classes(name: str, codes: Array, labels: Array) -> bool:
    known = (codes != HIDDEN) & (labels != HIDDEN)
    codes, labels = codes[known], labels[known]
    both = codes * (labels.max(initial=0) + 1) + labels
    values, classes = len(np.unique(codes)), len(np.unique(labels))
    if not _many(len(both) - len(np.unique(both)), len(known)) or classes < 2:
        return False
    if any(rule.fullmatch(key(name)) for rule in (GROUP, ID, POSSIBLE_ID)):
        return not values == classes == len(np.unique(both))  # which is the labels again
    chance = _pairs(labels) / (len(labels) * (len(labels) - 1))
    return values >= 2 * classes and _pairs(both) / _pairs(codes) - chance > (1 - chance) / 2


def require_grouped(data: Dataset, sides: list[tuple[Array, Array]] | None) -> None:
    """Refuse splits that would put one subject on both sides: these fixed ones, or random ones for None."""
    for name in ungrouped(data):
        codes, values = data.columns[name]
        shared = np.flatnonzero(np.bincount(codes[codes != HIDDEN]) > 1)
        if sides is not None:
            shared = np.setdiff1d(np.concatenate([np.intersect1d(codes[a], codes[b]) for a, b in sides]), HIDDEN)
        if len(shared):
            raise InputError(
                f"{data.name}: values of {name!r}, such as {values[shared[0]]!r}, repeat within classes, so one "
                f"subject could be on both sides of a split. Use --groups {shlex.quote(name)} to keep each on one "
                "side, or --groups none if the samples are independent."
            )


def _first_identical(samples: Array) -> Array:
    if is_sparse(samples):
        spans = zip(samples.indptr[:-1], samples.indptr[1:], strict=True)  # type: ignore[attr-defined]
        keys = [hash((samples.indices[a:b].tobytes(), samples.data[a:b].tobytes())) for a, b in spans]  # type: ignore[attr-defined]
    else:
        keys = [hash(row.tobytes()) for row in samples]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])


def originals(data: Dataset) -> Array | None:
    """For each sample, the first that is identical to it; None unless there are many more copies than chance makes.

    With few features of few values, samples often coincide. Shuffling each feature on its own shows how often.
    """

    def find() -> Array | None:
        found = _first_identical(np.array(data.digests)[:, None] if data.digests else data.samples)
        copies, chance = len(data) - len(np.unique(found)), 0
        if _many(copies, len(data)) and 0 < data.layout.features <= NARROW:
            chance = len(data) - len(np.unique(_first_identical(stream("check").permuted(dense(data.samples), axis=0))))
        return found if _many(copies - 1.25 * chance, len(data)) else None

    return None if data.duplicates_apart else data.once("originals", find)
