"""The options of a protocol that an experiment may vary. Each gives a table its columns, and a curve its axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nmfcli.evaluation import corruptions
from nmfcli.options.protocol import ProtocolOptions, percent
from nmfcli.options.record import Trait

USUAL = ProtocolOptions()
Place = tuple[str, float] | None  # the title of a curve's axis, and where on it; a title of "" suits any


@dataclass(frozen=True)
class Axis:
    options: tuple[str, ...]
    heading: Callable[[ProtocolOptions], str]
    place: Callable[[ProtocolOptions], Place]

    def rest(self, protocol: ProtocolOptions) -> ProtocolOptions:
        """What the protocols along it have in common."""
        return replace(protocol, **{name: getattr(USUAL, name) for name in self.options})

    def order(self, protocol: ProtocolOptions) -> Any:
        title, value = self.place(protocol) or ("~", 0)
        return title, value, self.heading(protocol)

    def curves(self, protocols: Sequence[ProtocolOptions]) -> dict[str, dict[int, float]]:
        """By the axis' title: where each of these protocols, by its index, lies."""
        places = {i: place for i, protocol in enumerate(protocols) if (place := self.place(protocol))}
        titles = dict.fromkeys(title for title, _ in places.values() if title)
        return {title: {i: x for i, (own, x) in places.items() if own in (title, "")} for title in titles}


def _occluded(protocol: ProtocolOptions) -> Place:
    alone = len(corruptions.of(protocol)) == bool(protocol.occlude)
    return ("occluded share (%)" * bool(protocol.occlude), 100 * protocol.occlude) if alone else None


def _damaged(protocol: ProtocolOptions) -> Place:
    kind, size = protocol.damage
    return (f"{kind} (%)", 100 * size) if size else ("", 0)


def _trained(protocol: ProtocolOptions) -> Place:
    if isinstance(amount := protocol.train, int):
        return "training samples of a class", amount
    return "training share (%)", 100 * (amount or 1)


def _labelled(protocol: ProtocolOptions) -> float:
    """By default a fit that is tested on its own samples has no labels."""
    return 0 if protocol.kind == "all" and protocol.labelled == 1 else protocol.labelled


OCCLUSION = Axis(tuple(USUAL.options(Trait.QUERY)), lambda own: corruptions.describe(own) or "clean", _occluded)
AXES = (
    OCCLUSION,
    Axis(
        ("train",),
        lambda own: f"{own.train if isinstance(own.train, int) else percent(own.train or 1)} for training",
        _trained,
    ),
    Axis(
        ("classes",),
        lambda own: f"{own.classes or 'all'} classes",
        lambda own: ("classes", own.classes) if own.classes else None,
    ),
    Axis(
        ("labelled",),
        lambda own: f"{percent(_labelled(own))} labelled",
        lambda own: ("labelled share (%)", 100 * _labelled(own)),
    ),
    Axis(("corrupt",), lambda own: "clean" if own.corrupt == "none" else own.corrupt, _damaged),
)
