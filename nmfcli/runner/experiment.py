"""The experiment: a grid of typed options, checked before any data is read.

Options can be given at three levels, which `layers.py` reads. A method's entry overrides a data set's entry, and that
overrides the top of the file.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.options.device import DEVICE
from nmfcli.pipelines import maps
from nmfcli.pipelines.catalogue import declaration
from nmfcli.runner.layers import Axes, Entry, Layer, read_entries, read_layer
from nmfcli.runner.parameters import applicable_params, params_of_method, parse_params
from nmfcli.runner.paths import resolve_method, resolve_source
from nmfcli.runner.yaml_file import read_yaml

# The keys at the top of an experiment that are no axes of its grid.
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
DEFAULT_DATA = "digits"


@dataclass(frozen=True)
class Point:
    """One point of the grid: a data set and a method, with one value for each option and parameter."""

    data: str  # the data set's name or path
    method: str  # the method's name or file
    typed: dict[str, Any]  # the parsed options that the user gave
    params: dict[str, Any]  # the parsed parameters that the user gave


@dataclass(frozen=True)
class Experiment:
    """A parsed experiment file, or the options of one command."""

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
def error_prefix(where: object) -> Iterator[None]:
    """Put `where` in front of the message of any InputError that is raised inside, unless `where` is None or empty."""
    try:
        yield
    except InputError as error:
        if where:
            error.args = (f"{where}: {error}",)
        raise


def read_experiment(path: Path, repeats: int | None = None) -> Experiment:
    """Return the experiment in this file. `repeats` overrides the file's number, as `with_repeats` describes."""
    document = read_yaml(path)
    with error_prefix(path):
        return with_repeats(parse(document, path), repeats)


def with_repeats(experiment: Experiment, repeats: int | None) -> Experiment:
    """Set the repeats, in place, at each point that has a number of them, or at all points if none has."""
    if repeats:
        points_with_repeats = [point for point in experiment.points if "repeats" in point.typed]
        for point in points_with_repeats or experiment.points:
            point.typed["repeats"] = repeats
    return experiment


def parse(document: Any, path: Path | None = None) -> Experiment:
    """Return the experiment in a document: the content of the file at `path`, or else the options of a command."""
    if not isinstance(document, dict):
        raise InputError("an experiment is a mapping of keys such as data, methods and rank")
    if "method" in document and "methods" in document:
        raise InputError("give method or methods, not both")
    folder = path.parent if path else Path()
    points = _Grid(document, folder, is_from_file=path is not None).points()

    slurm = document.get("slurm") or {}
    if not isinstance(slurm, dict):
        raise InputError("slurm must be a mapping")
    name = _read_text_value(document, "name")
    if path and not name:
        name = path.stem
    description = _read_text_value(document, "description")
    out = _read_text_value(document, "out")
    out_folder = folder / out if out else None
    jobs = JOBS.parse(document.get("jobs"))
    published = document.get("published") or []
    if isinstance(published, str):
        published = read_yaml(folder / published)
    return Experiment(
        name=name,
        points=points,
        path=path,
        description=description or "",
        out=out_folder,
        jobs=jobs,
        slurm=slurm,
        targets=document.get("targets") or [],
        published=published,
        document=document,
        device=DEVICE.parse(document.get("device")),
        quoted=document.get("quoted") or [],
    )


def _read_text_value(document: Mapping[str, Any], key: str) -> str | None:
    """Return the text under this key, or None if there is none. Raise if it is empty, a list or a mapping."""
    text: str | None = Param(key, None, kind=str, pattern="(?s).+").parse(document.get(key))
    return text


def require_grid(tasks: int) -> None:
    """Raise if an experiment with this many tasks is too large."""
    if tasks > limits.MAX_GRID_TASKS:
        raise InputError(f"the grid has {tasks:,} tasks or more; the limit is {limits.MAX_GRID_TASKS:,}")


class _Pairing(NamedTuple):
    """A method on a data set, with what all three levels of the experiment give for the pair."""

    data: str
    method: str
    options: Axes
    params: Axes
    grid: Axes


