"""Parts of a model as earlier formats stored them, turned into today's."""

from dataclasses import replace
from typing import Any

import numpy as np

from nmfcli.core.serialization import Fields
from nmfcli.learners.completion import Completion
from nmfcli.learners.encoders import Encoder
from nmfcli.learners.steps import Preprocessed, Step, UnitLength
from nmfcli.pipelines.deep_drnmf import StackModel
from nmfcli.pipelines.maps import MapModel
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.pipelines.video.clips import FrameCoder
from nmfcli.pipelines.video.lstm import OrderBlind


def from_format_2(kind: str, fields: Fields) -> Any:
    """A memory read only its inputs' means, an LSTM's ten times over."""
    if kind == "on-network":
        return MapModel((), fields["network"], fields["rest"])
    if kind == "order-blind":
        own = fields["classifier"]
        return OrderBlind(replace(own, weights=np.vstack([own.weights, 0 * own.weights])))
    if kind == "lstm":
        weight, bias = (10 * fields["weights"].pop(f"skip.{name}") for name in ("weight", "bias"))
        fields["weights"] |= {"direct.weight": np.hstack([*[weight / 3] * 3, 0 * weight]), "direct.bias": bias}
    return None


def from_format_1(kind: str, fields: Fields) -> Any:
    """Three kinds held the word l2 or none, where their encoders now hold fitted steps."""
    if kind not in ("matrix", "frames", "stack"):
        return from_format_2(kind, fields)
    steps: tuple[Step, ...] = (UnitLength(),) if fields.pop("normalize") == "l2" else ()

    def behind(encoder: Encoder) -> Encoder:
        return Preprocessed(steps, encoder)

    if kind == "stack":
        first, *others = fields.pop("layers")
        return StackModel(**fields, layers=(tuple(map(behind, first)), *others))
    if fields.get("basis") is not None:
        steps += (Completion(fields["basis"], getattr(fields["encoder"], "loss", "frobenius")),)
    fields["encoder"] = behind(fields["encoder"])
    return MatrixModel(**fields) if kind == "matrix" else FrameCoder(**fields)


MIGRATIONS = {1: from_format_1, 2: from_format_2}
