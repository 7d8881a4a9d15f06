"""The experiment: a grid of typed options, checked before any data is read."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.params import Param
from nmfcli.data import sources
from nmfcli.data.dataset import GIVEN
from nmfcli.evaluation.learning import TASKS
from nmfcli.evaluation.splitters import SPLITTERS, UNNAMED
from nmfcli.methods import plugins
from nmfcli.options.device import DEVICE
from nmfcli.options.fitting import FITTING, INITS
from nmfcli.options.protocol import PROTOCOL
from nmfcli.options.reading import READING
from nmfcli.options.record import Trait
from nmfcli.pipelines import maps
from nmfcli.pipelines.catalogue import declaration, paths
from nmfcli.runner.yaml_file import read_yaml

OPTIONS = {param.name: param for param in (*READING, *FITTING, *PROTOCOL)}
TOP_KEYS = (
    "name",
    "description",
    "data",
    "methods",
    "method",
    "out",
    "jobs",
    "device",
    "slurm",
    "targets",
    "published",
)
JOBS = Param("jobs", None, low=1, high=4096, kind=int)

Axes = dict[str, list[Any]]


@dataclass(frozen=True)
class Layer:
    """The options given at one level of the file: at the top, for one data set, or for one method."""

    axes: Axes
    params: Axes  # by `name` or `method.name`, not yet converted


@dataclass(frozen=True)
class Point:
    """One corner of the grid."""

    data: str
    method: str  # its name, or its file
    typed: dict[str, Any]
    params: dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    name: str | None  # None for `nmf eval`, whose runs add up and never supersede each other
    points: list[Point]
    path: Path | None = None
    description: str = ""
    out: Path | None = None
    jobs: int | None = None
    slurm: Mapping[str, Any] = field(default_factory=dict)
    targets: list[Any] = field(default_factory=list)
    published: list[Any] = field(default_factory=list)
    document: Mapping[str, Any] = field(default_factory=dict)  # what it was parsed from
    device: str | None = None


@contextmanager
def blaming(where: object) -> Iterator[None]:
    """Start the message of an InputError with `where`, if that is anything."""
    try:
        yield
    except InputError as error:
        if where:
            error.args = (f"{where}: {error}",)
        raise


def _items(value: Any, split: bool) -> list[Any]:
    if isinstance(value, str) and split:
        return [item.strip() for item in value.split(",")]
    if value == []:
        raise InputError("an empty list leaves nothing to run")
    return value if isinstance(value, list) else [value]


def _located(text: str, folder: Path | None) -> str:
    """A path is relative to the experiment file. What names no file there is a name, a column or a pattern."""
    path = Path(folder or "", os.path.expanduser(text))
    # A namesake in the working folder must not stand in for a file that is missing beside the experiment.
    return os.path.abspath(path) if os.path.exists(path) or os.path.exists(text) else text


def _path_or_name(key: str, text: str | None, folder: Path | None) -> str | None:
    if key == "init" and text in INITS:
        return text
    if text is None or text in ("none", GIVEN, *(SPLITTERS.keys() - set(UNNAMED))):
        return text
    located, (file, _, column) = _located(text, folder), text.rpartition(":")
    if located == text and file and os.path.isfile(_located(file, folder)):
        return f"{_located(file, folder)}:{column}"
    return text if key != "split" and os.path.isdir(located) else located


def _layer(entry: Mapping[str, Any], own_keys: tuple[str, ...], folder: Path | None) -> Layer:
    axes: Axes = {}
    params: Axes = {}
    for typed_key, value in entry.items():
        key = typed_key.replace("-", "_")
        if key in own_keys or value is None:
            continue
        if key == "set":
            if not isinstance(value, dict):
                raise InputError("set must map parameters to values, such as set: {lam: 0.3}")
            params = {name: _items(item, split=False) for name, item in value.items()}
        elif key in OPTIONS:
            traits = OPTIONS[key].traits
            items = _items(value, split=Trait.WHOLE not in traits)
            if Trait.LIST in traits:  # their one value is a list, so an axis is a list of lists
                lists = items if any(isinstance(item, list) for item in items) else [items]
                items = [",".join(map(str, filter(None, _items(own, split=False)))) or None for own in lists]
            if key == "train" and any(str(item).rstrip("0") == "1." for item in items):
                raise InputError("train 1.0 would leave nothing to test; write 1 for one sample of each class")
            axes[key] = list(dict.fromkeys(None if item is None else OPTIONS[key].parse(item) for item in items))
            if Trait.PATH in traits:
                axes[key] = [_path_or_name(key, item, folder) for item in axes[key]]
        else:
            raise unknown("key", typed_key, [*own_keys, "set", *OPTIONS])
    return Layer(axes, params)


def _entries(value: Any, key: str, folder: Path | None) -> list[tuple[str, Layer]]:
    """Names, or mappings that give a name under `key` together with options of its own."""
    found = []
    whole = isinstance(value, str) and os.path.exists(_located(value, folder))
    for entry in _items(value, split=not whole):
        entry = entry if isinstance(entry, dict) else {key: entry}
        names = entry.get(key)
        layer = _layer(entry, (key,), folder)
        for name in _items(names, split=False):
            if not isinstance(name, str) or not name:
                raise InputError(f"each entry needs a name, alone or as in {{{key}: NAME, rank: 16}}")
            found.append((name, layer))
    return found


def _params_for(method: str, shared: Axes, listed: list[str]) -> Axes:
    """Of the parameters that were set for all listed methods, those that are this one's."""
    own = {}
    for key, values in shared.items():
        owner, _, name = key.rpartition(".")
        if maps.params_in(owner) and key not in maps.PARAMS:
            raise unknown("parameter", key, maps.params_in(owner))
        if key in maps.PARAMS:
            owners, name = [method], key
        elif owner:
            owners = [declaration(owner).name]
            if owners[0] not in listed:
                raise InputError(f"{key} is set, but {owners[0]} is not among the methods")
        else:
            names = {other: [param.name for param in declaration(other).params] for other in listed}
            owners = [other for other in names if name in names[other]]
            if not owners:
                raise unknown(
                    f"parameter of {' or '.join(names)}", name, sorted({n for some in names.values() for n in some})
                )
            if len(owners) > 1:
                raise InputError(
                    f"{' and '.join(owners)} each have a parameter {name}; say whose, as in {owners[0]}.{name}"
                )
        if owners == [method]:
            own[name] = values
    return own


