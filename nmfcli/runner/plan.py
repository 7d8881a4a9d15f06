"""From an experiment to its tasks, jobs and shards. All of it is checked here, before any work is done.

A task is one configuration on one split. A job is the tasks that share one fit. A shard is a set of jobs that one
machine runs.
"""

import heapq
import re
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import stored_values
from nmfcli.core.errors import InputError, Unavailable
from nmfcli.core.hashing import digest, digest_arrays
from nmfcli.core.progress import log
from nmfcli.data import sources
from nmfcli.data.dataset import Dataset
from nmfcli.data.labels import HIDDEN
from nmfcli.evaluation import protocols
from nmfcli.evaluation.controls import DataTraits, standard_controls
from nmfcli.evaluation.corruptions import damage_of
from nmfcli.evaluation.sampling import draw_from_each_class
from nmfcli.evaluation.splitters import Design, Split
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.evaluation.tasks import Configuration, Task
from nmfcli.methods import plugins
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.catalogue import CONTROLS
from nmfcli.runner.experiment import Experiment, Point, error_prefix, require_grid
from nmfcli.selection.advice import advice
from nmfcli.selection.candidates import Candidates, check_options_used
from nmfcli.selection.requirements import require_gaps_supported
from nmfcli.selection.tuning import FOLDS

# Guesses for the cost of a job. A pass goes over the data once.
ENTRIES_PER_CLIP = 2e4  # videos and sequences have no columns to count
PASSES_PER_SCORING = 100
PASSES_PER_CONTROL = 1000  # for a method that has no solver
ASSUMED_RANK = 100  # where the rank is not known yet

Job = list[Task]
DataKey = tuple[str, ReadOptions]  # a data set's name or path, and how it is read


@dataclass(frozen=True)
class Planned:
    """A configuration, with the point of the grid that it came from, its splits and its tasks."""

    point: Point
    config: Configuration
    design: Design
    tasks: list[Task] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    """All that an experiment will compute."""

    experiment: Experiment
    configurations: list[Planned]
    skipped: list[str] = field(default_factory=list)  # what this machine lacks, and how to get it
    notes: list[str] = field(default_factory=list)  # on samples that are never tested, or that stay together

    def method_texts(self) -> dict[str, dict[Path, str]]:
        """Return, for each method's file, the bytes of that file and of the files that it calls, as Latin-1 text."""
        files = dict.fromkeys(point.method for point in self.experiment.points if plugins.is_file(point.method))
        texts = {}
        for file in files:
            paths = plugins.from_file(Path(file)).sources
            texts[file] = {path: path.read_bytes().decode("latin-1") for path in paths}
        return texts

    def jobs(self) -> list[Job]:
        """Return each task once, in one job with the other tasks of its fit.

        Jobs on the same split come together, so that a worker can reuse what it built for that split.
        """
        tasks_by_fit: dict[tuple[object, ...], dict[str, Task]] = {}
        for planned in self.configurations:
            for task in planned.tasks:
                tasks_by_key = tasks_by_fit.setdefault((task.config.fit_key, task.split.identifier), {})
                tasks_by_key.setdefault(task.key, task)
        jobs = [list(tasks_by_key.values()) for tasks_by_key in tasks_by_fit.values()]

        split_order: dict[Split, int] = {}
        for job in jobs:
            split_order.setdefault(job[0].split, len(split_order))
        return sorted(jobs, key=lambda job: split_order[job[0].split])


def make_plan(
    experiment: Experiment, skip_unavailable: bool = False, loaded: Mapping[DataKey, Dataset] | None = None
) -> Plan:
    """Load the experiment's data, check every point of its grid, and return its tasks.

    With `skip_unavailable`, a point is left out if this machine lacks its data or a library. `loaded` holds the data
    sets that the caller has already read.
    """
    planner = _Planner(skip_unavailable, loaded or {})
    with error_prefix(experiment.path):
        planner.add_all(experiment.points)
        check_options_used(planner.typed_and_resolved)

    for hint in planner.hints.values():
        if hint:
            log.info("%s", hint)
    for reason in planner.skipped:
        log.warning("skipped in %s: %s", experiment.name, reason)
    notes = _distinct_notes(planner.configurations.values())
    for note in notes:
        log.info("%s", note)
    return Plan(experiment, _with_tasks(planner.configurations.values()), planner.skipped, notes)


