"""The options of a protocol that an experiment may vary. Each gives a table its columns, and a curve its x-axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from nmfcli.evaluation import corruptions
from nmfcli.options.protocol import ProtocolOptions, percent
from nmfcli.options.record import Trait

DEFAULT_PROTOCOL = ProtocolOptions()


class Position(NamedTuple):
    """Where a protocol lies on the x-axis of a curve."""

    axis_title: str
    x: float


ANY_TITLE = ""
UNDAMAGED = Position(ANY_TITLE, 0)  # clean data starts the curve of every kind of damage
AFTER_ALL_CURVES = Position("~", 0)  # a tilde sorts after every letter


@dataclass(frozen=True)
class Axis:
    """One way in which protocols may differ, such as the size of the training set."""

    options: tuple[str, ...]  # those that vary along the axis
    heading: Callable[[ProtocolOptions], str]  # of a protocol's column in a table
    position: Callable[[ProtocolOptions], Position | None]  # None for a protocol that lies on no curve

    def with_default_options(self, protocol: ProtocolOptions) -> ProtocolOptions:
        """Return the protocol with this axis' options at their defaults, which is the same all along the axis."""
        defaults = {name: getattr(DEFAULT_PROTOCOL, name) for name in self.options}
        return replace(protocol, **defaults)

    def sort_key(self, protocol: ProtocolOptions) -> tuple[str, float, str]:
        """Return the key that sorts protocols along this axis."""
        position = self.position(protocol) or AFTER_ALL_CURVES
        return position.axis_title, position.x, self.heading(protocol)

    def curves(self, protocols: Sequence[ProtocolOptions]) -> dict[str, dict[int, float]]:
        """Return the curves that these protocols lie on, by the title of the x-axis.

        A curve maps the index of each of its protocols to that protocol's x.
        """
        positions = {}
        for index, protocol in enumerate(protocols):
            position = self.position(protocol)
            if position is not None:
                positions[index] = position
        titles = [position.axis_title for position in positions.values() if position.axis_title != ANY_TITLE]
        curves = {}
        for title in dict.fromkeys(titles):
            curves[title] = {
                index: position.x for index, position in positions.items() if position.axis_title in (title, ANY_TITLE)
            }
        return curves


def _occlusion_heading(protocol: ProtocolOptions) -> str:
    return corruptions.describe(protocol) or "clean"


def _occlusion_position(protocol: ProtocolOptions) -> Position | None:
    """Return the occluded share, or None if the test images are also corrupted in another way, as by a disguise."""
    applied = corruptions.corruptions_of(protocol)
    if not applied:
        return UNDAMAGED
    if protocol.occlude and len(applied) == 1:
        return Position("occluded share (%)", 100 * protocol.occlude)
    return None


def _training_heading(protocol: ProtocolOptions) -> str:
    if isinstance(protocol.train, int):
        return f"{protocol.train} for training"
    return f"{percent(protocol.train or 1)} for training"


def _training_position(protocol: ProtocolOptions) -> Position:
    if isinstance(protocol.train, int):
        return Position("training samples per class", protocol.train)
    return Position("training share (%)", 100 * (protocol.train or 1))


def _classes_heading(protocol: ProtocolOptions) -> str:
    return f"{protocol.classes or 'all'} classes"


def _classes_position(protocol: ProtocolOptions) -> Position | None:
    return Position("classes", protocol.classes) if protocol.classes else None


def _labelled_share(protocol: ProtocolOptions) -> float:
    """Return the share of samples whose labels the fit sees. A fit that is tested on them sees none by default."""
    if protocol.kind == "all" and protocol.labelled == 1:
        return 0
    return protocol.labelled


def _labelled_heading(protocol: ProtocolOptions) -> str:
    return f"{percent(_labelled_share(protocol))} labelled"


def _labelled_position(protocol: ProtocolOptions) -> Position:
    return Position("labelled share (%)", 100 * _labelled_share(protocol))


def _damage_heading(protocol: ProtocolOptions) -> str:
    return "clean" if protocol.corrupt == "none" else protocol.corrupt


def _damage_position(protocol: ProtocolOptions) -> Position:
    kind, size = protocol.damage
    return Position(f"{kind} (%)", 100 * size) if size else UNDAMAGED


OCCLUSION = Axis(tuple(DEFAULT_PROTOCOL.options(Trait.TEST_ONLY)), _occlusion_heading, _occlusion_position)
AXES = (
    OCCLUSION,
    Axis(("train",), _training_heading, _training_position),
    Axis(("classes",), _classes_heading, _classes_position),
    Axis(("labelled",), _labelled_heading, _labelled_position),
    Axis(("corrupt",), _damage_heading, _damage_position),
)
