"""The steps that turn an image into a map: a grid of cells, each with many channels.

A map is still an image, so it is made before the blocks are cut. Nothing in these steps is fitted.
"""

import os
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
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

BYTES_PER_ENTRY = 24  # the memory that must be free for each value of the maps

# A @stored dataclass that takes images × height × width to images × rows × columns × channels.
Mapper = Callable[[Array], Array]


@dataclass(frozen=True)
class MapStep:
    """The declaration of a map step, which --preprocess can name."""

    name: str
    params: tuple[Param, ...]
    make: Callable[..., Mapper]  # takes the parameters as keywords
    # Given a mapper, returns the version of all that its output depends on besides the parameters.
    version: Callable[[Any], object]

    @property
    def params_by_full_name(self) -> dict[str, Param]:
        """The parameters by the names that --set takes, such as local.cell. One named as the step has no prefix."""
        params = {}
        for param in self.params:
            full_name = param.name if param.name == self.name else f"{self.name}.{param.name}"
            params[full_name] = param
        return params


def _make_network(**params: Any) -> network.Network:
    name = params.pop("network")
    location = os.path.abspath(name) if os.path.isdir(name) else name
    return network.Network(location, network.weights_digest(name), inputs=network.input_normalisation(name), **params)


LOCAL = MapStep(
    name="local",
    params=(
        Param("cell", 4, "the side of a cell, in pixels", low=1, high=1000),
        Param("patch", 5, "the side of the patch around each pixel", low=2, high=15),
        Param("filters", 14, "how many cosine filters describe a patch", low=1, high=224),
    ),
    make=local.Local,
    version=lambda mapper: local.VERSION,
)
NETWORK = MapStep(
    name="network",
    params=(
        Param("network", network.DEFAULT_NETWORK, "a Hugging Face model, or a folder that holds one"),
        Param("side", 224, "the height and width at which the network sees an image", low=32, high=1024),
        Param(
            "cells", 8, "the rows and columns of cells in the network's map; 1 pools the whole image", low=1, high=64
        ),
    ),
    make=_make_network,
    version=lambda mapper: f"{mapper.weights}-{network.VERSION}",
)
MAPS = {step.name: step for step in (LOCAL, NETWORK)}


def _map_step_params() -> dict[str, Param]:
    """Return the parameters of all map steps, renamed to the names that --set takes."""
    params = {}
    for step in MAPS.values():
        for full_name, param in step.params_by_full_name.items():
            params[full_name] = replace(param, name=full_name)
    return params


ALL_STEPS: Mapping[str, object] = ChainMap[str, Any](MAPS, LAYOUT_STEPS, STEPS)  # all that --preprocess can name
PARAMS = _map_step_params() | STEP_PARAMS  # the parameters of all those steps


def _step_names(preprocess: str | None) -> list[str]:
    if not preprocess:
        return []
    return preprocess.split("+")


def map_steps_in(preprocess: str | None) -> list[MapStep]:
    """Return the map steps in a value of --preprocess."""
    return [MAPS[name] for name in _step_names(preprocess) if name in MAPS]


def params_in(preprocess: str | None, with_maps: bool = True) -> dict[str, Param]:
    """Return the parameters of the steps in a value of --preprocess, by the names that --set takes."""
    names = _step_names(preprocess)
    if not with_maps:
        names = [name for name in names if name not in MAPS]
    return {key: param for key, param in PARAMS.items() if key.partition(".")[0] in names}


@stored("mapped")
@dataclass(frozen=True)
class Mapped:
    """A mapper as a preprocessing step: it takes images as rows, and returns their maps as rows."""

    mapper: Mapper
    given: Layout  # of the images
    layout: Layout  # of the maps

    def __call__(self, samples: Matrix) -> Array:
        limits.require_memory(BYTES_PER_ENTRY * len(samples) * self.layout.features, "the maps of these images")
        images = samples[:, self.given.pixels]
        return self.mapper(images).reshape(len(samples), -1)


def _layout_of(maps: Array) -> Layout:
    _, rows, columns, channels = maps.shape
    return Layout(maps[0].size, (rows, columns), channels=channels)


