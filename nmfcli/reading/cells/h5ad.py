"""AnnData's .h5ad: cells in rows, described by the columns of `obs`."""

from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, require_extra
from nmfcli.core.text import open_binary
from nmfcli.data.dataset import Layout
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells.parsing import floats, parsing
from nmfcli.reading.table import Table


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    """Return the matrix that --variable names, or the one that the model was fitted on, or else X."""
    require_extra("h5ad", "anndata", "An .h5ad file")
    import anndata

    limits.require_memory(2 * path.stat().st_size, str(path))
    with parsing(path, "AnnData"), open_binary(path) as file:
        content = anndata.read_h5ad(file)
    matrices = _matrices(content)
    name = options.variable or "X"
    if like and not options.variable and like.reading.get("variable") in matrices:
        name = like.reading["variable"]
    if name not in matrices:
        raise InputError(f"{path} has no matrix {name!r}; choose with --variable from: {', '.join(matrices) or 'none'}")
    matrix, genes = matrices.pop(name)
    beside = {str(heading): _column(series) for heading, series in content.obs.items()}
    beside["obs_names"] = content.obs_names.to_numpy(object)
    beside["var_names"] = genes.to_numpy(object)
    table = Table(
        str(path),
        floats(matrix, path),
        beside=beside,
        stated={"names": "obs_names", "features": "var_names"},
        samples="rows",
        only_features=True,
    )
    if matrices:
        table = table.noting(f"data from {name} (--variable takes {', '.join(matrices)})")
    return [table]


def _matrices(content: Any) -> dict[str, tuple[Any, Any]]:
    """Return each matrix with the names of its genes."""
    layers = {"X": content.X, **content.layers}
    matrices = {name: (matrix, content.var_names) for name, matrix in layers.items() if name and matrix is not None}
    if content.raw:
        matrices["raw"] = content.raw.X, content.raw.var_names
    return matrices


def _column(series: Any) -> Array:
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy(float, na_value=np.nan))
    return np.asarray(series.astype(object).to_numpy(na_value=""))
