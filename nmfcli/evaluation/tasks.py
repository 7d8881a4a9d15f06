"""A task is one configuration on one split. Tasks that differ only in scoring make one job, and share its fit."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import digest, stream
from nmfcli.data.dataset import Dataset
from nmfcli.evaluation import metrics
from nmfcli.evaluation.occlusion import occluded
from nmfcli.evaluation.protocols import Protocol, Split, hide_labels
from nmfcli.evaluation.tuning import tuned
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.choices import Choice
from nmfcli.pipelines.parts import Pipeline, Predictor, Recipe, Scoring
from nmfcli.pipelines.saved import Model, about


@dataclass(frozen=True, eq=False)
class Cell:
    """One fully resolved configuration."""

    data: Dataset
    choice: Choice
    protocol: Protocol

    def _recipe(self, recipe: Recipe) -> dict[str, Any]:
        """What a path names is in the version by its content, so moving it changes no hash."""
        method = catalogue.declaration(recipe.method)
        paths = dict.fromkeys(method.paths if isinstance(method, Pipeline) else ())
        return asdict(replace(recipe, params=recipe.params | paths))

    @cached_property
    def fit_key(self) -> str:
        """A hash of all that can change the fit, but for the split."""
        choice, protocol = self.choice, self.protocol
        among = [asdict(scoring) for scoring in choice.scorings] if choice.tune else None
        drawing = (protocol.task, protocol.kind, protocol.train, protocol.seed, protocol.labelled)
        return digest(self.data.digest, [*map(self._recipe, choice.recipes)], among, choice.version, drawing)

    @cached_property
    def model_key(self) -> str:
        return digest(self.fit_key, asdict(self.choice.scorings[0]))

    @cached_property
    def key(self) -> str:
        return digest(self.model_key, self.protocol.occlude, self.protocol.disguise)

    def queries(self, rows: Array) -> Dataset:
        protocol = self.protocol
        return occluded(self.data, rows, protocol.occlude, protocol.disguise, protocol.seed).unlabelled()


@dataclass(frozen=True, eq=False)
class Task:
    cell: Cell
    split: Split
    first: bool  # of its cell's splits; it keeps its model

    @cached_property
    def key(self) -> str:
        return digest(self.cell.key, self.split.place)

    @property
    def model_key(self) -> str:
        return digest(self.cell.model_key, self.split.place)


@dataclass(frozen=True)
class Scored:
    task: Task
    facts: dict[str, Any]  # short: scores and measures
    details: dict[str, Any]  # long: a value per query or per iteration
    model: Model | None


@lru_cache(maxsize=1)
def _training_set(data: Dataset, protocol: Protocol, split: Split) -> tuple[Dataset, Array]:
    """Kept for the next job, which is often another rank or method on the same split, with the same graph."""
    train, test = split.sides(data, protocol)
    if protocol.task == "cluster":
        return data.unlabelled(), test
    rng = stream("labelled", protocol.seed, *split.place)
    return hide_labels(data.training_part(train, test), protocol.labelled, rng), test


def evaluate(job: Sequence[Task]) -> Iterator[Scored]:
    cell, split = job[0].cell, job[0].split
    data, seed = cell.data, (cell.protocol.seed, *split.place)
    train, test = _training_set(data, replace(cell.protocol, occlude=0, disguise="none"), split)
    assert data.labels is not None
    truth, began = data.labels[test], time.perf_counter()
    recipe, best = tuned(cell.choice, train, seed)
    fitted = catalogue.fit(recipe, train, seed)
    fitting = time.perf_counter() - began

    @cache
    def trained(scoring: Scoring) -> tuple[Predictor, float]:
        began = time.perf_counter()
        return fitted.predictor(scoring), fitting + time.perf_counter() - began

    summary = {name: value for name, value in vars(fitted.summary).items() if name != "objective"}
    for task in job:
        scoring: Scoring = best if cell.choice.tune else task.cell.choice.scorings[0]
        if cell.protocol.task == "cluster":
            clusters = metrics.kmeans(fitted.codes(), len(data.class_names), stream("k-means", *seed))
            predicted, scores = metrics.clustering(truth, clusters[test])
            seconds = fitting
        else:
            predictor, seconds = trained(scoring)
            predicted = predictor.predict(task.cell.queries(test))
            scores = metrics.classification(truth, predicted)
        facts = (
            summary | scores | {"seconds": seconds, "trained": len(train), "tested": len(test), "group": split.group}
        )
        if cell.choice.tune:
            facts["chosen"] = {"params": recipe.params, "encoder": scoring.encoder, "distance": scoring.distance}
        details = {
            "queries": test.tolist(),
            "truth": truth.tolist(),
            "predictions": predicted.tolist(),
            "objective": [float(f"{value:.8g}") for value in fitted.summary.objective],
        }
        model = Model(trained(scoring)[0], about(train, recipe, scoring, fitted.summary)) if task.first else None
        yield Scored(task, facts, details, model)


def fit_model(data: Dataset, choice: Choice, seed: int) -> Model:
    """A fit of all the samples."""
    catalogue.warm(choice.recipe, data)
    recipe, scoring = tuned(choice, data, (seed,))
    fitted = catalogue.fit(recipe, data, (seed,))
    return Model(fitted.predictor(scoring), about(data, recipe, scoring, fitted.summary))
