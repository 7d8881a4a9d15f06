"""From an experiment to its tasks, jobs and shards. All of it is checked here, before any work."""

import heapq
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import stored_values
from nmfcli.core.errors import InputError, Unavailable
from nmfcli.core.hashing import digest, digest_arrays
from nmfcli.core.progress import log
from nmfcli.data import sources
from nmfcli.data.dataset import HIDDEN, Dataset
from nmfcli.evaluation.controls import DataTraits, standard_controls
from nmfcli.evaluation.corruptions import damage_of
from nmfcli.evaluation.protocols import design
from nmfcli.evaluation.sampling import of_each_class
from nmfcli.evaluation.splitters import Design, Split
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.evaluation.tasks import Configuration, Task
from nmfcli.methods import plugins
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.catalogue import CONTROLS
from nmfcli.runner.experiment import Experiment, Point, blaming, require_grid
from nmfcli.selection.advice import advice
from nmfcli.selection.defaults import require_gaps_taken, require_used
from nmfcli.selection.tuning import FOLDS

Job = list[Task]


@dataclass(frozen=True)
class Planned:
    point: Point
    config: Configuration
    design: Design
    tasks: list[Task]


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    configurations: list[Planned]
    skipped: list[str] = field(default_factory=list)  # what this machine lacks, and how to get it
    notes: list[str] = field(default_factory=list)  # on samples that are never tested, or that stay together

    def method_texts(self) -> dict[str, dict[Path, str]]:
        """Return, for each method's file, its bytes and those of the files that it calls, as Latin-1."""
        files = dict.fromkeys(point.method for point in self.experiment.points if plugins.is_file(point.method))
        sources = {file: plugins.from_file(Path(file)).sources for file in files}
        return {file: {path: path.read_bytes().decode("latin-1") for path in sources[file]} for file in files}

    def jobs(self) -> list[Job]:
        """Each task once, with the others of its fit. Jobs on one split come together."""
        jobs: dict[tuple[object, ...], dict[str, Task]] = {}
        for planned in self.configurations:
            for task in planned.tasks:
                jobs.setdefault((task.config.fit_key, task.split.place), {}).setdefault(task.key, task)
        order: dict[Split, int] = {}
        found = [list(tasks.values()) for tasks in jobs.values()]
        for job in found:
            order.setdefault(job[0].split, len(order))
        return sorted(found, key=lambda job: order[job[0].split])


def make_plan(
    experiment: Experiment,
    skip_unavailable: bool = False,
    loaded: Mapping[tuple[str, ReadOptions], Dataset] | None = None,
) -> Plan:
    sets: dict[tuple[str, ReadOptions], Dataset | Unavailable] = dict(loaded or {})
    designs: dict[object, Design] = {}
    found: dict[object, tuple[Point, Configuration, Design]] = {}
    skipped: dict[str, None] = {}
    hints: dict[Dataset, str | None] = {}
    count, chosen = 0, []
    with blaming(experiment.path):
        waiting = experiment.points[::-1]
        while waiting:
            point = waiting.pop()
            try:
                data = _load(point, sets)
                key = (data, ProtocolOptions.of(point.typed), point.typed.get("repeats"), point.typed.get("tune"))
                plan = designs[key] = designs.get(key) or design(data, point.typed)
                if point.method == CONTROLS.name:
                    waiting += _controls(point, data, plan.protocol)[::-1]
                    continue
                candidates = TASKS[plan.protocol.task].candidates(
                    point.method, point.typed, point.params, data, plan.samples
                )
            except Unavailable as error:
                if not skip_unavailable:
                    raise
                skipped[" ".join(str(error).split())] = None
                continue
            chosen.append((point.typed, candidates))
            if not hints.get(data):
                hints[data] = advice(data, candidates.recipe, point.typed)
            config = Configuration(data, candidates, plan.protocol)
            _require_tunable(config, plan)
            expected_hash = point.typed.get("data_hash")
            if expected_hash and expected_hash != inputs_digest(config, plan):
                raise InputError(f"{point.data}, or a file that goes with it, is not what this experiment was run on")
            if (damage := damage_of(plan.protocol)) and damage.makes_gaps:
                require_gaps_taken(candidates.recipe)
            same = (data.origin, config.key, plan.protocol)
            if same not in found or len(found[same][2]) < len(plan):
                found[same] = (point, config, plan)
                require_grid(count := count + len(plan))
        require_used(chosen)
    for hint in filter(None, hints.values()):
        log.info("%s", hint)
    for reason in skipped:
        log.warning("skipped in %s: %s", experiment.name, reason)
    notes = dict.fromkeys(f"{config.data.title}: {note}" for _, config, plan in found.values() for note in plan.notes)
    for note in notes:
        log.info("%s", note)
    return Plan(experiment, _with_tasks(found.values()), list(skipped), list(notes))


