"""Chooses how a fit's codes are made and classified: the encoder, the classifier and the distance."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Dataset
from nmfcli.methods.method import Declaration
from nmfcli.options.fitting import ScoringOptions
from nmfcli.pipelines.base import Pipeline

# The robust encoder is slow and costs accuracy on clean images, so tuning on them would never gain by it.
TUNED_ENCODERS = ("pinv", "regression")
TUNED_DISTANCES = ("euclidean", "cosine")
# The regression encoder needs all the principal axes, which past these sizes would cost more than the fit.
MAX_REGRESSION_AXES = 2000
MAX_REGRESSION_ENTRIES = 2e7  # samples × axes


def usual_encoder(method: Declaration, data: Dataset, n_samples: int) -> str | None:
    """Return the default encoder, or None for a method that has no encoders.

    The encoder that suits the kind of data replaces pinv. For video and sequences, it replaces the default of any
    unsupervised method.
    """
    if not method.encoders:
        return None
    method_encoder = method.encoders[0]
    data_encoder: str | None = data.defaults.get("encoder")
    n_axes = min(n_samples, data.layout.features)
    is_large = n_axes > MAX_REGRESSION_AXES or n_samples * n_axes > MAX_REGRESSION_ENTRIES
    if data_encoder == "regression" and is_large:
        data_encoder = "nnls"

    is_over_time = not data.layout.features
    is_replaceable = method_encoder == "pinv" or (is_over_time and not method.supervised)
    if is_replaceable and data_encoder in method.encoders:
        return data_encoder
    return method_encoder


def scorings_to_try(
    method: Declaration, typed: Mapping[str, Any], data: Dataset, n_samples: int, default_encoder: str | None
) -> tuple[ScoringOptions, ...]:
    """Return the default scoring, followed by any others that --tune chooses among."""
    encoders = _encoders_to_try(method, typed, default_encoder)
    scoring = _default_scoring(method, typed, data)
    if scoring.classifier != "knn":
        return tuple(replace(scoring, encoder=encoder, knn=None, distance=None) for encoder in encoders)

    if (scoring.knn or 1) > n_samples:
        raise InputError(f"--knn {scoring.knn} is more than the {n_samples:,} training samples")
    distances = _values_to_try("distance", typed, method.distance, TUNED_DISTANCES)
    pairs = product(encoders, distances)
    return tuple(replace(scoring, encoder=encoder, distance=distance) for encoder, distance in pairs)


def _default_scoring(method: Declaration, typed: Mapping[str, Any], data: Dataset) -> ScoringOptions:
    """Return the typed scoring options, with the classifier that they or the kind of data imply."""
    classifier = data.defaults.get("classifier", "knn")
    if "knn" in typed or "distance" in typed:
        classifier = "knn"
    scoring = ScoringOptions.of({"classifier": classifier, **typed})
    if isinstance(method, Pipeline) and method.classifies:
        return replace(scoring, classifier=None)
    return scoring


def _encoders_to_try(method: Declaration, typed: Mapping[str, Any], default: str | None) -> Sequence[str | None]:
    if not default:
        return [None]
    alternatives = [encoder for encoder in TUNED_ENCODERS if encoder in method.encoders]
    encoders = _values_to_try("encoder", typed, default, alternatives)
    if encoders[0] not in method.encoders:
        raise InputError(f"{method.name} has no encoder {encoders[0]}; it has {', '.join(method.encoders)}")
    return encoders


def _values_to_try(option: str, typed: Mapping[str, Any], default: str, alternatives: Sequence[str]) -> list[str]:
    """Return the option's typed value, or else its default followed, under --tune, by the alternatives."""
    if option in typed:
        return [typed[option]]
    if not typed.get("tune"):
        return [default]
    return list(dict.fromkeys([default, *alternatives]))
