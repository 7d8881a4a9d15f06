"""The .h5ad file of `nmf transform`: the input's cells, with a model's results beside them."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.text import format_suffix, open_binary
from nmfcli.data.dataset import Dataset
from nmfcli.learners.amounts import shares
from nmfcli.learners.variable import FeatureChoice
from nmfcli.models.model import Model
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.reading.cells.parsing import parsing
from nmfcli.reading.matching import places_of

KEY = "nmf"


def annotated_cells(inputs: Sequence[str], data: Dataset, values: Array, model: Model, facts: dict[str, Any]) -> Any:
    """Return an AnnData with the values in `obsm`, the model's components in `varm`, and the facts in `uns`.

    A single .h5ad input is kept whole. Its genes that the model lacks get 0 in each component.
    """
    cells = None
    if len(inputs) == 1:
        cells = _read_whole(Path(inputs[0]).expanduser())
    if cells is None or cells.n_obs != len(data):
        cells = _from_samples(data)
    cells.obsm[f"X_{KEY}"] = values
    cells.uns[KEY] = facts
    cells.varm.pop(KEY, None)  # left by an earlier run

    components = _components(model, facts["units"])
    if components is None or components.shape[1] != data.layout.features:
        return cells
    if data.layout.feature_names:
        components = _over_genes(components, data.layout.feature_names, list(cells.var_names))
    if components.shape[1] == cells.n_vars:
        cells.varm[KEY] = components.T
    return cells


def _components(model: Model, units: str) -> Array | None:
    """Return the basis that goes with codes, or the profiles that go with amounts and shares.

    Features that a preprocessing step left out get 0.
    """
    matrix = model.predictor
    if not isinstance(matrix, MatrixModel) or matrix.basis is None:
        return None
    if units == "codes":
        components = matrix.basis
        steps = matrix.encoder.steps
    else:
        components = shares(matrix.components)
        steps = matrix.units.front
    for step in reversed(steps):
        if isinstance(step, FeatureChoice):
            components = step.padded(components)
    return components


def _over_genes(components: Array, feature_names: tuple[str, ...], genes: list[str]) -> Array:
    """Return the components with a column for each gene, which is 0 for a gene that is not among their features."""
    zero_column = components.shape[1]
    padded = np.pad(components, ((0, 0), (0, 1)))
    columns = []
    for feature in places_of(genes, feature_names):
        column = zero_column if feature is None else feature
        columns.append(column)
    return padded[:, columns]


def _read_whole(path: Path) -> Any:
    """Return the AnnData in this file, or None if it is no .h5ad file."""
    import anndata

    if not path.is_file() or format_suffix(path) != ".h5ad":
        return None
    with parsing(path, "AnnData"), open_binary(path) as file:
        return anndata.read_h5ad(file)


def _from_samples(data: Dataset) -> Any:
    """Return a new AnnData of the samples, with their names and labels."""
    import anndata
    import pandas as pd

    obs = pd.DataFrame(index=pd.Index(data.sample_names, dtype=object))
    if data.labels is not None:
        obs["label"] = pd.Categorical.from_codes(data.labels, pd.Index(data.class_names, dtype=object))
    features = data.layout.feature_names or [str(number) for number in range(1, data.layout.features + 1)]
    var = pd.DataFrame(index=pd.Index(features, dtype=object))
    return anndata.AnnData(data.samples, obs, var)


def write_cells(cells: Any, file: BinaryIO) -> None:
    """Write an AnnData into an open file."""
    import anndata

    with tempfile.TemporaryDirectory() as folder:  # since AnnData writes only to a path
        path = Path(folder, "cells.h5ad")
        with anndata.settings.override(allow_write_nullable_strings=True):  # as pandas 3 reads all text
            cells.write_h5ad(path)
        with path.open("rb") as written:
            shutil.copyfileobj(written, file)
