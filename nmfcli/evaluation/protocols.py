"""Which samples train and which test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.hashing import digest_arrays, stream
from nmfcli.core.params import Param
from nmfcli.core.text import some
from nmfcli.data import checks
from nmfcli.data.dataset import GIVEN, HIDDEN, Dataset, build
from nmfcli.evaluation.occlusion import DISGUISES

DEFAULT_REPEATS = 20
PROTOCOL = (
    Param("task", "classify", choices=("classify", "cluster")),
    Param("split", None, kind=str),
    Param("train", None, open_low=True, high=1e9, kind=float),
    Param("repeats", None, low=1, high=1e12, kind=int),
    Param("occlude", 0.0, high=1, open_high=True),
    Param("disguise", "none", choices=("none", *DISGUISES)),
    Param("labelled", 1.0, open_low=True, high=1),
)


@dataclass(frozen=True)
class Protocol:
    task: str = "classify"
    kind: str = "random"  # or groups, named, stored; `all` for clustering
    split: str = "random"  # as typed
    train: float | int | None = 0.5
    seed: int = 0
    labelled: float = 1.0
    occlude: float = 0.0
    disguise: str = "none"


@dataclass(frozen=True, eq=False)
class Split:
    """One split. Its indices are drawn only when they are needed, from its place and the protocol alone."""

    place: tuple[object, ...]  # JSON: the repeat, and the group or a hash of fixed indices
    group: int | None = None
    fixed: tuple[Array, Array] | None = None
    originals: Array | None = None  # where there are many copies: for each sample, the first that is identical

    def sides(self, data: Dataset, protocol: Protocol) -> tuple[Array, Array]:
        """The training and test indices. A sample with no label may train, and is never tested."""
        assert data.labels is not None
        train, test = self._drawn(data, protocol)
        tested = data.labels[test] != HIDDEN
        if self.originals is not None:
            tested &= ~np.isin(self.originals[test], self.originals[train])
        return train, test[tested]

    def _drawn(self, data: Dataset, protocol: Protocol) -> tuple[Array, Array]:
        assert data.labels is not None
        everything = np.arange(len(data))
        if protocol.task == "cluster":
            return everything, everything
        rng = stream("split", protocol.seed, *self.place)
        if protocol.kind == "random":
            assert protocol.train
            drawn, back = (
                (everything, everything) if self.originals is None else np.unique(self.originals, return_inverse=True)
            )
            chosen = of_each_class(data.labels[drawn], protocol.train, rng, spare=1)[back]
            return everything[chosen], everything[~chosen]
        train, test = self.fixed or (everything[data.groups != self.group], everything[data.groups == self.group])
        return train[of_each_class(data.labels[train], protocol.train, rng)] if protocol.train else train, test


def _quota(sizes: Array, amount: float, spare: int) -> Array:
    """A count is an int. A share rounds down, but takes one at least and leaves `spare`."""
    if isinstance(amount, int):
        return np.full_like(sizes, amount)
    return np.asarray(np.maximum(np.minimum(np.floor(sizes * amount + 1e-9), sizes - spare), 1), int)


def of_each_class(labels: Array, amount: float, rng: np.random.Generator, spare: int = 0) -> Array:
    """A mask of a random share or count of each class, and of all samples that have no class."""
    if (hidden := labels == HIDDEN).any():
        hidden[~hidden] = of_each_class(labels[~hidden], amount, rng, spare) if not hidden.all() else []
        return np.asarray(hidden)
    order, sizes = np.lexsort((rng.random(len(labels)), labels)), np.bincount(labels)
    places = np.empty(len(labels), int)
    places[order] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.asarray(places < _quota(sizes, amount, spare)[labels])


def hide_labels(train: Dataset, share: float, rng: np.random.Generator) -> Dataset:
    """Keep the labels of a share of each class, one at least. The rest are gone from the copy that fits see."""
    assert train.labels is not None
    if share == 1:
        return train
    return replace(train, labels=np.where(of_each_class(train.labels, share, rng), train.labels, HIDDEN))


@dataclass(frozen=True)
class Design:
    """A protocol on one data set."""

    protocol: Protocol
    once: tuple[Split, ...]  # the splits of one repeat
    repeats: int
    samples: int  # in the smallest training set
    notes: tuple[str, ...] = ()  # on samples that are never tested, or that stay together

    def __len__(self) -> int:
        return self.repeats * len(self.once)

    def splits(self) -> list[Split]:
        return [replace(split, place=(i, *split.place)) for i in range(self.repeats) for split in self.once]


def design(data: Dataset, typed: Mapping[str, Any]) -> Design:
    """From the parsed options that were given. Whatever can't work is refused here."""
    checks.require_scorable(data)
    common = {name: typed[name] for name in ("seed", "labelled", "occlude", "disguise") if name in typed}
    protocol, repeats = Protocol(**common), typed.get("repeats")
    if typed.get("task") == "cluster":
        idle = {"tune": False, "labelled": 1, "occlude": 0, "disguise": "none"}
        for name in (*idle, "train", "split", "encoder", "classifier", "knn", "distance"):
            if typed.get(name, idle.get(name)) != idle.get(name):
                raise InputError(
                    f"--task cluster fits all samples and runs k-means on their coefficients, so it takes no --{name}"
                )
        protocol = replace(protocol, task="cluster", kind="all", split="all", train=None)
        return Design(protocol, (Split(()),), repeats or DEFAULT_REPEATS, len(data), _unlabelled_note(data))
    if (protocol.occlude or protocol.disguise != "none") and not data.layout.shape:
        raise InputError(f"--occlude and --disguise need images, and {data.name} has none; a matrix's shape is --shape")
    name, train = typed.get("split") or _default_split(data), typed.get("train")
    if train is not None and train >= 1:
        if not float(train).is_integer():
            raise InputError(f"--train must be a share below 1 or a whole count, not {train}")
        train = int(train)
    kind = name if name in ("random", "groups") else "named" if name in data.splits else "stored"
    protocol = replace(protocol, kind=kind, split=name, train=train or (0.5 if kind == "random" else None))
    once = _one_repeat(data, protocol)
    if kind == "stored" and repeats:
        if repeats > len(once):
            raise InputError(f"--repeats {repeats} is more than the {len(once)} split(s) stored in {name}")
        once, repeats = once[:repeats], 1
    if kind != "groups":
        checks.require_grouped(data, None if kind == "random" else [split.fixed for split in once if split.fixed])
    notes = _unlabelled_note(data)
    if (originals := checks.originals(data)) is not None:
        once = [replace(split, place=(*split.place, "duplicates together"), originals=originals) for split in once]
        how = "copies stay on one side of a split" if kind == "random" else "no copy of a training sample is tested"
        copies = len(data) - len(np.unique(originals))
        notes += (f"{copies:,} samples are copies of others, so {how} (see --duplicates)",)
    drawn = [(split, split.sides(data, protocol)) for split in once]
    if not (once := [split for split, (_, test) in drawn if len(test)]) and kind != "random":
        raise InputError(f"{data.name} has nothing to test: each test sample lacks a label or is a training sample too")
    notes += _require_class_sizes(data, protocol, [split for split, _ in drawn])
    smallest = min(len(train) for _, (train, _) in drawn)
    return Design(protocol, tuple(once), repeats or (DEFAULT_REPEATS if kind == "random" else 1), smallest, notes)


