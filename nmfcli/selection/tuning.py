"""Chooses the rank, parameters, encoder and distance. It is given the training samples and no others."""

from dataclasses import replace

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import random_stream
from nmfcli.core.progress import track
from nmfcli.data import checks
from nmfcli.data.dataset import Dataset
from nmfcli.learners.folds import folds
from nmfcli.methods.method import Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Seed
from nmfcli.selection.candidates import Candidates
from nmfcli.selection.rank_choice import auto_rank

FOLDS = 3


def best_settings(candidates: Candidates, train: Dataset, seed: Seed) -> tuple[Recipe, ScoringOptions]:
    """Return the recipe and the scoring that classify the most validation samples correctly.

    Ties go to the earlier candidate, and so to the default. Under --rank auto the rank is chosen first.
    """
    if candidates.recipe.auto_rank:
        candidates = _with_chosen_rank(candidates, train, seed)
    has_choice = len(candidates.recipes) * len(candidates.scorings) > 1
    if not (candidates.tune and has_choice):
        return candidates.recipe, candidates.scorings[0]

    correct_counts = _cross_validate(candidates, train, seed)
    best_recipe, best_scoring = np.unravel_index(correct_counts.argmax(), correct_counts.shape)
    return candidates.recipes[best_recipe], candidates.scorings[best_scoring]


def validation_folds(train: Dataset, count: int, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Return up to `count` pairs of training and validation rows, which keep a group or a sample's copies together."""
    assert train.labels is not None
    groups = checks.first_identical_samples(train) if train.groups is None else train.groups
    return folds(train.labels, groups, count, rng)


def _with_chosen_rank(candidates: Candidates, train: Dataset, seed: Seed) -> Candidates:
    method = catalogue.declaration(candidates.recipe.method)
    if not isinstance(method, Method):
        return candidates
    rank = auto_rank(method, candidates.recipe, train, seed)
    recipes = tuple(replace(recipe, rank=rank) for recipe in candidates.recipes)
    return replace(candidates, recipes=recipes)


def _cross_validate(candidates: Candidates, train: Dataset, seed: Seed) -> Array:
    """Return recipes × scorings: the number of validation samples that each gets right, or −∞ if a fit failed."""
    assert train.labels is not None
    splits = validation_folds(train, FOLDS, random_stream("folds", *seed))
    if not splits:
        raise InputError("--tune needs a class with two labelled training samples or more")

    correct_counts = np.zeros((len(candidates.recipes), len(candidates.scorings)))
    with track("tuning", len(splits) * len(candidates.recipes)) as advance:
        for fold, (training_rows, validation_rows) in enumerate(splits):
            fold_train = train.training_part(training_rows, validation_rows)
            queries = train.take(validation_rows).unlabelled()
            truth = train.labels[validation_rows]
            for i, recipe in enumerate(candidates.recipes):
                try:
                    fitted = catalogue.fit(recipe, fold_train, (*seed, "fold", fold))
                    for j, scoring in enumerate(candidates.scorings):
                        predicted = fitted.predictor(scoring).predict(queries)
                        correct_counts[i, j] += np.sum(predicted == truth)
                except FitError:
                    correct_counts[i] = -np.inf
                advance()
    return correct_counts
