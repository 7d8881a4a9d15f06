"""The types that readers make and pipelines take: `Dataset`, and its subclasses `Videos` and `Sequences`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from nmfcli.core.arrays import Array, Matrix, entry_position, has_gaps, is_sparse, stored_values
from nmfcli.core.blocks import apply_by_blocks, are_counts, take_rows
from nmfcli.core.environment import data_dir
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import digest, digest_arrays
from nmfcli.core.memo import Memo
from nmfcli.core.serialization import stored
from nmfcli.core.text import counted
from nmfcli.data.kind_defaults import KIND_DEFAULTS
from nmfcli.data.labels import HIDDEN, Values, categories

GIVEN_SPLIT = "given"  # the name of the split, for data that came divided into a training set and a test set


@stored("clip")
@dataclass(frozen=True)
class Clip:
    """One video, decoded to grey frames at the working size and kept in the data folder."""

    digest: str  # of the source's content and of how it was decoded
    mask: bool = False  # whether it holds silhouettes, not camera frames
    times: Array | None = field(default=None, compare=False)  # of its frames, in seconds, if its file has them

    @property
    def path(self) -> Path:
        return data_dir() / "clips" / "format-1" / f"{self.digest}.npy"

    def frames(self) -> Array:
        """Return frames × height × width, as uint8. They are read from disk as they are used."""
        try:
            return np.asarray(np.load(self.path, mmap_mode="r"))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"the decoded clip {self.path} is missing or damaged; prepare its set again") from error


@stored("layout")
@dataclass(frozen=True)
class Layout:
    """What a sample looks like, and so how a model must read new ones."""

    features: int  # 0 for video
    shape: tuple[int, int] | None = None  # height and width of an image
    by_columns: bool = False  # whether its pixels run column by column, as in MATLAB, not row by row
    feature_names: tuple[str, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)  # what the reader did, to do it again
    channels: int = 1  # of each cell, in a map of features
    views: tuple[tuple[str, int], ...] = ()  # each view's name and number of features, if several lie side by side

    @property
    def view_columns(self) -> dict[str, slice]:
        """The columns that each view takes up."""
        columns = {}
        start = 0
        for name, width in self.views:
            columns[name] = slice(start, start + width)
            start += width
        return columns

    def views_among(self, places: Sequence[int]) -> tuple[tuple[str, int], ...]:
        """Return what `views` becomes if only the features at these rising indices are kept."""
        views = []
        for name, columns in self.view_columns.items():
            width = sum(columns.start <= place < columns.stop for place in places)
            views.append((name, width))
        return tuple(views)

    @property
    def pixels(self) -> Array:
        """The feature that holds each pixel, as height × width (× channels). `samples[:, pixels]` is upright."""
        assert self.shape is not None
        shape = (*self.shape, self.channels) if self.channels > 1 else self.shape
        order: Literal["F", "C"] = "F" if self.by_columns else "C"
        return np.arange(self.features).reshape(shape, order=order)


def scene_of(shape: tuple[int, ...], by_columns: bool = False) -> Array:
    """Return a `Dataset.scene` whose pixels come row by row, or column by column as in MATLAB."""
    order: Literal["F", "C"] = "F" if by_columns else "C"
    return np.arange(math.prod(shape)).reshape(shape, order=order)


@stored("truth")
@dataclass(frozen=True)
class Truth:
    """The components that a data set is known to be made of. No fit sees them."""

    basis: Array  # rank × features
    codes: Array | None = None  # samples × rank
    design: str = ""  # the name of the planted set, if it can be drawn again


@stored("dataset")
@dataclass(frozen=True, eq=False)
class Dataset(Memo):
    """Samples in rows, with NaN where a value is missing.

    They are images if the layout has a shape. Sequences and video are subclasses.
    """

    name: str  # as reports show it
    samples: Matrix
    layout: Layout
    labels: Array | None = None  # indices into `class_names`, or HIDDEN
    class_names: tuple[str, ...] = ()
    groups: Array | None = None  # indices into `group_names`
    group_names: tuple[str, ...] = ()
    sample_names: tuple[str, ...] = ()
    splits: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # name: training and test indices
    # Which set this is, whatever it holds today: its name or full path, with the reading options.
    # Results for the same origin with other content are superseded.
    origin: str = ""
    source: str = ""  # the path that `prepare --from` was given
    variant: str = ""  # what a title must add to the name, such as an unusual size
    notes: tuple[str, ...] = ()  # what the reader skipped or assumed
    # In a training set: the names of the test groups and the digests of the test clips. A method that
    # draws on a second data set must leave those out of it.
    withheld: tuple[str, ...] = ()
    # The file's other columns that have repeats, each as codes and names. One of them may hold the groups.
    columns: dict[str, tuple[Array, tuple[str, ...]]] = field(default_factory=dict)
    # The next three say what the user has vouched for.
    kept: tuple[int, ...] = ()  # the features that only look like ids or labels
    independent: bool = False  # the samples need no groups
    duplicates_apart: bool = False  # identical samples may lie on both sides of a split
    inputs: tuple[str, ...] = ()  # the files and folders that it was read from, which no output may replace
    uncertainty: Array | None = None  # each value's standard deviation. The samples are then dense
    truth: Truth | None = None
    scene: Array | None = None  # height × width: the sample at each pixel, if the samples are the pixels of one picture

    def __len__(self) -> int:
        return int(self.samples.shape[0])

    @property
    def kind(self) -> str:
        return "images" if self.layout.shape else "matrices"

    @property
    def defaults(self) -> dict[str, Any]:
        """The defaults of the options that depend on the kind of samples."""
        return KIND_DEFAULTS[self.kind]

    @property
    def rows(self) -> "Dataset":
        """The data set whose `samples` hold the values: this one, or for sequences their steps."""
        return self

    def with_rows(self, rows: "Dataset") -> "Dataset":
        """Return the data set with `rows` in the place of `self.rows`."""
        return rows

    @property
    def digests(self) -> list[str]:
        """A hash of each clip or sequence, whose content lies outside `samples`. Empty for other samples."""
        return []

    @cached_property
    def digest(self) -> str:
        """A hash of everything in the data that can change a score."""
        arrays_digest = digest_arrays(self.samples, self.labels, self.groups)
        group_names = self.group_names if self.digests else ()
        parts: list[object] = [arrays_digest, self.layout.shape, self.layout.by_columns, self.digests, group_names]
        if self.layout.views:
            parts.append(self.layout.views)
        if self.uncertainty is not None:
            parts.append(digest_arrays(self.uncertainty))
        if self.truth:
            parts += [digest_arrays(self.truth.basis, self.truth.codes), self.truth.design]
        return digest(*parts)

    def require_content(self) -> None:
        """Raise if a stored set keeps its content in other files, and one of those is gone."""

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest value."""
        values = stored_values(self.samples)
        if not values.size:
            return 0.0, 0.0
        low = float(np.nanmin(values))
        high = float(np.nanmax(values))
        has_implicit_zeros = values.size < len(self) * self.layout.features
        if has_implicit_zeros:
            return min(low, 0.0), max(high, 0.0)
        return low, high

    @cached_property
    def has_gaps(self) -> bool:
        return has_gaps(self.samples)

    @cached_property
    def holds_counts(self) -> bool:
        return self.kind == "matrices" and self.uncertainty is None and are_counts(stored_values(self.samples))

    def take(self, rows: Array) -> Self:
        """Return the samples at these indices. The stored splits and the scene no longer apply, and are dropped."""
        truth = self.truth
        if truth:
            truth = Truth(truth.basis, _optional_rows(truth.codes, rows))
        sample_names = tuple(self.sample_names[i] for i in rows) if self.sample_names else ()
        return replace(
            self,
            truth=truth,
            scene=None,
            uncertainty=_optional_rows(self.uncertainty, rows),
            samples=take_rows(self.samples, rows),
            labels=_optional_rows(self.labels, rows),
            groups=_optional_rows(self.groups, rows),
            sample_names=sample_names,
            splits={},
            columns={name: (codes[rows], values) for name, (codes, values) in self.columns.items()},
        )

    def training_part(self, rows: Array, test: Array) -> "Dataset":
        """Return `take(rows)`, with the groups and clips of the samples `test` noted in `withheld`."""
        withheld = list(self.withheld)
        if self.groups is not None:
            withheld += [self.group_names[group] for group in np.unique(self.groups[test])]
        if self.digests:
            withheld += np.array(self.digests)[test].tolist()
        return replace(self.take(rows), withheld=tuple(withheld))

    def _describe_samples(self, noun: str = "sample") -> str:
        features = counted(self.layout.features, "feature")
        if self.layout.shape:
            height, width = self.layout.shape
            features += f" ({height} × {width} pixels)"
        elif is_sparse(self.samples):
            features += " (sparse)"
        low, high = self.extremes
        return f"{counted(len(self), noun)}, {features}, values {low:.4g} to {high:.4g}"

    def describe(self) -> str:
        """Return one line on what was read, by which the user can check it."""
        parts = [self._describe_samples()]
        if self.labels is None:
            parts.append("no labels")
        else:
            parts.append(counted(len(self.class_names), "class"))
            unlabelled_count = np.count_nonzero(self.labels == HIDDEN)
            if unlabelled_count:
                parts.append(f"{unlabelled_count:,} unlabelled")
        if self.groups is not None:
            parts.append(counted(len(self.group_names), "group"))
        if self.truth:
            parts.append(counted(len(self.truth.basis), "true component"))
        if self.scene is not None:
            parts.append(f"the pixels of a scene of {self.scene.shape[0]} × {self.scene.shape[1]}")
        if GIVEN_SPLIT in self.splits:
            train, test = self.splits[GIVEN_SPLIT]
            parts.append(f"divided into {len(train):,} for training and {len(test):,} for testing")
        summary = f"{self.title}: {', '.join(parts)}"
        return "; ".join([summary, *self.notes])

    def facts(self) -> dict[str, Any]:
        """Return what --json says of the data set."""
        return {
            "name": self.name,
            "title": self.title,
            "samples": len(self),
            "features": self.rows.layout.features,
            "shape": self.layout.shape,
            "classes": len(self.class_names),
            "groups": len(self.group_names),
            "splits": list(self.splits),
            "digest": self.digest,
            "notes": self.notes,
        }

    @property
    def title(self) -> str:
        return f"{self.name} ({self.variant})" if self.variant else self.name

    def unlabelled(self) -> "Dataset":
        return replace(self, labels=None)

    def with_hidden_labels(self, where: Array) -> "Dataset":
        """Return the data without the labels of the samples for which `where` is true."""
        assert self.labels is not None
        return replace(self, labels=np.where(where, HIDDEN, self.labels))

    def describe_position(self, where: Array) -> str:
        """Return, in words, the row and column of the first stored value for which `where` is true."""
        row, column = entry_position(self.samples, int(np.argmax(where)))
        sample = f" ({self.sample_names[row]!r})" if self.sample_names else ""
        feature = f" ({self.layout.feature_names[column]!r})" if self.layout.feature_names else ""
        return f"row {row + 1}{sample}, column {column + 1}{feature} of the samples"

    def require_non_negative(self, method: str) -> None:
        if self.extremes[0] >= 0:
            return
        is_negative = apply_by_blocks(lambda block: block < 0, stored_values(self.samples))
        negatives = counted(int(np.count_nonzero(is_negative)), "negative value")
        raise InputError(
            f"{method} needs non-negative data, but {self.name} has {negatives}, down to {self.extremes[0]:g}; "
            f"the first is in {self.describe_position(is_negative)}.\n"
            "Use --negatives clip or --negatives shift, or --method semi-nmf, which takes signed data."
        )


