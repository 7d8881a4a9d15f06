"""Pipelines on a pretrained network's features."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.features.network import DEFAULT_NETWORK, VERSION, Network, normalisation, weights_digest
from nmfcli.methods import controls, drnmf
from nmfcli.options.fitting import Recipe
from nmfcli.pipelines import deep_drnmf
from nmfcli.pipelines.interface import Fit, Fitted, Pipeline, Predictor, Seed
from nmfcli.pipelines.matrix import fit_matrix


def _network(params: Mapping[str, Any]) -> Network:
    name = params["network"]
    place = os.path.abspath(name) if os.path.isdir(name) else name
    return Network(place, weights_digest(name), params["side"], normalisation(name))


def _features(network: Network, data: Dataset) -> Dataset:
    def features() -> Dataset:
        samples = network.features(data)
        return replace(data, samples=samples, layout=Layout(samples.shape[1]))

    return data.once(network, features)


@stored("on-network")
@dataclass(frozen=True)
class NetworkModel:
    network: Network
    rest: Predictor

    def encode(self, data: Dataset) -> Matrix:
        return self.rest.encode(_features(self.network, data))

    def predict_proba(self, data: Dataset) -> Array:
        return self.rest.predict_proba(_features(self.network, data))

    def predict(self, data: Dataset) -> Array:
        return self.rest.predict(_features(self.network, data))


def _fit(rest: Fit, recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    network = _network(recipe.params)
    params = {name: value for name, value in recipe.params.items() if name not in ("network", "side")}
    fitted = rest(replace(recipe, params=params), _features(network, train), seed)
    return replace(fitted, predictor=lambda scoring: NetworkModel(network, fitted.predictor(scoring)))


NETWORK_PARAMS = (
    Param("network", DEFAULT_NETWORK, "a Hugging Face model, or a folder that holds one"),
    Param("side", 224, "the height and width at which the network sees an image", low=32, high=1024),
)
SHARED: dict[str, Any] = {
    "takes": ("images",),
    "rank": "none",
    "signed": True,
    "paths": ("network",),
    "fingerprint": lambda recipe: f"{_network(recipe.params).weights}-{VERSION}",
    "warm": lambda recipe, data: _network(recipe.params).features(data),
}
PIPELINE = Pipeline(
    name="dnn-drnmf",
    title="deep-drnmf on a pretrained network's features (needs the [deep] extra)",
    objective="drnmf's, for each layer",
    source="The paper of drnmf puts its layers on a deep network. Ours: which network, and its pooled activations.",
    params=NETWORK_PARAMS + deep_drnmf.LAYER_PARAMS,
    supervised=True,
    encoders=("regression",),
    distance="cosine",
    grid=({"depth": 1},),
    check=deep_drnmf.check,
    layer=drnmf.METHOD,
    fit=partial(_fit, deep_drnmf.fit_stack),
    **SHARED,
)
CONTROL = Pipeline(
    name="dnn-raw",
    title="Control: the pretrained network's features themselves (needs the [deep] extra)",
    objective="none",
    source="The control of dnn-drnmf.",
    params=NETWORK_PARAMS,
    encoders=(),
    fit=partial(_fit, partial(fit_matrix, controls.RAW)),
    **SHARED,
)
