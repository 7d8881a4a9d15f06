"""A task is one configuration on one split. Tasks that differ only in scoring make one job, and share its fit."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial

from nmfcli.core.arrays import Array
from nmfcli.core.hashing import digest
from nmfcli.data.dataset import Dataset
from nmfcli.evaluation.learning import TASKS, Trial
from nmfcli.evaluation.metrics import metrics_of
from nmfcli.evaluation.results import Result
from nmfcli.evaluation.splitters import Split
from nmfcli.learners.steps import counting_clipped
from nmfcli.options.fitting import ScoringOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.record import ALWAYS_HASHED, Trait
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.candidates import Candidates
from nmfcli.pipelines.interface import Pipeline, Predictor
from nmfcli.pipelines.model import Model, about
from nmfcli.pipelines.tuning import tuned


@dataclass(frozen=True, eq=False)
class Configuration:
    """A method on a data set under a protocol, fully resolved."""

    data: Dataset
    candidates: Candidates
    protocol: ProtocolOptions

    def _protocol(self, of_queries: bool) -> list[object]:
        queries = self.protocol.options(Trait.QUERY)
        own = ((name, value) for name, value in self.protocol.hashed().items() if (name in queries) == of_queries)
        return [value if name in ALWAYS_HASHED else (name, value) for name, value in own]

    @cached_property
    def fit_key(self) -> str:
        """A hash of all that can change the fit, but for the split. What a path names is in the version by its
        content, so moving it changes no hash."""
        own, method = self.candidates, catalogue.declaration(self.candidates.recipe.method)
        paths = dict.fromkeys(method.paths if isinstance(method, Pipeline) else ())
        recipes = [replace(recipe, params=recipe.params | paths).hashed() for recipe in own.recipes]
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
        return digest(self.config.model_key, self.split.place)


@lru_cache(maxsize=1)
def _training_set(data: Dataset, protocol: ProtocolOptions, split: Split) -> tuple[Dataset, Array]:
    """Kept for the next job, which is often another rank or method on the same split, with the same graph."""
    sides = split.sides(data, protocol)
    return TASKS[protocol.task].training_set(data, sides, protocol, (protocol.seed, *split.place)), sides[1]


def evaluate(job: Sequence[Task]) -> Iterator[tuple[Result, Model | None]]:
    """For each task in turn. Only a configuration's first split gives its model."""
    config, split = job[0].config, job[0].split
    data, seed, tune = config.data, (config.protocol.seed, *split.place), config.candidates.tune
    train, test = _training_set(data, config.protocol.without(Trait.QUERY), split)
    assert data.labels is not None
    truth, began = data.labels[test], time.perf_counter()
    recipe, best = tuned(config.candidates, train, seed)
    fitted = catalogue.fit(recipe, train, seed)
    fitting, training = time.perf_counter() - began, {}

    @cache
    def trained(scoring: ScoringOptions) -> Predictor:
        began = time.perf_counter()
        predictor, training[scoring] = fitted.predictor(scoring), time.perf_counter() - began
        return predictor

    objective = tuple(float(f"{value:.8g}") for value in fitted.summary.objective)
    for task in job:
        protocol, scoring = task.config.protocol, best if tune else task.config.candidates.scorings[0]
        with counting_clipped() as clipped:
            predicted = TASKS[protocol.task].predict(
                Trial(fitted, partial(trained, scoring), data, test, protocol, seed)
            )
        result = Result(
            **vars(replace(fitted.summary, seconds=fitting + training.get(scoring, 0), objective=objective)),
            task=task.key,
            trained=len(train),
            tested=len(test),
            group=split.group,
            clipped=sum(clipped),
            scores={name: score(truth, predicted) for name, score in metrics_of(protocol.task).items()},
            chosen={"params": recipe.params, "encoder": best.encoder, "distance": best.distance} if tune else None,
            queries=test.tolist(),
            truth=truth.tolist(),
            predictions=predicted.tolist(),
            groups=() if data.groups is None else data.groups[test].tolist(),
        )
        yield result, Model(trained(scoring), about(train, recipe, scoring, fitted.summary)) if task.first else None
