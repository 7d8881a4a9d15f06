"""From a protocol's typed options, and the data, to its splits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data import checks
from nmfcli.data.dataset import HIDDEN, Dataset, build
from nmfcli.evaluation import corruptions
from nmfcli.evaluation.splitters import DEFAULT_REPEATS, SPLITTERS, Design, Sides
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.options.protocol import VALIDATION, ProtocolOptions


def design(data: Dataset, typed: Mapping[str, Any]) -> Design:
    """From the parsed options that were given. Whatever can't work is refused here."""
    protocol = ProtocolOptions.of(typed)
    if protocol.task == "cluster" and typed.get("tune"):
        protocol = replace(protocol, validation=protocol.validation or VALIDATION)
    if protocol.validation and protocol.task != "cluster":
        raise InputError("--validation is for --task cluster; elsewhere --tune has the training samples")
    if (task := TASKS[protocol.task]).needs_labels:
        checks.require_scorable(data)
    protocol = task.with_splitter(data, protocol)
    corruptions.require_applicable(data, protocol)
    if protocol.train and protocol.train >= 1:
        if protocol.train % 1:
            raise InputError(f"--train must be a share below 1 or a whole count, not {protocol.train}")
        protocol = replace(protocol, train=int(protocol.train))
    found, count = SPLITTERS[protocol.kind].design(data, protocol, typed.get("repeats")), np.sum(data.labels == HIDDEN)
    if protocol.classes:
        return _in_subsets(data, found, protocol.classes)
    note = f"no label for {counted(count, 'sample')}, which fits use, and nothing scores"
    return replace(found, notes=(note, *found.notes)) if count and task.needs_labels else found


def _in_subsets(data: Dataset, found: Design, count: int) -> Design:
    """Samples with no label are in no subset."""
    assert data.labels is not None
    if found.protocol.kind not in ("random", "all"):
        raise InputError("--classes draws anew in each repeat, so it needs --split random or --task cluster")
    if count > len(data.class_names):
        raise InputError(f"--classes {count} is more than the {len(data.class_names)} classes of {data.name}")
    labels = data.labels[found.once[0].sides(data, found.protocol)[0]]
    return replace(found, samples=int(np.sort(np.bincount(labels[labels != HIDDEN]))[:count].sum()))


def describe(protocol: ProtocolOptions, shares: Sequence[Mapping[str, float]] = ()) -> str:
    return ", ".join(
        filter(None, [SPLITTERS[protocol.kind].describe(protocol, shares), corruptions.describe(protocol)])
    )


def random_splits(y: Any, repeats: int = DEFAULT_REPEATS, train: float = 0.5, seed: int = 0) -> list[Sides]:
    """The splits that `nmf eval` uses, as pairs of training and test indices; scikit-learn takes them as `cv`.

    Args:
        y: A label for each sample.
        repeats: The number of splits.
        train: The share (below 1) or the count of each class that trains.
        seed: As `--seed`.
    """
    data = replace(build(np.zeros((len(y), 0)), np.asarray(y)), name="y", duplicates_apart=True)
    plan = design(data, {"repeats": repeats, "train": train, "seed": int(seed)})
    return [split.sides(data, plan.protocol) for split in plan.splits()]
