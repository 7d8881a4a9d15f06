"""Choosing the rank, parameters, encoder and distance. It is given the training samples and no others."""

from dataclasses import replace

import numpy as np

from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import stream
from nmfcli.core.progress import track
from nmfcli.data import checks
from nmfcli.data.dataset import Dataset
from nmfcli.learners.folds import folds
from nmfcli.methods.method import Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Seed
from nmfcli.selection.defaults import Candidates
from nmfcli.selection.rank_choice import auto_rank

FOLDS = 3


def tuned(candidates: Candidates, train: Dataset, seed: Seed) -> tuple[Recipe, ScoringOptions]:
    """What got the most validation samples right. Ties go to the earlier candidate, and so to the default."""
    if candidates.recipe.auto_rank and isinstance(method := catalogue.declaration(candidates.recipe.method), Method):
        rank = auto_rank(method, candidates.recipe, train, seed)
        candidates = replace(candidates, recipes=tuple(replace(own, rank=rank) for own in candidates.recipes))
    if not candidates.tune or len(candidates.recipes) * len(candidates.scorings) == 1:
        return candidates.recipe, candidates.scorings[0]
    assert train.labels is not None
    groups = checks.originals(train) if train.groups is None else train.groups
    pairs = folds(train.labels, groups, FOLDS, stream("folds", *seed))
    if not pairs:
        raise InputError("--tune needs a class with two labelled training samples or more")
    right = np.zeros((len(candidates.recipes), len(candidates.scorings)))
    with track("tuning", len(pairs) * len(candidates.recipes)) as advance:
        for fold, (inner, held) in enumerate(pairs):
            part, queries = train.training_part(inner, held), train.take(held).unlabelled()
            for i, recipe in enumerate(candidates.recipes):
                try:
                    fitted = catalogue.fit(recipe, part, (*seed, "fold", fold))
                    right[i] += [
                        np.sum(fitted.predictor(s).predict(queries) == train.labels[held]) for s in candidates.scorings
                    ]
                except FitError:
                    right[i] = -np.inf
                advance()
    best = np.unravel_index(right.argmax(), right.shape)
    return candidates.recipes[best[0]], candidates.scorings[best[1]]
