"""How sure a prediction is, and whether a sample is too unlike the training samples to get a class at all.

Both are learnt by cross-validation on the training set. A model of each fold predicts the fold's held-out samples.
How often it is right sets the confidences, and how far those samples lie from its own sets the limit for "unknown".
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import random_stream
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset
from nmfcli.data.labels import HIDDEN
from nmfcli.learners.classifiers import Neighbours, softmax
from nmfcli.learners.encoders import Identity
from nmfcli.learners.steps import Preprocessed
from nmfcli.models.novelty import Appearance, Resemblance, fit_appearance, fit_resemblance, subsample
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Predictor, Seed
from nmfcli.pipelines.matrix import MatrixModel, train_classifier
from nmfcli.selection.tuning import validation_folds

FOLDS = 10  # with fewer, the folds' smaller training sets would make the confidences too modest
ENOUGH_HELD_OUT = 150  # folds are held out in turn until they have given so many samples
MAX_FOLD_TRAINING = 4000  # samples that a fold's model is fitted on
MAX_FOLD_HELD_OUT = 500  # samples that it predicts
POWERS = np.geomspace(0.02, 200, 81)  # the values of `Calibration.power` that are tried
MIN_PROBABILITY = 1e-300  # keeps logarithms finite
# By default a sample is unknown if it is this many times as strange as any held-out sample was:
DISTANCE_MARGIN = 4  # in the squared distance of its code,
APPEARANCE_MARGIN = 1.5  # or in its appearance


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    """Turns a predictor's probabilities into confidences, and tells which samples are of no known class."""

    classes: Array  # the columns of the predictor's probabilities
    power: float  # the predictor's probabilities are raised to it: temperature scaling (Guo et al. 2017)
    ceiling: float  # the highest confidence that the number of held-out samples can justify
    resemblance: Resemblance
    distances: Array  # of the held-out samples from their folds' training samples
    appearance: Appearance | None

    def __call__(self, probabilities: Array) -> Array:
        """Return the confidences, samples × classes."""
        return _confidences(probabilities, self.power, self.ceiling)

    def rejects(self, predictor: Predictor, data: Dataset, share: float) -> Array:
        """Return, for each sample, whether it is too unlike the training samples to be given a class.

        A `share` above 0 sets the limit of the distance so that it would reject that share of the held-out samples.
        """
        if share:
            max_distance = np.quantile(self.distances, 1 - share)
        else:
            max_distance = max(DISTANCE_MARGIN * self.distances.max(), 1)
        is_rejected = self.resemblance(predictor.encode(data)) > max_distance
        if self.appearance and not data.has_gaps:
            is_rejected |= self.appearance(data) > APPEARANCE_MARGIN * self.appearance.oddest
        return np.asarray(is_rejected)


class _Fold(NamedTuple):
    predictor: Predictor
    train: Dataset  # the predictor's training samples
    held_out: Dataset  # samples whose labels the predictor has not seen


class _Outcome(NamedTuple):
    """What a fold's predictor said of its held-out samples."""

    probabilities: Array  # samples × the fold's classes
    is_predicted: Array  # of the same shape: true at each sample's predicted class
    is_correct: Array  # for each sample
    distances: Array  # of each sample from the fold's training samples


def fit_calibration(
    predictor: Predictor, recipe: Recipe, scoring: ScoringOptions, train: Dataset, seed: Seed
) -> Calibration | None:
    """Return the calibration of a predictor that was fitted on `train`.

    Return None if no sample can be held out while its class stays known.
    """
    outcomes = []
    distances: list[float] = []
    for fold in _folds(predictor, recipe, scoring, train, seed):
        outcome = _predict_held_out(fold, scoring)
        if outcome is None:
            continue
        outcomes.append(outcome)
        distances += outcome.distances.tolist()
        if len(distances) >= ENOUGH_HELD_OUT:
            break
    if not outcomes:
        return None

    n_held_out = len(distances)
    ceiling = (n_held_out + 1) / (n_held_out + 2)  # Laplace's rule of succession
    return Calibration(
        classes=_classes(train),
        power=_best_power(outcomes, ceiling),
        ceiling=ceiling,
        resemblance=fit_resemblance(predictor, train, scoring),
        distances=np.array(distances),
        appearance=fit_appearance(train),
    )


def _folds(
    predictor: Predictor, recipe: Recipe, scoring: ScoringOptions, train: Dataset, seed: Seed
) -> Iterator[_Fold]:
    """Return the folds. Each is fitted only when it is asked for.

    An unsupervised factorization saw no label, so under nearest neighbours it is kept, and only the neighbours change.
    That shortcut would understate a logistic classifier, since a basis fits the noise of its own samples.
    """
    classifier = predictor.classifier if isinstance(predictor, MatrixModel) else None
    if not isinstance(classifier, Neighbours) or catalogue.declaration(recipe.method).supervised:
        return _refitted_folds(recipe, scoring, train, seed)
    has_all_codes = len(classifier.labels) == len(train)  # it keeps only those of labelled samples
    codes = classifier.gallery if has_all_codes else predictor.encode(train)
    return _folds_of_codes(codes, scoring, train, seed)


