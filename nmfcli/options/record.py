"""An option is a field of a record. Its flag, YAML key, estimator argument, hash, table label and docs row follow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from functools import cache
from typing import Any, Self, get_args

from nmfcli.core.params import Param
from nmfcli.options.registry_names import REGISTERED


class Trait(Flag):
    NONE = 0
    UNHASHED = auto()  # it changes no task's result, or only through something else that is hashed
    QUERY = auto()  # it changes only the test samples, so its values share a fit
    WHOLE = auto()  # commas belong to its value, and make no axis of a grid
    LIST = auto()  # its one value is a list, and the flag may be repeated
    PATH = auto()  # it may name a file, which an experiment file gives relative to itself
    ADJUSTS = auto()  # it can change a set that is already prepared
    REMEMBERED = auto()  # a model keeps it, to read new samples alike
    TRAINING = auto()  # it means nothing for new samples
    SCORES = auto()  # it serves only to score a fit, so only `eval`, `run` and `prepare` take it


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def as_text(value: Any) -> str:
    return f"{value:.12g}" if type(value) is float else str(value).lower() if type(value) is bool else str(value)


def settings_text(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={as_text(value)}" for name, value in settings.items())


@dataclass(frozen=True, kw_only=True)
class Option(Param):
    metavar: str = ""  # by default, its choices
    usual: str = ""  # its default in words, where the data or the method decides
    traits: Trait = Trait.NONE
    suggests: str = ""  # as `registry`, for an option that takes other values too
    aliases: tuple[str, ...] = ()
    caption: Callable[[Any], str] | None = None  # a protocol's value in words; by default name=value, once it is set

    @property
    def placeholder(self) -> str:
        listed = "|".join(self.offered) if self.metavar in ("", "NAME") else ""
        return "" if self.type is bool else listed or self.metavar or "N"

    @property
    def offered(self) -> tuple[str, ...]:
        return tuple(REGISTERED.get(self.registry or self.suggests, "").split()) or self.choices

    @property
    def described(self) -> str:
        """Its help, with the choices that its placeholder does not show."""
        unshown = self.offered if "|" not in self.placeholder else ()
        return self.help + f" Choose from {', '.join(unshown)}." * bool(unshown)

    @property
    def usual_text(self) -> str:
        return self.usual or ("" if self.default in (None, ()) or self.type is bool else as_text(self.default))


def option(default: Any, metavar: str, help: str, traits: Trait = Trait.NONE, **more: Any) -> Any:
    """A field of a `Record` that users can set. `more` holds other arguments of `Option`, such as its range.

    A stored record that lacks the field loads with `default`, and a hash omits the field while it has that value. So
    `default` must mean "as before this option existed", and must never change; `usual` is for defaults that do.
    """
    return field(default=default, metadata={"metavar": metavar, "help": help, "traits": traits, **more})


# Format 1 hashed these fields at their defaults too. The list is closed, and keeps its stored tasks valid.
ALWAYS_HASHED = {"method", "rank", "params", "solving", "normalize", "blocks", "saliency", "solver", "init", "max_iter"}
ALWAYS_HASHED |= {"tol", "dtype", "encoder", "classifier", "knn", "distance", "task", "kind", "train", "seed"}
ALWAYS_HASHED |= {"labelled", "occlude", "disguise"}


@dataclass(frozen=True)
class Record:
    @classmethod
    @cache
    def options(cls, having: Trait = Trait.NONE) -> dict[str, Option]:
        """By name, in the order of the fields."""
        return {
            f.name: Option(f.name, f.default, **{"kind": (get_args(f.type) or (f.type,))[0], **f.metadata})
            for f in fields(cls)
            if f.metadata and having in f.metadata["traits"]
        }

    @classmethod
    def of(cls, typed: Mapping[str, Any], **others: Any) -> Self:
        """From those of the typed options that are this record's, checked, and then from `others` as they are."""
        return cls(**{name: own.parse(typed[name]) for name, own in cls.options().items() if name in typed} | others)

    def values(self, having: Trait = Trait.NONE) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.options(having)}

    def without(self, trait: Trait) -> Self:
        """With the options that have this trait at their defaults."""
        return replace(self, **{name: own.default for name, own in self.options(trait).items()})

    def hashed(self) -> dict[str, Any]:
        """Each field that is not at its default, unless it is declared UNHASHED."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in self.options(Trait.UNHASHED)}
        defaults = {f.name: f.default for f in fields(self)}
        return {
            name: value.hashed() if isinstance(value, Record) else value
            for name, value in values.items()
            if name in ALWAYS_HASHED or value != defaults[name]
        }
