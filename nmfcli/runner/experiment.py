"""The experiment: a grid of typed options, checked before any data is read."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.params import Param
from nmfcli.data import sources
from nmfcli.data.dataset import GIVEN
from nmfcli.evaluation.splitters import SPLITTERS, UNNAMED
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.methods import plugins
from nmfcli.methods.outside.transformer import is_class_name
from nmfcli.options.device import DEVICE
from nmfcli.options.fitting import FITTING, GRID, INITS
from nmfcli.options.protocol import PROTOCOL
from nmfcli.options.reading import READING
from nmfcli.options.record import Option, Trait
from nmfcli.pipelines import maps
from nmfcli.pipelines.catalogue import CODES, declaration, paths
from nmfcli.runner.yaml_file import read_yaml

# Keys of a method's entry that belong to no group of options.
CONTROL = Option("control", False, "Count this method among the controls.", traits=Trait.UNHASHED)
DATA_HASH = Option(
    "data_hash", None, "Refuse data with other content.", kind=str, pattern="[0-9a-f]{32}", traits=Trait.UNHASHED
)
OPTIONS = {param.name: param for param in (*READING, *FITTING, *PROTOCOL, CONTROL, DATA_HASH) if param is not GRID}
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
    "quoted",
)
JOBS = Param("jobs", None, low=1, high=4096, kind=int)

Axes = dict[str, list[Any]]


@dataclass(frozen=True)
class Layer:
    """The options given at one level of the file: at the top, for one data set, or for one method."""

    axes: Axes
    params: Axes  # by `name` or `method.name`, not yet converted
    grid: Axes  # likewise, the values that tuning chooses among
    sets: list[str] | None = None  # for a method that has data sets of its own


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
    quoted: list[Any] = field(default_factory=list)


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
    named: dict[str, Axes] = {"set": {}, "grid": {}}
    for typed_key, value in entry.items():
        key = typed_key.replace("-", "_")
        if key in own_keys or value is None:
            continue
        if key in named:
            if not isinstance(value, dict):
                raise InputError(f"{key} must map parameters to values, such as {key}: {{lam: 0.3}}")
            named[key] = {name: _items(item, split=False) for name, item in value.items()}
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
            raise unknown("key", typed_key, [*own_keys, *named, *OPTIONS])
    return Layer(axes, named["set"], named["grid"])


def _entries(value: Any, key: str, folder: Path | None) -> list[tuple[str, Layer]]:
    """Names, or mappings that give a name under `key` together with options of its own."""
    found = []
    whole = isinstance(value, str) and os.path.exists(_located(value, folder))
    for entry in _items(value, split=not whole):
        entry = entry if isinstance(entry, dict) else {key: entry}
        names = entry.get(key)
        layer = _layer(entry, (key, "data"), folder)
        if key == "method" and "data" in entry:
            layer = replace(layer, sets=[str(name) for name in _items(entry["data"], split=False)])
        for name in _items(names, split=False):
            if not isinstance(name, str) or not name:
                raise InputError(f"each entry needs a name, alone or as in {{{key}: NAME, rank: 16}}")
            found.append((name, layer))
    return found


def _params_for(method: str, shared: Axes, listed: list[str], may_share: bool = False) -> Axes:
    """Return, of the parameters that were given for all listed methods, those that are this one's.

    Unless they `may_share` it, a name must be that of one method's parameter.
    """
    params = {}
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
            owners = _owners(name, listed, may_share)
        if method in owners:
            params[name] = values
    return params


def _owners(name: str, listed: list[str], may_share: bool) -> list[str]:
    """Return the methods that have this parameter. Those that take any come in only if they may share it, or alone."""
    names = {method: [param.name for param in declaration(method).params] for method in listed}
    owners = [method for method in names if name in names[method]]
    if may_share or not owners:
        owners += [method for method in names if declaration(method).takes_any_param and method not in owners]
    if not owners:
        known = sorted({known_name for some in names.values() for known_name in some})
        raise unknown(f"parameter of {' or '.join(names)}", name, known)
    if len(owners) > 1 and not may_share:
        raise InputError(f"{' and '.join(owners)} each have a parameter {name}; say whose, as in {owners[0]}.{name}")
    return owners


def _converted(method: str, params: Axes, folder: Path | None) -> Axes:
    found = declaration(method)
    own = {name: maps.PARAMS.get(name) or found.param(name) for name in params}
    converted = {name: [*dict.fromkeys(map(own[name].parse, values))] for name, values in params.items()}
    for name in set(paths(method, maps.NETWORK.name)) & set(converted):
        converted[name] = [text if sources.is_name(text) else _located(text, folder) for text in converted[name]]
    return converted


def _reference(name: str, folder: Path | None) -> str:
    """Return what finds a method in any process: its name, its class, or the whole path of its file."""
    if name.startswith(CODES):
        return CODES + str(_path_or_name("codes", name.removeprefix(CODES), folder))
    if plugins.is_file(name):
        return os.path.abspath(Path(folder or "", os.path.expanduser(name)))
    return name if is_class_name(name) else declaration(name).name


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
        entries = _entries(document.get("methods", document.get("method", usual)), "method", folder)
        methods = [(_reference(name, folder), layer) for name, layer in entries]
        listed = [declaration(method).name for method, _ in methods]
    pairs = [(data, outer, method, inner) for data, outer in sets for method, inner in methods if not inner.sets]
    pairs += [(data, Layer({}, {}, {}), method, inner) for method, inner in methods for data in inner.sets or ()]
    points: list[Point] = []
    given_names = set()
    for data, outer, method, inner in pairs:
        name = declaration(method).name
        with blaming(path and "set"):
            shared = _params_for(name, top.params | outer.params, listed)
            params = _converted(name, shared | _params_for(name, inner.params, [name]), folder)
        with blaming(path and "grid"):
            shared = _params_for(name, top.grid | outer.grid, listed, may_share=True)
            in_entry = [declaration(other).name for other, layer in methods if layer is inner]
            grid = _converted(name, shared | _params_for(name, inner.grid, in_entry, may_share=True), folder)
        if params.keys() & grid.keys():
            raise InputError(f"{min(params.keys() & grid.keys())} is both set and in the grid of {name}; choose one")
        axes = top.axes | outer.axes | inner.axes
        if top.grid or outer.grid or inner.grid:
            axes = {"tune": [True]} | axes
        require_grid(len(points) + math.prod(map(len, [*axes.values(), *params.values()])))
        given_names |= {*params, *grid}
        source = data if sources.is_name(data) else _located(data, folder)
        for typed in _corners(axes):
            tuned = _applicable(grid, method, typed) if typed.get("tune") else {}
            if tuned:
                typed["grid"] = tuple((key, tuple(values)) for key, values in tuned.items())
            points += [
                Point(source, method, dict(typed), _applicable(given, method, typed)) for given in _corners(params)
            ]
    used_names = {name for point in points for name in (*point.params, *dict(point.typed.get("grid", ())))}
    idle = sorted((given_names - used_names) & maps.PARAMS.keys())
    if idle:
        raise InputError(f"{idle[0]} is set, but nothing has --preprocess {idle[0].partition('.')[0]}")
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
        document.get("quoted") or [],
    )


def _applicable(params: dict[str, Any], method: str, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Without the parameters of steps that this corner lacks."""
    found = declaration(method)
    of_steps = maps.params_in(typed.get("preprocess"), with_maps=not getattr(found, "maps", None))
    names = {*(param.name for param in found.params), *of_steps}
    takes_any = found.takes_any_param
    return {name: value for name, value in params.items() if name in names or (takes_any and name not in maps.PARAMS)}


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
