"""Tasks, their hashes, and how they are computed.

A task is one configuration on one split. Tasks that differ only in their scoring, or in what covers the test images,
make one job and share its fit.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from nmfcli.core.hashing import digest, random_stream
from nmfcli.core.memo import accounting
from nmfcli.data.dataset import Dataset
from nmfcli.data.known import planted
from nmfcli.evaluation.corruptions import damaged
from nmfcli.evaluation.metrics import METRICS
from nmfcli.evaluation.results import Result
from nmfcli.evaluation.sampling import draw_classes, draw_from_each_class
from nmfcli.evaluation.splitters import Split
from nmfcli.evaluation.task_kinds import TASKS, SplitData, Trial, parts_outcome
from nmfcli.learners.steps import counting_clipped
from nmfcli.methods.fitting import Summary
from nmfcli.models.model import Model, describe_fit
from nmfcli.options.fitting import ScoringOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.record import ALWAYS_HASHED, Trait
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Predictor
from nmfcli.selection.candidates import Candidates
from nmfcli.selection.defaults import with_codes


@dataclass(frozen=True, eq=False)
class Configuration:
    """A method on a data set under a protocol, with all defaults filled in.

    It has three hashes, each of which builds on the one before: of the fit, of the model, and of the whole. Stored
    results are found by them, so a change to what they cover makes every result be computed again.
    """

    data: Dataset
    candidates: Candidates
    protocol: ProtocolOptions

    @cached_property
    def input_data(self) -> Dataset:
        """The data that is fitted. Under --method codes:FILE, the codes take the place of the samples."""
        if self.candidates.codes is None:
            return self.data
        return with_codes(self.data, self.candidates.codes)

    @cached_property
    def fit_key(self) -> str:
        """A hash of all that can change the fit, apart from the split.

        Paths are left out, so that moving a file changes no hash. The file's content is in the candidates' version.
        """
        candidates = self.candidates
        blank_paths = dict.fromkeys(catalogue.path_param_names(candidates.recipe.method, candidates.recipe.preprocess))
        recipes = []
        for recipe in candidates.recipes:
            without_paths = replace(recipe, params=recipe.params | blank_paths).without_files()
            recipes.append(without_paths.hashed())
        scorings = None
        if candidates.tune:  # the scorings take part in choosing the recipe
            scorings = [scoring.hashed() for scoring in candidates.scorings]
        return digest(self.data.digest, recipes, scorings, candidates.version, self._hashed_options(of_queries=False))

    @cached_property
    def model_key(self) -> str:
        """A hash of the fit, and of the encoder and the classifier on top of it."""
        return digest(self.fit_key, self.candidates.scorings[0].hashed())

    @cached_property
    def key(self) -> str:
        """A hash of the model, and of what is done to the test samples."""
        return digest(self.model_key, *self._hashed_options(of_queries=True))

    def _hashed_options(self, of_queries: bool) -> list[object]:
        """Return what a hash takes from the protocol: the options that change only the test samples, or all others.

        An option that is left out of a hash at its default comes with its name, since its position can't identify it.
        """
        query_options = self.protocol.options(Trait.TEST_ONLY)
        hashed: list[object] = []
        for name, value in self.protocol.hashed().items():
            is_query_option = name in query_options
            if is_query_option != of_queries:
                continue
            if name in ALWAYS_HASHED:
                hashed.append(value)
            else:
                hashed.append((name, value))
        return hashed


@dataclass(frozen=True, eq=False)
class Task:
    """One configuration on one split."""

    config: Configuration
    split: Split
    is_first: bool  # whether this is the configuration's first split, whose model is saved

    @cached_property
    def key(self) -> str:
        """The hash under which the task's result is stored."""
        return digest(self.config.key, self.split.identifier)

    @property
    def model_key(self) -> str:
        """The hash under which the task's model is stored."""
        if TASKS[self.config.protocol.task].keeps_every_model:
            return self.key
        return digest(self.config.model_key, self.split.identifier)


@lru_cache(maxsize=1)
def prepare_split(data: Dataset, protocol: ProtocolOptions, split: Split) -> SplitData:
    """Return the data as this split damages and divides it.

    The last answer is kept. The next job is often another rank or method on the same split, and can then reuse what was
    built on the training set, such as its graph.
    """
    seed = (protocol.seed, *split.identifier)
    train, test = split.indices(data, protocol)
    if protocol.kind == "draws":
        assert data.truth
        data = planted.redrawn(data, data.truth.design, seed)
    if protocol.classes:
        is_in_subset = draw_classes(data, protocol.classes, random_stream("classes", *seed))
        train = train[is_in_subset[train]]
        test = test[is_in_subset[test]]
    data = damaged(data, train, protocol, seed)

    training_set, test = TASKS[protocol.task].divide(data, (train, test), protocol, seed)
    if training_set.truth:  # no fit may see the true components
        training_set = replace(training_set, truth=None)

    is_validation = np.zeros(len(test), bool)
    if protocol.validation:
        assert data.labels is not None
        is_validation = draw_from_each_class(
            data.labels[test], protocol.validation, random_stream("validation", *seed), spare=1
        )
    return SplitData(data, training_set, train, test=test[~is_validation], validation=test[is_validation])