def _optional_rows(array: Array | None, rows: Array) -> Array | None:
    return None if array is None else array[rows]


@stored("videos")
@dataclass(frozen=True, eq=False)
class Videos(Dataset):
    """Each sample is a clip, and `samples` has no columns."""

    clips: tuple[Clip, ...] = ()

    kind = "video"

    @property
    def has_masks(self) -> bool:
        """Whether the clips are silhouettes."""
        return self.clips[0].mask

    @property
    def defaults(self) -> dict[str, Any]:
        if self.has_masks:
            return super().defaults | {"saliency": None, "fps": None}
        return super().defaults

    @property
    def digests(self) -> list[str]:
        return [clip.digest for clip in self.clips]

    def require_content(self) -> None:
        for clip in self.clips:
            clip.frames()

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), clips=tuple(self.clips[i] for i in rows))

    def _describe_samples(self, noun: str = "clip") -> str:
        if self.has_masks:
            noun = f"mask {noun}"
        return counted(len(self), noun)


@stored("sequences")
@dataclass(frozen=True, eq=False, kw_only=True)
class Sequences(Dataset):
    """Each sample is a sequence of feature vectors, and `samples` has no columns."""

    steps: Dataset  # the steps of all the sequences, in order. A step's label is the part that it belongs to
    lengths: Array  # each sequence's number of steps

    kind = "sequences"

    @property
    def rows(self) -> Dataset:
        return self.steps

    def with_rows(self, rows: Dataset) -> Dataset:
        return replace(self, steps=replace(rows, notes=()), notes=(*self.notes, *rows.notes))

    def split_by_sequence(self, values: Array) -> list[Array]:
        """Split an array with an entry for each step into one array for each sequence."""
        return np.split(values, np.cumsum(self.lengths)[:-1])

    @property
    def digests(self) -> list[str]:
        return self.once(
            "digests", lambda: [digest_arrays(sequence) for sequence in self.split_by_sequence(self.steps.samples)]
        )

    @cached_property
    def digest(self) -> str:
        return digest(self.steps.digest, digest_arrays(self.lengths, self.labels, self.groups), self.group_names)

    def take(self, rows: Array) -> Self:
        step_indices = self.split_by_sequence(np.arange(len(self.steps)))
        chosen = [step_indices[i] for i in rows]
        no_steps = np.zeros(0, int)  # so that `rows` may be empty
        steps = self.steps.take(np.concatenate([no_steps, *chosen]))
        return replace(super().take(rows), steps=steps, lengths=self.lengths[rows])

    def unlabelled(self) -> Dataset:
        return replace(self, labels=None, steps=self.steps.unlabelled())

    def with_hidden_labels(self, where: Array) -> Dataset:
        steps = self.steps
        if steps.labels is not None:
            steps = steps.with_hidden_labels(np.repeat(where, self.lengths))
        return super().with_hidden_labels(where).with_rows(steps)

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"steps": len(self.steps), "parts": len(self.steps.class_names)}

    def _describe_samples(self, noun: str = "sequence") -> str:
        text = f"{counted(len(self), noun)} in {self.steps._describe_samples('step')}"
        if self.steps.class_names:
            text += f", {counted(len(self.steps.class_names), 'kind')} of part"
        return text


def make_dataset(name: str, samples: Matrix, layout: Layout, clips: tuple[Clip, ...] = (), **fields: Any) -> Dataset:
    """Return `Videos` if there are clips, or else a plain `Dataset`."""
    if clips:
        return Videos(name, samples, layout, clips=clips, **fields)
    return Dataset(name, samples, layout, **fields)


def build_dataset(
    samples: Matrix,
    labels: Values | None = None,
    groups: Values | None = None,
    layout: Layout | None = None,
    **fields: Any,
) -> Dataset:
    """Return a data set that has no name yet, from labels and groups as its files give them."""
    if labels is not None:
        fields["labels"], fields["class_names"] = categories(labels)
    if groups is not None:
        fields["groups"], fields["group_names"] = categories(groups)
    if layout is None:
        layout = Layout(samples.shape[1])
    return make_dataset("", samples, layout, **fields)
