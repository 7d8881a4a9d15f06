"""Which samples train and which test. A splitter has its own checks, wording and significance test."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.hashing import digest_arrays, stream
from nmfcli.core.text import counted, some
from nmfcli.data import checks
from nmfcli.data.dataset import GIVEN, HIDDEN, Dataset
from nmfcli.evaluation import statistics
from nmfcli.evaluation.sampling import of_each_class
from nmfcli.options.protocol import ProtocolOptions

DEFAULT_REPEATS = 20
UNSHARED = {"groups": "each class lies in one group", GIVEN: "the sides share no class"}
Sides = tuple[Array, Array]  # the training and the test indices


@dataclass(frozen=True, eq=False)
class Split:
    """One split. Its indices are drawn only when they are needed, from its place and the protocol alone."""

    place: tuple[object, ...]  # JSON: the repeat, and the group or a hash of fixed indices
    group: int | None = None
    fixed: Sides | None = None
    originals: Array | None = None  # where there are many copies: for each sample, the first that is identical
    content: str = ""  # a hash of `fixed`, where that comes from a file

    def sides(self, data: Dataset, protocol: ProtocolOptions) -> Sides:
        """A sample with no label may train, and is never tested."""
        if isinstance(splitter := SPLITTERS[protocol.kind], Unscored):
            return np.arange(len(data)), np.arange(len(data))
        assert data.labels is not None
        rng = stream("split", protocol.seed, *self.place)
        train, test = splitter.draw(self, data, data.labels, protocol.train, rng)
        tested = data.labels[test] != HIDDEN
        if self.originals is not None:
            tested &= ~np.isin(self.originals[test], self.originals[train])
        return train, test[tested]


@dataclass(frozen=True)
class Design:
    """A protocol on one data set."""

    protocol: ProtocolOptions
    once: list[Split]  # the splits of one repeat
    repeats: int
    samples: int  # in the smallest training set
    notes: tuple[str, ...] = ()  # on samples that are never tested, or that stay together
    shares: dict[str, float] = field(default_factory=dict)  # what --train and --labelled come to in whole samples

    def __len__(self) -> int:
        return self.repeats * len(self.once)

    def splits(self) -> list[Split]:
        return [replace(split, place=(i, *split.place)) for i in range(self.repeats) for split in self.once]


class Splitter(ABC):
    """By default each split's sides are fixed, and a repeat is another pass over them."""

    wording: str  # may name the protocol's {split}, or the {file} at its end
    spread = "mean ± standard deviation over splits"
    test = statistics.CORRECTED_T
    units = "splits"  # what its repeats are called
    pooled = False  # a score is taken over all splits' samples together

    def describe(self, protocol: ProtocolOptions, shares: Sequence[Mapping[str, float]] = ()) -> str:
        what = self.wording.format(split=protocol.split, file=PurePath(protocol.split or "").name)
        return ", ".join(filter(None, [what, *protocol.captions(shares)]))

    def test_under(self, protocol: ProtocolOptions) -> statistics.Test:
        return self.test

    def spread_under(self, *protocols: ProtocolOptions) -> str:
        subsets = any(protocol.classes for protocol in protocols)
        return "mean ± standard deviation over the draws of classes" if subsets else self.spread

    @abstractmethod
    def once(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        """The splits of one repeat, and the number of repeats."""

    def draw(self, split: Split, data: Dataset, labels: Array, amount: float | None, rng: np.random.Generator) -> Sides:
        everything = np.arange(len(data))
        train, test = split.fixed or (everything[data.groups != split.group], everything[data.groups == split.group])
        return train[of_each_class(labels[train], amount, rng)] if amount else train, test

    def check(self, data: Dataset, protocol: ProtocolOptions, once: list[Split]) -> tuple[str, ...]:
        """Refuse what can't be scored. Gives notes."""
        assert data.labels is not None
        sides = [split.sides(data, replace(protocol, train=None)) for split in once]
        if not any(len(test) for _, test in sides):
            raise InputError(
                f"{data.name} has nothing to test: each test sample lacks a label or is a training sample too"
            )
        _require_class_sizes(data, protocol, once[0], [train for train, _ in sides], spare=0)
        shared = any(set(data.labels[train]) & set(data.labels[test]) for train, test in sides)
        if not shared and (why := UNSHARED.get(protocol.split or "")):
            raise InputError(f"in {data.name}, {why}, so no test class is ever trained on; use --split random")
        return _copies_note(once[0], "no copy of a training sample is tested")

    def design(self, data: Dataset, protocol: ProtocolOptions, repeats: int | None) -> Design:
        once, repeats = self.once(data, protocol.split or "", repeats)
        if (originals := checks.originals(data)) is not None:
            once = [replace(split, place=(*split.place, "duplicates together"), originals=originals) for split in once]
        notes, drawn = self.check(data, protocol, once), {split: split.sides(data, protocol) for split in once}
        tested = [split for split, (_, test) in drawn.items() if len(test)]
        smallest = min(len(train) for train, _ in drawn.values())
        return Design(protocol, tested, repeats, smallest, notes, self._shares(data, protocol, once[0]))

    def _shares(self, data: Dataset, protocol: ProtocolOptions, split: Split) -> dict[str, float]:
        assert data.labels is not None
        pool = split.sides(data, replace(protocol, train=None))[0] if split.fixed or self.pooled else slice(None)
        offered, taken = (
            own[own != HIDDEN] for own in (data.labels[pool], data.labels[split.sides(data, protocol)[0]])
        )
        kept = of_each_class(taken, protocol.labelled, stream("shares"))
        return {"train": len(taken) / len(offered), "labelled": float(kept.mean())} if len(taken) else {}


class RandomSplits(Splitter):
    wording = "random splits"

    def design(self, data: Dataset, protocol: ProtocolOptions, repeats: int | None) -> Design:
        return super().design(data, replace(protocol, train=protocol.train or 0.5), repeats)

    def once(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        checks.require_grouped(data, None)
        return [Split(())], repeats or DEFAULT_REPEATS

    def draw(self, split: Split, data: Dataset, labels: Array, amount: float | None, rng: np.random.Generator) -> Sides:
        assert amount
        rows = np.arange(len(data))
        drawn, back = (rows, rows) if split.originals is None else np.unique(split.originals, return_inverse=True)
        chosen = of_each_class(labels[drawn], amount, rng, spare=1)[back]
        return rows[chosen], rows[~chosen]

    def check(self, data: Dataset, protocol: ProtocolOptions, once: list[Split]) -> tuple[str, ...]:
        lone = some([repr(name) for name in _require_class_sizes(data, protocol, once[0], [], spare=1)])
        notes = (f"a class of one sample trains and is never tested: {lone}",) if lone else ()
        return _copies_note(once[0], "copies stay on one side of a split") + notes


class LeaveOneGroupOut(Splitter):
    wording = "leave one group out"
    spread = "pooled over samples ± standard deviation over the groups left out"
    test = statistics.OVER_GROUPS
    pooled = True

    def once(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        if (count := len(data.group_names)) < 2:
            raise InputError(f"group splits need two groups or more, and {data.name} has {count}; see --groups")
        return [Split((group,), group=group) for group in range(count)], repeats or 1


class NamedSplit(Splitter):
    wording = "the split {split}"
    spread = "mean ± standard deviation over seeds"
    test = statistics.MCNEMAR

    def once(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        return _fixed(data, [data.splits[name]]), repeats or 1


class StoredSplits(Splitter):
    wording = "the stored splits {file}"

    def once(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        pairs = _stored(data, name)
        if repeats and repeats > len(pairs):
            raise InputError(f"--repeats {repeats} is more than the {counted(len(pairs), 'split')} stored in {name}")
        return _fixed(data, pairs[:repeats]), 1


class AllSamples(Splitter):
    """Its repeats reuse the same samples, so its test says nothing of other samples."""

    wording = "k-means on all samples"
    spread = NamedSplit.spread
    test = statistics.OVER_SEEDS
    units = "repeats"

    def test_under(self, protocol: ProtocolOptions) -> statistics.Test:
        """Repeats that draw classes, labels or damage are true pairs, and so get the more powerful test."""
        draws = protocol.classes or protocol.damage[1] or protocol.labelled < 1 or protocol.validation
        return statistics.OVER_REPEATS if draws and self.test is statistics.OVER_SEEDS else self.test

    def once(self, data: Dataset, name: str, repeats: int | None) -> tuple[list[Split], int]:
        return [Split((), fixed=(np.arange(len(data)),) * 2)], repeats or DEFAULT_REPEATS

    def design(self, data: Dataset, protocol: ProtocolOptions, repeats: int | None) -> Design:
        once, repeats = self.once(data, "", repeats)
        shares = self._shares(data, protocol, once[0]) if protocol.labelled < 1 else {}
        if shares.get("labelled") == 1:
            raise InputError(f"--labelled {protocol.labelled:g} leaves no sample of {data.name} to score")
        return Design(protocol, once, repeats, len(data), shares=shares)


class Unscored(AllSamples):
    """For tasks that score entries, not labels."""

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
# The splitters that --split does not name: they follow from a split's own name, or from the task.
UNNAMED = ("named", "stored", "all", "whole", "entries", "draws")


def with_splitter(data: Dataset, protocol: ProtocolOptions) -> ProtocolOptions:
    name = protocol.split or _default_split(data)
    kind = name if name in SPLITTERS and name not in UNNAMED else "named" if name in data.splits else "stored"
    return replace(protocol, kind=kind, split=name)


def _default_split(data: Dataset) -> str:
    if GIVEN not in data.splits:
        return "random" if data.groups is None else "groups"
    train, test = data.splits[GIVEN]
    if data.groups is not None and len(shared := np.intersect1d(data.groups[train], data.groups[test])):
        raise InputError(
            f"{data.name} comes divided, but group {data.group_names[shared[0]]!r} is on both sides; use --split "
            "groups to keep each group on one side, or --split given to keep the division"
        )
    return GIVEN


def _fixed(data: Dataset, pairs: list[Sides]) -> list[Split]:
    checks.require_grouped(data, pairs)
    return [Split((content := digest_arrays(*sides),), fixed=sides, content=content) for sides in pairs]


def _stored(data: Dataset, name: str) -> list[Sides]:
    if own := [sides for key, sides in data.splits.items() if key.startswith(f"{name}/")]:
        return own
    from nmfcli.reading.cells.stored_splits import read_split
    from nmfcli.reading.containers import members

    path = Path(name)
    if not path.exists():
        if len(path.parts) > 1 or path.suffix:
            raise InputError(f"no such file or folder of splits: {name}")
        known = dict.fromkeys(key.split("/")[0] for key in (*SPLITTERS, *data.splits) if key not in UNNAMED)
        raise unknown(f"split of {data.name}", name, known)
    with members(path) as found:
        files = [file.path for file in found if file.path and file.suffix in (".mat", ".npz") and not file.hidden]
    if not files or len({file.parent for file in files}) > 1:
        raise InputError(f"{name} must be a .mat or .npz file of one split, or one folder of them")
    return [read_split(file, len(data)) for file in files]


def _copies_note(split: Split, how: str) -> tuple[str, ...]:
    copies = 0 if split.originals is None else len(split.originals) - len(np.unique(split.originals))
    return (f"{copies:,} samples are copies of others, so {how} (see --duplicates)",) if copies else ()


def _require_class_sizes(
    data: Dataset, protocol: ProtocolOptions, split: Split, pools: list[Array], spare: int
) -> list[str]:
    """Refuse a class that is too small in one of `pools`, or else in all the data. Gives the classes of one sample,
    which only train. `spare` samples of each class are needed for testing."""
    assert data.labels is not None
    labels, names, count = data.labels, data.class_names, protocol.train if isinstance(protocol.train, int) else 0

    def sizes(rows: Array) -> Array:
        return np.bincount(labels[rows][labels[rows] != HIDDEN], minlength=len(names))

    distinct = np.arange(len(data)) if split.originals is None else np.unique(split.originals)
    lone, needed = sizes(distinct) <= 1, max(count, spare) + spare
    for pool in pools or [distinct]:
        own = np.where(lone & ((~lone).sum() > 1), needed, sizes(pool))
        if own.min() < needed:
            raise InputError(
                f"class {names[own.argmin()]!r} of {data.name} has {counted(own.min(), 'sample')} to draw on, but "
                f"{f'--train {count}' if count else 'a split'} needs {needed}"
                + (", one of them to test" if spare else "")
                + ("; give --train a lower count, or a share" if count else "")
            )
    return [names[i] for i in np.flatnonzero(lone)]
