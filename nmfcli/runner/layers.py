"""The options at one level of an experiment: at its top, in the entry of a data set, or in the entry of a method.

Each option is read as an axis, a list of values. The experiment runs every combination of them.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.options.fitting import FITTING, GRID
from nmfcli.options.protocol import PROTOCOL
from nmfcli.options.reading import READING
from nmfcli.options.record import Option, Trait
from nmfcli.runner.paths import resolve_option, resolve_path

# Keys of a method's entry that belong to no group of options.
CONTROL = Option("control", False, "Count this method among the controls.", traits=Trait.UNHASHED)
DATA_HASH = Option(
    "data_hash", None, "Refuse data with other content.", kind=str, pattern="[0-9a-f]{32}", traits=Trait.UNHASHED
)
OPTIONS = {option.name: option for option in (*READING, *FITTING, *PROTOCOL, CONTROL, DATA_HASH) if option is not GRID}
PARAMETER_KEYS = ("set", "grid")  # their values map the parameters of methods to values

Axes = dict[str, list[Any]]  # by the name of an option or a parameter: the values that it takes


@dataclass(frozen=True)
class Layer:
    """The options that are given at one level of an experiment."""

    options: Axes = field(default_factory=dict)  # parsed
    params: Axes = field(default_factory=dict)  # from `set`, by `name` or `method.name`, and not yet parsed
    grid: Axes = field(default_factory=dict)  # likewise from `grid`: the values that tuning chooses among
    datasets: list[str] | None = None  # for a method whose entry names the data sets to run it on


class Entry(NamedTuple):
    """A data set or a method, and the options that are given for it. Names that share an entry share its layer."""

    name: str
    layer: Layer


def read_layer(mapping: Mapping[str, Any], other_keys: tuple[str, ...], folder: Path) -> Layer:
    """Return the options in a mapping. Raise for an unknown key, unless it is one of the caller's `other_keys`."""
    options: Axes = {}
    parameters: dict[str, Axes] = {key: {} for key in PARAMETER_KEYS}
    for typed_key, value in mapping.items():
        key = typed_key.replace("-", "_")
        if key in other_keys or value is None:
            continue
        if key in PARAMETER_KEYS:
            if not isinstance(value, dict):
                raise InputError(f"{key} must map parameters to values, such as {key}: {{lam: 0.3}}")
            parameters[key] = {name: _as_list(values) for name, values in value.items()}
        elif key in OPTIONS:
            options[key] = _read_axis(OPTIONS[key], value, folder)
        else:
            raise unknown_name_error("key", typed_key, [*other_keys, *PARAMETER_KEYS, *OPTIONS])
    return Layer(options, params=parameters["set"], grid=parameters["grid"])


def read_entries(value: Any, key: str, folder: Path) -> list[Entry]:
    """Return the data sets or the methods in `value`, as `key` is "data" or "method".

    Each item is a name, or a mapping that has one name or several under `key`, together with options for them.
    """
    is_one_path = isinstance(value, str) and os.path.exists(resolve_path(value, folder))  # it may have a comma
    items = [value] if is_one_path else _split_at_commas(value)
    entries = []
    for item in items:
        mapping = item if isinstance(item, dict) else {key: item}
        layer = read_layer(mapping, (key, "data"), folder)
        if key == "method" and "data" in mapping:
            layer = replace(layer, datasets=[str(name) for name in _as_list(mapping["data"])])
        for name in _as_list(mapping.get(key)):
            if not isinstance(name, str) or not name:
                raise InputError(f"each entry needs a name, alone or as in {{{key}: NAME, rank: 16}}")
            entries.append(Entry(name, layer))
    return entries


def _read_axis(option: Option, value: Any, folder: Path) -> list[Any]:
    """Return an option's parsed values, each once. None among them stands for the option's default."""
    items = _as_list(value) if Trait.KEEPS_COMMAS in option.traits else _split_at_commas(value)
    if Trait.LIST in option.traits:
        items = _joined_lists(items)
    if option.name == "train" and any(str(item).rstrip("0") == "1." for item in items):
        raise InputError("train 1.0 would leave nothing to test; write 1 for one sample of each class")

    values = []
    for item in items:
        parsed = None if item is None else option.parse(item)
        values.append(parsed)
    values = list(dict.fromkeys(values))
    if Trait.PATH in option.traits:
        for index, text in enumerate(values):
            if text is not None:
                values[index] = resolve_option(option.name, text, folder)
    return values


def _joined_lists(items: list[Any]) -> list[str | None]:
    """Return the axis of an option whose one value is a list, with each such list as comma-separated text.

    A flat list is one value, so an axis of several values is a list of lists.
    """
    is_nested = any(isinstance(item, list) for item in items)
    lists = items if is_nested else [items]
    texts = []
    for members in lists:
        text = ",".join(str(member) for member in _as_list(members) if member)
        texts.append(text or None)
    return texts


def _as_list(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one."""
    if not isinstance(value, list):
        return [value]
    if not value:
        raise InputError("an empty list leaves nothing to run")
    return value


def _split_at_commas(value: Any) -> list[Any]:
    """Return the comma-separated parts of a text, and any other value as `_as_list` does."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return _as_list(value)
