"""Running jobs on this machine."""

import sys
import traceback
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from nmfcli.core import devices
from nmfcli.core.environment import allowed_cpus
from nmfcli.core.errors import NmfError
from nmfcli.core.files import WriteError
from nmfcli.core.progress import log, track
from nmfcli.core.text import counted
from nmfcli.evaluation import corruptions
from nmfcli.evaluation.tasks import evaluate
from nmfcli.methods import plugins
from nmfcli.options.device import CPU
from nmfcli.pipelines import catalogue
from nmfcli.runner.plan import Job, keys
from nmfcli.runner.provenance import provenance
from nmfcli.runner.store import Failure, Store
from nmfcli.runner.workers import Death, run_all


@dataclass
class Tally:
    computed: int = 0
    cached: int = 0
    causes: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.computed += other.computed
        self.cached += other.cached
        self.causes += other.causes

    def __str__(self) -> str:
        return ", ".join(f"{count} {name}" for name, count in self.counts.items())

    @property
    def counts(self) -> dict[str, int]:
        return {"computed": self.computed, "cached": self.cached, "failed": self.causes.total()}


def _fail(store: Store, job: Job, cause: object, trace: str = "") -> Tally:
    """Record the cause for the job's unfinished tasks."""
    recipe, left = job[0].config.candidates.recipe, [task for task in job if not store.get(task.key)]
    text = f"{recipe.method}{f' at rank {recipe.rank}' if recipe.rank else ''} on {job[0].config.data.title}: {cause}"
    for task in left:
        store.put_failure(task.key, Failure(text, trace))
    return Tally(computed=len(job) - len(left), causes=+Counter({text: len(left)}))


def _compute(store: Store, job: Job, device: str) -> Tally:
    job[0].config.candidates.load_method()
    with devices.using(device):
        for task, (result, model) in zip(job, evaluate(job), strict=True):
            if model:
                model.save(store.model_path(task.model_key))
            store.put(replace(result, provenance=provenance()))
    return Tally(computed=len(job))


def _work(store: Store, device_names: list[str], job: Job, slot: int) -> Tally | WriteError:
    """Compute a job's unfinished tasks in a worker. The devices are dealt out to the workers in turn."""
    device = device_names[slot % len(device_names)]
    todo = [task for task in job if not store.get(task.key)]  # another process may have got there first
    tally = Tally(cached=len(job) - len(todo))
    try:
        try:
            tally.add(_compute(store, todo, device) if todo else Tally())
        except WriteError:
            raise
        except Exception as error:
            bug = f"{type(error).__name__}: {error}{plugins.where(error)}; --debug shows the traceback"
            tally.add(_fail(store, todo, error if isinstance(error, NmfError) else bug, traceback.format_exc()))
    except WriteError as error:
        return WriteError(f"{error}. Finished tasks are kept: mend that, and run the command again.")
    return tally


def _debug(store: Store, job: Job, device: str) -> Tally:
    """In this process. At a terminal, a failure opens the debugger where it happened."""
    try:
        return _compute(store, job, device)
    except Exception as error:
        traceback.print_exc()
        if sys.stdin.isatty():
            import pdb

            pdb.post_mortem()
        raise NmfError(f"--debug stops at the first failed task: {error}{plugins.where(error)}") from error


def _warm(jobs: list[Job]) -> None:
    for config in dict.fromkeys(task.config for job in jobs for task in job):
        data, recipe, protocol = config.data, config.candidates.recipe, config.protocol
        catalogue.warm(recipe, data)
        if catalogue.warmers(recipe, data) and corruptions.of(protocol):
            tests = [task.split.sides(data, protocol)[1] for job in jobs for task in job if task.config is config]
            catalogue.warm(recipe, corruptions.queries(data, np.unique(np.concatenate(tests)), protocol))


def unfinished(jobs: list[Job], store: Store) -> list[Job]:
    return list(filter(None, ([task for task in job if not store.get(task.key)] for job in jobs)))


def _tell_of_other_devices(jobs: list[Job], store: Store, device: str) -> None:
    """Say how many tasks are not computed on the GPU that was asked for, because they were finished elsewhere."""
    kind = device.partition(":")[0]
    results = filter(None, map(store.get, keys(jobs)))
    count = sum(not result.provenance.get("device", CPU).startswith(kind) for result in results)
    if count:
        log.warning("%s ran on another device; to compute them on %s, use a new --out", counted(count, "task"), kind)


def run_jobs(jobs: list[Job], store: Store, workers: int | None, debug: bool = False, device: str = CPU) -> Tally:
    """Compute the unfinished tasks. By default there is a worker for each CPU, or for each GPU that `device` names."""
    device_names = devices.names_of(device)
    if device != CPU:
        _tell_of_other_devices(jobs, store, device)
    workers = workers or (allowed_cpus() if device == CPU else len(device_names))
    todo = unfinished(jobs, store)
    tally = Tally(cached=len(keys(jobs)) - len(keys(todo)))
    if not todo:
        return tally
    _warm(todo)
    if debug:
        for job in todo:
            tally.add(_debug(store, job, device_names[0]))
        return tally
    workers = min(workers, len(todo))
    log.info(
        "%s to compute on %s; %d already done",
        counted(len(keys(todo)), "task"),
        counted(workers, "worker"),
        tally.cached,
    )
    answers = run_all(partial(_work, store, device_names), todo, workers)
    with track("evaluating", len(todo)) as advance, closing(answers):
        for index, answer in answers:
            if isinstance(answer, WriteError):
                raise answer
            tally.add(_fail(store, todo[index], answer) if isinstance(answer, Death) else answer)
            advance()
    return tally
