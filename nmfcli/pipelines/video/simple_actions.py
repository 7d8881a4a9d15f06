"""The transfer in PTL-LTM: where its simple actions come from, and the classifiers that name them in a segment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, require_extra
from nmfcli.core.hashing import random_stream
from nmfcli.data import sources
from nmfcli.data.dataset import Dataset, Sequences
from nmfcli.learners.folds import folds
from nmfcli.learners.kernel import KernelRidge, kernel_ridge
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.base import Seed
from nmfcli.pipelines.video.clips import augmented_labels, step_labels_of
from nmfcli.pipelines.video.pooling import segment_starts

DATA_KINDS = ("video", "sequences")  # what PTL-LTM takes, both as simple and as complex actions
MAX_FOLDS = 4  # of the simple actions. Each fold has a classifier that is trained without it


def load_simple_set(params: Mapping[str, Any]) -> Dataset | None:
    """Return the data set that the parameter `simple` names, or None if it names none."""
    require_extra("deep", "torch", "ptl-ltm")
    name = params["simple"]
    if name == "none":
        return None
    simple_set = sources.find(name, ReadOptions())
    has_labels = simple_set.labels is not None or step_labels_of(simple_set) is not None
    if simple_set.kind not in DATA_KINDS or not has_labels:
        raise InputError(f"simple={name} must name labelled video clips or sequences")
    return simple_set


def _identities(data: Dataset) -> list[set[str]]:
    """Return, for each clip, what it can share with a clip of another set: its content's hash and its group's name."""
    if data.groups is None:
        group_names = [""] * len(data)
    else:
        group_names = [data.group_names[group].casefold() for group in data.groups]
    return [{content, name} - {""} for content, name in zip(data.digests, group_names, strict=True)]


def source_of_simple_actions(params: Mapping[str, Any], train: Dataset) -> Dataset:
    """Return the simple set without the people and clips that are held out for testing, or `train` if there is none."""
    simple_set = load_simple_set(params)
    if simple_set is None:
        return train
    withheld = {name.casefold() for name in train.withheld}
    kept = np.flatnonzero([identity.isdisjoint(withheld) for identity in _identities(simple_set)])
    if not len(kept):
        raise InputError(f"every person in {simple_set.name} is among the test clips too; use --split groups")
    return simple_set.take(kept)


def simple_action_names(source: Dataset) -> tuple[str, ...]:
    """Return the names of the steps' classes if the steps are labelled, or else those of the clips' classes."""
    if step_labels_of(source) is None:
        return source.class_names
    return source.rows.class_names


def _segment_labels(source: Dataset, segments: list[Array], length: int) -> Array:
    """Return each segment's simple action: the label of its middle step if steps are labelled, or else its clip's."""
    step_labels = step_labels_of(source)
    if step_labels is None:
        clip_labels = augmented_labels(source, len(segments))
        assert clip_labels is not None
        return np.repeat(clip_labels, [len(clip) for clip in segments])
    assert isinstance(source, Sequences)
    labels = []
    for sequence in source.split_by_sequence(step_labels):
        starts = np.array(segment_starts(len(sequence), length))
        middles = starts + min(length, len(sequence)) // 2
        labels.append(sequence[middles])
    return np.concatenate(labels)


class SimpleClassifiers(NamedTuple):
    """Classifiers of a segment's simple action.

    The memory is trained on the `held_out` ones, so that it learns from probabilities as unsure as a new clip's.
    """

    full: KernelRidge  # trained on all the simple actions
    held_out: list[KernelRidge]  # for each training clip, one that has not seen the clip or its group, if possible


def fit_simple_classifiers(
    source: Dataset, segments: list[Array], length: int, train: Dataset, seed: Seed
) -> SimpleClassifiers:
    """Train on the pooled `segments`, of this length, of the source's augmented clips.

    The classifiers are not linear, since an action and its mirror image have one label, and their mean is like neither.
    """
    rows = np.concatenate(segments)
    labels = _segment_labels(source, segments, length)
    is_labelled = labels >= 0
    original_clips = np.arange(len(segments)) % len(source)
    clip_of_row = np.repeat(original_clips, [len(clip) for clip in segments])

    def trained_on(clips: Array) -> KernelRidge | None:
        """Return the classifier of these clips of the source, or None if they lack one of the simple actions."""
        is_used = np.isin(clip_of_row, clips) & is_labelled
        if set(labels[is_used]) != set(labels[is_labelled]):
            return None
        return kernel_ridge(rows[is_used], labels[is_used], random_stream("landmarks", *seed))

    full = trained_on(np.arange(len(source)))
    assert full
    held_out = [full] * len(train)
    source_identities = _identities(source)
    train_identities = _identities(train)
    strata = np.zeros(len(source), int) if source.labels is None else source.labels
    for seen_clips, unseen_clips in folds(strata, source.groups, MAX_FOLDS, random_stream("transfer", *seed)):
        unseen = set().union(*(source_identities[i] for i in unseen_clips))
        served_clips = [i for i, identity in enumerate(train_identities) if identity & unseen]
        if not served_clips:
            continue
        classifier = trained_on(seen_clips)
        if classifier:
            for i in served_clips:
                held_out[i] = classifier
    return SimpleClassifiers(full, held_out)
