"""PTL-LTM: a classifier of simple actions turns segments into probabilities, and a memory reads them in order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Sequences, Videos
from nmfcli.learners.classifiers import logistic
from nmfcli.learners.kernel import KernelRidge
from nmfcli.methods import controls, dmnmf
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fitted, Pipeline, Seed
from nmfcli.pipelines.video.clips import (
    FrameCoder,
    augmented_features,
    augmented_labels,
    frame_coder,
    represent_frames,
    resampling_digests,
)
from nmfcli.pipelines.video.frame_rate import resample
from nmfcli.pipelines.video.lstm import Lstm, OrderBlind, means_and_peaks, train_lstm
from nmfcli.pipelines.video.pooling import pool_segments, pool_thirds, segment_starts
from nmfcli.pipelines.video.simple_actions import (
    DATA_KINDS,
    fit_simple_classifiers,
    load_simple_set,
    simple_action_names,
    source_of_simple_actions,
)

# What can encode the frames, by the value of the parameter `codes`.
FRAME_METHODS: dict[str, Method | Control] = {
    "deep-dmnmf": dmnmf.DEEP_METHOD,
    "dmnmf": dmnmf.METHOD,
    "raw": controls.RAW,
}
SEGMENT_STEPS = 12  # the default length of a segment
MIN_SEGMENTS_PER_SEQUENCE = 8  # by default, segments are shortened until so many fit side by side in a usual sequence


@stored("segment-reader")
@dataclass(frozen=True)
class SegmentReader:
    """Turns a clip's pooled segments into the sequence that the memory reads."""

    simple: KernelRidge  # the classifier of simple actions
    inputs: str  # "probabilities" of the simple actions, standardised "codes", or "both"
    centre: Array  # is subtracted from the codes
    spread: float  # divides the codes

    def __call__(self, segments: Array) -> Array:
        columns = []
        if self.inputs in ("probabilities", "both"):
            columns.append(self.simple.predict_proba(segments))
        if self.inputs in ("codes", "both"):
            columns.append((segments - self.centre) / self.spread)
        return np.hstack(columns)


@stored("actions")
@dataclass(frozen=True)
class ActionModel:
    """A fitted PTL-LTM."""

    frames: FrameCoder
    length: int  # of a segment, in steps
    reader: SegmentReader
    simple_names: tuple[str, ...]  # the names of the simple actions
    memory: Lstm | OrderBlind

    def _segments(self, codes: Array) -> Array:
        return self.frames.compress(pool_segments(codes, self.length))

    def _sequences(self, data: Dataset) -> list[Array]:
        """Return what the memory reads for each sample."""
        return [self.reader(self._segments(codes)) for codes in self.frames.encode(data)]

    def encode(self, data: Dataset) -> Matrix:
        return pool_thirds(self._sequences(data))

    def predict_proba(self, data: Dataset) -> Array:
        return self.memory.predict_proba(self._sequences(data))

    def predict(self, data: Dataset) -> Array:
        return np.asarray(self.memory.classes[self.predict_proba(data).argmax(axis=1)])

    def name_steps(self, data: Dataset) -> list[Array]:
        """Return the simple action in each step of each sequence, or in each frame of each video."""
        step_actions = [self._step_actions(codes) for codes in self.frames.encode(data)]
        if not isinstance(data, Videos):
            return step_actions
        frame_actions = []
        for clip, actions in zip(data.clips, step_actions, strict=True):
            frame_of_step = resample(clip, self.frames.fps).shown
            step_of_frame = np.searchsorted(frame_of_step, np.arange(len(clip.frames())), "right") - 1
            frame_actions.append(actions[step_of_frame])
        return frame_actions

    def _step_actions(self, codes: Array) -> Array:
        """Return each step's simple action, by a vote of the segments that cover it. The last one covers the rest."""
        classifier = self.reader.simple
        starts = segment_starts(len(codes), self.length)
        votes = np.zeros((len(codes), len(classifier.classes)))
        for start, probabilities in zip(starts, classifier.predict_proba(self._segments(codes)), strict=True):
            end = len(codes) if start == starts[-1] else start + self.length
            votes[start:end] += probabilities
        return np.asarray(classifier.classes[votes.argmax(axis=1)])