def evaluate(job: Sequence[Task]) -> Iterator[tuple[Result, Model | None]]:
    """Fit once, and then yield each task's result in turn, with its model if that is to be saved."""
    fit = _SharedFit(job[0].config, job[0].split)
    for task in job:
        result = fit.result(task)
        yield result, fit.model_to_save(task)


class _SharedFit:
    """The fit that the tasks of one job share, and the predictors that are trained on top of it.

    The seconds that it records include all that a fit needs, even a graph that an earlier fit has already built.
    """

    def __init__(self, config: Configuration, split: Split) -> None:
        self.data = config.input_data
        self.task_kind = TASKS[config.protocol.task]
        self.is_tuned = config.candidates.tune
        self.seed = (config.protocol.seed, *split.identifier)
        self.stage = prepare_split(self.data, config.protocol.without(Trait.TEST_ONLY), split)

        began = time.perf_counter()
        with accounting() as account:
            recipe, scoring = self.task_kind.tune(config.candidates, self.stage, config.protocol, self.seed)
            self.fitted = catalogue.fit(recipe, self.stage.training_set, self.seed)
        self._fit_seconds = time.perf_counter() - began + account.saved_seconds
        self._fit_account = account
        self.recipe = recipe
        self.tuned_scoring = scoring

        self._predictors: dict[ScoringOptions, Predictor] = {}
        self._predictor_seconds: dict[ScoringOptions, float] = {}

    def result(self, task: Task) -> Result:
        """Test the fit as this task asks, and return the result."""
        scoring = self._scoring(task)
        test = self.stage.test
        trial = Trial(
            fitted=self.fitted,
            predictor=partial(self._predictor, scoring),
            recipe=self.recipe,
            clean=self.data,
            data=self.stage.data,
            train=self.stage.train,
            test=test,
            protocol=task.config.protocol,
            seed=self.seed,
        )
        with counting_clipped() as clipped_counts:
            truth, predicted = self.task_kind.outcome(trial)
        part_fields: dict[str, Any] = parts_outcome(trial)
        scores = self.task_kind.scores(trial, truth, predicted) | _part_scores(part_fields)
        groups = () if self.data.groups is None else self.data.groups[test].tolist()
        return Result(
            **part_fields,
            **vars(self._summary(scoring)),
            task=task.key,
            trained=len(self.stage.training_set),
            tested=len(test),
            group=task.split.group,
            clipped=sum(clipped_counts),
            scores=scores,
            chosen=self._chosen_settings(),
            queries=test.tolist(),
            truth=truth.tolist(),
            predictions=predicted.tolist(),
            groups=groups,
        )

    def model_to_save(self, task: Task) -> Model | None:
        """Return the task's model, or None if it is not to be saved."""
        is_wanted = task.is_first or self.task_kind.keeps_every_model
        if not is_wanted or not catalogue.can_be_saved(self.recipe):
            return None
        scoring = self._scoring(task)
        return Model(
            self._predictor(scoring), describe_fit(self.stage.training_set, self.recipe, scoring, self.fitted.summary)
        )

    def _scoring(self, task: Task) -> ScoringOptions:
        if self.is_tuned:
            return self.tuned_scoring
        return task.config.candidates.scorings[0]

    def _predictor(self, scoring: ScoringOptions) -> Predictor:
        """Return the predictor for this scoring. It is trained, and timed, when it is first needed."""
        if scoring not in self._predictors:
            began = time.perf_counter()
            with accounting(self._fit_account) as account:
                self._predictors[scoring] = self.fitted.predictor(scoring)
            self._predictor_seconds[scoring] = time.perf_counter() - began + account.saved_seconds
        return self._predictors[scoring]

    def _summary(self, scoring: ScoringOptions) -> Summary:
        """Return the fit's summary, with the predictor's time added and the objective rounded to eight digits."""
        seconds = self._fit_seconds + self._predictor_seconds.get(scoring, 0)
        objective = tuple(float(f"{value:.8g}") for value in self.fitted.summary.objective)
        return replace(self.fitted.summary, seconds=seconds, objective=objective)

    def _chosen_settings(self) -> dict[str, Any] | None:
        """Return what --tune and --rank auto chose, or None if neither was asked for."""
        if not self.is_tuned and not self.recipe.auto_rank:
            return None
        settings: dict[str, Any] = {"params": self.recipe.params}
        if self.is_tuned:
            settings["encoder"] = self.tuned_scoring.encoder
            settings["distance"] = self.tuned_scoring.distance
        if self.recipe.auto_rank:
            settings["rank"] = self.recipe.rank
        return settings


def _part_scores(part_fields: dict[str, list[int]]) -> dict[str, float]:
    """Return the metrics of the test sequences' labelled steps, from the fields that `parts_outcome` gives."""
    if not part_fields.get("part_truth"):
        return {}
    truth = np.array(part_fields["part_truth"])
    predicted = np.array(part_fields["part_predictions"])
    return {name: metric(truth, predicted) for name, metric in METRICS.items() if metric.scores_parts}
