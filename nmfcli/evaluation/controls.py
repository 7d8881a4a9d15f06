"""What `--method controls` stands for: the strongest simple alternatives for a protocol and a kind of data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nmfcli.core.arrays import is_sparse
from nmfcli.data.dataset import Dataset
from nmfcli.options.protocol import ProtocolOptions

BLOCKS = "4x4"  # how the control for covered images cuts an image up
SMALL_IMAGE_BLOCKS = "2x2"
MIN_LARGE_IMAGE_SIDE = 16  # in pixels. An image with a shorter side gets SMALL_IMAGE_BLOCKS
MEDIAN_SIZES = (3, 5)  # the widths of the median filters, in pixels
MANHATTAN_NEIGHBOURS = {"classifier": "knn", "distance": "manhattan"}
COSINE_NEIGHBOURS = {"classifier": "knn", "distance": "cosine"}


@dataclass(frozen=True)
class DataTraits:
    """The properties of a data set that decide its controls. Manifests store them."""

    kind: str
    side: int = 0  # the shorter side of an image, in pixels
    is_sparse: bool = False
    has_gaps: bool = False
    views: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Dataset) -> "DataTraits":
        return cls(
            kind=data.kind,
            side=min(data.layout.shape or (0,)),
            is_sparse=is_sparse(data.samples),
            has_gaps=data.rows.has_gaps,
            views=tuple(name for name, _ in data.layout.views),
        )


@dataclass(frozen=True)
class Setup:
    """A control method, with the settings in which it differs from the methods that it is compared with."""

    method: str
    steps: tuple[str, ...] = ()  # preprocessing steps, which come before any that the user gives
    options: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)

    def is_met_by(self, settings: Mapping[str, Any]) -> bool:
        """Return whether a configuration with these options and parameters does all that this control does."""
        steps = (settings["preprocess"] or "").split("+")
        if not set(self.steps) <= set(steps):
            return False
        required = {"method": self.method, **self.options, **self.params}
        return all(settings.get(name) == value for name, value in required.items())

    def __str__(self) -> str:
        settings: dict[str, Any] = {}
        if self.steps:
            settings["preprocess"] = "+".join(self.steps)
        settings.update(self.options)
        settings.update(self.params)
        assignments = [f"{name}={value}" for name, value in settings.items()]
        return " ".join([self.method, *assignments])


def standard_controls(data: DataTraits, protocol: ProtocolOptions) -> list[Setup]:
    """Return the controls that a method should be compared with, on such data and under this protocol."""
    if protocol.task == "recover":
        return [Setup("kmeans"), Setup("purest"), Setup("ica")]
    if data.kind in ("video", "sequences"):
        return [Setup("raw"), Setup("pca")]
    if protocol.task in ("reconstruct", "rank"):
        return _reconstruction_controls(data, protocol)
    return _labelling_controls(data, protocol)


def _reconstruction_controls(data: DataTraits, protocol: ProtocolOptions) -> list[Setup]:
    _, damage_size = protocol.damage
    setups = []
    if damage_size:  # without damage, the raw samples are the truth itself
        setups.append(Setup("raw"))
    setups.append(Setup("pca"))
    return setups + _repairing_controls(data, protocol, ["raw"])


def _labelling_controls(data: DataTraits, protocol: ProtocolOptions) -> list[Setup]:
    """Return the controls for classification or clustering."""
    is_clustering = protocol.task == "cluster"
    has_labels = not is_clustering or protocol.labelled < 1

    setups = [Setup("raw"), Setup("pca")]
    if is_clustering:
        setups.append(Setup("spectral"))
    if has_labels:
        setups += [Setup("lda"), Setup("ridge")]
    if protocol.labelled < 1:
        setups.append(Setup("label-spreading"))

    strongest = ["raw", "ridge"] if has_labels else ["raw", "spectral"]
    setups += _repairing_controls(data, protocol, strongest)
    if data.kind == "matrices":
        if not data.is_sparse:
            setups.append(Setup("raw", steps=("scale",)))
        elif not is_clustering:
            setups.append(Setup("raw", options=COSINE_NEIGHBOURS))
    setups += _view_controls(data, strongest)
    if not is_clustering:
        setups += _outlier_controls(data, protocol)
    return setups


def _repairing_controls(data: DataTraits, protocol: ProtocolOptions, methods: list[str]) -> list[Setup]:
    """Return each of the methods, after each preprocessing step that repairs what the protocol damages."""
    damage, _ = protocol.damage
    filling_step = "interpolate" if data.kind == "images" else "impute"
    setups = []
    for method in methods:
        if (damage == "missing" or data.has_gaps) and not data.is_sparse:
            setups.append(Setup(method, steps=(filling_step,)))
        if damage == "salt-pepper":
            setups.append(Setup(method, steps=("extremes", filling_step)))
        if damage in ("salt-pepper", "gaussian", "block") and data.kind == "images":
            for size in MEDIAN_SIZES:
                setups.append(Setup(method, steps=("median",), params={"median.size": size}))
    return setups


def _view_controls(data: DataTraits, methods: list[str]) -> list[Setup]:
    """Return each of the methods on all of the data's views together, and then on each view alone."""
    if not data.views:
        return []
    setups = [Setup(method, steps=("views",)) for method in methods]
    for view in data.views:
        for method in methods:
            setups.append(Setup(method, steps=("view",), params={"view.name": view}))
    return setups


def _outlier_controls(data: DataTraits, protocol: ProtocolOptions) -> list[Setup]:
    """Return the classifiers that outliers mislead least, if the protocol makes outliers."""
    damage, _ = protocol.damage
    is_covered = bool(protocol.occlude) or protocol.disguise != "none" or damage == "block"
    if damage != "salt-pepper" and not is_covered:
        return []
    setups = [Setup("raw", options=MANHATTAN_NEIGHBOURS)]
    if damage == "salt-pepper" and data.kind == "images":
        for size in MEDIAN_SIZES:
            setups.append(Setup("raw", steps=("median",), options=MANHATTAN_NEIGHBOURS, params={"median.size": size}))
    if is_covered and not data.has_gaps and damage != "missing" and data.side > 1:
        blocks = BLOCKS if data.side >= MIN_LARGE_IMAGE_SIDE else SMALL_IMAGE_BLOCKS
        setups.append(Setup("ridge", options={"blocks": blocks}))
    return setups
