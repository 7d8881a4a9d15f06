"""The .h5ad file of `nmf transform`: the input's cells, with a model's results beside them."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.text import inner_suffix, opened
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

    One .h5ad input is kept whole. Its genes that the model lacks get 0 in each component.
    """
    cells = _whole_input(Path(inputs[0]).expanduser()) if len(inputs) == 1 else None
    if cells is None or cells.n_obs != len(data):
        cells = _from_samples(data)
    cells.obsm[f"X_{KEY}"] = values
    cells.uns[KEY] = facts
    cells.varm.pop(KEY, None)
    components = _components(model, facts["units"])
    if components is None or components.shape[1] != data.layout.features:
        return cells
    if data.layout.feature_names:
        places = places_of(list(cells.var_names), data.layout.feature_names)
        components = np.pad(components, ((0, 0), (0, 1)))[:, [-1 if place is None else place for place in places]]
    if components.shape[1] == cells.n_vars:
        cells.varm[KEY] = components.T
    return cells


def _components(model: Model, units: str) -> Array | None:
    """Return the basis that goes with codes, or the profiles that go with amounts and shares."""
    matrix = model.predictor
    if not isinstance(matrix, MatrixModel) or matrix.basis is None:
        return None
    components = matrix.basis if units == "codes" else shares(matrix.components)
    for step in reversed(matrix.encoder.steps if units == "codes" else matrix.units.front):
        if isinstance(step, FeatureChoice):
            components = step.padded(components)
    return components


def _whole_input(path: Path) -> Any:
    import anndata

    if not path.is_file() or inner_suffix(path) != ".h5ad":
        return None
    with parsing(path, "AnnData"), opened(path) as file:
        return anndata.read_h5ad(file)


def _from_samples(data: Dataset) -> Any:
    import anndata
    import pandas as pd

    obs = pd.DataFrame(index=pd.Index(data.sample_names, dtype=object))
    if data.labels is not None:
        obs["label"] = pd.Categorical.from_codes(data.labels, pd.Index(data.class_names, dtype=object))
    features = data.layout.feature_names or [str(number) for number in range(1, data.layout.features + 1)]
    return anndata.AnnData(data.samples, obs, pd.DataFrame(index=pd.Index(features, dtype=object)))


def write_cells(cells: Any, file: BinaryIO) -> None:
    import anndata

    with tempfile.TemporaryDirectory() as folder:  # since AnnData writes only to a path
        path = Path(folder, "cells.h5ad")
        with anndata.settings.override(allow_write_nullable_strings=True):  # as pandas 3 reads all text
            cells.write_h5ad(path)
        with path.open("rb") as written:
            shutil.copyfileobj(written, file)
