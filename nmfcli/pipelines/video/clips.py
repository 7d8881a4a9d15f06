"""A matrix method on video or on sequences: encode each step, pool over each third of the sample, classify.

A step is one moment of a video, or one row of a sequence. "Clip" stands for either kind of sample here.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.hashing import digest, random_stream
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Sequences, Videos
from nmfcli.data.labels import HIDDEN
from nmfcli.learners.classifiers import Classifier
from nmfcli.learners.encoders import NON_NEGATIVE, Encoder
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fitted, FrontEnd, Seed
from nmfcli.pipelines.matrix import Classifying, train_classifier
from nmfcli.pipelines.representation import Representation, represent
from nmfcli.pipelines.video import descriptors
from nmfcli.pipelines.video.frame_rate import resampling_key
from nmfcli.pipelines.video.pooling import pool_thirds
from nmfcli.solvers.training import Training

MAX_FIT_STEPS = 2000  # a factorization sees about this many steps at most: a random stretch of each clip
WIDE_BOX_ZOOM = 1.4  # how much larger a complex action's box is taken to be than the box of one of its parts


def step_features(data: Dataset, saliency: bool | None, fps: float | None) -> list[Array]:
    """Return a steps × features array for each sample: a sequence's rows, or a video's descriptors."""
    if isinstance(data, Sequences):
        return data.split_by_sequence(data.steps.samples)
    assert isinstance(data, Videos)
    return descriptors.descriptors(data.clips, saliency is not False, fps)


def augmented_features(data: Dataset, recipe: Recipe, as_parts: bool = False) -> list[Array]:
    """Return the `step_features` to train on. For video, they are followed by changed copies of the whole set.

    Each video is also mirrored, since an action to the left is the same action to the right. The box of a complex
    action holds all its parts, so videos that serve `as_parts` of such actions are also described in a wider box.
    """
    clips = step_features(data, recipe.saliency, recipe.fps)
    if not isinstance(data, Videos):
        return clips
    if as_parts and recipe.saliency:
        clips += descriptors.descriptors(data.clips, True, recipe.fps, WIDE_BOX_ZOOM)
    return clips + [descriptors.mirrored(clip) for clip in clips]


def augmented_labels(data: Dataset, count: int) -> Array | None:
    """Return the labels of the `count` clips that `augmented_features` gave for this data."""
    if data.labels is None:
        return None
    return np.resize(data.labels, count)


def resampling_digests(data: Dataset, fps: float | None) -> list[str]:
    """Return a list with one hash of how the videos are resampled to this rate, or an empty list if none is."""
    if not isinstance(data, Videos):
        return []
    keys = [resampling_key(clip, fps) for clip in data.clips]
    if not any(keys):
        return []
    return [digest(keys)]


def step_labels_of(data: Dataset) -> Array | None:
    """Return each step's label, which is its simple action, or None unless these are sequences with such labels."""
    if not isinstance(data, Sequences):
        return None
    labels = data.steps.labels
    if labels is None or (labels == HIDDEN).all():
        return None
    return labels


@stored("frames")
@dataclass(frozen=True)
class FrameCoder:
    """Describes and encodes each step of a clip."""

    saliency: bool | None
    encoder: Encoder
    fps: float | None = None
    # Non-negative codes are mostly 0, so pooled they are like a histogram, and are best compared by their square roots.
    roots: bool = False

    def encode_features(self, clips: list[Array]) -> list[Array]:
        """Return a steps × rank array of codes for each steps × features array."""
        codes = np.asarray(self.encoder(np.concatenate(clips)))
        ends = np.cumsum([len(clip) for clip in clips])
        return np.split(codes, ends[:-1])

    def encode(self, data: Dataset) -> list[Array]:
        """Return a steps × rank array of codes for each sample."""
        return self.encode_features(step_features(data, self.saliency, self.fps))

    def compress(self, codes: Array) -> Array:
        """Return codes, pooled or not, as a classifier should get them: as square roots if `roots` is set."""
        if self.roots:
            return np.asarray(np.sqrt(codes))
        return codes


def frame_coder(representation: Representation, recipe: Recipe, encoder: str | None) -> FrameCoder:
    """Return the `FrameCoder` that has the fit's encoder of this name."""
    return FrameCoder(recipe.saliency, representation.encoder(encoder), recipe.fps, roots=encoder in NON_NEGATIVE)


