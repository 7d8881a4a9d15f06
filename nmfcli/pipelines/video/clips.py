"""A matrix method on video or on sequences: encode each step, pool over each third of the sample, classify."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.hashing import digest, stream
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import HIDDEN, Dataset, Sequences, Videos
from nmfcli.learners.classifiers import Classifier
from nmfcli.learners.encoders import NON_NEGATIVE, Encoder
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fitted, FrontEnd, Seed
from nmfcli.pipelines.matrix import Classifying, Representation, classifier_for, represent
from nmfcli.pipelines.video import descriptors
from nmfcli.pipelines.video.frame_rate import pace
from nmfcli.solvers.training import Training

# A factorization sees about this many frames or steps at most: a random stretch of each clip or sequence.
FIT_FRAMES = 2000
WIDER = 1.4


def describe(data: Dataset, how: "Recipe | FrameCoder") -> list[Array]:
    """For each sample, steps × features."""
    if isinstance(data, Sequences):
        return data.cut(data.steps.samples)
    assert isinstance(data, Videos)
    return descriptors.descriptors(data.clips, how.saliency is not False, how.fps)


def paces(data: Dataset, fps: float | None) -> list[str]:
    """A hash of how its clips are resampled, if any is."""
    found = [pace(clip, fps) for clip in data.clips] if isinstance(data, Videos) else []
    return [digest(found)] if any(found) else []


def for_training(data: Dataset, how: "Recipe | FrameCoder", as_parts: bool = False) -> list[Array]:
    """`describe`, and for video the same again mirrored: an action to the left is the same action to the right.

    A longer action's box holds all its parts, so clips that serve `as_parts` are also described in a wider box.
    """
    clips = describe(data, how)
    if as_parts and isinstance(data, Videos) and how.saliency:
        clips += descriptors.descriptors(data.clips, True, how.fps, WIDER)
    return clips + [descriptors.mirrored(frames) for frames in clips if isinstance(data, Videos)]


def parts_of(data: Dataset) -> Array | None:
    """Each step's simple action, if any is labelled."""
    parts = data.steps.labels if isinstance(data, Sequences) else None
    return None if parts is None or (parts == HIDDEN).all() else parts


@stored("frames")
@dataclass(frozen=True)
class FrameCoder:
    saliency: bool | None
    encoder: Encoder
    fps: float | None = None
    # Non-negative codes are mostly 0, so pooled they are like a histogram, and are best compared by their square roots.
    roots: bool = False

    def __call__(self, clips: list[Array]) -> list[Array]:
        return np.split(np.asarray(self.encoder(np.concatenate(clips))), np.cumsum(list(map(len, clips)))[:-1])

    def evened(self, pooled: Array) -> Array:
        return np.sqrt(pooled) if self.roots else pooled


def frame_coder(found: Representation, recipe: Recipe, encoder: str | None) -> FrameCoder:
    return FrameCoder(recipe.saliency, found.encoder(encoder), recipe.fps, encoder in NON_NEGATIVE)


def represent_frames(
    method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed, as_parts: bool = False
) -> Representation:
    clips, rng = for_training(train, recipe, as_parts), stream("frames", *seed)
    share = min(1, FIT_FRAMES / sum(map(len, clips)))
    lengths = [min(len(frames), max(2, round(share * len(frames)))) for frames in clips]
    stretches = [frames[rng.integers(len(frames) - n + 1) :][:n] for frames, n in zip(clips, lengths, strict=True)]
    owner = np.repeat(np.arange(len(clips)), lengths)
    labels = None if train.labels is None else np.resize(train.labels, len(clips))[owner]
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
    basis: Array | None  # over the features of a step
    coefficients: Array | None
    frames: FrameCoder
    parts: Classifier | None = None  # of single steps

    def encode(self, data: Dataset) -> Matrix:
        return self.frames.evened(thirds(self.frames(describe(data, self.frames))))

    def name_steps(self, data: Dataset) -> list[Array] | None:
        if not self.parts:
            return None
        return [self.parts.predict(self.frames.evened(codes)) for codes in self.frames(describe(data, self.frames))]


def fit_clips(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    found = represent_frames(method, recipe, train, seed)

    @cache
    def coded(name: str | None) -> tuple[FrameCoder, list[Array], Array]:
        coder = frame_coder(found, recipe, name)
        return coder, (codes := coder(for_training(train, recipe))), coder.evened(thirds(codes))

    def predictor(scoring: ScoringOptions) -> ClipModel:
        (coder, codes, gallery), parts = coded(scoring.encoder), parts_of(train)
        labels = None if train.labels is None else np.resize(train.labels, len(gallery))
        of_parts = None if parts is None else classifier_for(coder.evened(np.concatenate(codes)), parts, scoring)
        return ClipModel(classifier_for(gallery, labels, scoring), found.basis, found.coefficients, coder, of_parts)

    usual = next(iter(method.encoders[:1]), None) if method.supervised or "nnls" not in method.encoders else "nnls"
    return Fitted(found.summary, predictor, lambda: coded(usual)[2][: len(train)])


VIDEO = FrontEnd(
    fit_clips,
    shape=lambda samples, data: (FIT_FRAMES, descriptors.LENGTH),
    version=lambda recipe, data: (2, descriptors.VERSION, *paces(data, recipe.fps)),
    warm=lambda recipe, data: describe(data, recipe),
)
SEQUENCES = FrontEnd(
    fit_clips,
    shape=lambda samples, data: (min(FIT_FRAMES, len(data.rows) * samples // len(data)), data.rows.layout.features),
    version=lambda recipe, data: 1,
)
