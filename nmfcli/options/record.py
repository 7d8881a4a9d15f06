"""How options are declared: as fields of a dataclass, called a record.

An option's flag, key in experiment files, estimator argument, hash, table label and row in the docs all follow from
that one declaration.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from functools import cache
from typing import Any, Self, get_args

from nmfcli.core.params import Param
from nmfcli.options.registry_names import REGISTERED


class Trait(Flag):
    """A property of an option, by which other code decides how to treat it. Combine several with `|`."""

    NONE = 0
    UNHASHED = auto()  # it changes no task's result, or only through something else that is hashed
    TEST_ONLY = auto()  # it changes only the test samples, so one fit serves all its values
    KEEPS_COMMAS = auto()  # a comma is part of its value, and does not separate values to compare
    LIST = auto()  # its one value is a list, and the flag may be repeated
    PATH = auto()  # it may name a file. In an experiment file, the path is relative to that file
    ADJUSTS_PREPARED = auto()  # it can change a data set that is already prepared
    REMEMBERED = auto()  # a model keeps it, to read new samples in the same way
    TRAINING_ONLY = auto()  # it means nothing for new samples
    SCORING_ONLY = auto()  # it serves only to score a fit, so only `eval`, `run` and `prepare` take it


def flag(name: str) -> str:
    """Return an option's name as it is typed, such as --max-iter for max_iter."""
    return f"--{name.replace('_', '-')}"


def as_text(value: object) -> str:
    """Return an option's value as a user would type it."""
    if type(value) is float:
        return f"{value:.12g}"
    if type(value) is bool:
        return str(value).lower()
    return str(value)


def settings_text(settings: Mapping[str, Any]) -> str:
    """Return text such as "lam=0.3 knn=1"."""
    return " ".join(f"{name}={as_text(value)}" for name, value in settings.items())


@dataclass(frozen=True, kw_only=True)
class Option(Param):
    """A setting that users can give on the command line or in an experiment file."""

    metavar: str = ""  # what stands for the value in help. If it is empty or NAME, the known values are shown instead
    usual: str = ""  # the default in words, where the data or the method decides it
    traits: Trait = Trait.NONE
    suggests: str = ""  # like `registry`, but for an option that takes other values too
    aliases: tuple[str, ...] = ()
    caption: Callable[[Any], str] | None = None  # words a protocol's value. Without it, a changed value is name=value

    @property
    def known_values(self) -> tuple[str, ...]:
        """The values that help and shell completion offer."""
        registered_names = REGISTERED.get(self.registry or self.suggests)
        if registered_names:
            return tuple(registered_names.split())
        return self.choices

    @property
    def placeholder(self) -> str:
        """The text that follows the flag in help, such as FILE or l2|l1|none. A switch has none."""
        if self.type is bool:
            return ""
        if self.known_values and self.metavar in ("", "NAME"):
            return "|".join(self.known_values)
        return self.metavar or "N"

    @property
    def help_with_choices(self) -> str:
        """The help text, followed by the known values if the placeholder does not list them."""
        if self.known_values and "|" not in self.placeholder:
            return f"{self.help} Choose from {', '.join(self.known_values)}."
        return self.help

    @property
    def default_text(self) -> str:
        """The default as help shows it, or "" if there is none to show."""
        if self.usual:
            return self.usual
        if self.default in (None, ()) or self.type is bool:
            return ""
        return as_text(self.default)


def option(default: Any, metavar: str, help: str, traits: Trait = Trait.NONE, **details: Any) -> Any:
    """Return a field of a `Record` that users can set. `details` are other arguments of `Option`, such as its range.

    A stored record that lacks the field loads with `default`, and a hash omits the field while it has that value. So
    `default` must mean "as before this option existed", and must never change. A default that may change is chosen
    elsewhere, and `usual` describes it.
    """
    return field(default=default, metadata={"metavar": metavar, "help": help, "traits": traits, **details})


# Storage format 1 hashed these fields even at their defaults. They stay hashed so that its stored tasks stay valid.
# Never add to them.
_HASHED_IN_RECIPE = {"method", "rank", "params", "solving", "normalize", "blocks", "saliency"}
_HASHED_IN_SOLVER = {"solver", "init", "max_iter", "tol", "dtype"}
_HASHED_IN_SCORING = {"encoder", "classifier", "knn", "distance"}
_HASHED_IN_PROTOCOL = {"task", "kind", "train", "seed", "labelled", "occlude", "disguise"}
ALWAYS_HASHED = _HASHED_IN_RECIPE | _HASHED_IN_SOLVER | _HASHED_IN_SCORING | _HASHED_IN_PROTOCOL


@dataclass(frozen=True)
class Record:
    """The base of a dataclass that holds the values of related options. Fields made by `option()` are the options."""

    @classmethod
    @cache
    def options(cls, having: Trait = Trait.NONE) -> dict[str, Option]:
        """Return the declarations of the options that have this trait, by name and in the order of the fields."""
        options = {}
        for member in fields(cls):
            if member.metadata and having in member.metadata["traits"]:
                types = get_args(member.type) or (member.type,)  # the first of `int | None` is int
                details = {"kind": types[0], **member.metadata}
                options[member.name] = Option(member.name, member.default, **details)
        return options

    @classmethod
    def of(cls, typed: Mapping[str, Any], **unchecked: Any) -> Self:
        """Return a record of the typed options that belong to this class, parsed and checked.

        The `unchecked` fields are taken as they are, and replace typed ones.
        """
        parsed = {name: declared.parse(typed[name]) for name, declared in cls.options().items() if name in typed}
        return cls(**(parsed | unchecked))

    def values(self, having: Trait = Trait.NONE) -> dict[str, Any]:
        """Return the values of the options that have this trait, by name."""
        return {name: getattr(self, name) for name in self.options(having)}

    def without(self, trait: Trait) -> Self:
        """Return a copy in which the options that have this trait are at their defaults."""
        defaults = {name: declared.default for name, declared in self.options(trait).items()}
        return replace(self, **defaults)

    def hashed(self) -> dict[str, Any]:
        """Return the fields that enter a task's hash: those in ALWAYS_HASHED, and those not at their defaults.

        Options that are declared UNHASHED are left out.
        """
        unhashed = self.options(Trait.UNHASHED)
        values = {}
        for member in fields(self):
            if member.name in unhashed:
                continue
            value = getattr(self, member.name)
            if member.name in ALWAYS_HASHED or value != member.default:
                values[member.name] = value.hashed() if isinstance(value, Record) else value
        return values
