"""How sure a prediction is, and whether a sample is like any training sample. Both are learnt from training samples
that were held out."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import stream
from nmfcli.core.serialization import stored
from nmfcli.data import checks
from nmfcli.data.dataset import HIDDEN, Dataset
from nmfcli.learners.classifiers import Neighbours, softmax
from nmfcli.learners.encoders import Identity
from nmfcli.learners.folds import folds
from nmfcli.learners.steps import Preprocessed
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.base import Predictor, Seed
from nmfcli.pipelines.blocks import Familiarity, crop, familiarity, lit_regions
from nmfcli.pipelines.matrix import MatrixModel, classifier_for
from nmfcli.solvers.neighbours import distance_blocks

# Folds are held out in turn until they have given ENOUGH samples. A model of a fold sees MOST samples at most.
# With fewer folds, their smaller training sets would make the confidences too modest.
FOLDS, ENOUGH, MOST = 10, 150, 4000
POWERS = np.geomspace(0.02, 200, 81)
# By default a sample is unknown if it is this many times as strange as any that was held out: in the squared distance
# of its code, or in its appearance.
MARGIN, ODD_MARGIN = 4, 1.5


def _rows(count: int, most: int) -> Array:
    return np.sort(stream("calibration").permutation(count)[:most])


@stored("resemblance")
@dataclass(frozen=True)
class Resemblance:
    gallery: Matrix  # the codes of training samples
    distance: str

    def __call__(self, codes: Matrix) -> Array:
        """The distance to the nearest of them, where 1 is the usual distance between two of them."""
        some = self.gallery[_rows(self.gallery.shape[0], 64)]
        usual = np.mean([block.mean() for _, block in distance_blocks(some, self.gallery, self.distance)])
        nearest = [block.min(axis=1) for _, block in distance_blocks(codes, self.gallery, self.distance)]
        return np.asarray(np.concatenate(nearest) / max(float(usual), 1e-12))


@stored("appearance")
@dataclass(frozen=True)
class Appearance:
    """Codes can't tell an image from noise that happens to project alike, but its pixels can."""

    regions: tuple[Array, ...]
    weights: tuple[Familiarity, ...]
    oddest: float  # of held-out images

    def __call__(self, data: Dataset) -> Array:
        """How unfamiliar an image's most familiar block is, so that an occluded image passes. Most are below 1."""
        weights = [weight(crop(data, own).samples) for own, weight in zip(self.regions, self.weights, strict=True)]
        return np.asarray(np.sqrt(1 / np.maximum(np.max(weights, axis=0), 1e-12) - 1))