class _Planner:
    """Turns points into checked configurations. Each data set is loaded once, and split once for each protocol."""

    def __init__(self, skip_unavailable: bool, loaded: Mapping[DataKey, Dataset]) -> None:
        self.configurations: dict[object, Planned] = {}
        self.typed_and_resolved: list[tuple[Mapping[str, Any], Candidates]] = []  # for each point
        self.hints: dict[Dataset, str | None] = {}  # the first piece of advice for each data set
        self.skipped: list[str] = []
        self._skip_unavailable = skip_unavailable
        self._datasets: dict[DataKey, Dataset | Unavailable] = dict(loaded)
        self._designs: dict[object, Design] = {}
        self._task_count = 0

    def add_all(self, points: list[Point]) -> None:
        """Add the points in order. The method `controls` is replaced, where it stands, by the methods that it means."""
        waiting = deque(points)
        while waiting:
            point = waiting.popleft()
            try:
                data = self._data(point)
                design = self._design(point, data)
                if point.method == CONTROLS.name:
                    waiting.extendleft(reversed(_control_points(point, data, design.protocol)))
                    continue
                task_kind = TASKS[design.protocol.task]
                candidates = task_kind.candidates(
                    point.method, point.typed, point.params, data, design.min_training_size
                )
            except Unavailable as error:
                if not self._skip_unavailable:
                    raise
                self._skip(error)
                continue
            self._add(Planned(point, Configuration(data, candidates, design.protocol), design))

    def _data(self, point: Point) -> Dataset:
        """Return the point's data set. One that was unavailable is not looked for again."""
        reading = ReadOptions.of(point.typed)
        key = (point.data, reading)
        if key not in self._datasets:
            try:
                self._datasets[key] = sources.load(point.data, reading)
            except Unavailable as error:
                self._datasets[key] = error
        data = self._datasets[key]
        if isinstance(data, Unavailable):
            raise data
        return data

    def _design(self, point: Point, data: Dataset) -> Design:
        key = (data, ProtocolOptions.of(point.typed), point.typed.get("repeats"), point.typed.get("tune"))
        if key not in self._designs:
            self._designs[key] = protocols.design_splits(data, point.typed)
        return self._designs[key]

    def _skip(self, error: Unavailable) -> None:
        reason = " ".join(str(error).split())
        if reason not in self.skipped:
            self.skipped.append(reason)

    def _add(self, planned: Planned) -> None:
        """Check a configuration and keep it. Of several that are the same, the first with the most splits is kept."""
        config = planned.config
        typed = planned.point.typed
        self.typed_and_resolved.append((typed, config.candidates))
        if not self.hints.get(config.data):
            self.hints[config.data] = advice(config.data, config.candidates.recipe, typed)
        _require_runnable(planned)

        identity = (config.data.origin, config.key, config.protocol)
        earlier = self.configurations.get(identity)
        if earlier is None or len(earlier.design) < len(planned.design):
            self.configurations[identity] = planned
            self._task_count += len(planned.design)
            require_grid(self._task_count)


def _control_points(point: Point, data: Dataset, protocol: ProtocolOptions) -> list[Point]:
    """Return the points that the method `controls` stands for. Each takes the point's options, unless it sets them."""
    shared_options = {name: value for name, value in point.typed.items() if name != "grid"}
    points = []
    for setup in standard_controls(DataTraits.of(data), protocol):
        typed = shared_options | dict(setup.options)
        if setup.steps:
            typed_steps = [name for name in typed.get("preprocess", "none").split("+") if name != "none"]
            distinct_steps = dict.fromkeys([*setup.steps, *typed_steps])
            typed["preprocess"] = "+".join(distinct_steps)
        points.append(Point(point.data, setup.method, typed, point.params | dict(setup.params)))
    return points


def _require_runnable(planned: Planned) -> None:
    """Raise if the configuration can't be tuned, has other data than it expects, or can't take the gaps it will get."""
    config = planned.config
    _require_tunable(config, planned.design)
    expected_hash = planned.point.typed.get("data_hash")
    if expected_hash and expected_hash != inputs_digest(config, planned.design):
        raise InputError(f"{planned.point.data}, or a file that goes with it, is not what this experiment was run on")
    damage = damage_of(config.protocol)
    if damage and damage.makes_gaps:
        require_gaps_supported(config.candidates.recipe)


