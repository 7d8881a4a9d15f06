"""Running jobs on this machine."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nmfcli.core.errors import NmfError
from nmfcli.core.files import WriteError
from nmfcli.core.progress import log, track
from nmfcli.evaluation.tasks import evaluate
from nmfcli.pipelines import catalogue
from nmfcli.runner.manifest import provenance
from nmfcli.runner.plan import Job, keys
from nmfcli.runner.store import Store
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

    @property
    def counts(self) -> dict[str, int]:
        return {"computed": self.computed, "cached": self.cached, "failed": self.causes.total()}


def _fail(store: Store, job: Job, cause: object) -> Tally:
    """Record the cause for the job's unfinished tasks."""
    cell = job[0].cell
    rank = f" at rank {cell.choice.recipe.rank}" if cell.choice.recipe.rank else ""
    text, left = (
        f"{cell.choice.recipe.method}{rank} on {cell.data.title}: {cause}",
        [t for t in job if not store.get(t.key)],
    )
    for task in left:
        store.put_failure(task.key, text)
    return Tally(computed=len(job) - len(left), causes=+Counter({text: len(left)}))


def _work(store: Store, job: Job) -> Tally | WriteError:
    todo = [task for task in job if not store.get(task.key)]  # another process may have got there first
    tally = Tally(cached=len(job) - len(todo))
    try:
        try:
            for scored in evaluate(todo) if todo else ():
                if scored.model:
                    scored.model.save(store.model_path(scored.task.model_key))
                store.put(scored.task.key, scored.facts | {"provenance": provenance()}, scored.details)
            tally.computed = len(todo)
        except WriteError:
            raise
        except Exception as error:
            tally.add(_fail(store, todo, error if isinstance(error, NmfError) else f"{type(error).__name__}: {error}"))
    except WriteError as error:
        return WriteError(f"{error}. Finished tasks are kept: mend that, and run the command again.")
    return tally


def _warm(jobs: list[Job]) -> None:
    for cell in dict.fromkeys(task.cell for job in jobs for task in job):
        if catalogue.has_features(cell.choice.recipe, cell.data):
            catalogue.warm(cell.choice.recipe, cell.data)
            if cell.protocol.occlude or cell.protocol.disguise != "none":
                tests = [
                    task.split.sides(cell.data, cell.protocol)[1] for job in jobs for task in job if task.cell is cell
                ]
                catalogue.warm(cell.choice.recipe, cell.queries(np.unique(np.concatenate(tests))))


def unfinished(jobs: list[Job], store: Store) -> list[Job]:
    return list(filter(None, ([task for task in job if not store.get(task.key)] for job in jobs)))


def run_jobs(jobs: list[Job], store: Store, workers: int) -> Tally:
    todo = unfinished(jobs, store)
    tally = Tally(cached=len(keys(jobs)) - len(keys(todo)))
    if not todo:
        return tally
    _warm(todo)
    workers = min(workers, len(todo))
    log.info("%d task(s) to compute on %d worker(s); %d already done", len(keys(todo)), workers, tally.cached)
    answers = run_all(partial(_work, store), todo, workers)
    with track("evaluating", len(todo)) as advance, closing(answers):
        for index, answer in answers:
            if isinstance(answer, WriteError):
                raise answer
            tally.add(_fail(store, todo[index], answer) if isinstance(answer, Death) else answer)
            advance()
    return tally
