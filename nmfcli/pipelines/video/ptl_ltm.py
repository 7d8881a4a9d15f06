"""PTL-LTM: a classifier of simple actions turns segments into probabilities, and an LSTM reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError, require_extra
from nmfcli.core.hashing import stream
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.data import sources
from nmfcli.data.dataset import Dataset, Sequences, Videos
from nmfcli.learners.classifiers import logistic
from nmfcli.learners.folds import folds
from nmfcli.learners.kernel import KernelRidge, kernel_ridge
from nmfcli.methods import controls, dmnmf
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.base import Fitted, Pipeline, Seed
from nmfcli.pipelines.video.clips import (
    FrameCoder,
    describe,
    for_training,
    frame_coder,
    paces,
    parts_of,
    represent_frames,
    thirds,
)
from nmfcli.pipelines.video.frame_rate import resampled
from nmfcli.pipelines.video.lstm import Lstm, OrderBlind, summary, train_lstm

CODERS: dict[str, Method | Control] = {"deep-dmnmf": dmnmf.DEEP_METHOD, "dmnmf": dmnmf.METHOD, "raw": controls.RAW}
CROSS_FOLDS = 4
SEGMENT = 12


def segments(codes: Array, length: int) -> Array:
    """The codes' mean and deviation in each stretch of `length` frames; the stretches overlap by two thirds."""
    stretches = (codes[first : first + length] for first in _starts(len(codes), length))
    return np.array([np.concatenate([stretch.mean(axis=0), stretch.std(axis=0)]) for stretch in stretches])