def _refitted_folds(recipe: Recipe, scoring: ScoringOptions, train: Dataset, seed: Seed) -> Iterator[_Fold]:
    """Yield folds whose whole model is fitted anew."""
    for number, (training_rows, held_out_rows) in enumerate(_fold_rows(train, seed)):
        try:
            fold_train = train.training_part(training_rows, held_out_rows)
            fitted = catalogue.fit(recipe, fold_train, (*seed, "calibration", number))
            predictor = fitted.predictor(scoring)
        except (FitError, InputError):  # what works on all samples may fail on few
            continue
        yield _Fold(predictor, fold_train, train.take(held_out_rows))


def _folds_of_codes(codes: Matrix, scoring: ScoringOptions, train: Dataset, seed: Seed) -> Iterator[_Fold]:
    """Yield folds whose samples are the training samples' codes, and whose model is only a classifier."""
    coded = replace(train, samples=codes, uncertainty=None)
    for training_rows, held_out_rows in _fold_rows(train, seed):
        fold_train = coded.take(training_rows)
        classifier = train_classifier(fold_train.samples, fold_train.labels, scoring)
        predictor = MatrixModel(classifier, basis=None, coefficients=None, encoder=Preprocessed((), Identity()))
        yield _Fold(predictor, fold_train, coded.take(held_out_rows))


def _fold_rows(train: Dataset, seed: Seed) -> Iterator[tuple[Array, Array]]:
    """Yield each fold's training rows and held-out rows, thinned out if they are many."""
    for training_rows, held_out_rows in validation_folds(train, FOLDS, random_stream("calibration", *seed)):
        kept_training = subsample(len(training_rows), MAX_FOLD_TRAINING)
        kept_held_out = subsample(len(held_out_rows), MAX_FOLD_HELD_OUT)
        yield training_rows[kept_training], held_out_rows[kept_held_out]


def _classes(data: Dataset) -> Array:
    """Return the labels that occur, in rising order, as the columns of a predictor's probabilities are."""
    assert data.labels is not None
    return np.unique(data.labels[data.labels != HIDDEN])


def _predict_held_out(fold: _Fold, scoring: ScoringOptions) -> _Outcome | None:
    """Predict the held-out samples whose class the fold's predictor knows. Return None if there are none."""
    predictor, train, held_out = fold
    assert held_out.labels is not None
    classes = _classes(train)
    rows = np.flatnonzero(np.isin(held_out.labels, classes))
    if not len(rows):
        return None

    queries = held_out.take(rows).unlabelled()
    predicted = predictor.predict(queries)
    probabilities = predictor.predict_proba(queries)
    resemblance = fit_resemblance(predictor, train, scoring)
    return _Outcome(
        probabilities=probabilities,
        is_predicted=predicted[:, None] == classes,
        is_correct=predicted == held_out.labels[rows],
        distances=resemblance(predictor.encode(queries)),
    )


def _best_power(outcomes: list[_Outcome], ceiling: float) -> float:
    """Return the power under which the confidences best tell the right predictions from the wrong ones."""
    losses = np.zeros(len(POWERS))
    for outcome in outcomes:
        losses += [_cross_entropy(outcome, power, ceiling) for power in POWERS]
    return float(POWERS[losses.argmin()])


def _cross_entropy(outcome: _Outcome, power: float, ceiling: float) -> float:
    """Return the cross-entropy between the predictions' confidences and whether the predictions were right.

    A right prediction's target is just short of 1 (Platt 1999). Otherwise folds without errors would make the power
    infinite, and every guess certain.
    """
    confidences = _confidences(outcome.probabilities, power, ceiling)[outcome.is_predicted]
    doubts = np.maximum(1 - confidences, MIN_PROBABILITY)
    targets = ceiling * outcome.is_correct
    return float(-np.sum(targets * np.log(confidences) + (1 - targets) * np.log(doubts)))


def _confidences(probabilities: Array, power: float, ceiling: float) -> Array:
    """Raise each row to the power and normalise it. Then spread 1 − `ceiling` of it evenly over the classes."""
    n_classes = probabilities.shape[1]
    sharpened = softmax(power * np.log(np.maximum(probabilities, MIN_PROBABILITY)))
    return np.asarray(ceiling * sharpened + (1 - ceiling) / n_classes)
