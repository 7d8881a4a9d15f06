"""Which samples are for training and which for testing.

A `Splitter` is one way to divide a data set, with its checks, its wording and its significance test. For a protocol and
a data set it makes a `Design`, which lists the `Split`s.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.core.hashing import digest_arrays, random_stream
from nmfcli.core.text import abbreviated_list, counted
from nmfcli.data import checks
from nmfcli.data.dataset import GIVEN_SPLIT, Dataset
from nmfcli.data.labels import HIDDEN
from nmfcli.evaluation import statistics
from nmfcli.evaluation.sampling import draw_from_each_class
from nmfcli.options.protocol import ProtocolOptions

DEFAULT_REPEATS = 20
DEFAULT_TRAIN_SHARE = 0.5  # of each class, in random splits
# By the value of --split: why no test class is ever trained on, if that happens.
NO_SHARED_CLASS_CAUSES = {
    "groups": "each class lies in one group",
    GIVEN_SPLIT: "the training and test sets share no class",
}

SplitIndices = tuple[Array, Array]  # the indices of the training samples, and those of the test samples


@dataclass(frozen=True, eq=False)
class Split:
    """One split. Its indices are drawn only when they are needed, from its `identifier` and the protocol alone."""

    # JSON values that name the split in task hashes and random streams: the repeat, then any group or content hash.
    identifier: tuple[object, ...]
    group: int | None = None  # the group that is left out
    fixed_sides: SplitIndices | None = None  # the indices, where they are given and not drawn
    content_hash: str = ""  # of `fixed_sides`, where those come from a file
    originals: Array | None = None  # where many samples are copies: for each sample, the first one that is identical

    def indices(self, data: Dataset, protocol: ProtocolOptions) -> SplitIndices:
        """Return the training and the test indices.

        A sample with no label may be trained on, but is never tested. Nor is a copy of a training sample.
        """
        splitter = SPLITTERS[protocol.kind]
        if isinstance(splitter, Unscored):
            return np.arange(len(data)), np.arange(len(data))
        assert data.labels is not None
        rng = random_stream("split", protocol.seed, *self.identifier)
        train, test = splitter.draw(self, data, data.labels, protocol.train, rng)
        is_tested = data.labels[test] != HIDDEN
        if self.originals is not None:
            is_tested &= ~np.isin(self.originals[test], self.originals[train])
        return train, test[is_tested]


@dataclass(frozen=True)
class Design:
    """The splits of one data set under one protocol. Its length is the number of splits."""

    protocol: ProtocolOptions
    base_splits: list[Split]  # the splits that each repeat goes through, with no repeat in their `identifier` yet
    repeats: int
    min_training_size: int  # the size of the smallest training set
    notes: tuple[str, ...] = ()  # for the user, on samples that are never tested or that stay together
    shares: dict[str, float] = field(default_factory=dict)  # what --train and --labelled come to in whole samples

    def __len__(self) -> int:
        return self.repeats * len(self.base_splits)

    @property
    def content_hashes(self) -> list[str]:
        """The hash of each split that is stored, and not drawn."""
        return [split.content_hash for split in self.base_splits if split.content_hash]

    def splits(self) -> list[Split]:
        """Return the splits of all repeats."""
        splits = []
        for repeat in range(self.repeats):
            for split in self.base_splits:
                splits.append(replace(split, identifier=(repeat, *split.identifier)))
        return splits


class Splitter(ABC):
    """A way to split a data set. By default the splits are fixed, and a repeat is another pass over them."""

    wording: str  # may hold {split}, the value of --split, or {file}, the last part of that path
    spread = "mean ± standard deviation over splits"  # what a table's "a ± b" means
    test: statistics.Test = statistics.CORRECTED_T
    units = "splits"  # what its repeats are called
    is_pooled = False  # whether a score is taken over the test samples of all splits together

    def describe(self, protocol: ProtocolOptions, shares: Sequence[Mapping[str, float]] = ()) -> str:
        """Return the way of splitting in words, followed by the protocol's options."""
        file_name = PurePath(protocol.split or "").name
        phrases = [self.wording.format(split=protocol.split, file=file_name), *protocol.captions(shares)]
        return ", ".join(phrase for phrase in phrases if phrase)

    def test_under(self, protocol: ProtocolOptions) -> statistics.Test:
        """Return the significance test that suits scores under this protocol."""
        return self.test

    def spread_under(self, *protocols: ProtocolOptions) -> str:
        """Return what "a ± b" means in a table of scores under these protocols."""
        if any(protocol.classes for protocol in protocols):
            return "mean ± standard deviation over the draws of classes"
        return self.spread

    @abstractmethod
    def base_splits(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        """Return the splits of one repeat, and the number of repeats, given the values of --split and --repeats."""

    def draw(
        self, split: Split, data: Dataset, labels: Array, amount: float | None, rng: np.random.Generator
    ) -> SplitIndices:
        """Return a split's training and test indices. `amount` is the value of --train."""
        if split.fixed_sides is not None:
            train, test = split.fixed_sides
        else:
            rows = np.arange(len(data))
            train = rows[data.groups != split.group]
            test = rows[data.groups == split.group]
        if amount:
            train = train[draw_from_each_class(labels[train], amount, rng)]
        return train, test

    def check(self, data: Dataset, protocol: ProtocolOptions, splits: list[Split]) -> tuple[str, ...]:
        """Raise if the splits can't be scored. Otherwise, return notes on them for the user."""
        assert data.labels is not None
        full_sides = [split.indices(data, replace(protocol, train=None)) for split in splits]
        if not any(len(test) for _, test in full_sides):
            raise InputError(
                f"{data.name} has nothing to test: each test sample lacks a label or is a training sample too"
            )
        for train, _ in full_sides:
            _require_class_sizes(data, protocol, splits[0], train, spare=0)

        has_shared_class = any(set(data.labels[train]) & set(data.labels[test]) for train, test in full_sides)
        cause = NO_SHARED_CLASS_CAUSES.get(protocol.split or "")
        if cause and not has_shared_class:
            raise InputError(f"in {data.name}, {cause}, so no test class is ever trained on; use --split random")
        return _notes_on_copies(splits[0], "no copy of a training sample is tested")

    def design(self, data: Dataset, protocol: ProtocolOptions, repeats: int | None) -> Design:
        """Return the checked splits of the data. A split with nothing to test is left out."""
        splits, repeats = self.base_splits(data, protocol.split or "", repeats)
        originals = checks.first_identical_samples(data)
        if originals is not None:
            splits = [_keeping_copies_together(split, originals) for split in splits]
        notes = self.check(data, protocol, splits)

        tested_splits = []
        training_sizes = []
        for split in splits:
            train, test = split.indices(data, protocol)
            training_sizes.append(len(train))
            if len(test):
                tested_splits.append(split)
        shares = self._actual_shares(data, protocol, splits[0])
        return Design(protocol, tested_splits, repeats, min(training_sizes), notes, shares)

    def _actual_shares(self, data: Dataset, protocol: ProtocolOptions, split: Split) -> dict[str, float]:
        """Return the shares that --train and --labelled come to on this split, after rounding to whole samples."""
        assert data.labels is not None
        available_labels = data.labels
        if split.fixed_sides is not None or self.is_pooled:  # then --train draws from the split's training set only
            full_train, _ = split.indices(data, replace(protocol, train=None))
            available_labels = data.labels[full_train]
        train, _ = split.indices(data, protocol)
        training_labels = _without_hidden(data.labels[train])
        if not len(training_labels):
            return {}
        keeps_label = draw_from_each_class(training_labels, protocol.labelled, random_stream("shares"))
        train_share = len(training_labels) / len(_without_hidden(available_labels))
        return {"train": train_share, "labelled": float(keeps_label.mean())}


class RandomSplits(Splitter):
    """Each repeat draws its training samples anew from each class, and tests on the rest."""

    wording = "random splits"

    def design(self, data: Dataset, protocol: ProtocolOptions, repeats: int | None) -> Design:
        protocol = replace(protocol, train=protocol.train or DEFAULT_TRAIN_SHARE)
        return super().design(data, protocol, repeats)

    def base_splits(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        checks.require_grouped(data, None)
        return [Split(identifier=())], repeats or DEFAULT_REPEATS

    def draw(
        self, split: Split, data: Dataset, labels: Array, amount: float | None, rng: np.random.Generator
    ) -> SplitIndices:
        assert amount
        if split.originals is None:
            is_training = draw_from_each_class(labels, amount, rng, spare=1)
        else:  # only the originals are drawn, and each copy goes where its original goes
            originals, original_of_sample = np.unique(split.originals, return_inverse=True)
            is_training = draw_from_each_class(labels[originals], amount, rng, spare=1)[original_of_sample]
        rows = np.arange(len(data))
        return rows[is_training], rows[~is_training]

    def check(self, data: Dataset, protocol: ProtocolOptions, splits: list[Split]) -> tuple[str, ...]:
        split = splits[0]
        _require_class_sizes(data, protocol, split, _distinct_samples(data, split), spare=1)
        notes = _notes_on_copies(split, "a sample and its copies are all trained on or all tested")
        single_classes = np.flatnonzero(_is_single_sample_class(data, split))
        if len(single_classes):
            names = abbreviated_list([repr(data.class_names[index]) for index in single_classes])
            notes += (f"a class with one sample is trained on, and never tested: {names}",)
        return notes


class LeaveOneGroupOut(Splitter):
    """Each group in turn is the test set."""

    wording = "leave one group out"
    spread = "pooled over samples ± standard deviation over the groups left out"
    test = statistics.OVER_GROUPS
    is_pooled = True

    def base_splits(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        count = len(data.group_names)
        if count < 2:
            raise InputError(f"group splits need two groups or more, and {data.name} has {count}; see --groups")
        splits = [Split(identifier=(group,), group=group) for group in range(count)]
        return splits, repeats or 1


class NamedSplit(Splitter):
    """One split that comes with the data set."""

    wording = "the split {split}"
    spread = "mean ± standard deviation over seeds"
    test = statistics.MCNEMAR

    def base_splits(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        return _fixed_splits(data, [data.splits[name]]), repeats or 1


class StoredSplits(Splitter):
    """A series of splits, from the data set or from files. Here --repeats says how many of them are used."""

    wording = "the stored splits {file}"

    def base_splits(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        series = _find_stored_splits(data, name)
        if repeats and repeats > len(series):
            raise InputError(f"--repeats {repeats} is more than the {counted(len(series), 'split')} stored in {name}")
        return _fixed_splits(data, series[:repeats]), 1


class AllSamples(Splitter):
    """All samples are both fitted and scored, as in clustering.

    The repeats reuse the same samples, so the significance test says nothing about other samples.
    """

    wording = "k-means on all samples"
    spread = NamedSplit.spread
    test = statistics.OVER_SEEDS
    units = "repeats"

    def test_under(self, protocol: ProtocolOptions) -> statistics.Test:
        """Return the significance test that suits scores under this protocol.

        Repeats that draw classes, labels or damage draw them alike for every method. Their scores are true pairs, and
        so get the more powerful test.
        """
        _, damage_size = protocol.damage
        has_draws = bool(protocol.classes or damage_size or protocol.labelled < 1 or protocol.validation)
        if has_draws and self.test is statistics.OVER_SEEDS:
            return statistics.OVER_REPEATS
        return self.test

    def base_splits(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        rows = np.arange(len(data))
        return [Split(identifier=(), fixed_sides=(rows, rows))], repeats or DEFAULT_REPEATS

    def design(self, data: Dataset, protocol: ProtocolOptions, repeats: int | None) -> Design:
        splits, repeats = self.base_splits(data, "", repeats)
        shares = {}
        if protocol.labelled < 1:
            shares = self._actual_shares(data, protocol, splits[0])
        if shares.get("labelled") == 1:
            raise InputError(f"--labelled {protocol.labelled:g} leaves no sample of {data.name} to score")
        return Design(protocol, splits, repeats, len(data), shares=shares)


class Unscored(AllSamples):
    """All samples, whether labelled or not, for the tasks that score entries or components and no labels."""

    def __init__(self, wording: str) -> None:
        self.wording = wording


class Draws(Unscored):
    """Each repeat is a new draw of a planted set, so the repeats are independent."""

    spread = "mean ± standard deviation over draws"
    test = statistics.OVER_DRAWS
    units = "draws"


SPLITTERS: dict[str, Splitter] = {
    "random": RandomSplits(),
    "groups": LeaveOneGroupOut(),
    "named": NamedSplit(),
    "stored": StoredSplits(),
    "all": AllSamples(),
    "whole": Unscored("a fit of all samples"),
    "entries": Unscored("held-out entries"),
    "draws": Draws("a new draw in each repeat"),
}
# The splitters that --split can't name. They follow from the task, or from the name or path of a split.
IMPLIED_SPLITTERS = ("named", "stored", "all", "whole", "entries", "draws")


def selectable_splitters() -> list[str]:
    """Return the names of the splitters that --split takes."""
    return [name for name in SPLITTERS if name not in IMPLIED_SPLITTERS]


def with_splitter(data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
    """Return the protocol with --split filled in, and with the kind of splitter that this comes to."""
    name = protocol.split or _default_split(data)
    if name in selectable_splitters():
        kind = name
    elif name in data.splits:
        kind = "named"
    else:
        kind = "stored"
    return replace(protocol, kind=kind, split=name)


def _default_split(data: Dataset) -> str:
    """Return the value of --split where none is given. Raise if the data's division and its groups disagree."""
    if data.groups is None:
        return GIVEN_SPLIT if GIVEN_SPLIT in data.splits else "random"
    if GIVEN_SPLIT not in data.splits:
        return "groups"
    train, test = data.splits[GIVEN_SPLIT]
    shared_groups = np.intersect1d(data.groups[train], data.groups[test])
    if len(shared_groups):
        group = data.group_names[shared_groups[0]]
        raise InputError(
            f"{data.name} comes divided, but group {group!r} is in both the training and the test set; use --split "
            "groups to keep each group together, or --split given to keep the division"
        )
    return GIVEN_SPLIT


def _fixed_splits(data: Dataset, series: list[SplitIndices]) -> list[Split]:
    """Return a split for each pair of indices. It is known by its content, so that moving its file changes no hash."""
    checks.require_grouped(data, series)
    splits = []
    for sides in series:
        content_hash = digest_arrays(*sides)
        splits.append(Split(identifier=(content_hash,), fixed_sides=sides, content_hash=content_hash))
    return splits


def _find_stored_splits(data: Dataset, name: str) -> list[SplitIndices]:
    """Return the data set's series of splits of this name, or else the splits in the file or folder at this path."""
    series = [sides for key, sides in data.splits.items() if key.startswith(f"{name}/")]
    if series:
        return series
    path = Path(name)
    if path.exists():
        return _read_split_files(name, len(data))
    if len(path.parts) > 1 or path.suffix:
        raise InputError(f"no such file or folder of splits: {name}")
    keys = [key for key in (*SPLITTERS, *data.splits) if key not in IMPLIED_SPLITTERS]
    known_names = dict.fromkeys(key.split("/")[0] for key in keys)
    raise unknown_name_error(f"split of {data.name}", name, known_names)


def _read_split_files(name: str, sample_count: int) -> list[SplitIndices]:
    from nmfcli.reading.cells.stored_splits import read_split
    from nmfcli.reading.containers import members

    paths = []
    with members(Path(name)) as files:
        for file in files:
            if file.path and file.suffix in (".mat", ".npz") and not file.hidden:
                paths.append(file.path)
    folders = {path.parent for path in paths}
    if len(folders) != 1:
        raise InputError(f"{name} must be a .mat or .npz file of one split, or one folder of them")
    return [read_split(path, sample_count) for path in paths]


def _keeping_copies_together(split: Split, originals: Array) -> Split:
    return replace(split, identifier=(*split.identifier, "duplicates together"), originals=originals)


def _distinct_samples(data: Dataset, split: Split) -> Array:
    """Return the indices of the samples, without the copies that the split keeps with their originals."""
    if split.originals is None:
        return np.arange(len(data))
    return np.unique(split.originals)


def _notes_on_copies(split: Split, consequence: str) -> tuple[str, ...]:
    """Return a note on how many samples are copies, if the split knows of any."""
    if split.originals is None:
        return ()
    copy_count = len(split.originals) - len(np.unique(split.originals))
    if not copy_count:
        return ()
    return (f"{copy_count:,} samples are copies of others, so {consequence} (see --duplicates)",)


def _without_hidden(labels: Array) -> Array:
    return np.asarray(labels[labels != HIDDEN])


def _class_sizes(data: Dataset, rows: Array) -> Array:
    """Return how many of the samples at `rows` each class has."""
    assert data.labels is not None
    return np.bincount(_without_hidden(data.labels[rows]), minlength=len(data.class_names))


def _is_single_sample_class(data: Dataset, split: Split) -> Array:
    """Return a mask of the classes that have one distinct sample at most, and so can't be both trained and tested."""
    return np.asarray(_class_sizes(data, _distinct_samples(data, split)) <= 1)


def _require_class_sizes(data: Dataset, protocol: ProtocolOptions, split: Split, rows: Array, spare: int) -> None:
    """Raise if a class has too few samples among `rows` to give what --train asks for, and `spare` more for testing.

    A class of one sample is exempt, as long as two larger classes are left to test.
    """
    train_count = protocol.train if isinstance(protocol.train, int) else 0
    needed = max(train_count, spare) + spare
    sizes = _class_sizes(data, rows)
    is_single = _is_single_sample_class(data, split)
    if np.sum(~is_single) >= 2:
        sizes[is_single] = needed
    if sizes.min() >= needed:
        return

    name = data.class_names[sizes.argmin()]
    demander = f"--train {train_count}" if train_count else "a split"
    message = f"class {name!r} of {data.name} has {counted(sizes.min(), 'sample')} available, but "
    message += f"{demander} needs {needed}"
    if spare:
        message += ", one of them to test"
    if train_count:
        message += "; give --train a lower count, or a share"
    raise InputError(message)
