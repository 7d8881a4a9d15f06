"""Parts of a model as format 1 stored them, turned into today's."""

from typing import Any

from nmfcli.core.serialization import Fields
from nmfcli.learners.completion import Completion
from nmfcli.learners.encoders import Encoder
from nmfcli.learners.steps import Preprocessed, Step, UnitLength
from nmfcli.pipelines.clips import FrameCoder
from nmfcli.pipelines.deep_drnmf import StackModel
from nmfcli.pipelines.maps import MapModel
from nmfcli.pipelines.matrix import MatrixModel


def from_format_1(kind: str, fields: Fields) -> Any:
    """Three kinds held the word l2 or none, where their encoders now hold fitted steps."""
    if kind == "on-network":
        return MapModel((), fields["network"], fields["rest"])
    if kind not in ("matrix", "frames", "stack"):
        return None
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
