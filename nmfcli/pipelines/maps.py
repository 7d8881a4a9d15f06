"""The steps that turn an image into a map of cells with many channels. A map is still an image, so it is made before
the blocks are cut. Nothing in these steps is fitted."""

import os
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.core.serialization import stored
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.features import local, network
from nmfcli.learners.steps import LAYOUT_STEPS, STEP_PARAMS, STEPS, Step, fit_steps
from nmfcli.options.fitting import Recipe, ScoringOptions
from nmfcli.pipelines.base import Fit, Fitted, Predictor, Seed
from nmfcli.pipelines.matrix import MatrixModel, training_of

Mapper = Callable[[Array], Array]  # stored; from images × height × width to images × rows × columns × channels


@dataclass(frozen=True)
class MapStep:
    name: str
    params: tuple[Param, ...]
    make: Callable[..., Mapper]  # from the parameters
    version: Callable[[Any], object]  # of all that the mapper's output depends on, besides those

    @property
    def typed(self) -> dict[str, Param]:
        """By the names that --set takes."""
        return {own.name if own.name == self.name else f"{self.name}.{own.name}": own for own in self.params}


def _network(**params: Any) -> network.Network:
    name = params.pop("network")
    place = os.path.abspath(name) if os.path.isdir(name) else name
    return network.Network(place, network.weights_digest(name), inputs=network.normalisation(name), **params)


LOCAL = MapStep(
    "local",
    (
        Param("cell", 4, "the side of a cell, in pixels", low=1, high=1000),
        Param("patch", 5, "the side of the patch around each pixel", low=2, high=15),
        Param("filters", 14, "how many cosine filters describe a patch", low=1, high=224),
    ),
    local.Local,
    lambda mapper: local.VERSION,
)
NETWORK = MapStep(
    "network",
    (
        Param("network", network.DEFAULT_NETWORK, "a Hugging Face model, or a folder that holds one"),
        Param("side", 224, "the height and width at which the network sees an image", low=32, high=1024),
        Param("cells", 8, "the height and width of its map; 1 pools the whole image", low=1, high=64),
    ),
    _network,
    lambda mapper: f"{mapper.weights}-{network.VERSION}",
)
MAPS = {step.name: step for step in (LOCAL, NETWORK)}
ALL_STEPS: Mapping[str, object] = ChainMap[str, Any](MAPS, LAYOUT_STEPS, STEPS)
PARAMS = {name: replace(own, name=name) for step in MAPS.values() for name, own in step.typed.items()} | STEP_PARAMS


def steps_in(preprocess: str | None) -> list[MapStep]:
    return [MAPS[name] for name in (preprocess or "").split("+") if name in MAPS]


def params_in(preprocess: str | None, with_maps: bool = True) -> dict[str, Param]:
    """Return the parameters of these steps, by the names that --set takes."""
    names = [name for name in (preprocess or "").split("+") if with_maps or name not in MAPS]
    return {key: param for key, param in PARAMS.items() if key.partition(".")[0] in names}


@stored("mapped")
@dataclass(frozen=True)
class Mapped:
    """A mapper as a step."""

    mapper: Mapper
    given: Layout
    layout: Layout  # of the maps

    def __call__(self, samples: Matrix) -> Array:
        limits.require_memory(24 * len(samples) * self.layout.features, "the maps of these images")
        return self.mapper(samples[:, self.given.pixels]).reshape(len(samples), -1)


def _layout_of(maps: Array) -> Layout:
    return Layout(maps[0].size, (maps.shape[1], maps.shape[2]), channels=maps.shape[3])


@stored("on-maps")
@dataclass(frozen=True)
class MapModel:
    """A model of blocks or layers on maps. One of a single matrix has the mapper among its own steps instead."""

    steps: tuple[Step, ...]  # before the mapper
    mapper: Mapper
    rest: Predictor | None = None

    def maps(self, data: Dataset) -> Dataset:
        def mapped() -> Dataset:
            samples = reduce(lambda samples, step: step(samples), self.steps, data.samples)
            maps = self.mapper(samples[:, data.layout.pixels])
            return replace(data, samples=maps.reshape(len(maps), -1), layout=_layout_of(maps))

        return mapped() if self.steps else data.once(self.mapper, mapped)

    @property
    def _rest(self) -> Predictor:
        assert self.rest
        return self.rest

    def encode(self, data: Dataset) -> Matrix:
        return self._rest.encode(self.maps(data))

    def predict_proba(self, data: Dataset) -> Array:
        return self._rest.predict_proba(self.maps(data))

    def predict(self, data: Dataset) -> Array:
        return self._rest.predict(self.maps(data))


@dataclass(frozen=True)
class Divided:
    """A recipe, divided at its map step."""

    step: MapStep
    mapper: Mapper
    before: Recipe
    after: Recipe

    def layout(self, data: Dataset) -> Layout:
        if not data.layout.shape:
            raise InputError(f"{self.step.name} features need images, and {data.name} has none; see --shape")
        layout = _layout_of(self.mapper(np.nan_to_num(data.samples[:1, data.layout.pixels])))
        limits.require_memory(24 * len(data) * layout.features, f"the {self.step.name} features of {data.name}")
        return layout

    @property
    def is_first(self) -> bool:
        return not (self.before.preprocess or self.before.shift)

    def front(self, train: Dataset) -> MapModel:
        return MapModel(fit_steps(self.before, training_of(train))[0], self.mapper)

    def fit(self, fit: Fit, train: Dataset, seed: Seed) -> Fitted:
        front = self.front(train)
        fitted = fit(self.after, maps := front.maps(train), seed)
        steps: tuple[Step, ...] = (
            *front.steps,
            Mapped(self.mapper, replace(train.layout, feature_names=(), reading={}), maps.layout),
        )

        def predictor(scoring: ScoringOptions) -> Predictor:
            if isinstance(rest := fitted.predictor(scoring), MatrixModel):
                return replace(rest, encoder=replace(rest.encoder, steps=(*steps, *rest.encoder.steps)))
            return replace(front, rest=rest)

        return replace(fitted, predictor=predictor, reconstruction=None)


def divided(recipe: Recipe, implied: str | None = None) -> Divided | None:
    """A method may imply a map step, whose parameters are then among its own."""
    names = recipe.preprocess.split("+") if recipe.preprocess else []
    names = [implied, *names] if implied and implied not in names else names
    if not (found := steps_in("+".join(names))):
        return None
    if found[1:]:
        raise InputError(f"{' and '.join(step.name for step in found)} features can't follow each other; choose one")
    step, place = found[0], names.index(found[0].name)
    own = {param.name: param for param in step.params} if implied else step.typed
    return Divided(
        step,
        step.make(**{param.name: recipe.params[name] for name, param in own.items()}),
        replace(recipe, preprocess="+".join(names[:place]) or None, normalize="none"),
        replace(
            recipe,
            preprocess="+".join(names[place + 1 :]) or None,
            params={name: value for name, value in recipe.params.items() if name not in own},
            shift=False,
        ),
    )


def fitted_layout(predictor: Predictor, layout: Layout) -> Layout:
    """What the basis of a single matrix lies over, for samples of this layout."""
    steps = predictor.encoder.steps if isinstance(predictor, MatrixModel) else ()
    return next((step.layout for step in steps if isinstance(step, Mapped)), layout)
