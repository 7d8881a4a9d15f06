"""Gives a prepared set other labels, groups, names or features."""

from dataclasses import replace

import numpy as np

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset, Layout, Truth
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.checks.features import require_real_features
from nmfcli.reading.load import interpret, read_listings
from nmfcli.reading.table import Table


def adjusted(data: Dataset, options: ReadOptions) -> Dataset:
    """Return the set as it would have been read under these options."""
    if (options.drop or options.keep) and data.kind != "matrices":
        raise InputError(f"{data.name} is already prepared; give --drop and --keep to nmf prepare")
    renames_classes = data.labels is not None and not options.labels and bool(options.unlabelled or options.case)
    relabels = renames_classes or bool(options.labels)
    reread_options = options
    if not relabels:
        reread_options = replace(options, labels="none")
    reread = interpret(_as_table(data, renames_classes), reread_options, read_listings(options), prepared=True)
    changed_roles = []
    if relabels:
        data = replace(data, labels=reread.labels, class_names=reread.class_names)
        changed_roles.append("labels")
    if options.groups:
        data = replace(data, groups=reread.groups, group_names=reread.group_names)
        changed_roles.append("groups")
    if options.duplicates:
        data = replace(data, duplicates_apart=reread.duplicates_apart)
    places = reread.layout.reading["features"] or list(range(data.layout.features))
    still_kept = [new for new, old in enumerate(places) if old in data.kept]
    notes = [note for note in data.notes if note.split()[0] not in changed_roles]
    data = replace(
        data,
        samples=reread.samples,
        layout=_narrowed(data.layout, reread.layout, places),
        sample_names=reread.sample_names,
        columns=data.columns | reread.columns,
        kept=(*reread.kept, *still_kept),
        independent=reread.independent or data.independent,
        inputs=(*data.inputs, *reread.inputs),
        notes=tuple(dict.fromkeys((*notes, *reread.notes))),
    )
    if data.uncertainty is not None:
        data = replace(data, uncertainty=data.uncertainty[:, places])
    if data.truth and len(places) < data.truth.basis.shape[1]:
        data = replace(data, truth=Truth(data.truth.basis[:, places], data.truth.codes))
    if relabels:
        require_real_features(data)
    return data


def _as_table(data: Dataset, with_labels: bool) -> Table:
    """Return the data set as a table, with its stored columns, sample names and labels beside the matrix."""
    beside = {name: np.array([*values, ""], object)[codes] for name, (codes, values) in data.columns.items()}
    literal = list(beside) if data.kind in ("images", "video") else []
    stated = {}
    if data.sample_names:
        beside["sample"] = np.array(data.sample_names, object)
        stated["names"] = "sample"
    if with_labels:
        beside["label"] = np.array([*data.class_names, ""], object)[data.labels]
        stated["labels"] = "label"
        literal.append("label")
    return Table(
        data.name,
        data.samples,
        names=data.layout.feature_names,
        beside=beside,
        stated=stated,
        literal=tuple(literal),
        only_features=True,
        shape=data.layout.shape,
    )


def _narrowed(before: Layout, after: Layout, places: list[int]) -> Layout:
    """Return the layout of the features at these places, knowing where they were in the set's own file."""
    layout = replace(before, features=after.features, feature_names=after.feature_names, shape=after.shape)
    if after.features == before.features:
        return layout
    layout = replace(layout, views=before.views_among(places))
    in_file = before.reading.get("features") or range(before.features)
    placed = {"width": before.reading.get("width", before.features), "features": [in_file[place] for place in places]}
    return replace(layout, reading=before.reading | placed)
