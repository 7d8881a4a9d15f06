"""Running jobs on this machine.

Each worker writes its results to the store itself, task by task, and sends back only counts. So a result is safe as
soon as it is computed, whatever then happens to the worker or to the main process.
"""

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
from nmfcli.evaluation.tasks import Configuration, Task, evaluate
from nmfcli.methods import plugins
from nmfcli.options.device import CPU
from nmfcli.pipelines import catalogue
from nmfcli.runner.plan import Job, task_keys
from nmfcli.runner.provenance import provenance
from nmfcli.runner.store import Failure, Store
from nmfcli.runner.workers import WorkerDeath, run_all


@dataclass
class Tally:
    """How many tasks were computed, how many were found in the store, and how many failed for each cause."""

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


def run_jobs(jobs: list[Job], store: Store, workers: int | None, debug: bool = False, device: str = CPU) -> Tally:
    """Compute the unfinished tasks. A task that fails is recorded, and the others go on.

    By default there is a worker for each CPU, or for each GPU that `device` names. With `debug`, the tasks run in this
    process, and the first failure stops them.
    """
    device_names = devices.expand_name(device)
    if device != CPU:
        _warn_of_other_devices(jobs, store, device)
    if not workers:
        workers = allowed_cpus() if device == CPU else len(device_names)

    pending_jobs = unfinished(jobs, store)
    pending_count = len(task_keys(pending_jobs))
    tally = Tally(cached=len(task_keys(jobs)) - pending_count)
    if not pending_jobs:
        return tally
    _cache_features(pending_jobs)
    if debug:
        for job in pending_jobs:
            tally.add(_compute_or_debug(store, job, device_names[0]))
        return tally

    workers = min(workers, len(pending_jobs))
    log.info(
        "%s to compute on %s; %d already done", counted(pending_count, "task"), counted(workers, "worker"), tally.cached
    )
    tally.add(_run_in_workers(pending_jobs, store, workers, device_names))
    return tally


def unfinished(jobs: list[Job], store: Store) -> list[Job]:
    """Return the jobs with only their tasks that have no result yet. A job with no such task is left out."""
    pending_jobs = [_unfinished_tasks(job, store) for job in jobs]
    return [job for job in pending_jobs if job]


def _unfinished_tasks(job: Job, store: Store) -> Job:
    return [task for task in job if not store.get(task.key)]


def _warn_of_other_devices(jobs: list[Job], store: Store, device: str) -> None:
    """Say how many tasks won't be computed on the GPU that was asked for, because they were finished elsewhere."""
    kind, _, _ = device.partition(":")
    count = 0
    for key in task_keys(jobs):
        result = store.get(key)
        if result and not result.provenance.get("device", CPU).startswith(kind):
            count += 1
    if count:
        log.warning("%s ran on another device; to compute them on %s, use a new --out", counted(count, "task"), kind)


def _cache_features(jobs: list[Job]) -> None:
    """Compute the features that are kept on disk, once and with all CPUs, before each worker would do so for itself."""
    tasks_by_config: dict[Configuration, list[Task]] = {}
    for job in jobs:
        for task in job:
            tasks_by_config.setdefault(task.config, []).append(task)

    for config, tasks in tasks_by_config.items():
        data = config.data
        recipe = config.candidates.recipe
        catalogue.fill_feature_cache(recipe, data)
        if catalogue.warmers(recipe, data) and corruptions.corruptions_of(
            config.protocol
        ):  # covered images have other features
            test_rows = []
            for task in tasks:
                _, test = task.split.indices(data, config.protocol)
                test_rows.append(test)
            queries = corruptions.corrupted_queries(data, np.unique(np.concatenate(test_rows)), config.protocol)
            catalogue.fill_feature_cache(recipe, queries)


def _run_in_workers(jobs: list[Job], store: Store, workers: int, device_names: list[str]) -> Tally:
    """Compute the jobs in worker processes. Only a store that can't be written to stops them all."""
    tally = Tally()
    answers = run_all(partial(_work, store, device_names), jobs, workers)
    # Closing the generator ends the workers, also when an error or a signal ends this loop.
    with track("evaluating", len(jobs)) as advance, closing(answers):
        for index, answer in answers:
            if isinstance(answer, WriteError):
                raise answer
            if isinstance(answer, WorkerDeath):
                tally.add(_record_failure(store, jobs[index], str(answer)))
            else:
                tally.add(answer)
            advance()
    return tally


def _work(store: Store, device_names: list[str], job: Job, slot: int) -> Tally | WriteError:
    """Compute a job's unfinished tasks in a worker. The devices are dealt out to the workers in turn.

    An error in writing is returned, for the main process to raise. Raised here, it would end only this worker.
    """
    device = device_names[slot % len(device_names)]
    pending_tasks = _unfinished_tasks(job, store)  # another process may have got there first
    tally = Tally(cached=len(job) - len(pending_tasks))
    if not pending_tasks:
        return tally
    try:
        tally.add(_compute_or_record_failure(store, pending_tasks, device))
    except WriteError as error:
        return WriteError(f"{error}. Finished tasks are kept: fix the cause, and run the command again.")
    return tally


def _compute(store: Store, job: Job, device: str) -> Tally:
    """Compute the job's tasks, and store each one as soon as it is finished."""
    job[0].config.candidates.load_method()
    with devices.using(device):
        for task, (result, model) in zip(job, evaluate(job), strict=True):
            # The result marks the task as done, so it comes last: a task that is done never lacks its model.
            if model:
                model.save(store.model_path(task.model_key))
            store.put(replace(result, provenance=provenance()))
    return Tally(computed=len(job))


def _compute_or_record_failure(store: Store, job: Job, device: str) -> Tally:
    try:
        return _compute(store, job, device)
    except WriteError:  # this is the store's fault, and not the task's
        raise
    except Exception as error:
        if isinstance(error, NmfError):
            cause = str(error)
        else:
            cause = f"{type(error).__name__}: {error}{plugins.where(error)}; --debug shows the traceback"
        return _record_failure(store, job, cause, traceback.format_exc())


def _record_failure(store: Store, job: Job, cause: str, trace: str = "") -> Tally:
    """Record the cause for the job's unfinished tasks. Those that were stored before it failed count as computed."""
    config = job[0].config
    recipe = config.candidates.recipe
    subject = recipe.method
    if recipe.rank:
        subject += f" at rank {recipe.rank}"
    message = f"{subject} on {config.data.title}: {cause}"

    failed_tasks = _unfinished_tasks(job, store)
    tally = Tally(computed=len(job) - len(failed_tasks))
    for task in failed_tasks:
        store.put_failure(task.key, Failure(message, trace))
        tally.causes[message] += 1
    return tally


def _compute_or_debug(store: Store, job: Job, device: str) -> Tally:
    """Compute a job in this process. At a terminal, a failure opens the debugger where it happened."""
    try:
        return _compute(store, job, device)
    except Exception as error:
        traceback.print_exc()
        if sys.stdin.isatty():
            import pdb

            pdb.post_mortem()
        raise NmfError(f"--debug stops at the first failed task: {error}{plugins.where(error)}") from error