def fit_actions(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    """Factorize the frames of the simple actions. The later stages are trained on demand, once for each encoder."""
    source = source_of_simple_actions(recipe.params, train)
    method = FRAME_METHODS[recipe.params["codes"]]
    method_params = {param.name: recipe.params[param.name] for param in method.params}
    method_recipe = replace(recipe, params=method_params)
    representation = represent_frames(method, method_recipe, source, seed, as_parts=source is not train)

    @cache
    def model_with(encoder: str | None) -> ActionModel:
        if not method.encoders:
            encoder = None
        return _fit_model(frame_coder(representation, recipe, encoder), recipe, source, train, seed)

    def predictor(scoring: ScoringOptions) -> ActionModel:
        return model_with(scoring.encoder)

    return Fitted(representation.summary, predictor, lambda: model_with("nnls").encode(train))


def _fit_model(coder: FrameCoder, recipe: Recipe, source: Dataset, train: Dataset, seed: Seed) -> ActionModel:
    """Train the classifier of simple actions on `source`, and then the memory on `train`."""
    length = recipe.params["segment"] or _default_segment_length(train)

    def segments_of(data: Dataset) -> list[Array]:
        clips = augmented_features(data, recipe, as_parts=data is not train)
        return [coder.compress(pool_segments(codes, length)) for codes in coder.encode_features(clips)]

    source_segments = segments_of(source)
    train_segments = source_segments if source is train else segments_of(train)
    classifiers = fit_simple_classifiers(source, source_segments, length, train, seed)
    rows = np.concatenate(source_segments)
    deviation = float(np.sqrt(rows.var(axis=0).mean()))
    spread = 4 * deviation if deviation else 1.0
    reader = SegmentReader(classifiers.full, recipe.params["inputs"], rows.mean(axis=0), spread)

    labels = augmented_labels(train, len(train_segments))
    assert labels is not None
    labelled = np.flatnonzero(labels >= 0)
    sequences = []
    for i in labelled:
        original_clip = i % len(train)
        held_out_reader = replace(reader, simple=classifiers.held_out[original_clip])
        sequences.append(held_out_reader(train_segments[i]))
    memory = _train_memory(sequences, labels[labelled], recipe.params, seed)
    return ActionModel(coder, length, reader, simple_action_names(source), memory)


def _default_segment_length(train: Dataset) -> int:
    """Return SEGMENT_STEPS, or less for short sequences, whose steps may be whole simple actions and not frames."""
    if not isinstance(train, Sequences):
        return SEGMENT_STEPS
    return int(np.clip(np.median(train.lengths) // MIN_SEGMENTS_PER_SEQUENCE, 1, SEGMENT_STEPS))


def _train_memory(sequences: list[Array], labels: Array, params: Mapping[str, Any], seed: Seed) -> Lstm | OrderBlind:
    if params["memory"] == "lstm":
        return train_lstm(sequences, labels, params["hidden"], params["steps"], random_stream("lstm", *seed))
    return OrderBlind(logistic(means_and_peaks(sequences), labels))


def _warm(recipe: Recipe, data: Dataset) -> None:
    """Compute the features of the simple set, if there is one. Raise if they are not of the same sort as the data's."""
    simple_set = load_simple_set(recipe.params)
    if not simple_set:
        return
    if not _have_same_features(simple_set, data):
        raise InputError(
            f"{simple_set.name} and {data.name} must both be masks, or both be camera video, or both be sequences of "
            "the same features"
        )
    augmented_features(simple_set, recipe, as_parts=True)


def _have_same_features(first: Dataset, second: Dataset) -> bool:
    if first.kind != second.kind or first.rows.layout.features != second.rows.layout.features:
        return False
    if isinstance(first, Videos) and isinstance(second, Videos):
        return first.has_masks == second.has_masks
    return True


def _fingerprint(recipe: Recipe) -> str:
    """Return the hashes of the simple set and of its resampling, or an empty text if there is no such set."""
    simple_set = load_simple_set(recipe.params)
    if not simple_set:
        return ""
    return "".join([simple_set.digest, *resampling_digests(simple_set, recipe.fps)])


PIPELINE = Pipeline(
    name="ptl-ltm",
    title="Complex actions from simple ones, PTL-LTM (needs the [deep] extra)",
    objective="deep-dmnmf's for the frames; kernel ridge for the simple actions; cross-entropy for the LSTM",
    source=f"{dmnmf.SOURCE} Only its abstract describes the model, so the design is ours.",
    params=(
        Param("simple", "none", "the data set of simple actions; none learns them from the training set"),
        Param("segment", 0, f"steps in a segment; 0 is {SEGMENT_STEPS}, or less for short sequences", high=10_000),
        Param("inputs", "both", "what the memory reads", choices=("probabilities", "codes", "both")),
        Param("memory", "lstm", "what reads the segments; none ignores their order", choices=("lstm", "none")),
        Param("hidden", 48, "the LSTM's width", low=1, high=4096),
        Param("steps", 200, "the LSTM's training steps", low=1),
        Param("codes", "deep-dmnmf", "what encodes the frames", choices=tuple(FRAME_METHODS)),
        *dmnmf.DEEP_METHOD.params,
    ),
    supervised=True,
    takes=DATA_KINDS,
    version=2,
    classifies=True,
    encoders=("nnls", "regression", "pinv", "robust"),
    grid=({"inputs": "probabilities"},),
    check=dmnmf.check,
    layer=dmnmf.DEEP_METHOD,
    paths=("simple",),
    fingerprint=_fingerprint,
    warm=_warm,
    fit=fit_actions,
)