class _Grid:
    """The data sets, the methods and the options of an experiment, which it expands into points."""

    def __init__(self, document: Mapping[str, Any], folder: Path, is_from_file: bool) -> None:
        self.folder = folder
        self.is_from_file = is_from_file
        self.top = read_layer(document, TOP_KEYS, folder)
        with self._blaming_key("data"):
            self.datasets = read_entries(document.get("data", DEFAULT_DATA), "data", folder)
        with self._blaming_key("methods"):
            methods = document.get("methods", document.get("method", self._default_methods()))
            entries = read_entries(methods, "method", folder)
            self.methods = [Entry(resolve_method(name, folder), layer) for name, layer in entries]
            self.method_names = [declaration(method.name).name for method in self.methods]

    def points(self) -> list[Point]:
        """Return every point of the grid. Its size is checked before it is expanded."""
        points: list[Point] = []
        param_names: set[str] = set()
        for dataset, method in self._pairs():
            pairing = self._pairing(dataset, method)
            axes = [*pairing.options.values(), *pairing.params.values()]
            require_grid(len(points) + math.prod(len(axis) for axis in axes))
            param_names.update(pairing.params, pairing.grid)
            points += _expand(pairing, self.folder)
        _require_step_params_used(param_names, points)
        return points

    def _blaming_key(self, key: str) -> AbstractContextManager[None]:
        """Name this key of the file in an error. The options of a command have no such keys."""
        where = key if self.is_from_file else None
        return error_prefix(where)

    def _default_methods(self) -> list[str]:
        """Return the usual methods of the experiment's task. Of several tasks, the last one in TASKS decides."""
        task_kind = TASKS["classify"]
        for name in TASKS:
            if name in self.top.options.get("task", []):
                task_kind = TASKS[name]
        return list(task_kind.usual_methods)

    def _pairs(self) -> Iterator[tuple[Entry, Entry]]:
        """Yield each data set with each method. A method whose entry names data sets comes last, with only those."""
        for dataset in self.datasets:
            for method in self.methods:
                if not method.layer.datasets:
                    yield dataset, method
        for method in self.methods:
            for name in method.layer.datasets or ():
                yield Entry(name, Layer()), method

    def _pairing(self, dataset: Entry, method: Entry) -> _Pairing:
        """Merge the three layers that apply to this method on this data set."""
        name = declaration(method.name).name
        with self._blaming_key("set"):
            params = params_of_method(name, self.top.params | dataset.layer.params, self.method_names)
            params |= params_of_method(name, method.layer.params, [name])
            params = parse_params(name, params, self.folder)
        with self._blaming_key("grid"):
            grid = params_of_method(name, self.top.grid | dataset.layer.grid, self.method_names, may_share=True)
            names_in_entry = [declaration(other.name).name for other in self.methods if other.layer is method.layer]
            grid |= params_of_method(name, method.layer.grid, names_in_entry, may_share=True)
            grid = parse_params(name, grid, self.folder)
        set_and_tuned = params.keys() & grid.keys()
        if set_and_tuned:
            raise InputError(f"{min(set_and_tuned)} is both set and in the grid of {name}; choose one")

        options = self.top.options | dataset.layer.options | method.layer.options
        if self.top.grid or dataset.layer.grid or method.layer.grid:  # a grid turns tuning on, unless `tune` is given
            options = {"tune": [True]} | options
        return _Pairing(dataset.name, method.name, options, params, grid)


def _expand(pairing: _Pairing, folder: Path) -> list[Point]:
    """Return a point for each combination of the pair's options and parameters."""
    source = resolve_source(pairing.data, folder)
    points = []
    for typed in _combinations(pairing.options):
        if typed.get("tune"):
            grid = applicable_params(pairing.grid, pairing.method, typed)
            if grid:
                typed["grid"] = tuple((name, tuple(values)) for name, values in grid.items())
        for all_params in _combinations(pairing.params):
            params = applicable_params(all_params, pairing.method, typed)
            points.append(Point(source, pairing.method, dict(typed), params))
    return points


def _combinations(axes: Axes) -> Iterator[dict[str, Any]]:
    """Yield each combination of the axes' values, by name. A value of None is left out, so that the default applies."""
    for values in product(*axes.values()):
        yield {name: value for name, value in zip(axes, values, strict=True) if value is not None}


def _require_step_params_used(param_names: set[str], points: list[Point]) -> None:
    """Raise if one of these parameters belongs to a preprocessing step that no point has."""
    used_names: set[str] = set()
    for point in points:
        used_names.update(point.params)
        used_names.update(name for name, _ in point.typed.get("grid", ()))
    unused_names = (param_names - used_names) & maps.PARAMS.keys()
    if unused_names:
        name = min(unused_names)
        step, _, _ = name.partition(".")
        raise InputError(f"{name} is set, but nothing has --preprocess {step}")
