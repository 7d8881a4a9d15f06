"""A matrix method on video: encode each frame's descriptor, pool over each third of the clip, classify."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.hashing import digest, stream
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Videos
from nmfcli.features import descriptors
from nmfcli.features.pace import pace
from nmfcli.learners.encoders import Encoder
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.interface import Fitted, FrontEnd, Seed
from nmfcli.pipelines.matrix import Classifying, Representation, classifier_for, represent
from nmfcli.solvers.problem import Training

# A factorization sees about this many frames at most: a random stretch of each clip.
FIT_FRAMES = 4000


def describe(data: Dataset, how: "Recipe | FrameCoder") -> list[Array]:
    assert isinstance(data, Videos)
    return descriptors.descriptors(data.clips, how.saliency is not False, how.fps)


def paces(data: Dataset, fps: float | None) -> list[str]:
    """A hash of how its clips are resampled, if any is."""
    assert isinstance(data, Videos)
    found = [pace(clip, fps) for clip in data.clips]
    return [digest(found)] if any(found) else []


def with_mirrors(clips: list[Array]) -> list[Array]:
    """For training clips only: an action to the left is the same action to the right."""
    return clips + [descriptors.mirrored(frames) for frames in clips]


@stored("frames")
@dataclass(frozen=True)
class FrameCoder:
    saliency: bool | None
    encoder: Encoder
    fps: float | None = None

    def __call__(self, clips: list[Array]) -> list[Array]:
        return [np.asarray(self.encoder(frames)) for frames in clips]


def represent_frames(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Representation:
    clips, rng = with_mirrors(describe(train, recipe)), stream("frames", *seed)
    share = min(1, FIT_FRAMES / sum(map(len, clips)))
    lengths = [max(2, round(share * len(frames))) for frames in clips]
    stretches = [frames[rng.integers(len(frames) - n + 1) :][:n] for frames, n in zip(clips, lengths, strict=True)]
    owner = np.repeat(np.arange(len(clips)), lengths)
    labels = None if train.labels is None else np.tile(train.labels, 2)[owner]
    return represent(method, recipe, Training(np.concatenate(stretches), labels, owner), seed)


def thirds(clips: list[Array]) -> Array:
    """A row for each clip: the mean code of each third, then the codes' deviation, which tells a gait's swing."""
    rows = []
    for codes in clips:
        parts = np.array_split(np.repeat(codes, 3 if len(codes) < 3 else 1, axis=0), 3)
        rows.append(np.concatenate([*(part.mean(axis=0) for part in parts), codes.std(axis=0)]))
    return np.array(rows)


@stored("clips")
@dataclass(frozen=True)
class ClipModel(Classifying):
    basis: Array | None  # over the frames' descriptors
    coefficients: Array | None
    frames: FrameCoder

    def encode(self, data: Dataset) -> Matrix:
        return thirds(self.frames(describe(data, self.frames)))


def fit_clips(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    found = represent_frames(method, recipe, train, seed)
    labels = None if train.labels is None else np.tile(train.labels, 2)

    def coder(name: str | None) -> FrameCoder:
        return FrameCoder(recipe.saliency, found.encoder(name), recipe.fps)

    @cache
    def gallery(name: str | None) -> Array:
        return thirds(coder(name)(with_mirrors(describe(train, recipe))))

    def predictor(scoring: ScoringOptions) -> ClipModel:
        classifier = classifier_for(gallery(scoring.encoder), labels, scoring)
        return ClipModel(classifier, found.basis, found.coefficients, coder(scoring.encoder))

    return Fitted(found.summary, predictor, lambda: gallery(None)[: len(train)])


FRONT_END = FrontEnd(
    fit_clips,
    shape=lambda samples, layout: (FIT_FRAMES, descriptors.LENGTH),
    version=lambda recipe, data: (1, descriptors.VERSION, *paces(data, recipe.fps)),
    warm=lambda recipe, data: describe(data, recipe),
)
