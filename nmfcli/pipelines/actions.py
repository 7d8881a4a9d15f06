"""PTL-LTM: a classifier of simple actions turns segments into probabilities, and an LSTM reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError, require_extra
from nmfcli.core.hashing import stream
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.data import sources
from nmfcli.data.dataset import Dataset, Videos
from nmfcli.features.pace import resampled
from nmfcli.learners.classifiers import logistic
from nmfcli.learners.folds import folds
from nmfcli.learners.kernel import KernelRidge, kernel_ridge
from nmfcli.methods import controls, dmnmf
from nmfcli.methods.method import Control, Method
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.clips import FrameCoder, describe, paces, represent_frames, thirds, with_mirrors
from nmfcli.pipelines.interface import Fitted, Pipeline, Seed
from nmfcli.pipelines.lstm import Lstm, OrderBlind, means, train_lstm

CODERS: dict[str, Method | Control] = {"deep-dmnmf": dmnmf.DEEP_METHOD, "dmnmf": dmnmf.METHOD, "raw": controls.RAW}
CROSS_FOLDS = 4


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

    def _codes(self, data: Dataset) -> list[Array]:
        return self.frames(describe(data, self.frames))

    def _sequences(self, data: Dataset) -> list[Array]:
        return [self.reader(segments(codes, self.length)) for codes in self._codes(data)]

    def encode(self, data: Dataset) -> Matrix:
        return thirds(self._sequences(data))

    def predict_proba(self, data: Dataset) -> Array:
        return self.memory.predict_proba(self._sequences(data))

    def predict(self, data: Dataset) -> Array:
        return np.asarray(self.memory.classes[self.predict_proba(data).argmax(axis=1)])

    def timelines(self, data: Dataset) -> list[list[tuple[int, int, str]]]:
        """For each clip, its simple actions as (first frame, last frame, name), counted from 1."""
        assert isinstance(data, Videos)
        found = []
        for clip, codes in zip(data.clips, self._codes(data), strict=True):
            starts = _starts(len(codes), self.length)
            votes = np.zeros((len(codes), len(self.reader.simple.classes)))
            for first, row in zip(starts, self.reader.simple.predict_proba(segments(codes, self.length)), strict=True):
                votes[first : first + self.length if first != starts[-1] else None] += row
            steps = np.searchsorted(resampled(clip, self.frames.fps).shown, np.arange(len(clip.frames())), "right") - 1
            runs = groupby(enumerate(self.reader.simple.classes[votes.argmax(axis=1)[steps]], 1), lambda pair: pair[1])
            spans = [(label, [frame for frame, _ in run]) for label, run in runs]
            found.append([(frames[0], frames[-1], self.simple_names[label]) for label, frames in spans])
        return found


def _simple_set(params: Mapping[str, Any]) -> Videos | None:
    require_extra("deep", "torch", "ptl-ltm")
    if params["simple"] == "none":
        return None
    simple = sources.find(params["simple"], ReadOptions())
    if not isinstance(simple, Videos) or simple.labels is None:
        raise InputError(f"simple={params['simple']} must name labelled video clips")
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


def _transfer(
    source: Dataset, pooled: list[Array], train: Dataset, seed: Seed
) -> tuple[KernelRidge, list[KernelRidge]]:
    """The simple-action classifier, and for each training clip one that has not seen its group. The memory
    thus learns from probabilities as unsure as a new clip's.

    It is not linear, since an action and its mirror image have one label, and their mean is like neither.
    """
    assert source.labels is not None
    labels = source.labels

    def trained(rows: Array) -> KernelRidge:
        rows = rows[labels[rows] >= 0]
        parts = [pooled[i] for i in (*rows, *(rows + len(source)))]
        targets = np.repeat(np.tile(labels[rows], 2), [len(part) for part in parts])
        return kernel_ridge(np.concatenate(parts), targets, stream("landmarks", *seed))

    whole, theirs = trained(np.arange(len(source))), _tags(source)
    blind = [whole] * len(train)
    for inner, held in folds(labels, source.groups, CROSS_FOLDS, stream("transfer", *seed)):
        unseen = set().union(*(theirs[i] for i in held))
        clips = [i for i, tags in enumerate(_tags(train)) if tags & unseen]
        if clips and set(whole.classes) <= set(labels[inner]):
            classifier = trained(inner)
            for i in clips:
                blind[i] = classifier
    return whole, blind


def fit_actions(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    assert train.labels is not None
    params, labels = recipe.params, np.tile(train.labels, 2)
    source, method, length = (source_of_simple_actions(params, train), CODERS[params["codes"]], params["segment"])
    own = {param.name: params[param.name] for param in method.params}
    found = represent_frames(method, replace(recipe, params=own), source, seed)

    @cache
    def model(encoder: str | None) -> ActionModel:
        coder = FrameCoder(recipe.saliency, found.encoder(encoder), recipe.fps)

        def pool(data: Dataset) -> list[Array]:
            return [segments(codes, length) for codes in coder(with_mirrors(describe(data, recipe)))]

        simple = pool(source)
        pooled, joined = simple if source is train else pool(train), np.concatenate(simple)
        whole, blind = _transfer(source, simple, train, seed)
        reader = SegmentReader(
            whole, params["inputs"], joined.mean(axis=0), 4 * float(np.sqrt(joined.var(axis=0).mean())) or 1.0
        )
        known = np.flatnonzero(labels >= 0)
        sequences = [replace(reader, simple=blind[i % len(train)])(pooled[i]) for i in known]
        memory: Lstm | OrderBlind
        if params["memory"] == "lstm":
            memory = train_lstm(sequences, labels[known], params["hidden"], params["steps"], stream("lstm", *seed))
        else:
            memory = OrderBlind(logistic(means(sequences), labels[known]))
        return ActionModel(coder, length, reader, source.class_names, memory)

    def predictor(scoring: ScoringOptions) -> ActionModel:
        return model(scoring.encoder)

    return Fitted(found.summary, predictor, lambda: model(None).encode(train))


def _warm(recipe: Recipe, data: Dataset) -> None:
    if simple := _simple_set(recipe.params):
        if isinstance(data, Videos) and simple.masks != data.masks:
            raise InputError(f"{simple.name} and {data.name} must both be masks, or both be camera video")
        describe(simple, recipe)


def _fingerprint(recipe: Recipe) -> str:
    simple = _simple_set(recipe.params)
    return "".join([simple.digest, *paces(simple, recipe.fps)]) if simple else ""


PIPELINE = Pipeline(
    name="ptl-ltm",
    title="Complex actions from simple ones, PTL-LTM (needs the [deep] extra)",
    objective="deep-dmnmf's for the frames; kernel ridge for the simple actions; cross-entropy for the LSTM",
    source=f"{dmnmf.SOURCE} Only its abstract describes the model, so the design is ours.",
    params=(
        Param("simple", "none", "the data set of simple actions; none takes the training clips' segments"),
        Param("segment", 12, "frames in a segment, at --fps", low=1, high=10_000),
        Param("inputs", "both", "what the memory reads", choices=("probabilities", "codes", "both")),
        Param("memory", "lstm", "none pools the inputs, blind to their order", choices=("lstm", "none")),
        Param("hidden", 48, "the LSTM's width", low=1, high=4096),
        Param("steps", 200, "the LSTM's training steps", low=1),
        Param("codes", "deep-dmnmf", "what encodes the frames", choices=tuple(CODERS)),
        *dmnmf.DEEP_METHOD.params,
    ),
    supervised=True,
    takes=("video",),
    classifies=True,
    encoders=dmnmf.DEEP_METHOD.encoders,
    grid=({"inputs": "probabilities"},),
    check=dmnmf.check,
    layer=dmnmf.DEEP_METHOD,
    paths=("simple",),
    fingerprint=_fingerprint,
    warm=_warm,
    fit=fit_actions,
)