def _unlabelled_note(data: Dataset) -> tuple[str, ...]:
    count = int(np.sum(data.labels == HIDDEN))
    return (f"{count:,} sample(s) have no label; they take part in fits, and are never scored",) if count else ()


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


def _one_repeat(data: Dataset, protocol: Protocol) -> list[Split]:
    if protocol.kind == "random":
        return [Split(())]
    if protocol.kind == "groups":
        if len(data.group_names) < 2:
            raise InputError(
                f"group splits need two groups or more, and {data.name} has {len(data.group_names)}; see --groups"
            )
        return [Split((group,), group=group) for group in range(len(data.group_names))]
    pairs = [data.splits[protocol.split]] if protocol.kind == "named" else _stored(data, protocol.split)
    return [Split((digest_arrays(*sides),), fixed=sides) for sides in pairs]


def _stored(data: Dataset, name: str) -> list[tuple[Array, Array]]:
    if own := [sides for key, sides in data.splits.items() if key.startswith(f"{name}/")]:
        return own
    from nmfcli.data.containers import members
    from nmfcli.data.readers.arrays import read_split

    path = Path(name)
    if not path.exists():
        if len(path.parts) > 1 or path.suffix:
            raise InputError(f"no such file or folder of splits: {name}")
        raise unknown(
            f"split of {data.name}",
            name,
            dict.fromkeys(["random", "groups", *(key.split("/")[0] for key in data.splits)]),
        )
    with members(path) as found:
        files = [file.path for file in found if file.path and file.suffix in (".mat", ".npz") and not file.hidden]
    if not files or len({file.parent for file in files}) > 1:
        raise InputError(f"{name} must be a .mat or .npz file of one split, or one folder of them")
    return [read_split(file, len(data)) for file in files]


def _require_class_sizes(data: Dataset, protocol: Protocol, once: list[Split]) -> tuple[str, ...]:
    """Refuse classes that are too small. A class of one only trains, and the notes returned say so."""
    assert data.labels is not None
    labels, names, random = data.labels, data.class_names, protocol.kind == "random"
    count = protocol.train if isinstance(protocol.train, int) else 0

    def sizes(rows: Array) -> Array:
        return np.bincount(labels[rows][labels[rows] != HIDDEN], minlength=len(names))

    distinct = np.arange(len(data)) if once[0].originals is None else np.unique(once[0].originals)
    sides = [] if random else [split.sides(data, replace(protocol, train=None)) for split in once]
    lone = sizes(distinct) <= 1
    spared = lone if (~lone).sum() > 1 else np.zeros_like(lone)
    needed = max(count, 1) + 1 if random else count
    for pool in [distinct] if random else [train for train, _ in sides]:
        own = np.where(spared, needed, sizes(pool))
        if own.min() < needed:
            raise InputError(
                f"class {names[own.argmin()]!r} of {data.name} has {own.min()} sample(s) to draw on, but "
                f"{f'--train {count}' if count else 'a split'} needs {needed}"
                + (", one of them to test" if random else "")
                + ("; give --train a lower count, or a share" if count else "")
            )
    if protocol.split in ("groups", GIVEN) and not any(set(labels[train]) & set(labels[test]) for train, test in sides):
        why = (
            f"each class of {data.name} lies in one group" if protocol.kind == "groups" else "the sides share no class"
        )
        raise InputError(f"{why}, so no test class is ever trained on; use --split random")
    if random and lone.any():
        listed = some([repr(names[i]) for i in np.flatnonzero(lone)])
        return (f"a class of one sample trains and is never tested: {listed}",)
    return ()


def random_splits(
    y: Any, repeats: int = DEFAULT_REPEATS, train: float = 0.5, seed: int = 0
) -> list[tuple[Array, Array]]:
    """The training and test indices that `nmf eval` uses for these labels; scikit-learn takes them as `cv`."""
    data = replace(build(np.zeros((len(y), 0)), np.asarray(y)), name="y", duplicates_apart=True)
    plan = design(data, {"repeats": repeats, "train": train, "seed": int(seed)})
    return [split.sides(data, plan.protocol) for split in plan.splits()]
