"""Several views of the same samples in one .mat or .npz file, joined side by side."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nmfcli.core.arrays import is_sparse
from nmfcli.core.errors import InputError
from nmfcli.core.text import format_suffix
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions, comma_items
from nmfcli.reading.cells.array_files import variables
from nmfcli.reading.table import Table

EVERY_VIEW = ":all"


def view_names(path: Path, options: ReadOptions, like: Layout | None) -> list[str]:
    """Return the arrays that --variable lists, or that a model's own data had. Return none unless there are several."""
    if format_suffix(path) not in (".mat", ".npz"):
        return []
    remembered = []
    if like and not options.variable:
        remembered = [name for name, _ in like.views]
    typed = options.variable or ""
    if not remembered and "," not in typed and not typed.endswith(EVERY_VIEW):
        return []
    arrays = variables(path)
    if remembered:
        return remembered if all(name in arrays for name in remembered) else []
    names = []
    for item in comma_items(typed):
        cells = [name for name in arrays if name.startswith(item.removesuffix("all"))]
        if item.endswith(EVERY_VIEW) and cells:
            names += cells
        else:
            names.append(item)
    if len(set(names)) < len(names):
        raise InputError(f"--variable {typed} names a view twice")
    return names


def side_by_side(tables: dict[str, Table]) -> Table:
    """Return one table of views that each have a sample in each row. Its other columns are the first view's."""
    counts = {name: len(table) for name, table in tables.items()}
    first = next(iter(tables.values()))
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count:,}" for name, count in counts.items())
        raise InputError(f"the views in {first.source} must have the same samples, but {listed}; see --samples")
    parts = [table.values for table in tables.values()]
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, hstack

        values = hstack([csr_array(part) for part in parts], format="csr")
    else:
        values = np.hstack(parts)
    views = tuple((name, table.width) for name, table in tables.items())
    feature_names: list[str] = []
    for name, width in views:
        feature_names += [f"{name}_{number}" for number in range(1, width + 1)]
    notes = [note for note in first.notes if not note.startswith("data from")]
    listed = ", ".join(f"{name} ({width:,})" for name, width in views)
    return replace(
        first,
        values=values,
        names=tuple(feature_names),
        views=views,
        shape=None,
        only_features=True,
        notes=(*notes, f"views {listed}"),
    )
