"""AnnData's .h5ad: cells in rows, described by the columns of `obs`."""

from pathlib import Path

import numpy as np

from nmfcli.core import limits
from nmfcli.core.errors import InputError, require_extra
from nmfcli.data.dataset import Layout
from nmfcli.data.readers.arrays import floats, parsing
from nmfcli.data.table import Table
from nmfcli.options.reading import ReadOptions


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    require_extra("h5ad", "anndata", "An .h5ad file")
    import anndata

    limits.require_memory(2 * path.stat().st_size, str(path))
    with parsing(path, "AnnData"):
        content = anndata.read_h5ad(path)
    matrices = {name: (matrix, content.var_names) for name, matrix in {"X": content.X, **content.layers}.items()}
    matrices |= {"raw": (content.raw.X, content.raw.var_names)} if content.raw else {}
    matrices = {name: found for name, found in matrices.items() if name and found[0] is not None}
    remembered = like and like.reading.get("variable")
    name = options.variable or (remembered if remembered in matrices else "X")
    if name not in matrices:
        raise InputError(f"{path} has no matrix {name!r}; choose with --variable from: {', '.join(matrices) or 'none'}")
    matrix, genes = matrices.pop(name)
    beside = {str(own): column.astype(object).to_numpy(na_value="") for own, column in content.obs.items()}
    beside |= {
        str(own): column.to_numpy(float, na_value=np.nan) for own, column in content.obs.select_dtypes("number").items()
    }
    table = Table(
        str(path),
        floats(matrix, path),
        beside=beside | {"obs_names": content.obs_names.to_numpy(object), "var_names": genes.to_numpy(object)},
        stated={"names": "obs_names", "features": "var_names"},
        samples="rows",
        only_features=True,
        notes=(f"data from {name} (--variable takes {', '.join(matrices)})",) if matrices else (),
    )
    return [table]
