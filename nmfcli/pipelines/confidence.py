"""How sure a prediction is, and whether a sample is like any training sample. Both are learnt from training samples
that were held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import stream
from nmfcli.core.serialization import stored
from nmfcli.data import checks
from nmfcli.data.dataset import HIDDEN, Dataset
from nmfcli.learners.classifiers import Neighbours, softmax
from nmfcli.learners.folds import folds
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.blocks import Familiarity, crop, familiarity, lit_regions
from nmfcli.pipelines.interface import Predictor, Seed
from nmfcli.pipelines.matrix import MatrixModel, classifier_for
from nmfcli.solvers.neighbours import distance_blocks

# Folds are held out in turn until they have given ENOUGH samples. A model of a fold sees MOST samples at most.
# Fewer folds serve where each needs a fit, though a smaller training set makes the confidences too modest.
FOLDS, FITTED_FOLDS, ENOUGH, MOST = 10, 5, 150, 4000
POWERS = np.geomspace(0.02, 200, 121)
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

    def __call__(self, data: Dataset) -> Array:
        """How unfamiliar an image's most familiar block is, so that an occluded image passes. Most are below 1."""
        weights = [weight(crop(data, own).samples) for own, weight in zip(self.regions, self.weights, strict=True)]
        return np.asarray(np.sqrt(1 / np.maximum(np.max(weights, axis=0), 1e-12) - 1))


def _appearance(train: Dataset) -> Appearance | None:
    if not train.layout.shape or min(train.layout.shape) < 6 or train.has_gaps:
        return None
    train = train.take(_rows(len(train), 400))
    regions = lit_regions(train, "3x3")
    return Appearance(tuple(regions), tuple(familiarity(crop(train, region).samples) for region in regions))


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    classes: Array  # the columns of the predictor's probabilities
    power: float  # the predictor's probabilities are raised to it: temperature scaling (Guo et al. 2017)
    ceiling: float  # the most that so many held-out samples can vouch for
    resemblance: Resemblance
    distances: Array  # of the held-out samples
    appearance: Appearance | None
    oddest: float  # of the held-out samples' appearances

    def __call__(self, probabilities: Array) -> Array:
        return _sharpened(probabilities, self.power, self.ceiling)

    def rejects(self, predictor: Predictor, data: Dataset, share: float) -> Array:
        """With a `share`, all that are as far from the training samples as that share of the held-out ones were."""
        limit = np.quantile(self.distances, 1 - share) if share else max(MARGIN * self.distances.max(), 1)
        odd = self.appearance(data) > ODD_MARGIN * self.oddest if self.appearance and not data.has_gaps else False
        return np.asarray((self.resemblance(predictor.encode(data)) > limit) | odd)


def _sharpened(probabilities: Array, power: float, ceiling: float) -> Array:
    sharp = softmax(power * np.log(np.maximum(probabilities, 1e-300)))
    return np.asarray(ceiling * sharp + (1 - ceiling) / probabilities.shape[1])


def _resemblance(predictor: Predictor, train: Dataset, scoring: ScoringOptions) -> Resemblance:
    own = getattr(predictor, "classifier", None)
    gallery = own.gallery if isinstance(own, Neighbours) else predictor.encode(train.take(_rows(len(train), MOST)))
    return Resemblance(gallery, scoring.distance or "euclidean")


def _held_out(
    whole: Predictor, recipe: Recipe, scoring: ScoringOptions, train: Dataset, seed: Seed
) -> Iterator[tuple[Predictor, Dataset, Dataset]]:
    """For each fold: a predictor, its training samples, and samples whose labels it has not seen. An unsupervised
    factorization saw no label, so there only the classifier is trained again."""
    assert train.labels is not None
    groups, count = checks.originals(train) if train.groups is None else train.groups, 0
    blind = isinstance(whole, MatrixModel) and not catalogue.declaration(recipe.method).supervised
    pairs = folds(train.labels, groups, FOLDS if blind else FITTED_FOLDS, stream("calibration", *seed))
    for fold, (inner, held) in enumerate(pairs):
        part = train.training_part(inner[_rows(len(inner), MOST)], held)
        if blind and isinstance(whole, MatrixModel):
            predictor: Predictor = replace(whole, classifier=classifier_for(whole.encode(part), part.labels, scoring))
        else:
            try:
                predictor = catalogue.fit(recipe, part, (*seed, "calibration", fold)).predictor(scoring)
            except (FitError, InputError):  # what works on all samples may fail on few
                continue
        yield predictor, part, (queries := train.take(held[_rows(len(held), 1000)]))
        if (count := count + len(queries)) >= ENOUGH:
            return


def calibrated(
    whole: Predictor, recipe: Recipe, scoring: ScoringOptions, train: Dataset, seed: Seed
) -> Calibration | None:
    """None where no sample can be held out while its class stays known."""
    assert train.labels is not None
    losses, distances, oddest, found = np.zeros(len(POWERS)), [], 1.0, []
    for predictor, part, held in _held_out(whole, recipe, scoring, train, seed):
        assert part.labels is not None and held.labels is not None
        classes = np.unique(part.labels[part.labels != HIDDEN])
        if not len(known := np.flatnonzero(np.isin(held.labels, classes))):
            continue
        labels = predictor.predict(queries := held.take(known).unlabelled())
        found.append((predictor.predict_proba(queries), labels[:, None] == classes, labels == held.labels[known]))
        distances += _resemblance(predictor, part, scoring)(predictor.encode(queries)).tolist()
        if len(found) == 1 and (appearance := _appearance(part)):
            oddest = max(oddest, float(np.quantile(appearance(queries), 0.99)))
    if not found:
        return None
    ceiling = (len(distances) + 1) / (len(distances) + 2)  # Laplace's rule
    for probabilities, chosen, right in found:
        losses += [_loss(_sharpened(probabilities, power, ceiling)[chosen], right, ceiling) for power in POWERS]
    power, resemblance = float(POWERS[losses.argmin()]), _resemblance(whole, train, scoring)
    return Calibration(
        np.unique(train.labels[train.labels != HIDDEN]),
        power,
        ceiling,
        resemblance,
        np.array(distances),
        _appearance(train),
        oddest,
    )


def _loss(confidences: Array, right: Array, ceiling: float) -> float:
    """The cross-entropy of the answers' confidences. Its targets are just short of 1 (Platt 1999), or folds without
    errors would make the power infinite, and every guess certain."""
    targets = ceiling * right
    return float(-np.sum(targets * np.log(confidences) + (1 - targets) * np.log(np.maximum(1 - confidences, 1e-300))))