@stored("on-maps")
@dataclass(frozen=True)
class MapModel:
    """A model of blocks or layers that works on maps. A `MatrixModel` has the mapper among its steps instead."""

    steps: tuple[Step, ...]  # those before the mapper
    mapper: Mapper
    rest: Predictor | None = None  # the model of the maps; None until that is fitted

    def maps(self, data: Dataset) -> Dataset:
        """Return the data set with each image replaced by its map."""

        def mapped() -> Dataset:
            samples = data.samples
            for step in self.steps:
                samples = step(samples)
            maps = self.mapper(samples[:, data.layout.pixels])
            return replace(data, samples=maps.reshape(len(maps), -1), layout=_layout_of(maps))

        if self.steps:  # they were fitted, so another model can't share these maps
            return mapped()
        return data.once(self.mapper, mapped)

    @property
    def _model_of_maps(self) -> Predictor:
        assert self.rest
        return self.rest

    def encode(self, data: Dataset) -> Matrix:
        return self._model_of_maps.encode(self.maps(data))

    def predict_proba(self, data: Dataset) -> Array:
        return self._model_of_maps.predict_proba(self.maps(data))

    def predict(self, data: Dataset) -> Array:
        return self._model_of_maps.predict(self.maps(data))


@dataclass(frozen=True)
class DividedRecipe:
    """A recipe, divided at its map step."""

    step: MapStep
    mapper: Mapper
    before: Recipe  # has the steps that work on the images
    after: Recipe  # has the steps and the method that work on the maps

    @property
    def is_first(self) -> bool:
        """Whether the mapper gets the images as they are, with no step before it."""
        return not (self.before.preprocess or self.before.shift)

    def layout(self, data: Dataset) -> Layout:
        """Return the layout of the data's maps. Raise if the samples are not images, or if memory is too short."""
        if not data.layout.shape:
            raise InputError(
                f"{self.step.name} features need images, and {data.name} has none; "
                "if its rows are images, give their shape, such as --shape 42x30"
            )
        first_image = np.nan_to_num(data.samples[:1, data.layout.pixels])
        layout = _layout_of(self.mapper(first_image))
        size = BYTES_PER_ENTRY * len(data) * layout.features
        limits.require_memory(size, f"the {self.step.name} features of {data.name}")
        return layout

    def fit_up_to_maps(self, train: Dataset) -> MapModel:
        """Fit the steps before the mapper, and return a model that goes as far as the maps."""
        steps, _ = fit_steps(self.before, training_of(train))
        return MapModel(steps, self.mapper)

    def fit(self, fit: Fit, train: Dataset, seed: Seed) -> Fitted:
        """Fit the method to the training images' maps with `fit`. The models that result take images."""
        front = self.fit_up_to_maps(train)
        maps = front.maps(train)
        fitted = fit(self.after, maps, seed)
        image_layout = replace(train.layout, feature_names=(), reading={})
        steps_to_maps: tuple[Step, ...] = (*front.steps, Mapped(self.mapper, image_layout, maps.layout))

        def predictor(scoring: ScoringOptions) -> Predictor:
            model = fitted.predictor(scoring)
            if isinstance(model, MatrixModel):
                encoder = replace(model.encoder, steps=(*steps_to_maps, *model.encoder.steps))
                return replace(model, encoder=encoder)
            return replace(front, rest=model)

        return replace(fitted, predictor=predictor, reconstruction=None)


def divide_at_map_step(recipe: Recipe, implied: str | None = None) -> DividedRecipe | None:
    """Return the recipe divided at its map step, or None if it has none.

    `implied` names a map step that the method is built on. That step's parameters are then among the method's, and
    have no prefix.
    """
    names = _step_names(recipe.preprocess)
    if implied and implied not in names:
        names.insert(0, implied)
    map_names = [name for name in names if name in MAPS]
    if not map_names:
        return None
    if len(map_names) > 1:
        raise InputError(f"{' and '.join(map_names)} features can't follow each other; choose one")

    step = MAPS[map_names[0]]
    step_params = step.params_by_full_name
    if implied:
        step_params = {param.name: param for param in step.params}
    arguments = {param.name: recipe.params[name] for name, param in step_params.items()}
    other_params = {name: value for name, value in recipe.params.items() if name not in step_params}
    position = names.index(step.name)
    steps_before = "+".join(names[:position])
    steps_after = "+".join(names[position + 1 :])
    return DividedRecipe(
        step,
        step.make(**arguments),
        before=replace(recipe, preprocess=steps_before or None, normalize="none"),
        after=replace(recipe, preprocess=steps_after or None, params=other_params, shift=False),
    )


def basis_layout(predictor: Predictor, layout: Layout) -> Layout:
    """Return the layout of a `MatrixModel`'s basis vectors: that of its maps if it has a map step, or else `layout`."""
    if isinstance(predictor, MatrixModel):
        for step in predictor.encoder.steps:
            if isinstance(step, Mapped):
                return step.layout
    return layout
