"""A model from `nmf fit`, opened in Python."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, dense, is_sparse
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.data.new_samples import in_form_of
from nmfcli.models.amounts import component_names, in_units
from nmfcli.models.model import Model, load_model
from nmfcli.models.predictions import prediction_document
from nmfcli.options.reading import ReadOptions
from nmfcli.solvers.coding import total_loss
from nmfcli.solvers.matrices import as_matrix


def load(path: str | os.PathLike[str]) -> "SavedModel":
    """Open a model that `nmf fit` wrote. It preprocesses new samples as `nmf transform` does."""
    return SavedModel(load_model(Path(path).expanduser()))


@dataclass(frozen=True, repr=False)
class SavedModel:
    """A stored model, with the attributes and methods of a fitted estimator.

    The methods take samples × features as an array, a sparse matrix or a DataFrame, or the path of any data.
    """

    model: Model

    def __repr__(self) -> str:
        return f"<model of {self.model.about.recipe.method} on {self.model.about.dataset}>"

    @property
    def components_(self) -> Array:
        """The basis, rank × features, over the features after preprocessing. It can't be changed."""
        basis = np.asarray(self.model.factorization("give components").basis).view()
        basis.flags.writeable = False
        return basis

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    @property
    def coefficients_(self) -> Array | None:
        """The codes of the samples that it was fitted on."""
        return self.model.factorization("give coefficients").coefficients

    @property
    def stability_(self) -> Array | None:
        """How well several random starts agreed on each component, or None after a single start."""
        return self.model.factorization("give components").stability

    @property
    def classes_(self) -> Array:
        return np.array(self.model.about.class_names)

    @property
    def feature_names_in_(self) -> Array:
        return np.array(self.model.about.layout.feature_names, object)

    def get_feature_names_out(self) -> Array:
        """Return the components' names."""
        return np.array(component_names(self.model, self.n_components_), object)

    def transform(self, X: Any, encoder: str | None = None) -> Array:
        """Return the codes, samples × rank."""
        codes, _ = in_units(self.model, self._read(X), "codes", encoder)
        return dense(codes)

    def amounts(self, X: Any, encoder: str | None = None) -> Array:
        """Return how much of each component the samples have, in their own units."""
        amounts, _ = in_units(self.model, self._read(X), "amounts", encoder)
        return amounts

    def shares(self, X: Any, encoder: str | None = None) -> Array:
        """Return each sample's amounts over their sum."""
        shares, _ = in_units(self.model, self._read(X), "shares", encoder)
        return shares

    def inverse_transform(self, codes: Any) -> Array:
        """Return codes times `components_`, which is the samples as they are after preprocessing."""
        return np.asarray(np.asarray(codes) @ self.components_)

    def reconstruct(self, X: Any) -> Array:
        """Return the fitted samples, in their own units."""
        return self.model.factorization("reconstruct samples").reconstruct(self._read(X))

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the mean loss of a preprocessed sample under its own codes, so that higher is better."""
        factorization = self.model.factorization("score samples")
        data = self._read(X)
        samples = data.samples
        for step in factorization.encoder.steps[:-1]:
            samples = step(samples)
        codes, _ = in_units(self.model, data, "codes")
        return -total_loss(as_matrix(samples), None, codes, factorization.completion) / len(data)

    def predict(self, X: Any) -> Array:
        """Return the labels that `nmf predict` gives, as text."""
        predictions = prediction_document(self.model, self._read(X), top=None, reject=0)["predictions"]
        return np.array([prediction["label"] for prediction in predictions])

    def _read(self, X: Any) -> Dataset:
        if isinstance(X, str | os.PathLike):
            return self.model.read([os.fspath(X)], ReadOptions())
        layout = self.model.about.layout
        data = in_form_of(layout, _as_dataset(X, layout))
        return self.model.checked(data)


def _as_dataset(X: Any, layout: Layout) -> Dataset:
    """Return samples in memory as a data set. Of a DataFrame it takes the model's features, by name."""
    from scipy.sparse import csr_array
    from sklearn.utils import check_array

    from nmfcli.reading.for_model import feature_places

    if not layout.features or "time_columns" in layout.reading:
        raise InputError("this model takes videos or sequences; give it their path")
    columns = list(getattr(X, "columns", ()))
    has_named_columns = columns != list(range(len(columns)))
    if layout.feature_names and has_named_columns:
        column_names = [str(column) for column in columns]
        X = X.iloc[:, feature_places(layout.feature_names, column_names, "X")]
    samples = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
    if is_sparse(samples):
        samples = csr_array(samples, copy=True)
        samples.sum_duplicates()
    names = tuple(str(number) for number in range(1, samples.shape[0] + 1))
    return Dataset("X", samples, Layout(samples.shape[1]), sample_names=names)
