"""From a protocol's typed options, and the data, to its splits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data import checks
from nmfcli.data.dataset import Dataset, build_dataset
from nmfcli.data.labels import HIDDEN
from nmfcli.evaluation import corruptions
from nmfcli.evaluation.splitters import DEFAULT_REPEATS, SPLITTERS, Design, SplitIndices
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.options.protocol import DEFAULT_VALIDATION_SHARE, ProtocolOptions


def design_splits(data: Dataset, typed: Mapping[str, Any]) -> Design:
    """Return the splits of the data that the options ask for. Raise if the options can't work on this data.

    `typed` holds the parsed options that the user gave.
    """
    protocol = _resolved_protocol(data, typed)
    split_design = SPLITTERS[protocol.kind].design(data, protocol, typed.get("repeats"))
    if protocol.classes:
        return _for_class_subsets(data, split_design, protocol.classes)
    unlabelled_count = np.sum(data.labels == HIDDEN)
    if unlabelled_count and TASKS[protocol.task].needs_labels:
        note = (
            f"no label for {counted(unlabelled_count, 'sample')}; unlabelled samples are used in fits, but never scored"
        )
        return replace(split_design, notes=(note, *split_design.notes))
    return split_design


def _resolved_protocol(data: Dataset, typed: Mapping[str, Any]) -> ProtocolOptions:
    """Return the checked protocol, with its splitter and with the defaults that depend on other options."""
    protocol = ProtocolOptions.of(typed)
    if protocol.task == "cluster" and typed.get("tune"):
        protocol = replace(protocol, validation=protocol.validation or DEFAULT_VALIDATION_SHARE)
    if protocol.validation and protocol.task != "cluster":
        raise InputError("--validation is for --task cluster; in other tasks, --tune uses the training set")

    task_kind = TASKS[protocol.task]
    if task_kind.needs_labels:
        checks.require_scorable(data)
    protocol = task_kind.with_splitter(data, protocol)
    corruptions.require_applicable(data, protocol)

    if protocol.train and protocol.train >= 1:
        if protocol.train % 1:
            raise InputError(f"--train must be a share below 1 or a whole count, not {protocol.train}")
        protocol = replace(protocol, train=int(protocol.train))  # from here on, the type tells a count from a share
    return protocol


def _for_class_subsets(data: Dataset, split_design: Design, class_count: int) -> Design:
    """Return the design with the size of the smallest training set that --classes can draw.

    Samples with no label are in no subset.
    """
    assert data.labels is not None
    protocol = split_design.protocol
    if protocol.kind not in ("random", "all"):
        raise InputError("--classes draws anew in each repeat, so it needs --split random or --task cluster")
    if class_count > len(data.class_names):
        raise InputError(f"--classes {class_count} is more than the {len(data.class_names)} classes of {data.name}")
    train, _ = split_design.base_splits[0].indices(data, protocol)
    labels = data.labels[train]
    class_sizes = np.sort(np.bincount(labels[labels != HIDDEN]))
    return replace(split_design, min_training_size=int(class_sizes[:class_count].sum()))


def describe(protocol: ProtocolOptions, shares: Sequence[Mapping[str, float]] = ()) -> str:
    """Return the protocol in words. `shares` has the `Design.shares` of each data set that it was used on."""
    phrases = [SPLITTERS[protocol.kind].describe(protocol, shares), corruptions.describe(protocol)]
    return ", ".join(phrase for phrase in phrases if phrase)


def random_splits(y: Any, repeats: int = DEFAULT_REPEATS, train: float = 0.5, seed: int = 0) -> list[SplitIndices]:
    """The splits that `nmf eval` uses, as pairs of training and test indices; scikit-learn takes them as `cv`.

    Args:
        y: A label for each sample.
        repeats: The number of splits.
        train: The share (below 1) or the count of each class that trains.
        seed: As `--seed`.
    """
    # These samples have no features, so they must not be taken for copies of each other.
    labels_only = build_dataset(np.zeros((len(y), 0)), np.asarray(y))
    data = replace(labels_only, name="y", duplicates_apart=True)
    split_design = design_splits(data, {"repeats": repeats, "train": train, "seed": int(seed)})
    return [split.indices(data, split_design.protocol) for split in split_design.splits()]
