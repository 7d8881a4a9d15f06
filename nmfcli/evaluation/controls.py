"""What `--method controls` stands for: the strongest simple alternatives for a protocol and a kind of data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nmfcli.core.arrays import is_sparse
from nmfcli.data.dataset import Dataset
from nmfcli.options.protocol import ProtocolOptions

BLOCKS = "4x4"
MIN_BLOCKED_SIDE = 16  # pixels. Smaller images get half as many blocks along a side
MEDIAN_SIZES = (3, 5)


@dataclass(frozen=True)
class DataTraits:
    """All of a data set that decides its controls."""

    kind: str
    side: int = 0  # an image's shorter one
    is_sparse: bool = False
    has_gaps: bool = False
    views: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Dataset) -> "DataTraits":
        views = tuple(name for name, _ in data.layout.views)
        return cls(data.kind, min(data.layout.shape or (0,)), is_sparse(data.samples), data.rows.has_gaps, views)


@dataclass(frozen=True)
class Setup:
    """A control, and what it does otherwise than the methods beside it."""

    method: str
    steps: tuple[str, ...] = ()  # before any that the user gives
    options: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)

    def is_met_by(self, settings: Mapping[str, Any]) -> bool:
        """Return whether a control with these options and parameters does all that this one does."""
        steps = (settings["preprocess"] or "").split("+")
        wanted = {"method": self.method, **self.options, **self.params}
        return set(self.steps) <= set(steps) and all(settings.get(name) == wanted[name] for name in wanted)

    def __str__(self) -> str:
        settings = {"preprocess": "+".join(self.steps)} if self.steps else {}
        pairs = (settings | dict(self.options) | dict(self.params)).items()
        return " ".join([self.method, *(f"{name}={value}" for name, value in pairs)])


MANHATTAN = {"classifier": "knn", "distance": "manhattan"}


def standard_controls(data: DataTraits, protocol: ProtocolOptions) -> list[Setup]:
    if protocol.task == "recover":
        return [Setup("kmeans"), Setup("purest"), Setup("ica")]
    if data.kind in ("video", "sequences"):
        return [Setup("raw"), Setup("pca")]
    if protocol.task in ("reconstruct", "rank"):
        untouched = [Setup("raw")] if protocol.damage[1] else []  # undamaged samples are their own truth
        return [*untouched, Setup("pca"), *_repaired(data, protocol, ["raw"])]

    is_clustering = protocol.task == "cluster"
    has_labels = not is_clustering or protocol.labelled < 1
    names = ["raw", "pca"]
    if is_clustering:
        names.append("spectral")
    if has_labels:
        names += ["lda", "ridge"]
    if protocol.labelled < 1:
        names.append("label-spreading")
    strongest = ["raw", "ridge" if has_labels else "spectral"]
    setups = [Setup(name) for name in names] + _repaired(data, protocol, strongest)
    if data.kind == "matrices" and not is_clustering and data.is_sparse:
        setups.append(Setup("raw", options={"classifier": "knn", "distance": "cosine"}))
    elif data.kind == "matrices" and not data.is_sparse:
        setups.append(Setup("raw", ("scale",)))
    if data.views:
        setups += [Setup(name, ("views",)) for name in strongest]
    setups += [Setup(name, ("view",), params={"view.name": view}) for view in data.views for name in strongest]
    return setups if is_clustering else setups + _against_outliers(data, protocol)


def _repaired(data: DataTraits, protocol: ProtocolOptions, methods: list[str]) -> list[Setup]:
    """Return these controls behind each step that repairs what the protocol damages."""
    damage = protocol.damage[0]
    filling = "interpolate" if data.kind == "images" else "impute"
    setups = []
    for method in methods:
        if (damage == "missing" or data.has_gaps) and not data.is_sparse:
            setups.append(Setup(method, (filling,)))
        if damage == "salt-pepper":
            setups.append(Setup(method, ("extremes", filling)))
        if damage in ("salt-pepper", "gaussian", "block") and data.kind == "images":
            setups += [Setup(method, ("median",), params={"median.size": size}) for size in MEDIAN_SIZES]
    return setups


def _against_outliers(data: DataTraits, protocol: ProtocolOptions) -> list[Setup]:
    """Return the classifiers that outliers mislead least."""
    damage = protocol.damage[0]
    is_covered = bool(protocol.occlude) or protocol.disguise != "none" or damage == "block"
    if damage != "salt-pepper" and not is_covered:
        return []
    setups = [Setup("raw", options=MANHATTAN)]
    if damage == "salt-pepper" and data.kind == "images":
        setups += [Setup("raw", ("median",), MANHATTAN, {"median.size": size}) for size in MEDIAN_SIZES]
    if is_covered and not data.has_gaps and damage != "missing" and data.side > 1:
        setups.append(Setup("ridge", options={"blocks": BLOCKS if data.side >= MIN_BLOCKED_SIDE else "2x2"}))
    return setups
