"""The one type that readers make and pipelines take."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, is_sparse, stored_values
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import digest, digest_arrays

HIDDEN = -1


@dataclass(frozen=True)
class Clip:
    """One video, decoded at the working size and stored at `path`."""

    digest: str  # of the stored frames
    path: Path
    frames: int
    mask: bool = False  # silhouettes, not camera frames


@dataclass(frozen=True)
class Layout:
    """What a sample looks like, and so how a model must read new ones."""

    features: int  # 0 for video
    shape: tuple[int, int] | None = None  # height and width of an image, whose pixels are row by row
    feature_names: tuple[str, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)  # JSON: what the reader did to the values


@dataclass(frozen=True, eq=False)
class Dataset:
    """Finite samples in rows. A video set has `clips`, and `samples` with no columns."""

    name: str  # as reports show it
    samples: Matrix
    layout: Layout
    labels: Array | None = None  # indices into `class_names`, or HIDDEN
    class_names: tuple[str, ...] = ()
    groups: Array | None = None  # indices into `group_names`
    group_names: tuple[str, ...] = ()
    sample_names: tuple[str, ...] = ()
    clips: tuple[Clip, ...] = ()
    splits: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # name: training and test indices
    # Which set this is, whatever it holds today: its name or full path, with the reading options.
    # Results for the same origin with other content are superseded.
    origin: str = ""
    # Work that depends on these samples alone, such as a graph, kept for the next fit on them.
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return int(self.samples.shape[0])

    @cached_property
    def digest(self) -> str:
        """A hash of all in the data that can change a score."""
        arrays = digest_arrays(self.samples, self.labels, self.groups)
        return digest(arrays, self.layout.shape, [clip.digest for clip in self.clips])

    def take(self, rows: Array) -> "Dataset":
        """The samples at these indices."""
        return replace(
            self,
            samples=self.samples[rows],
            labels=None if self.labels is None else self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            sample_names=tuple(self.sample_names[i] for i in rows) if self.sample_names else (),
            clips=tuple(self.clips[i] for i in rows) if self.clips else (),
            splits={},
        )

    def unlabelled(self) -> "Dataset":
        return replace(self, labels=None)

    def require_non_negative(self, method: str) -> None:
        values = stored_values(self.samples)
        if not values.size or values.min() >= 0:
            return
        first = int(np.argmax(values < 0))
        if is_sparse(self.samples):
            row = int(np.searchsorted(self.samples.indptr, first, side="right")) - 1
            column = int(self.samples.indices[first])
        else:
            row, column = divmod(first, self.samples.shape[1])
        names = self.layout.feature_names
        feature = repr(names[column]) if names else column + 1
        raise InputError(
            f"{method} needs non-negative data, but {self.name} has {int((values < 0).sum())} negative "
            f"value(s), down to {values.min():g}; the first is in sample {row + 1}, feature {feature}.\n"
            "Use --negatives clip or --negatives shift, or --method semi-nmf, which takes signed data."
        )
