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
from nmfcli.data.dataset import HIDDEN, Dataset, build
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

    def sides(self, data: Dataset, protocol: Protocol) -> tuple[Array, Array]:
        assert data.labels is not None
        everything = np.arange(len(data))
        if protocol.task == "cluster":
            return everything, everything
        rng = stream("split", protocol.seed, *self.place)
        if protocol.kind == "random":
            assert protocol.train
            chosen = of_each_class(data.labels, protocol.train, rng, spare=1)
            return everything[chosen], everything[~chosen]
        train, test = self.fixed or (everything[data.groups != self.group], everything[data.groups == self.group])
        return train[of_each_class(data.labels[train], protocol.train, rng)] if protocol.train else train, test


def _quota(sizes: Array, amount: float, spare: int) -> Array:
    """A count is an int. A share rounds down, but takes one at least and leaves `spare`."""
    if isinstance(amount, int):
        return np.full_like(sizes, amount)
    return np.asarray(np.maximum(np.minimum(np.floor(sizes * amount + 1e-9), sizes - spare), 1), int)


def of_each_class(labels: Array, amount: float, rng: np.random.Generator, spare: int = 0) -> Array:
    """A mask of a random share or count of each class."""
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

    def __len__(self) -> int:
        return self.repeats * len(self.once)

    def splits(self) -> list[Split]:
        return [replace(split, place=(i, *split.place)) for i in range(self.repeats) for split in self.once]


def design(data: Dataset, typed: Mapping[str, Any]) -> Design:
    """From the parsed options that were given. Whatever can't work is refused here."""
    if data.labels is None:
        raise InputError(f"{data.name} has no labels to score against; give them with --labels")
    if len(data.class_names) < 2:
        raise InputError(f"{data.name} has only one class, {data.class_names[0]!r}, so there is nothing to score")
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
        return Design(protocol, (Split(()),), repeats or DEFAULT_REPEATS, len(data))
    if (protocol.occlude or protocol.disguise != "none") and not data.layout.shape:
        raise InputError(f"--occlude and --disguise need images, and {data.name} has none; a matrix's shape is --shape")
    name, train = typed.get("split") or ("random" if data.groups is None else "groups"), typed.get("train")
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
    _require_class_sizes(data, protocol, once)
    smallest = min(len(split.sides(data, protocol)[0]) for split in once)
    return Design(protocol, tuple(once), repeats or (DEFAULT_REPEATS if kind == "random" else 1), smallest)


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
    from nmfcli.data.matrices import read_split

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


def _require_class_sizes(data: Dataset, protocol: Protocol, once: list[Split]) -> None:
    assert data.labels is not None
    count = protocol.train if isinstance(protocol.train, int) else 0
    if protocol.kind == "random":
        pools, needed = [data.labels], max(count, 1) + 1
    else:
        pools, needed = ([data.labels[split.sides(data, replace(protocol, train=None))[0]] for split in once], count)
    for labels in pools:
        sizes = np.bincount(labels, minlength=len(data.class_names))
        if sizes.min() < needed:
            asker = f"--train {count}" if count else "a split"
            raise InputError(
                f"class {data.class_names[sizes.argmin()]!r} of {data.name} has {sizes.min()} sample(s) to draw on, "
                f"but {asker} needs {needed}" + (", one of them to test" if protocol.kind == "random" else "")
            )
    if protocol.kind == "groups" and all(
        not set(pool) & set(data.labels[data.groups == s.group]) for pool, s in zip(pools, once, strict=True)
    ):
        raise InputError(
            f"each class of {data.name} lies in one group, so no test class is ever trained on; use --split random"
        )


def random_splits(
    y: Any, repeats: int = DEFAULT_REPEATS, train: float = 0.5, seed: int = 0
) -> list[tuple[Array, Array]]:
    """The training and test indices that `nmf eval` uses for these labels; scikit-learn takes them as `cv`."""
    data = replace(build(np.zeros((len(y), 0)), np.asarray(y)), name="y")
    plan = design(data, {"repeats": repeats, "train": train, "seed": int(seed)})
    return [split.sides(data, plan.protocol) for split in plan.splits()]