def _appearance(train: Dataset) -> Appearance | None:
    """From four fifths of some images. The others show how odd a new one may be."""
    if not train.layout.shape or min(train.layout.shape) < 6 or len(train) < 5 or train.has_gaps:
        return None
    rows = stream("appearance").permutation(len(train))[:400]
    part, held = train.take(rows[len(rows) // 5 :]), train.take(rows[: len(rows) // 5])
    if not part.samples.any():
        return None
    regions = lit_regions(part, "3x3")
    found = Appearance(tuple(regions), tuple(familiarity(crop(part, region).samples) for region in regions), 1)
    return replace(found, oddest=max(1, float(np.quantile(found(held), 0.99))))


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    classes: Array  # the columns of the predictor's probabilities
    power: float  # the predictor's probabilities are raised to it: temperature scaling (Guo et al. 2017)
    ceiling: float  # the most that so many held-out samples can vouch for
    resemblance: Resemblance
    distances: Array  # of the held-out samples
    appearance: Appearance | None

    def __call__(self, probabilities: Array) -> Array:
        return _sharpened(probabilities, self.power, self.ceiling)

    def rejects(self, predictor: Predictor, data: Dataset, share: float) -> Array:
        """With a `share`, all that are as far from the training samples as that share of the held-out ones were."""
        limit = np.quantile(self.distances, 1 - share) if share else max(MARGIN * self.distances.max(), 1)
        odd = looks(data) > ODD_MARGIN * looks.oddest if (looks := self.appearance) and not data.has_gaps else False
        return np.asarray((self.resemblance(predictor.encode(data)) > limit) | odd)


def _sharpened(probabilities: Array, power: float, ceiling: float) -> Array:
    sharp = softmax(power * np.log(np.maximum(probabilities, 1e-300)))
    return np.asarray(ceiling * sharp + (1 - ceiling) / probabilities.shape[1])


def _resemblance(predictor: Predictor, train: Dataset, scoring: ScoringOptions) -> Resemblance:
    own = getattr(predictor, "classifier", None)
    gallery = own.gallery if isinstance(own, Neighbours) else predictor.encode(train.take(_rows(len(train), MOST)))
    return Resemblance(gallery, scoring.distance or "euclidean")


def _folds(train: Dataset, seed: Seed) -> list[tuple[Array, Array]]:
    assert train.labels is not None
    groups = checks.originals(train) if train.groups is None else train.groups
    pairs = folds(train.labels, groups, FOLDS, stream("calibration", *seed))
    return [(inner[_rows(len(inner), MOST)], held[_rows(len(held), MOST // 8)]) for inner, held in pairs]


def _held_out(
    whole: Predictor, recipe: Recipe, scoring: ScoringOptions, train: Dataset, seed: Seed
) -> Iterator[tuple[Predictor, Dataset, Dataset]]:
    """For each fold: a predictor, its training samples, and samples whose labels it has not seen. An unsupervised
    factorization saw no label, so there only the neighbours change, and the samples are their codes. That would
    understate a logistic classifier, since a basis fits the noise of its own samples."""
    own = whole.classifier if isinstance(whole, MatrixModel) else None
    if isinstance(own, Neighbours) and not catalogue.declaration(recipe.method).supervised:
        codes = own.gallery if len(own.labels) == len(train) else whole.encode(train)
        coded = replace(train, samples=codes, uncertainty=None)
        for inner, held in _folds(train, seed):
            classifier = classifier_for((part := coded.take(inner)).samples, part.labels, scoring)
            yield MatrixModel(classifier, None, None, Preprocessed((), Identity())), part, coded.take(held)
        return
    for fold, (inner, held) in enumerate(_folds(train, seed)):
        with suppress(FitError, InputError):  # what works on all samples may fail on few
            fitted = catalogue.fit(recipe, part := train.training_part(inner, held), (*seed, "calibration", fold))
            yield fitted.predictor(scoring), part, train.take(held)


def calibrated(
    whole: Predictor, recipe: Recipe, scoring: ScoringOptions, train: Dataset, seed: Seed
) -> Calibration | None:
    """None where no sample can be held out while its class stays known."""
    assert train.labels is not None
    losses, distances, found = np.zeros(len(POWERS)), list[float](), []
    for predictor, part, held in _held_out(whole, recipe, scoring, train, seed):
        assert part.labels is not None and held.labels is not None
        classes = np.unique(part.labels[part.labels != HIDDEN])
        if len(known := np.flatnonzero(np.isin(held.labels, classes))):
            labels = predictor.predict(queries := held.take(known).unlabelled())
            found.append((predictor.predict_proba(queries), labels[:, None] == classes, labels == held.labels[known]))
            distances += _resemblance(predictor, part, scoring)(predictor.encode(queries)).tolist()
        if len(distances) >= ENOUGH:
            break
    if not found:
        return None
    ceiling = (len(distances) + 1) / (len(distances) + 2)  # Laplace's rule
    for probabilities, chosen, right in found:
        losses += [_loss(_sharpened(probabilities, power, ceiling)[chosen], right, ceiling) for power in POWERS]
    classes, power = np.unique(train.labels[train.labels != HIDDEN]), float(POWERS[losses.argmin()])
    resemblance = _resemblance(whole, train, scoring)
    return Calibration(classes, power, ceiling, resemblance, np.array(distances), _appearance(train))


def _loss(confidences: Array, right: Array, ceiling: float) -> float:
    """The cross-entropy of the answers' confidences. Its targets are just short of 1 (Platt 1999), or folds without
    errors would make the power infinite, and every guess certain."""
    targets = ceiling * right
    return float(-np.sum(targets * np.log(confidences) + (1 - targets) * np.log(np.maximum(1 - confidences, 1e-300))))
