"""What `nmf predict` says of new samples."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset
from nmfcli.data.labels import HIDDEN
from nmfcli.models.model import Model
from nmfcli.pipelines.base import Predictor


class Span(NamedTuple):
    """A run of steps with one simple action. Steps are counted from 1, and the last belongs to the run."""

    first: int
    last: int
    action: str


Timeline = list[Span]


def timelines(predictor: Predictor, data: Dataset, names: tuple[str, ...]) -> list[Timeline] | None:
    """Return the simple actions of each clip or sequence, or None if the predictor labels no steps.

    `names` are those of the actions, for a predictor that keeps none itself.
    """
    if not hasattr(predictor, "name_steps"):
        return None
    step_labels = predictor.name_steps(data)
    if step_labels is None:
        return None
    action_names = getattr(predictor, "simple_names", names)
    return [_timeline(labels, action_names) for labels in step_labels]


def _timeline(step_labels: Array, action_names: tuple[str, ...]) -> Timeline:
    spans = []
    first = 1
    for label, run in groupby(step_labels):
        length = len(list(run))
        spans.append(Span(first, first + length - 1, action_names[label]))
        first += length
    return spans


def prediction_document(model: Model, data: Dataset, top: int | None, reject: float) -> dict[str, Any]:
    """Return the JSON document of `nmf predict`: an entry for each sample, and scores if the samples have labels.

    `top` is the number of likeliest classes to list. `reject` is the share of held-out training samples that would be
    called unknown.
    """
    class_names = model.about.class_names
    calibration = model.calibration
    queries = data.unlabelled()
    with model.applying() as predictor:
        labels = predictor.predict(queries)
    if (reject or top) and not calibration:
        raise InputError("this model has no confidences, which --top and --reject need; make it again with nmf fit")
    is_unknown = _is_blank_image(data)
    if calibration:
        is_unknown |= calibration.rejects(predictor, queries, reject)
    answered = np.where(is_unknown, HIDDEN, labels)

    entries = [_entry(name, label, class_names) for name, label in zip(data.sample_names, answered, strict=True)]
    if calibration:
        confidences = calibration(predictor.predict_proba(queries))
        for entry, label, row in zip(entries, labels, confidences, strict=True):
            ranking = _ranking(row, calibration.classes, label, class_names, top or 1)
            entry["confidence"] = 0.0 if entry["unknown"] else ranking[0]["confidence"]
            if top:
                entry["top"] = [] if entry["unknown"] else ranking

    sample_timelines = timelines(predictor, queries, model.about.part_names) or []
    for entry, timeline in zip(entries, sample_timelines, strict=False):
        entry["timeline"] = [span._asdict() for span in timeline]
    return {"predictions": entries} | _scores(data, class_names, answered)


def _is_blank_image(data: Dataset) -> Array:
    """Return, for each sample, whether it is an image of one even shade."""
    if not data.layout.shape:
        return np.zeros(len(data), bool)
    return np.asarray(np.ptp(data.samples, axis=1) == 0)


def _entry(sample: str, label: int, class_names: tuple[str, ...]) -> dict[str, Any]:
    """Return a sample's entry, as yet without a confidence. A label of HIDDEN means that the sample is unknown."""
    is_unknown = bool(label == HIDDEN)
    if not is_unknown:
        name = class_names[label]
    elif "unknown" in class_names:
        name = "(unknown)"
    else:
        name = "unknown"
    return {"sample": sample, "label": name, "confidence": None, "unknown": is_unknown}


def _ranking(
    confidences: Array, classes: Array, predicted: int, class_names: tuple[str, ...], count: int
) -> list[dict[str, Any]]:
    """Return `count` classes with their confidences: the predicted class, and then the likeliest others."""
    order = np.lexsort((-confidences, classes != predicted))  # the last key sorts first
    return [{"label": class_names[classes[i]], "confidence": float(confidences[i])} for i in order[:count]]


def _scores(data: Dataset, class_names: tuple[str, ...], answered: Array) -> dict[str, Any]:
    """Return the accuracy, and how many samples of classes that the model doesn't know were rejected.

    The accuracy is over the samples of the model's classes, where an answer of unknown is wrong.
    """
    if data.labels is None:
        return {}
    truth = _in_model_classes(data.labels, data.class_names, class_names)
    is_scored = truth != HIDDEN
    is_stranger = (truth == HIDDEN) & (data.labels != HIDDEN)

    scores: dict[str, Any] = {}
    if is_scored.any():
        scores["accuracy"] = 100 * float(np.mean(truth[is_scored] == answered[is_scored]))
        scores["scored"] = int(is_scored.sum())
    if is_stranger.any():
        scores["strangers"] = int(is_stranger.sum())
        scores["strangers_rejected"] = int(np.sum(answered[is_stranger] == HIDDEN))
    return scores


def _in_model_classes(labels: Array, names: tuple[str, ...], model_names: tuple[str, ...]) -> Array:
    """Turn indices into `names` into indices into `model_names`. A class that the model lacks becomes HIDDEN."""
    model_labels = np.full(len(names) + 1, HIDDEN)  # HIDDEN is −1, so a hidden label picks the extra last entry
    for label, name in enumerate(names):
        if name in model_names:
            model_labels[label] = model_names.index(name)
    return np.asarray(model_labels[labels])