def _controls(point: Point, data: Dataset, protocol: ProtocolOptions) -> list[Point]:
    """Return what the point's `controls` stands for. Each has the point's options, unless it has its own."""
    points = []
    for setup in standard_controls(DataTraits.of(data), protocol):
        typed = {name: value for name, value in point.typed.items() if name != "grid"} | dict(setup.options)
        given_steps = [name for name in typed.get("preprocess", "none").split("+") if name != "none"]
        if setup.steps:
            typed["preprocess"] = "+".join(dict.fromkeys([*setup.steps, *given_steps]))
        points.append(Point(point.data, setup.method, typed, point.params | dict(setup.params)))
    return points


def inputs_digest(config: Configuration, plan: Design) -> str:
    """Return a hash of the data, and of any stored splits, given components and given codes."""
    guide = config.candidates.recipe.guide
    arrays = [guide.rows] if guide else []
    if config.candidates.codes is not None:
        arrays.append(config.candidates.codes)
    others = [*map(digest_arrays, arrays), *(split.content for split in plan.once if split.content)]
    return digest(config.data.digest, *others) if others else config.data.digest


def _with_tasks(found: Iterable[tuple[Point, Configuration, Design]]) -> list[Planned]:
    """Configurations on the same split get the same Split object, by which jobs are ordered and share their work."""
    shared: dict[object, Split] = {}
    planned = []
    for point, config, plan in found:
        drawing = (config.data, plan.protocol.kind, plan.protocol.train)
        splits = [shared.setdefault((drawing, split.place), split) for split in plan.splits()]
        planned.append(Planned(point, config, plan, [Task(config, split, i == 0) for i, split in enumerate(splits)]))
    return planned


def _load(point: Point, sets: dict[tuple[str, ReadOptions], Dataset | Unavailable]) -> Dataset:
    key = (point.data, ReadOptions.of(point.typed))
    if key not in sets:
        try:
            sets[key] = sources.load(*key)
        except Unavailable as error:
            sets[key] = error
    if isinstance(data := sets[key], Unavailable):
        raise data
    return data


def _require_tunable(config: Configuration, plan: Design) -> None:
    if not config.candidates.tune or config.data.groups is not None or plan.protocol.task == "cluster":
        return
    assert config.data.labels is not None
    labels = config.data.labels[plan.once[0].sides(config.data, plan.protocol)[0]]
    labels = labels[labels != HIDDEN]
    if np.bincount(labels[of_each_class(labels, plan.protocol.labelled, np.random.default_rng(0))]).max() < 2:
        raise InputError("--tune needs a class with two labelled training samples or more; raise --train or --labelled")


def cost(job: Job) -> float:
    """A rough count of operations. Repeats cost the same and are dealt out evenly, so it needn't be close."""
    data, candidates = job[0].config.data, job[0].config.candidates
    recipe = candidates.recipe
    size = stored_values(data.samples).size or 2e4 * len(data)  # a clip has no columns
    passes = 100 * len(job) + (recipe.solving.max_iter * (recipe.rank or 100) if recipe.solving else 1000)
    return float(size * passes * (1 + FOLDS * len(candidates.recipes) if candidates.tune else 1))


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not found or int(found[1]) >= int(found[2]):
        raise InputError(f"--shard must be I/N with I from 0 to N − 1, such as 0/4, not {text!r}")
    return int(found[1]), int(found[2])


def shards(jobs: list[Job], count: int) -> dict[int, list[Job]]:
    """Costliest job first, each to the shard with the least so far. What is done plays no part."""
    loads = [(0.0, index) for index in range(min(count, len(jobs)))]
    owner = {}
    for job in sorted(jobs, key=lambda job: (-cost(job), job[0].config.fit_key, digest(job[0].split.place))):
        load, owner[id(job)] = loads[0]
        heapq.heapreplace(loads, (load + cost(job), owner[id(job)]))
    found: dict[int, list[Job]] = {index: [] for index in range(len(loads))}
    for job in jobs:
        found[owner[id(job)]].append(job)
    return found


def keys(jobs: Iterable[Job]) -> list[str]:
    return [task.key for job in jobs for task in job]
