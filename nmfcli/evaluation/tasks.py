"""A task is one configuration on one split. Tasks that differ only in scoring make one job, and share its fit."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np

from nmfcli.core.hashing import digest, stream
from nmfcli.core.memo import accounting
from nmfcli.data.dataset import Dataset
from nmfcli.data.known import planted
from nmfcli.evaluation.corruptions import damaged
from nmfcli.evaluation.metrics import METRICS
from nmfcli.evaluation.results import Result
from nmfcli.evaluation.sampling import of_each_class, of_some_classes
from nmfcli.evaluation.splitters import Split
from nmfcli.evaluation.task_kinds import TASKS, Staged, Trial, parts_outcome
from nmfcli.learners.steps import counting_clipped
from nmfcli.models.model import Model, about
from nmfcli.options.fitting import ScoringOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.record import ALWAYS_HASHED, Trait
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Predictor
from nmfcli.selection.defaults import Candidates, with_codes


@dataclass(frozen=True, eq=False)
class Configuration:
    """A method on a data set under a protocol, fully resolved."""

    data: Dataset
    candidates: Candidates
    protocol: ProtocolOptions

    @cached_property
    def samples(self) -> Dataset:
        """The data, or the codes that stand in for it."""
        return self.data if self.candidates.codes is None else with_codes(self.data, self.candidates.codes)

    def _protocol(self, of_queries: bool) -> list[object]:
        queries = self.protocol.options(Trait.QUERY)
        own = ((name, value) for name, value in self.protocol.hashed().items() if (name in queries) == of_queries)
        return [value if name in ALWAYS_HASHED else (name, value) for name, value in own]

    @cached_property
    def fit_key(self) -> str:
        """A hash of all that can change the fit, but for the split. What a path names is in the version by its
        content, so moving it changes no hash."""
        own = self.candidates
        paths = dict.fromkeys(catalogue.paths(own.recipe.method, own.recipe.preprocess))
        recipes = [replace(recipe, params=recipe.params | paths).without_files().hashed() for recipe in own.recipes]
        among = [scoring.hashed() for scoring in own.scorings] if own.tune else None
        return digest(self.data.digest, recipes, among, own.version, self._protocol(of_queries=False))

    @cached_property
    def model_key(self) -> str:
        return digest(self.fit_key, self.candidates.scorings[0].hashed())

    @cached_property
    def key(self) -> str:
        return digest(self.model_key, *self._protocol(of_queries=True))


@dataclass(frozen=True, eq=False)
class Task:
    config: Configuration
    split: Split
    first: bool  # of its configuration's splits; it keeps its model

    @cached_property
    def key(self) -> str:
        return digest(self.config.key, self.split.place)

    @property
    def model_key(self) -> str:
        every = TASKS[self.config.protocol.task].keeps_models
        return self.key if every else digest(self.config.model_key, self.split.place)


@lru_cache(maxsize=1)
def staged(data: Dataset, protocol: ProtocolOptions, split: Split) -> Staged:
    """It is kept for the next job, which is often another rank or method on the same split, with the same graph."""
    sides, seed = split.sides(data, protocol), (protocol.seed, *split.place)
    if protocol.kind == "draws":
        assert data.truth
        data = planted.redrawn(data, data.truth.design, seed)
    if protocol.classes:
        inside = of_some_classes(data, protocol.classes, stream("classes", *seed))
        sides = sides[0][inside[sides[0]]], sides[1][inside[sides[1]]]
    data = damaged(data, sides[0], protocol, seed)
    seen, test = TASKS[protocol.task].sets(data, sides, protocol, seed)
    if seen.truth:
        seen = replace(seen, truth=None)
    is_validation = np.zeros(len(test), bool)
    if protocol.validation:
        assert data.labels is not None
        is_validation = of_each_class(data.labels[test], protocol.validation, stream("validation", *seed), spare=1)
    return Staged(data, seen, sides[0], test[~is_validation], test[is_validation])


def evaluate(job: Sequence[Task]) -> Iterator[tuple[Result, Model | None]]:
    """For each task in turn. Only a configuration's first split gives its model."""
    config, split = job[0].config, job[0].split
    data, seed, tune = config.samples, (config.protocol.seed, *split.place), config.candidates.tune
    stage = staged(data, config.protocol.without(Trait.QUERY), split)
    seen, train, rows, test, _ = stage
    began, learning = time.perf_counter(), TASKS[config.protocol.task]
    with accounting() as shared:  # a fit's time counts all that it needs, whichever fit came first and built that
        recipe, best = learning.tuned(config.candidates, stage, config.protocol, seed)
        fitted = catalogue.fit(recipe, train, seed)
    fitting, training = time.perf_counter() - began + shared.saved, {}

    @cache
    def trained(scoring: ScoringOptions) -> Predictor:
        began = time.perf_counter()
        with accounting(shared) as more:
            predictor = fitted.predictor(scoring)
        training[scoring] = time.perf_counter() - began + more.saved
        return predictor

    chosen: dict[str, Any] = (
        {"params": recipe.params, "encoder": best.encoder, "distance": best.distance} if tune else {}
    )
    chosen |= {"params": recipe.params, "rank": recipe.rank} if recipe.auto_rank else {}
    objective = tuple(float(f"{value:.8g}") for value in fitted.summary.objective)
    for task in job:
        protocol, scoring = task.config.protocol, best if tune else task.config.candidates.scorings[0]
        with counting_clipped() as clipped:
            trial = Trial(fitted, partial(trained, scoring), recipe, data, seen, rows, test, protocol, seed)
            truth, predicted = learning.outcome(trial)
        parts: dict[str, Any] = parts_outcome(trial)
        scores = learning.scores(trial, truth, predicted)
        if parts.get("part_truth"):
            steps = np.array([parts["part_truth"], parts["part_predictions"]])
            scores |= {name: score(*steps) for name, score in METRICS.items() if score.of_parts}
        result = Result(
            **parts,
            **vars(replace(fitted.summary, seconds=fitting + training.get(scoring, 0), objective=objective)),
            task=task.key,
            trained=len(train),
            tested=len(test),
            group=split.group,
            clipped=sum(clipped),
            scores=scores,
            chosen=chosen or None,
            queries=test.tolist(),
            truth=truth.tolist(),
            predictions=predicted.tolist(),
            groups=() if data.groups is None else data.groups[test].tolist(),
        )
        keeps_model = (task.first or learning.keeps_models) and catalogue.can_be_saved(recipe)
        yield result, Model(trained(scoring), about(train, recipe, scoring, fitted.summary)) if keeps_model else None
