"""Choosing parameters, encoder and distance by cross-validation. It is given the training samples and no others."""

import numpy as np

from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import stream
from nmfcli.core.progress import track
from nmfcli.data import checks
from nmfcli.data.dataset import Dataset
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.choices import Choice
from nmfcli.pipelines.parts import Recipe, Scoring, Seed
from nmfcli.solvers.folds import folds

FOLDS = 3


def tuned(choice: Choice, train: Dataset, seed: Seed) -> tuple[Recipe, Scoring]:
    """What got the most validation samples right. Ties go to the earlier candidate, and so to the default."""
    if not choice.tune or len(choice.recipes) * len(choice.scorings) == 1:
        return choice.recipe, choice.scorings[0]
    assert train.labels is not None
    groups = checks.originals(train) if train.groups is None else train.groups
    pairs = folds(train.labels, groups, FOLDS, stream("folds", *seed))
    if not pairs:
        raise InputError("--tune needs a class with two labelled training samples or more")
    right = np.zeros((len(choice.recipes), len(choice.scorings)))
    with track("tuning", len(pairs) * len(choice.recipes)) as advance:
        for fold, (inner, held) in enumerate(pairs):
            part, queries = train.training_part(inner, held), train.take(held).unlabelled()
            for i, recipe in enumerate(choice.recipes):
                try:
                    fitted = catalogue.fit(recipe, part, (*seed, "fold", fold))
                    right[i] += [
                        np.sum(fitted.predictor(s).predict(queries) == train.labels[held]) for s in choice.scorings
                    ]
                except FitError:
                    right[i] = -np.inf
                advance()
    best = np.unravel_index(right.argmax(), right.shape)
    return choice.recipes[best[0]], choice.scorings[best[1]]