def represent_frames(
    method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed, as_parts: bool = False
) -> Representation:
    """Fit the method to the steps in a random stretch of each clip. A step has its clip's label."""
    clips = augmented_features(train, recipe, as_parts)
    rng = random_stream("frames", *seed)
    share = min(1, MAX_FIT_STEPS / sum(len(clip) for clip in clips))
    stretches = []
    for clip in clips:
        length = min(len(clip), max(2, round(share * len(clip))))
        first = rng.integers(len(clip) - length + 1)
        stretches.append(clip[first : first + length])
    clip_of_step = np.repeat(np.arange(len(clips)), [len(stretch) for stretch in stretches])
    clip_labels = augmented_labels(train, len(clips))
    step_labels = None if clip_labels is None else clip_labels[clip_of_step]
    return represent(method, recipe, Training(np.concatenate(stretches), step_labels, clip_of_step), seed)


@stored("clips")
@dataclass(frozen=True)
class ClipModel(Classifying):
    """Classifies a clip by the codes of its steps, pooled over each third."""

    basis: Array | None  # over the features of a step
    coefficients: Array | None  # of the steps that the fit saw
    frames: FrameCoder
    parts: Classifier | None = None  # classifies single steps, if those were labelled

    def encode(self, data: Dataset) -> Matrix:
        return self.frames.compress(pool_thirds(self.frames.encode(data)))

    def name_steps(self, data: Dataset) -> list[Array] | None:
        """Return the simple action in each step of each sample, or None if the model has not learnt any."""
        if not self.parts:
            return None
        return [self.parts.predict(self.frames.compress(codes)) for codes in self.frames.encode(data)]


class _EncodedClips(NamedTuple):
    """The augmented training clips under one encoder."""

    coder: FrameCoder
    step_codes: list[Array]  # steps × rank, for each clip
    pooled: Array  # a row for each clip


def fit_clips(method: Method | Control, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    """Fit a method or a control to the steps of videos or sequences."""
    representation = represent_frames(method, recipe, train, seed)

    @cache
    def encoded_by(encoder: str | None) -> _EncodedClips:
        coder = frame_coder(representation, recipe, encoder)
        step_codes = coder.encode_features(augmented_features(train, recipe))
        return _EncodedClips(coder, step_codes, coder.compress(pool_thirds(step_codes)))

    def predictor(scoring: ScoringOptions) -> ClipModel:
        coder, step_codes, pooled = encoded_by(scoring.encoder)
        step_labels = step_labels_of(train)
        step_classifier = None
        if step_labels is not None:
            step_classifier = train_classifier(coder.compress(np.concatenate(step_codes)), step_labels, scoring)
        classifier = train_classifier(pooled, augmented_labels(train, len(pooled)), scoring)
        return ClipModel(classifier, representation.basis, representation.coefficients, coder, step_classifier)

    def codes() -> Array:
        return encoded_by(_default_encoder(method)).pooled[: len(train)]

    return Fitted(representation.summary, predictor, codes)


def _default_encoder(method: Method | Control) -> str | None:
    """Return nnls for an unsupervised method that has it, or else the method's first encoder. A control has none."""
    if not method.encoders:
        return None
    if not method.supervised and "nnls" in method.encoders:
        return "nnls"
    return method.encoders[0]


def _sequence_matrix_shape(samples: int, data: Dataset) -> tuple[int, int]:
    """Return the shape of the matrix of steps that is factorized when so many of the sequences are trained on."""
    steps = len(data.rows) * samples // len(data)
    return min(MAX_FIT_STEPS, steps), data.rows.layout.features


VIDEO = FrontEnd(
    fit_clips,
    shape=lambda samples, data: (MAX_FIT_STEPS, descriptors.LENGTH),
    version=lambda recipe, data: (2, descriptors.VERSION, *resampling_digests(data, recipe.fps)),
    warm=lambda recipe, data: step_features(data, recipe.saliency, recipe.fps),
)
SEQUENCES = FrontEnd(fit_clips, shape=_sequence_matrix_shape, version=lambda recipe, data: 1)
