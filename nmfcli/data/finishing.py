"""Applies the options that work on any data set once it is read, whether from a file or from the store."""

from dataclasses import replace

from nmfcli.core.arrays import Matrix, clip_negatives, dense, is_sparse
from nmfcli.core.blocks import apply_by_blocks
from nmfcli.core.errors import InputError
from nmfcli.core.params import parse_pair
from nmfcli.core.text import counted
from nmfcli.data import unknown_values
from nmfcli.data.dataset import Dataset, scene_of
from nmfcli.options.reading import ReadOptions

FINISHING_OPTIONS = ("zeros", "negatives", "uncertainty", "true_basis", "true_codes", "scene")


def finished(data: Dataset, options: ReadOptions) -> Dataset:
    """Return the data with FINISHING_OPTIONS applied."""
    unknown_values.require_something_to_ignore(data, options)
    if options.zeros == "missing":
        data = unknown_values.without_zeros(data)
    if options.scene:
        data = _with_scene(data, options.scene)
    if options.uncertainty or options.true_basis or options.true_codes:
        from nmfcli.data.companion_files import with_companions

        data = with_companions(data, options)
    if options.negatives:
        data = _without_negatives(data, options.negatives)
    return data


def _with_scene(data: Dataset, text: str) -> Dataset:
    height, width = parse_pair(text, "scene")
    if height * width != len(data):
        raise InputError(f"--scene {text} needs {counted(height * width, 'sample')}, but {data.name} has {len(data):,}")
    return replace(data, scene=scene_of((height, width), data.layout.by_columns))


def _without_negatives(data: Dataset, treatment: str) -> Dataset:
    """Apply --negatives clip, or note --negatives shift.

    A shift depends on the samples, so each fit takes its shift from its training set.
    """
    if data.rows is not data:
        return data.with_rows(_without_negatives(data.rows, treatment))
    if not data.layout.features:
        return data
    if treatment == "shift" and is_sparse(data.samples) and data.extremes[0] < 0:
        raise InputError("--negatives shift would make sparse data dense; use --negatives clip")
    layout = replace(data.layout, reading=data.layout.reading | {"negatives": treatment})
    data = replace(data, layout=layout)
    if treatment == "clip":
        return without_negatives(data)
    return replace(data, notes=(*data.notes, "shifted in each fit"))


def without_negatives(data: Dataset, shift: float = 0) -> Dataset:
    """Return the data with `shift` added, and then with 0 for each value that is still negative."""
    negative_count = 0

    def clip_block(rows: Matrix) -> Matrix:
        nonlocal negative_count
        if shift:
            rows = dense(rows) + shift
        rows, count = clip_negatives(rows)
        negative_count += count
        return rows

    samples = apply_by_blocks(clip_block, data.samples)
    notes = data.notes
    if negative_count:
        notes = (*notes, f"set {counted(negative_count, 'negative value')} to 0")
    return replace(data, samples=samples, notes=notes)
