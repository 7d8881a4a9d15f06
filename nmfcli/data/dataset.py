"""The one type that readers make and pipelines take."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmfcli.core.arrays import Array, Matrix, has_gaps, is_sparse, position, stored_values
from nmfcli.core.blocks import are_counts, by_blocks, taken
from nmfcli.core.environment import data_dir
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import digest, digest_arrays
from nmfcli.core.memo import Memo
from nmfcli.core.serialization import stored
from nmfcli.core.text import counted

HIDDEN = -1  # the label of a sample that has none, or whose label a fit may not see
GIVEN = "given"  # the split of data that came divided
# The options whose defaults depend on the kind of samples. Images have the papers' protocol. Elsewhere a sample's
# length means something, such as how much moves in a frame. An encoder here replaces pinv, and
# for steps in time that of any unsupervised method.
# Steps in time get many non-negative codes, which lose least when they are pooled, from a fit that need not be close.
OVER_TIME: dict[str, Any] = {
    "classifier": "logistic",
    "normalize": "none",
    "encoder": "nnls",
    "rank": 192,
    "tol": 0.003,
}
KIND_DEFAULTS: dict[str, dict[str, Any]] = {
    "images": {},
    "matrices": {"normalize": "none", "encoder": "regression"},
    "sequences": OVER_TIME,
    "video": OVER_TIME | {"saliency": True, "fps": 30.0},
}


@stored("clip")
@dataclass(frozen=True)
class Clip:
    """One video, decoded to grey frames at the working size and kept in the data folder."""

    digest: str  # of the source's content and of how it was decoded
    mask: bool = False  # silhouettes, not camera frames
    times: Array | None = field(default=None, compare=False)  # of its frames, in seconds, if its file has them

    @property
    def path(self) -> Path:
        return data_dir() / "clips" / "format-1" / f"{self.digest}.npy"

    def frames(self) -> Array:
        """Frames × height × width, uint8, read from disk as it is used."""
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
    by_columns: bool = False  # its pixels run column by column, as in MATLAB, not row by row
    feature_names: tuple[str, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)  # what the reader did, to do it again
    channels: int = 1  # of each cell, in a map of features
    views: tuple[tuple[str, int], ...] = ()  # each one's name and number of features, where several lie side by side

    @property
    def view_columns(self) -> dict[str, slice]:
        ends = accumulate(width for _, width in self.views)
        return {name: slice(end - width, end) for (name, width), end in zip(self.views, ends, strict=True)}

    def views_among(self, places: Sequence[int]) -> tuple[tuple[str, int], ...]:
        """Return `views` for the features at these rising places."""
        columns = self.view_columns.items()
        return tuple((name, sum(span.start <= place < span.stop for place in places)) for name, span in columns)

    @property
    def pixels(self) -> Array:
        """Height × width (× channels): the feature that holds each pixel. `samples[:, pixels]` is upright."""
        assert self.shape is not None
        shape = (*self.shape, self.channels) if self.channels > 1 else self.shape
        return np.arange(self.features).reshape(shape, order="F" if self.by_columns else "C")


def scene_of(shape: tuple[int, ...], by_columns: bool = False) -> Array:
    """Return a `Dataset.scene` whose pixels come row by row, or column by column as in MATLAB."""
    return np.arange(math.prod(shape)).reshape(shape, order="F" if by_columns else "C")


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
    """Samples in rows, with NaN where a value is missing; images if the layout has a shape. Sequences and video are
    subclasses."""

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
    # The file's other columns that have repeats, as `categories` gives them. One may hold the groups.
    columns: dict[str, tuple[Array, tuple[str, ...]]] = field(default_factory=dict)
    # What the user has vouched for: features that only look like ids or labels, samples that need no groups,
    # and identical samples that may lie on both sides of a split.
    kept: tuple[int, ...] = ()
    independent: bool = False
    duplicates_apart: bool = False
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
        return KIND_DEFAULTS[self.kind]

    @property
    def rows(self) -> "Dataset":
        """What holds its values: itself, or the steps of sequences."""
        return self

    def with_rows(self, rows: "Dataset") -> "Dataset":
        return rows

    @property
    def digests(self) -> list[str]:
        """Of each sample's content, where that lies outside `samples`."""
        return []

    @cached_property
    def digest(self) -> str:
        """A hash of all in the data that can change a score."""
        arrays, outside = digest_arrays(self.samples, self.labels, self.groups), self.digests
        parts: list[object] = [
            arrays,
            self.layout.shape,
            self.layout.by_columns,
            outside,
            self.group_names if outside else (),
        ]
        if self.layout.views:
            parts.append(self.layout.views)
        if self.uncertainty is not None:
            parts.append(digest_arrays(self.uncertainty))
        if self.truth:
            parts += [digest_arrays(self.truth.basis, self.truth.codes), self.truth.design]
        return digest(*parts)

    def require_content(self) -> None:
        """Refuse a stored set whose content is no longer at hand."""

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest value."""
        values = stored_values(self.samples)
        ends = [float(np.nanmin(values)), float(np.nanmax(values))] if values.size else []
        if not ends or values.size < len(self) * self.layout.features:
            ends.append(0.0)
        return min(ends), max(ends)

    @cached_property
    def has_gaps(self) -> bool:
        return has_gaps(self.samples)

    @cached_property
    def holds_counts(self) -> bool:
        return self.kind == "matrices" and self.uncertainty is None and are_counts(stored_values(self.samples))

    def take(self, rows: Array) -> Self:
        """The samples at these indices."""
        truth = self.truth
        if truth:
            truth = Truth(truth.basis, None if truth.codes is None else truth.codes[rows])
        return replace(
            self,
            truth=truth,
            scene=None,
            uncertainty=None if self.uncertainty is None else self.uncertainty[rows],
            samples=taken(self.samples, rows),
            labels=None if self.labels is None else self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            sample_names=tuple(self.sample_names[i] for i in rows) if self.sample_names else (),
            splits={},
            columns={name: (codes[rows], values) for name, (codes, values) in self.columns.items()},
        )

    def training_part(self, rows: Array, test: Array) -> "Dataset":
        """`take(rows)`, knowing which groups and clips are held out for `test`."""
        names = [] if self.groups is None else [self.group_names[i] for i in np.unique(self.groups[test])]
        names += np.array(self.digests)[test].tolist() if self.digests else []
        return replace(self.take(rows), withheld=(*self.withheld, *names))

    def _content(self, noun: str = "sample") -> str:
        shape, (low, high) = self.layout.shape, self.extremes
        kind = f" ({shape[0]} × {shape[1]} pixels)" if shape else " (sparse)" if is_sparse(self.samples) else ""
        features = counted(self.layout.features, "feature")
        return f"{counted(len(self), noun)}, {features}{kind}, values {low:.4g} to {high:.4g}"

    def describe(self) -> str:
        """One line on what was understood."""
        parts = [self._content(), "no labels" if self.labels is None else counted(len(self.class_names), "class")]
        if self.labels is not None and (hidden := int((self.labels == HIDDEN).sum())):
            parts.append(f"{hidden:,} unlabelled")
        if self.groups is not None:
            parts.append(counted(len(self.group_names), "group"))
        if self.truth:
            parts.append(counted(len(self.truth.basis), "true component"))
        if self.scene is not None:
            parts.append("the pixels of a scene of {} × {}".format(*self.scene.shape))
        if GIVEN in self.splits:
            parts.append("divided into {:,} for training and {:,} for testing".format(*map(len, self.splits[GIVEN])))
        return "; ".join([f"{self.title}: {', '.join(parts)}", *self.notes])

    def facts(self) -> dict[str, Any]:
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

    def hiding(self, where: Array) -> "Dataset":
        """Without the labels of these samples."""
        assert self.labels is not None
        return replace(self, labels=np.where(where, HIDDEN, self.labels))

    def place(self, where: Array) -> str:
        """The first of the stored values for which `where` is true, counted from 1."""
        row, column = position(self.samples, int(np.argmax(where)))
        sample = f" ({self.sample_names[row]!r})" if self.sample_names else ""
        feature = f" ({self.layout.feature_names[column]!r})" if self.layout.feature_names else ""
        return f"row {row + 1}{sample}, column {column + 1}{feature} of the samples"

    def require_non_negative(self, method: str) -> None:
        if self.extremes[0] >= 0:
            return
        values = stored_values(self.samples)
        negative = by_blocks(lambda own: own < 0, values)
        raise InputError(
            f"{method} needs non-negative data, but {self.name} has "
            f"{counted(int(np.count_nonzero(negative)), 'negative value')}, down to {self.extremes[0]:g}; "
            f"the first is in {self.place(negative)}.\n"
            "Use --negatives clip or --negatives shift, or --method semi-nmf, which takes signed data."
        )


@stored("videos")
@dataclass(frozen=True, eq=False)
class Videos(Dataset):
    """Each sample is a clip, and `samples` has no columns."""

    clips: tuple[Clip, ...] = ()

    kind = "video"

    @property
    def masks(self) -> bool:
        return self.clips[0].mask

    @property
    def defaults(self) -> dict[str, Any]:
        return super().defaults | ({"saliency": None, "fps": None} if self.masks else {})

    @property
    def digests(self) -> list[str]:
        return [clip.digest for clip in self.clips]

    def require_content(self) -> None:
        for clip in self.clips:
            clip.frames()

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), clips=tuple(self.clips[i] for i in rows))

    def _content(self, noun: str = "clip") -> str:
        return counted(len(self), f"mask {noun}" if self.masks else noun)


@stored("sequences")
@dataclass(frozen=True, eq=False, kw_only=True)
class Sequences(Dataset):
    """Each sample is a sequence of feature vectors, and `samples` has no columns."""

    steps: Dataset  # of all the sequences, in order. Its labels are the parts
    lengths: Array

    kind = "sequences"

    @property
    def rows(self) -> Dataset:
        return self.steps

    def with_rows(self, rows: Dataset) -> Dataset:
        return replace(self, steps=replace(rows, notes=()), notes=(*self.notes, *rows.notes))

    def cut(self, values: Array) -> list[Array]:
        """A value for each step, by sequence."""
        return np.split(values, np.cumsum(self.lengths)[:-1])

    @property
    def digests(self) -> list[str]:
        return self.once("digests", lambda: [digest_arrays(own) for own in self.cut(self.steps.samples)])

    @cached_property
    def digest(self) -> str:
        return digest(self.steps.digest, digest_arrays(self.lengths, self.labels, self.groups), self.group_names)

    def take(self, rows: Array) -> Self:
        places = self.cut(np.arange(len(self.steps)))
        steps = self.steps.take(np.concatenate([np.zeros(0, int), *(places[i] for i in rows)]))
        return replace(super().take(rows), steps=steps, lengths=self.lengths[rows])

    def unlabelled(self) -> Dataset:
        return replace(self, labels=None, steps=self.steps.unlabelled())

    def hiding(self, where: Array) -> Dataset:
        steps = self.steps if self.steps.labels is None else self.steps.hiding(np.repeat(where, self.lengths))
        return super().hiding(where).with_rows(steps)

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"steps": len(self.steps), "parts": len(self.steps.class_names)}

    def _content(self, noun: str = "sequence") -> str:
        parts = f", {counted(len(self.steps.class_names), 'kind')} of part" if self.steps.class_names else ""
        return f"{counted(len(self), noun)} in {self.steps._content('step')}{parts}"


def dataset(name: str, samples: Matrix, layout: Layout, clips: tuple[Clip, ...] = (), **more: Any) -> Dataset:
    """Of the type that its samples call for."""
    return Videos(name, samples, layout, clips=clips, **more) if clips else Dataset(name, samples, layout, **more)


def spelt(values: Sequence[Any] | Array) -> list[str]:
    """As text. A whole number has no decimal point, and NaN is blank."""

    def text(value: Any) -> str:
        if isinstance(value, float | np.floating):
            return "" if value != value else str(int(value) if float(value).is_integer() else value)
        return "" if value is None else str(value)

    cells = values.tolist() if isinstance(values, np.ndarray) and values.dtype != np.float32 else values
    return [cell if type(cell) is str else text(cell) for cell in cells]


def categories(values: Sequence[Any] | Array, rename: Callable[[str], str] = str) -> tuple[Array, tuple[str, ...]]:
    """Each value's index among the distinct values, and their names in natural order. Blank is HIDDEN."""
    from natsort import natsorted

    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        distinct, codes = np.unique(values, return_inverse=True)
    else:
        cells = values.tolist() if isinstance(values, np.ndarray) else values
        place = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
        distinct, codes = list(place), np.fromiter(map(place.__getitem__, cells), np.int64, len(cells))  # type: ignore[assignment]
    texts = [
        rename(unicodedata.normalize("NFC", re.sub(r"^(-?\d+)\.0$", r"\1", text.strip()))) for text in spelt(distinct)
    ]
    names = tuple(natsorted(sorted(set(texts) - {""})))
    index = {name: i for i, name in enumerate(names)}
    return np.array([index.get(name, HIDDEN) for name in texts], np.int64)[codes], names


def build(
    samples: Matrix,
    labels: Sequence[Any] | Array | None = None,
    groups: Sequence[Any] | Array | None = None,
    layout: Layout | None = None,
    **more: Any,
) -> Dataset:
    """A data set, not yet named, from labels and groups as its files give them."""
    for values, field_name, names_field in ((labels, "labels", "class_names"), (groups, "groups", "group_names")):
        if values is not None:
            more[field_name], more[names_field] = categories(values)
    return dataset("", samples, layout or Layout(samples.shape[1]), **more)
