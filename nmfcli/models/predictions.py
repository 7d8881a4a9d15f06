"""What `nmf predict` says of new samples."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import HIDDEN, Dataset
from nmfcli.models.model import Model

Timeline = list[tuple[int, int, str]]


def timelines(predictor: Any, data: Dataset, names: tuple[str, ...]) -> list[Timeline] | None:
    """For each clip or sequence, its simple actions as (first step, last step, name), counted from 1."""

    def spans(labels: Array) -> Iterator[tuple[int, int, str]]:
        for label, run in groupby(enumerate(labels, 1), lambda pair: pair[1]):
            steps = [step for step, _ in run]
            yield steps[0], steps[-1], getattr(predictor, "simple_names", names)[label]

    found = predictor.name_steps(data) if hasattr(predictor, "name_steps") else None
    return found and [list(spans(labels)) for labels in found]


def _blank(data: Dataset) -> Array:
    return np.ptp(data.samples, axis=1) == 0 if data.layout.shape else np.zeros(len(data), bool)


def answers(model: Model, data: Dataset, top: int | None, reject: float) -> dict[str, Any]:
    """The JSON document. `reject` is the share of held-out training samples that would be called unknown."""
    names, calibration, queries = model.about.class_names, model.calibration, data.unlabelled()
    unknown = "unknown" if "unknown" not in names else "(unknown)"
    with model.applying() as predictor:
        labels = predictor.predict(queries)
    if (reject or top) and not calibration:
        raise InputError("this model has no confidences, which --top and --reject need; make it again with nmf fit")
    rejected = _blank(data) | (calibration.rejects(predictor, queries, reject) if calibration else False)
    found: list[dict[str, Any]] = [
        {"sample": name, "label": unknown if out else names[label], "confidence": None, "unknown": bool(out)}
        for name, label, out in zip(data.sample_names, labels, rejected, strict=True)
    ]
    if calibration:
        classes = calibration.classes
        for entry, label, row in zip(found, labels, calibration(predictor.predict_proba(queries)), strict=True):
            order = np.lexsort((-row, classes != label))[: top or 1]
            best = [{"label": names[classes[i]], "confidence": float(row[i])} for i in order]
            entry["confidence"] = 0.0 if entry["unknown"] else best[0]["confidence"]
            entry |= {"top": [] if entry["unknown"] else best} if top else {}
    for entry, spans in zip(found, timelines(predictor, queries, model.about.part_names) or (), strict=False):
        entry["timeline"] = [{"first": first, "last": last, "action": action} for first, last, action in spans]
    return {"predictions": found} | _scores(data, names, np.where(rejected, HIDDEN, labels))


def _scores(data: Dataset, names: tuple[str, ...], labels: Array) -> dict[str, Any]:
    """The accuracy is over the samples of the model's own classes, where an answer of unknown is wrong."""
    if data.labels is None:
        return {}
    truth = np.array([*(names.index(name) if name in names else HIDDEN for name in data.class_names), HIDDEN])[
        data.labels
    ]
    scored, strangers = truth != HIDDEN, (truth == HIDDEN) & (data.labels != HIDDEN)
    found: dict[str, Any] = {}
    if scored.any():
        found |= {"accuracy": 100 * float(np.mean(truth[scored] == labels[scored])), "scored": int(scored.sum())}
    if strangers.any():
        found |= {"strangers": int(strangers.sum()), "strangers_rejected": int(np.sum(labels[strangers] == HIDDEN))}
    return found
