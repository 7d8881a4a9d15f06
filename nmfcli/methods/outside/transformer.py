"""A scikit-learn transformer, named by its module and class."""

import inspect
import pkgutil
import re
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array, Matrix, narrow_indices
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.params import unchecked_param
from nmfcli.methods.method import Control
from nmfcli.methods.outside.function import checked_factor, is_plain
from nmfcli.solvers.training import Training

OUR_ARGUMENTS = ("n_components", "random_state")  # which the rank and the seed give


def is_class_name(reference: str) -> bool:
    """Return whether this is a dotted name whose last part starts with a capital, as in sklearn.decomposition.PCA."""
    return bool(re.fullmatch(r"\w+(\.\w+)+", reference)) and reference.rpartition(".")[2][0].isupper()


@dataclass(frozen=True)
class Transformed:
    """A fitted transformer as an encoder. It can't be stored."""

    transformer: Any
    training_samples: Matrix
    training_codes: Matrix

    def __call__(self, samples: Matrix) -> Matrix:
        if not hasattr(self.transformer, "transform"):
            assert samples is self.training_samples
            return self.training_codes
        return _checked(self.transformer, self.transformer.transform(_copied(samples)), samples.shape[0])

    @property
    def basis(self) -> Array:
        """What a unit of each code adds to a sample."""
        width = self.training_codes.shape[1]
        samples = self.transformer.inverse_transform(np.eye(width + 1, width))
        return np.asarray(samples[:-1] - samples[-1])


def _copied(samples: Matrix) -> Matrix:
    """Return samples that a transformer may change."""
    return narrow_indices(samples.astype(np.float64))


def _checked(transformer: Any, codes: Any, count: int) -> Matrix:
    """Return a transformer's output as an array. Raise unless it is a finite matrix with `count` rows."""
    if np.ndim(codes) != 2:
        raise FitError(f"{type(transformer).__name__} gave no matrix of codes")
    return checked_factor(codes, (count, np.shape(codes)[1]), f"what {type(transformer).__name__} gave")


def _fit(kind: Any, is_supervised: bool, training: Training, rank: int, params: Mapping[str, Any]) -> Transformed:
    arguments = dict(params)
    if "random_state" not in inspect.signature(kind).parameters:
        del arguments["random_state"]
    if _has_rank(kind):
        arguments["n_components"] = rank
    transformer = kind(**arguments)
    samples = _copied(training.samples)
    with warnings.catch_warnings(action="ignore"):
        if is_supervised:
            assert training.labels is not None
            labelled = np.flatnonzero(training.labels >= 0)
            codes = transformer.fit(samples[labelled], training.labels[labelled]).transform(samples)
        else:
            codes = transformer.fit_transform(samples)
    return Transformed(transformer, training.samples, _checked(transformer, codes, samples.shape[0]))


def _has_rank(kind: Any) -> bool:
    """Return whether the rank sets the transformer's n_components.

    A classifier's n_components is limited by the classes, so it keeps its own default.
    """
    return "n_components" in inspect.signature(kind).parameters and not hasattr(kind, "predict_proba")


def class_named(reference: str) -> Any:
    """Import the class of this dotted name. Raise unless it is a transformer."""
    try:
        kind = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot import the transformer {reference}: {error}") from error
    if not (inspect.isclass(kind) and hasattr(kind, "fit_transform")):
        raise InputError(f"{reference} is no scikit-learn transformer, since it is no class with fit_transform")
    return kind


def from_class(reference: str) -> Control:
    """Declare the transformer of this dotted name. Its plain arguments become parameters."""
    from sklearn.utils import get_tags

    kind = class_named(reference)
    arguments = inspect.signature(kind).parameters
    try:
        example = kind()
    except TypeError as error:
        raise InputError(f"{reference} needs arguments; write a subclass that supplies them: {error}") from error
    is_supervised = hasattr(example, "__sklearn_tags__") and get_tags(example).target_tags.required
    package = reference.partition(".")[0]
    params = [
        unchecked_param(name, argument.default)
        for name, argument in arguments.items()
        if name not in OUR_ARGUMENTS and is_plain(argument.default)
    ]
    rank_rule = "fixed" if _has_rank(kind) else "none"
    return Control(
        name=f"{package}.{kind.__name__}",
        title=f"The transformer {reference}",
        objective="its own",
        source=f"{package} {getattr(sys.modules[package], '__version__', '')}".strip(),
        params=tuple(params),
        supervised=is_supervised,
        only_clusters=not hasattr(kind, "transform"),
        rank=rank_rule,
        has_components=hasattr(kind, "inverse_transform"),
        is_outside=True,
        fit=partial(_fit, kind, is_supervised),
    )
