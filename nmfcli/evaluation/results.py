"""The result of one task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from nmfcli.methods.fitting import Summary

# The fields with a value for each test sample or iteration. They are long, so a reader of the scores may skip them.
DETAILS = ("queries", "truth", "predictions", "groups", "objective", "part_truth", "part_predictions", "part_groups")


@dataclass(frozen=True, kw_only=True)
class Result(Summary):
    """A fit's summary, with its predictions and scores on one split. The field names are a file format."""

    task: str  # the task's hash
    trained: int  # the number of training samples
    tested: int  # the number of test samples
    group: int | None = None  # the group that was left out
    clipped: int = 0  # how many values of the test samples a preprocessing step had to cut off
    scores: Mapping[str, float] = field(default_factory=dict)  # by metric
    chosen: Mapping[str, Any] | None = None  # the settings that --tune or --rank auto chose
    provenance: Mapping[str, str] = field(default_factory=dict)
    # For each test sample: its index, its truth, its prediction and its group.
    queries: Sequence[int] = ()
    truth: Sequence[float] = ()
    predictions: Sequence[float] = ()
    groups: Sequence[int] = ()
    # The same for each labelled step of the test sequences.
    part_truth: Sequence[int] = ()
    part_predictions: Sequence[int] = ()
    part_groups: Sequence[int] = ()

    def of_parts(self) -> "Result":
        """Return the result with the labelled steps of its sequences in place of the test samples."""
        return replace(self, truth=self.part_truth, predictions=self.part_predictions, groups=self.part_groups)

    def as_json(self) -> dict[str, Any]:
        """Return the fields as one flat mapping, in which each score lies beside the other fields."""
        document = dict(vars(self))
        scores = document.pop("scores")
        document.update(scores)
        return document

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Result":
        """Undo `as_json`: each key that names no field is a score."""
        values = {name: value for name, value in stored.items() if name in _FIELD_NAMES}
        scores = {name: value for name, value in stored.items() if name not in _FIELD_NAMES}
        return cls(**values, scores=scores)


_FIELD_NAMES = {result_field.name for result_field in fields(Result)}