def _starts(frames: int, length: int) -> range:
    return range(0, max(frames - length, 0) + 1, max(1, length // 3))


@stored("segment-reader")
@dataclass(frozen=True)
class SegmentReader:
    """What the memory is given for each segment: the probabilities, the standardised code, or both."""

    simple: KernelRidge
    inputs: str
    centre: Array
    spread: float

    def __call__(self, pooled: Array) -> Array:
        parts = {"probabilities": self.simple.predict_proba(pooled), "codes": (pooled - self.centre) / self.spread}
        return np.hstack([part for name, part in parts.items() if self.inputs in (name, "both")])


@stored("actions")
@dataclass(frozen=True)
class ActionModel:
    frames: FrameCoder
    length: int
    reader: SegmentReader
    simple_names: tuple[str, ...]
    memory: Lstm | OrderBlind

    def _pooled(self, data: Dataset) -> list[tuple[int, Array]]:
        """Each sample's number of steps, and its segments."""
        clips = self.frames(describe(data, self.frames))
        return [(len(codes), self.frames.evened(segments(codes, self.length))) for codes in clips]

    def _sequences(self, data: Dataset) -> list[Array]:
        return [self.reader(pooled) for _, pooled in self._pooled(data)]

    def encode(self, data: Dataset) -> Matrix:
        return thirds(self._sequences(data))

    def predict_proba(self, data: Dataset) -> Array:
        return self.memory.predict_proba(self._sequences(data))

    def predict(self, data: Dataset) -> Array:
        return np.asarray(self.memory.classes[self.predict_proba(data).argmax(axis=1)])

    def name_steps(self, data: Dataset) -> list[Array]:
        """The simple action in each step of a sequence, or in each of a clip's own frames."""
        found = []
        for count, pooled in self._pooled(data):
            starts, votes = _starts(count, self.length), np.zeros((count, len(self.reader.simple.classes)))
            for first, row in zip(starts, self.reader.simple.predict_proba(pooled), strict=True):
                votes[first : first + self.length if first != starts[-1] else None] += row
            found.append(self.reader.simple.classes[votes.argmax(axis=1)])
        for i, clip in enumerate(data.clips if isinstance(data, Videos) else ()):
            shown = resampled(clip, self.frames.fps).shown
            found[i] = found[i][np.searchsorted(shown, np.arange(len(clip.frames())), "right") - 1]
        return found


def _simple_set(params: Mapping[str, Any]) -> Dataset | None:
    require_extra("deep", "torch", "ptl-ltm")
    if params["simple"] == "none":
        return None
    simple = sources.find(params["simple"], ReadOptions())
    if simple.kind not in PIPELINE.takes or (simple.labels is None and parts_of(simple) is None):
        raise InputError(f"simple={params['simple']} must name labelled video clips or sequences")
    return simple


def _tags(data: Dataset) -> list[set[str]]:
    """What each clip can share with a clip of another set: its content, and its group's name."""
    names = [""] * len(data) if data.groups is None else [data.group_names[i].casefold() for i in data.groups]
    return [{*tags} - {""} for tags in zip(data.digests, names, strict=True)]


def source_of_simple_actions(params: Mapping[str, Any], train: Dataset) -> Dataset:
    """The simple set without the people and clips that are held out for testing, or else the training clips."""
    simple = _simple_set(params)
    if simple is None:
        return train
    held = {name.casefold() for name in train.withheld}
    kept = np.flatnonzero([not tags & held for tags in _tags(simple)])
    if not len(kept):
        raise InputError(f"every person in {simple.name} is among the test clips too; use --split groups")
    return simple.take(kept)


def _targets(source: Dataset, pooled: list[Array], length: int) -> list[Array]:
    """For each segment, the part at its middle, or else the label of its clip."""
    if isinstance(source, Sequences) and (parts := parts_of(source)) is not None:
        return [own[np.add(_starts(len(own), length), min(length, len(own)) // 2)] for own in source.cut(parts)]
    assert source.labels is not None
    return [np.full(len(own), label) for own, label in zip(pooled, np.resize(source.labels, len(pooled)), strict=True)]


def _transfer(
    source: Dataset, pooled: list[Array], targets: list[Array], train: Dataset, seed: Seed
) -> tuple[KernelRidge, list[KernelRidge]]:
    """The simple-action classifier, and for each training clip one that has not seen its group. The memory
    thus learns from probabilities as unsure as a new clip's.

    It is not linear, since an action and its mirror image have one label, and their mean is like neither.
    """
    rows, labels = np.concatenate(pooled), np.concatenate(targets)
    owner = np.repeat(np.arange(len(pooled)) % len(source), list(map(len, pooled)))

    def trained(clips: Array) -> KernelRidge | None:
        used = np.isin(owner, clips) & (labels >= 0)
        has_all = set(labels[used]) == set(labels[labels >= 0])
        return kernel_ridge(rows[used], labels[used], stream("landmarks", *seed)) if has_all else None

    whole, theirs = trained(np.arange(len(source))), _tags(source)
    assert whole
    blind, strata = [whole] * len(train), np.zeros(len(source), int) if source.labels is None else source.labels
    for inner, held in folds(strata, source.groups, CROSS_FOLDS, stream("transfer", *seed)):
        unseen = set().union(*(theirs[i] for i in held))
        clips = [i for i, tags in enumerate(_tags(train)) if tags & unseen]
        if clips and (classifier := trained(inner)):
            for i in clips:
                blind[i] = classifier
    return whole, blind


def _segment_length(typed: int, train: Dataset) -> int:
    """A step of a sequence may be a frame or a whole part, so there it follows the sequences' length."""
    usual = np.clip(np.median(train.lengths) // 8, 1, SEGMENT) if isinstance(train, Sequences) else SEGMENT
    return typed or int(usual)


def fit_actions(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    params, source = recipe.params, source_of_simple_actions(recipe.params, train)
    method, length = CODERS[params["codes"]], _segment_length(params["segment"], train)
    own = {param.name: params[param.name] for param in method.params}
    found = represent_frames(method, replace(recipe, params=own), source, seed, as_parts=source is not train)

    @cache
    def model(encoder: str | None) -> ActionModel:
        assert train.labels is not None
        coder = frame_coder(found, recipe, encoder if method.encoders else None)

        def pool(data: Dataset) -> list[Array]:
            clips = for_training(data, recipe, as_parts=data is not train)
            return [coder.evened(segments(codes, length)) for codes in coder(clips)]

        simple = pool(source)
        pooled, joined = simple if source is train else pool(train), np.concatenate(simple)
        whole, blind = _transfer(source, simple, _targets(source, simple, length), train, seed)
        reader = SegmentReader(
            whole, params["inputs"], joined.mean(axis=0), 4 * float(np.sqrt(joined.var(axis=0).mean())) or 1.0
        )
        labels = np.resize(train.labels, len(pooled))
        known = np.flatnonzero(labels >= 0)
        sequences = [replace(reader, simple=blind[i % len(train)])(pooled[i]) for i in known]
        memory: Lstm | OrderBlind
        if params["memory"] == "lstm":
            memory = train_lstm(sequences, labels[known], params["hidden"], params["steps"], stream("lstm", *seed))
        else:
            memory = OrderBlind(logistic(summary(sequences), labels[known]))
        names = source.class_names if parts_of(source) is None else source.rows.class_names
        return ActionModel(coder, length, reader, names, memory)

    def predictor(scoring: ScoringOptions) -> ActionModel:
        return model(scoring.encoder)

    return Fitted(found.summary, predictor, lambda: model("nnls").encode(train))


def _warm(recipe: Recipe, data: Dataset) -> None:
    if simple := _simple_set(recipe.params):
        if len({(own.kind, own.rows.layout.features, getattr(own, "masks", None)) for own in (simple, data)}) > 1:
            raise InputError(
                f"{simple.name} and {data.name} must both be masks, or both be camera video, or both be sequences of "
                "the same features"
            )
        for_training(simple, recipe, as_parts=True)


def _fingerprint(recipe: Recipe) -> str:
    simple = _simple_set(recipe.params)
    return "".join([simple.digest, *paces(simple, recipe.fps)]) if simple else ""


PIPELINE = Pipeline(
    name="ptl-ltm",
    title="Complex actions from simple ones, PTL-LTM (needs the [deep] extra)",
    objective="deep-dmnmf's for the frames; kernel ridge for the simple actions; cross-entropy for the LSTM",
    source=f"{dmnmf.SOURCE} Only its abstract describes the model, so the design is ours.",
    params=(
        Param(
            "simple", "none", "the data set of simple actions; none takes the training parts, or the clips' segments"
        ),
        Param("segment", 0, f"steps in a segment; 0 is {SEGMENT}, or less for short sequences", high=10_000),
        Param("inputs", "both", "what the memory reads", choices=("probabilities", "codes", "both")),
        Param("memory", "lstm", "none pools the inputs, blind to their order", choices=("lstm", "none")),
        Param("hidden", 48, "the LSTM's width", low=1, high=4096),
        Param("steps", 200, "the LSTM's training steps", low=1),
        Param("codes", "deep-dmnmf", "what encodes the frames", choices=tuple(CODERS)),
        *dmnmf.DEEP_METHOD.params,
    ),
    supervised=True,
    takes=("video", "sequences"),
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
