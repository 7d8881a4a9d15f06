"""Two measures of how unlike the training samples a new sample is: by its code, and by an image's pixels."""

from dataclasses import dataclass, replace

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.hashing import random_stream
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset
from nmfcli.learners.classifiers import Neighbours
from nmfcli.options.fitting import ScoringOptions
from nmfcli.pipelines.base import Predictor
from nmfcli.pipelines.blocks import Familiarity, crop, fit_familiarity, non_black_regions
from nmfcli.solvers.neighbours import distance_blocks

MAX_GALLERY_SAMPLES = 4000  # that are encoded for a model whose classifier keeps no codes
MAX_PROBE_SAMPLES = 64  # whose distances to all others estimate the usual distance

APPEARANCE_BLOCKS = "3x3"
MIN_IMAGE_SIDE = 6  # in pixels, which gives a block two
MAX_APPEARANCE_IMAGES = 400
IMAGES_PER_HELD_OUT = 5  # one image in so many is held out, and shows how unfamiliar a new image may be
ODDEST_QUANTILE = 0.99  # of the held-out images' unfamiliarity


def subsample(count: int, limit: int) -> Array:
    """Return up to `limit` random indices below `count`, in rising order. They are the same at every call."""
    return np.sort(random_stream("calibration").permutation(count)[:limit])


@stored("resemblance")
@dataclass(frozen=True)
class Resemblance:
    """Measures how far a code lies from the codes of the training samples."""

    gallery: Matrix  # the codes of training samples
    distance: str

    def __call__(self, codes: Matrix) -> Array:
        """Return each code's distance to the nearest in the gallery, where 1 is the mean distance in the gallery."""
        probes = self.gallery[subsample(self.gallery.shape[0], MAX_PROBE_SAMPLES)]
        block_means = [block.mean() for _, block in distance_blocks(probes, self.gallery, self.distance)]
        usual_distance = max(float(np.mean(block_means)), 1e-12)
        nearest = [block.min(axis=1) for _, block in distance_blocks(codes, self.gallery, self.distance)]
        return np.asarray(np.concatenate(nearest) / usual_distance)


def fit_resemblance(predictor: Predictor, train: Dataset, scoring: ScoringOptions) -> Resemblance:
    """Return the measure over the codes that a nearest-neighbour classifier keeps, or else over new codes."""
    classifier = getattr(predictor, "classifier", None)
    if isinstance(classifier, Neighbours):
        gallery = classifier.gallery
    else:
        rows = subsample(len(train), MAX_GALLERY_SAMPLES)
        gallery = predictor.encode(train.take(rows))
    return Resemblance(gallery, scoring.distance or "euclidean")


@stored("appearance")
@dataclass(frozen=True)
class Appearance:
    """Measures how unlike the training images an image is, block by block.

    A code can't tell an image from noise that happens to have a similar projection, but the pixels can.
    """

    regions: tuple[Array, ...]  # the features of each block
    weights: tuple[Familiarity, ...]  # for each block
    oddest: float  # about the highest unfamiliarity of a held-out image, and at least 1

    def __call__(self, data: Dataset) -> Array:
        """Return each image's unfamiliarity, which is below 1 for most.

        It is that of the image's most familiar block, so that a partly occluded image passes.
        """
        block_weights = []
        for region, weight_of in zip(self.regions, self.weights, strict=True):
            block_weights.append(weight_of(crop(data, region).samples))
        best_weights = np.maximum(np.max(block_weights, axis=0), 1e-12)
        return np.asarray(np.sqrt(1 / best_weights - 1))  # a weight is 1 / (1 + unfamiliarity²)


def fit_appearance(train: Dataset) -> Appearance | None:
    """Return the measure for these images. Return None for other data, and for images too few, small or incomplete."""
    shape = train.layout.shape
    if not shape or min(shape) < MIN_IMAGE_SIDE:
        return None
    if len(train) < IMAGES_PER_HELD_OUT or train.has_gaps:
        return None

    rows = random_stream("appearance").permutation(len(train))[:MAX_APPEARANCE_IMAGES]
    n_held_out = len(rows) // IMAGES_PER_HELD_OUT
    images = train.take(rows[n_held_out:])
    held_out = train.take(rows[:n_held_out])
    if not images.samples.any():
        return None

    regions = tuple(non_black_regions(images, APPEARANCE_BLOCKS))
    weights = tuple(fit_familiarity(crop(images, region).samples) for region in regions)
    appearance = Appearance(regions, weights, oddest=1)
    oddest = float(np.quantile(appearance(held_out), ODDEST_QUANTILE))
    return replace(appearance, oddest=max(1, oddest))