def _converted(method: str, params: Axes, folder: Path | None) -> Axes:
    found = declaration(method)
    own = {name: maps.PARAMS.get(name) or found.param(name) for name in params}
    converted = {name: [*dict.fromkeys(map(own[name].parse, values))] for name, values in params.items()}
    for name in set(paths(method, maps.NETWORK.name)) & set(converted):
        converted[name] = [text if sources.is_name(text) else _located(text, folder) for text in converted[name]]
    return converted


def parse(document: Any, path: Path | None = None) -> Experiment:
    """From the content of the file at `path`, or from the options of a command."""
    folder = path and path.parent
    if not isinstance(document, dict):
        raise InputError("an experiment is a mapping of keys such as data, methods and rank")
    if "method" in document and "methods" in document:
        raise InputError("give method or methods, not both")
    top = _layer(document, TOP_KEYS, folder)
    with blaming(path and "data"):
        sets = _entries(document.get("data", "digits"), "data", folder)
    tasks = [task for name, task in TASKS.items() if name in top.axes.get("task", [])] or [TASKS["classify"]]
    usual = list(tasks[-1].usual_methods)
    with blaming(path and "methods"):
        methods = [
            (
                os.path.abspath(Path(folder or "", os.path.expanduser(name)))
                if plugins.is_file(name)
                else declaration(name).name,
                layer,
            )
            for name, layer in _entries(document.get("methods", document.get("method", usual)), "method", folder)
        ]
        listed, grids, count = [declaration(method).name for method, _ in methods], [], 0
    for (data, outer), (method, inner) in product(sets, methods):
        with blaming(path and "set"):
            name = declaration(method).name
            shared = _params_for(name, top.params | outer.params, listed)
            params = _converted(name, shared | _params_for(name, inner.params, [name]), folder)
        axes = top.axes | outer.axes | inner.axes
        count += math.prod(map(len, [*axes.values(), *params.values()]))
        require_grid(count)
        grids.append((data if sources.is_name(data) else _located(data, folder), method, axes, params))
    points = [
        Point(data, method, typed, _applicable(given, method, typed))
        for data, method, axes, params in grids
        for typed in _corners(axes)
        for given in _corners(params)
    ]
    if idle := {name for *_, params in grids for name in params} - {name for own in points for name in own.params}:
        raise InputError(f"{min(idle)} is set, but nothing has --preprocess {min(idle).partition('.')[0]}")
    if not isinstance(document.get("slurm") or {}, dict):
        raise InputError("slurm must be a mapping")
    texts = {
        key: Param(key, None, kind=str, pattern="(?s).+").parse(document.get(key))
        for key in ("name", "description", "out")
    }
    published = document.get("published") or []
    return Experiment(
        texts["name"] or (path.stem if path else None),
        points,
        path,
        texts["description"] or "",
        texts["out"] and Path(folder or "", texts["out"]),
        JOBS.parse(document.get("jobs")),
        document.get("slurm") or {},
        document.get("targets") or [],
        read_yaml(Path(folder or "", published)) if isinstance(published, str) else published,
        document,
        DEVICE.parse(document.get("device")),
    )


def _applicable(params: dict[str, Any], method: str, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Without the parameters of steps that this corner lacks."""
    found = declaration(method)
    of_steps = maps.params_in(typed.get("preprocess"), with_maps=not getattr(found, "maps", None))
    names = {*(param.name for param in found.params), *of_steps}
    return {name: value for name, value in params.items() if name in names}


def _corners(axes: Axes) -> list[dict[str, Any]]:
    corners = (zip(axes, values, strict=True) for values in product(*axes.values()))
    return [{name: value for name, value in corner if value is not None} for corner in corners]


def require_grid(tasks: int) -> None:
    if tasks > limits.GRID_TASKS:
        raise InputError(f"the grid has {tasks:,} tasks or more; the limit is {limits.GRID_TASKS:,}")


def with_repeats(experiment: Experiment, repeats: int | None) -> Experiment:
    """`repeats` replaces the number wherever the experiment gives one, or everywhere if it gives none."""
    for point in [point for point in experiment.points if "repeats" in point.typed] or experiment.points:
        point.typed.update({"repeats": repeats} if repeats else {})
    return experiment


def read_experiment(path: Path, repeats: int | None = None) -> Experiment:
    document = read_yaml(path)
    with blaming(path):
        return with_repeats(parse(document, path), repeats)