def _require_tunable(config: Configuration, design: Design) -> None:
    """Raise if tuning has to draw its folds from classes that all have a single labelled training sample."""
    data = config.data
    protocol = design.protocol
    if not config.candidates.tune or data.groups is not None or protocol.task == "cluster":
        return
    assert data.labels is not None
    train, _ = design.base_splits[0].indices(data, protocol)
    labels = data.labels[train]
    labels = labels[labels != HIDDEN]
    keeps_label = draw_from_each_class(
        labels, protocol.labelled, np.random.default_rng(0)
    )  # any draw has the same counts
    if np.bincount(labels[keeps_label]).max() < 2:
        raise InputError("--tune needs a class with two labelled training samples or more; raise --train or --labelled")


def inputs_digest(config: Configuration, design: Design) -> str:
    """Return a hash of the data, together with any given components, given codes and stored splits."""
    candidates = config.candidates
    hashes = []
    if candidates.recipe.guide:
        hashes.append(digest_arrays(candidates.recipe.guide.rows))
    if candidates.codes is not None:
        hashes.append(digest_arrays(candidates.codes))
    hashes += design.content_hashes
    if not hashes:
        return config.data.digest
    return digest(config.data.digest, *hashes)


def _distinct_notes(configurations: Iterable[Planned]) -> list[str]:
    """Return each note on the splits once, after the title of its data set."""
    notes = []
    for planned in configurations:
        notes += [f"{planned.config.data.title}: {note}" for note in planned.design.notes]
    return list(dict.fromkeys(notes))


def _with_tasks(configurations: Iterable[Planned]) -> list[Planned]:
    """Return the configurations with a task for each of their splits.

    Configurations on the same split get the very same Split object, since jobs are ordered by it, and
    `prepare_split` knows the last job's split by it.
    """
    shared_splits: dict[object, Split] = {}
    with_tasks = []
    for planned in configurations:
        config = planned.config
        tasks = []
        for index, split in enumerate(planned.design.splits()):
            identity = (config.data, config.protocol.kind, config.protocol.train, split.identifier)
            shared_split = shared_splits.setdefault(identity, split)
            tasks.append(Task(config, shared_split, is_first=index == 0))
        with_tasks.append(replace(planned, tasks=tasks))
    return with_tasks


def task_keys(jobs: Iterable[Job]) -> list[str]:
    """Return the hashes of all the jobs' tasks."""
    hashes = []
    for job in jobs:
        hashes += [task.key for task in job]
    return hashes


def estimated_cost(job: Job) -> float:
    """Return a rough count of a job's operations.

    It needn't be close: the repeats of a configuration all cost the same, and so are dealt out evenly to the shards.
    """
    data = job[0].config.data
    candidates = job[0].config.candidates
    recipe = candidates.recipe
    entries = stored_values(data.samples).size or ENTRIES_PER_CLIP * len(data)

    passes = PASSES_PER_SCORING * len(job)
    if recipe.solving:
        passes += recipe.solving.max_iter * (recipe.rank or ASSUMED_RANK)
    else:
        passes += PASSES_PER_CONTROL
    fits = 1
    if candidates.tune:
        fits += FOLDS * len(candidates.recipes)
    return float(entries * passes * fits)


def parse_shard(text: str) -> tuple[int, int]:
    """Return the index and the count in --shard I/N."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(f"--shard must be I/N with I from 0 to N − 1, such as 0/4, not {text!r}")
    return int(match[1]), int(match[2])


def divide_into_shards(jobs: list[Job], count: int) -> dict[int, list[Job]]:
    """Divide the jobs into at most `count` shards of about equal cost. Within a shard, they keep their order.

    The costliest job goes first, each to the shard that has the least so far. Which tasks are finished plays no part,
    so every process gets the same shards, whenever it starts.
    """

    def costliest_first(job: Job) -> tuple[float, str, str]:
        return -estimated_cost(job), job[0].config.fit_key, digest(job[0].split.identifier)

    indices = range(min(count, len(jobs)))
    loads = [(0.0, index) for index in indices]  # a heap, with the least loaded shard on top
    shard_of_job = {}
    for job in sorted(jobs, key=costliest_first):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + estimated_cost(job), index))
        shard_of_job[id(job)] = index

    jobs_by_shard: dict[int, list[Job]] = {index: [] for index in indices}
    for job in jobs:
        jobs_by_shard[shard_of_job[id(job)]].append(job)
    return jobs_by_shard
