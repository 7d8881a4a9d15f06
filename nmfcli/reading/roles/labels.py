"""Makes classes or groups of a column's values, and gives them to a data set."""

import unicodedata
from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data.dataset import GIVEN_SPLIT, Dataset
from nmfcli.data.labels import HIDDEN, categories
from nmfcli.options.reading import ReadOptions, comma_items
from nmfcli.reading.columns import Column
from nmfcli.reading.words import NO_LABEL, TEST, TRAIN, VALIDATION, key


@dataclass(frozen=True)
class Classes:
    codes: Array  # each sample's index among the names, or HIDDEN
    names: tuple[str, ...]
    notes: tuple[str, ...]


def _spelling(name: str) -> str:
    """Return a form that is the same for one word typed in two ways."""
    composed = unicodedata.normalize("NFKC", name)
    visible = "".join(character for character in composed if unicodedata.category(character) != "Cf")
    return key(visible).rstrip(".") or key(name)


def _missing_marks(column: Column, role: str, options: ReadOptions) -> set[str]:
    """Return the values that mean no label. The name of a file or a sample is never one, unless the user says so."""
    if role != "labels" or options.unlabelled == "none":
        return {""}
    if options.unlabelled:
        return {"", *map(key, comma_items(options.unlabelled))}
    return {""} if column.literal else set(NO_LABEL)


def classes_of(column: Column, role: str, options: ReadOptions) -> Classes:
    """Return the labels or groups in the column. Raise if one word is spelt in two ways, and --case is not given."""
    marks = _missing_marks(column, role, options)
    spellings: dict[str, list[str]] = {}

    def class_name(value: str) -> str:
        variants = spellings.setdefault(_spelling(value), [])
        if value not in variants:
            variants.append(value)
        if key(value) in marks:
            return ""
        return variants[0] if options.case == "ignore" else value

    codes, names = categories(column.values, class_name)
    for spelling, variants in spellings.items():
        are_letters = max(map(len, variants)) == 1  # a and A are classes of their own, as in character recognition
        if len(variants) > 1 and spelling not in marks and not are_letters and not options.case:
            raise InputError(
                f"the {role} {variants[0]!r} and {variants[1]!r} differ only in case, spacing or a full stop; use "
                "--case ignore to merge such names, or --case keep if they are different"
            )
    seen = [variants[0] for spelling, variants in spellings.items() if spelling and spelling in marks]
    if not seen or options.unlabelled:
        return Classes(codes, names, ())
    return Classes(codes, names, (f"{' and '.join(seen)} taken as no label (--unlabelled none makes a class of it)",))


def annotated(data: Dataset, by_role: dict[str, Column | None], sides: Array | None, options: ReadOptions) -> Dataset:
    """Return the data with its labels, its groups and, if it comes divided, the split named `given`.

    Test samples that have no label are left out, so that no fit sees them.
    """
    columns = {role: column for role, column in by_role.items() if column}
    if sides is not None and "labels" in columns:
        usable = _usable(classes_of(columns["labels"], "labels", options).codes, sides)
        if not usable.all():
            samples = counted((~usable).sum(), "sample")
            note = f"left out {samples} outside training with no usable label; use nmf predict"
            data = _noting(data.take(np.flatnonzero(usable)), note)
            columns = {role: replace(column, values=column.values[usable]) for role, column in columns.items()}
            sides = sides[usable]
    if "labels" in columns:
        labels = classes_of(columns["labels"], "labels", options)
        data = _noting(data, *labels.notes)
        if labels.names:
            data = replace(data, labels=labels.codes, class_names=labels.names)
    if "groups" in columns:
        groups = classes_of(columns["groups"], "groups", options)
        _require_a_group_each(data, groups.codes)
        data = replace(data, groups=groups.codes, group_names=groups.names)
    return data if sides is None else _divided(data, sides)


def _noting(data: Dataset, *notes: str) -> Dataset:
    return replace(data, notes=(*data.notes, *notes))


def _usable(labels: Array, sides: Array) -> Array:
    """Tell which samples train or can be scored. A side's one label that training lacks, such as -1, is no label."""
    usable: Array = (labels != HIDDEN) | (sides == TRAIN) | (labels == HIDDEN).all()
    trained = set(labels[sides == TRAIN])
    for side in (VALIDATION, TEST):
        tested = set(labels[sides == side])
        if len(tested) == 1 and not tested & trained:
            usable[sides == side] = False
    return usable


def _require_a_group_each(data: Dataset, groups: Array) -> None:
    without = np.flatnonzero(groups == HIDDEN)
    if len(without):
        first = data.sample_names[without[0]] if data.sample_names else without[0] + 1
        raise InputError(
            f"no group for {counted(len(without), 'sample')}, the first being sample {first}; give each one, or use "
            "--groups none"
        )


def _divided(data: Dataset, sides: Array) -> Dataset:
    """Return the data with the split that its sides give.

    Validation samples join the training set if there is a test set, and are the test set if not.
    """
    if (sides == TEST).any():
        train = np.flatnonzero(np.isin(sides, (TRAIN, VALIDATION)))
        test = np.flatnonzero(sides == TEST)
        validation_note = "the validation samples join the training set"
    else:
        train = np.flatnonzero(sides == TRAIN)
        test = np.flatnonzero(sides == VALIDATION)
        validation_note = "the validation samples are the test set"
    if not len(train) or not len(test):
        return replace(data, splits={})
    if (sides == VALIDATION).any():
        data = _noting(data, validation_note)
    return replace(data, splits={GIVEN_SPLIT: (train, test)})
