"""What one task found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from nmfcli.methods.fitting import Summary

# The fields with a value for each query or iteration, which a reader of the scores may leave out.
DETAILS = ("queries", "truth", "predictions", "groups", "objective", "part_truth", "part_predictions", "part_groups")


@dataclass(frozen=True, kw_only=True)
class Result(Summary):
    task: str  # its hash
    trained: int
    tested: int
    group: int | None = None  # the one that was left out
    clipped: int = 0  # the test samples' values that a step had to cut off
    scores: Mapping[str, float] = field(default_factory=dict)  # by metric
    chosen: Mapping[str, Any] | None = None  # by tuning
    provenance: Mapping[str, str] = field(default_factory=dict)
    queries: Sequence[int] = ()
    truth: Sequence[float] = ()
    predictions: Sequence[float] = ()
    groups: Sequence[int] = ()
    # The same for the test sequences' labelled steps.
    part_truth: Sequence[int] = ()
    part_predictions: Sequence[int] = ()
    part_groups: Sequence[int] = ()

    def of_parts(self) -> "Result":
        return replace(self, truth=self.part_truth, predictions=self.part_predictions, groups=self.part_groups)

    def as_json(self) -> dict[str, Any]:
        """The scores lie beside the other fields."""
        return {name: value for name, value in vars(self).items() if name != "scores"} | dict(self.scores)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Result":
        return cls(**{name: stored.pop(name) for name in _FIELDS if name in stored}, scores=stored)


_FIELDS = [own.name for own in fields(Result)]
