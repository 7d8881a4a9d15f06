"""Turns the parts of a model, as earlier formats stored them, into today's.

`restore` calls a migration with each stored object's kind and fields. The migration returns today's object. Or it
returns None, and the object is built as usual from the fields, which the migration may have changed.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.serialization import Fields
from nmfcli.learners.completion import Completion
from nmfcli.learners.steps import Preprocessed, Step, UnitLength
from nmfcli.pipelines.deep_drnmf import StackModel
from nmfcli.pipelines.maps import MapModel
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.pipelines.video.clips import FrameCoder
from nmfcli.pipelines.video.lstm import OrderBlind

SKIP_GAIN = 10  # the factor on the output of a format 2 LSTM's skip layer


def from_format_2(kind: str, fields: Fields) -> Any:
    """Migrate an object of format 2.

    A model on a network's features had a kind of its own. The classifiers of sequences read only each input's mean,
    so they get weights of 0 for the peaks that they now read too.
    """
    if kind == "on-network":
        return MapModel((), fields["network"], fields["rest"])
    if kind == "order-blind":
        classifier = fields["classifier"]
        weights = np.vstack([classifier.weights, np.zeros_like(classifier.weights)])
        return OrderBlind(replace(classifier, weights=weights))
    if kind == "lstm":
        _replace_skip_layer(fields["weights"])
    return None


def _replace_skip_layer(weights: dict[str, Array]) -> None:
    """Replace an LSTM's layer on a sequence's mean by the equal layer on the means of its thirds and on its peak."""
    mean_weight = SKIP_GAIN * weights.pop("skip.weight")
    third_weight = mean_weight / 3
    peak_weight = np.zeros_like(mean_weight)
    weights["direct.weight"] = np.hstack([third_weight, third_weight, third_weight, peak_weight])
    weights["direct.bias"] = SKIP_GAIN * weights.pop("skip.bias")


def from_format_1(kind: str, fields: Fields) -> Any:
    """Migrate an object of format 1.

    Three kinds had a field `normalize`, with the word l2 or none. Their encoders now hold fitted steps instead.
    """
    if kind not in ("matrix", "frames", "stack"):
        return from_format_2(kind, fields)
    normalize = fields.pop("normalize")
    steps: tuple[Step, ...] = (UnitLength(),) if normalize == "l2" else ()

    if kind == "stack":
        first_layer, *later_layers = fields.pop("layers")
        first_layer = tuple(Preprocessed(steps, encoder) for encoder in first_layer)
        return StackModel(**fields, layers=(first_layer, *later_layers))

    if fields.get("basis") is not None:
        loss = getattr(fields["encoder"], "loss", "frobenius")
        steps += (Completion(fields["basis"], loss),)
    fields["encoder"] = Preprocessed(steps, fields["encoder"])
    if kind == "matrix":
        return MatrixModel(**fields)
    return FrameCoder(**fields)


MIGRATIONS = {1: from_format_1, 2: from_format_2}
